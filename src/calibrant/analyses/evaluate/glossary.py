"""The terms of an evaluation explained, and its methods as a paper would give them."""

from calibrant.analyses.evaluate.scoring import Scored, Scorer
from calibrant.data.measured import as_names
from calibrant.words import count, listing

NAMES = {"auc": "AUC", "average_precision": "mean average precision", "kappa": "kappa", "q": "q"}

MEANINGS = {
    "auc": "The chance that a positive row scores above a negative one. Guessing gives 0.5.",
    "average_precision": "The mean precision at the positive rows. Guessing gives their share.",
    "precision": "Of the rows called a class, the share that are.",
    "recall": "Of the rows of a class, the share that were called so.",
    "specificity": "Of the negative rows, the share that were called so.",
    "f1": "The harmonic mean of precision and recall.",
    "f_beta": "Like F1, with recall counting beta times as much as precision.",
    "accuracy": "The share of rows called rightly.",
    "baseline_accuracy": "The accuracy of always guessing the largest class.",
    "kappa": "Cohen's kappa: agreement beyond chance, from 0 for none to 1.",
    "mcc": "Matthews' correlation of the calls with the gold.",
    "q": "The correlation of score and gold.",
    "brier": "The mean squared error of the probabilities. Lower is better.",
    "spearman": "The correlation of their ranks.",
    "bias": "The mean of score less gold. It needs both on one scale, and is tested against 0.",
    "rmse": "The root of the mean squared difference between score and gold.",
    "concordance": "Lin's concordance: 1 only where score and gold are equal.",
}

_DELONG = (
    "DeLong, E. R., DeLong, D. M., & Clarke-Pearson, D. L. (1988). Comparing the areas under two "
    "or more correlated receiver operating characteristic curves: A nonparametric approach. "
    "Biometrics, 44(3), 837–845."
)
_OBUCHOWSKI = (
    "Obuchowski, N. A. (1997). Nonparametric analysis of clustered ROC curve data. "
    "Biometrics, 53(2), 567–578."
)
_LIN = (
    "Lin, L. I. (1989). A concordance correlation coefficient to evaluate reproducibility. "
    "Biometrics, 45(1), 255–268."
)
_INTERVALS = {
    None: "formed from its standard error and bias, as Wilson's interval for a bounded measure",
    "percentile": "percentile intervals",
    "bc": "bias-corrected percentile intervals",
    "bca": "BCa intervals",
}


def why_undefined(term: str) -> str:
    name = term.partition("[")[0]
    if name == "precision":
        return "no row was called that class" if "[" in term else "no row was called positive"
    if name in ("q", "spearman", "concordance", "kappa", "mcc"):
        return "the model's answers or the labels do not vary"
    return "the labels lack a class that it needs"


def methods(scorer: Scorer, scored: Scored) -> str:
    whole, request = scorer.whole, scorer.request
    sentences = [
        f"'{request.score}' was evaluated against the gold labels "
        f"{listing(as_names(whole.declared.gold))} on {count(whole.design.n, 'row')}."
    ]
    if whole.design.weight is not None:
        sentences.append(
            "Rows were weighted by the inverse of their probability of being labelled."
        )
    if whole.query:
        sentences.append(
            f"Items were ranked within each '{whole.query.name}'. Unjudged items counted as not "
            "relevant, and relevant items without a score as not retrieved."
        )
    if "average_precision" in scored.spreads:
        sentences.append(
            "Equal scores formed one threshold, and average precision is the step sum."
        )
    if "auc" in scored.spreads:
        error = "DeLong's, summed within clusters" if whole.cluster else "DeLong's"
        scale = "" if request.options.interval else ", with an interval on the logit scale"
        sentences.append(f"The standard error of the AUC is {error}{scale}.")
        if scale and scored.spreads["auc"].allowance > 0:
            sentences.append("That interval was widened to allow for the small size of a class.")
    if scorer.n_resamples:
        unit = (
            f"clusters of '{whole.cluster}'"
            if whole.cluster
            else "queries"
            if whole.query
            else "rows"
        )
        which = (
            "Other intervals"
            if "auc" in scored.spreads and not request.options.interval
            else "Intervals"
        )
        sentences.append(
            f"{which} are from a bootstrap of {scorer.n_resamples:,} resamples of the {unit}, and "
            f"are {_INTERVALS[request.options.interval]}."
        )
    sentences.append("Tests are against a classifier that gives the same scores in a random order.")
    if request.against:
        sentences.append(f"The comparison with '{request.against}' is paired.")
    if request.by:
        sentences.append(
            f"Intervals for the gaps between groups of '{request.by}' were recovered from the "
            "groups' own intervals, and hold for all pairs of groups at once."
        )
    return " ".join(sentences)


def citations(scored: Scored) -> tuple[str, ...]:
    if "auc" in scored.spreads:
        return (_DELONG, _OBUCHOWSKI) if scored.rows.cluster else (_DELONG,)
    return (_LIN,) if "concordance" in scored.spreads else ()
