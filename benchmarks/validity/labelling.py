"""Do the strategies of `to_label` keep intervals valid, and how many labels do they save?"""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

import calibrant as cb
from benchmarks.runner import SHARED, print_table
from benchmarks.validity.worlds import World

STRATEGIES = {
    "random": {},
    "stratified": {"strategy": "stratified"},
    "by group": {"strategy": "stratified", "by": "group"},
    "uncertainty": {"strategy": "uncertainty", "confidence": "confidence"},
    "whole clusters": {"strategy": "uncertainty", "confidence": "confidence"},
}
# Each strategy meets one and two rounds; over all, each kind of data meets each number of labels.
CELLS = (
    ("random", 2, World("skewed", "linked", 20)),
    ("random", 2, World("binary", "useless", 50)),
    ("stratified", 1, World("rare", "strong", 50)),
    ("stratified", 1, World("normal", "useless", 20)),
    ("stratified", 2, World("rare", "linked", 150)),
    ("stratified", 2, World("rating", "strong", 50)),
    ("by group", 1, World("binary", "linked", 20)),
    ("by group", 1, World("skewed", "strong", 150)),
    ("by group", 2, World("normal", "linked", 50)),
    ("by group", 2, World("rating", "useless", 20)),
    ("uncertainty", 1, World("skewed", "useless", 50)),
    ("uncertainty", 1, World("binary", "strong", 150)),
    ("uncertainty", 2, World("rare", "strong", 20)),
    ("uncertainty", 2, World("normal", "strong", 20)),
    ("uncertainty", 2, World("rating", "linked", 150)),
    ("whole clusters", 1, World("normal", "linked", 150)),
    ("whole clusters", 2, World("skewed", "strong", 50)),
)


def labelled_study(
    columns: dict, truth: np.ndarray, rounds: list[tuple[int, dict]], rng, cluster=None
) -> cb.Study:
    """The study after each round has been drawn, and its rows given their true labels."""
    columns = columns | {"gold": np.full(len(truth), np.nan)}
    for n, options in rounds:
        study = cb.Study(columns, cb.Measured("score", gold="gold"), cluster=cluster)
        table = study.to_label(n, **options, rng=rng)
        columns = columns | {
            "gold": np.where(table["to_label"], truth, columns["gold"]),
            "label_probability": table["label_probability"].to_numpy(),
        }
    return cb.Study(columns, cb.Measured("score", gold="gold"), cluster=cluster)


def drawn_study(world: World, strategy: str, rounds: int, rng: np.random.Generator) -> cb.Study:
    """One study of a world. The model's confidence is a noisy view of how far it erred."""
    drawn = world.draw(rng)
    u, score, v = drawn["u"], drawn["score"], drawn["v"]
    erred = np.abs(u - score) / (np.std(u) + 1e-9) + rng.standard_normal(world.n) / 2
    columns = {"score": score, "v": v, "confidence": special.expit(3 - 2 * erred)}
    columns["group"] = np.searchsorted([0.25, 1.28], v)  # 60, 30 and 10% of the rows
    options, cluster = STRATEGIES[strategy], None
    if strategy == "whole clusters":
        # Clusters of two rows, of which 30% are twins.
        row = np.arange(world.n)
        source = np.where(rng.random(world.n) < 0.3, row - row % 2, row)
        columns = {name: column[source] for name, column in columns.items()} | {"cluster": row // 2}
        u = u[source]
        options, cluster = options | {"whole_clusters": True}, "cluster"
    return labelled_study(columns, u, [(world.n_gold // rounds, options)] * rounds, rng, cluster)


def _rng(*settings: object) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(settings).encode()))


def _coverage(cells: tuple, repetitions: int) -> Iterator[dict[str, object]]:
    for strategy, rounds, world in cells:
        everyone, rng = world.population(), _rng(world, strategy, rounds)
        truth = {"mean": everyone["u"].mean(), "r": np.corrcoef(everyone["u"], everyone["v"])[0, 1]}
        ends = defaultdict(list)
        for _ in range(repetitions):
            study = drawn_study(world, strategy, rounds, rng)
            for term, analysis in (("mean", study.mean), ("r", partial(study.correlate, y="v"))):
                try:
                    row = analysis("score")[term]
                except cb.CalibrantError:
                    continue
                ends[term].append((row.conf_low, row.conf_high))
        line = {"strategy": strategy, "rounds": rounds} | world.describe()
        short = []
        for term, value in truth.items():
            low, high = np.array(ends[term]).T
            covered = np.mean((low <= value) & (value <= high))
            line[term] = f"{covered:.3f} / {np.mean(high - low):.3f}"
            short += [term] * bool(covered < world.least_coverage)
        del line["design"]
        yield line | {"r refused": 1 - len(ends["r"]) / repetitions, "short": ", ".join(short)}


def _saving(draw, truth: float, n: int, choices: dict, repetitions: int, rng) -> Iterator[dict]:
    """The labels that each strategy saves, at the width that `n` of its own labels give.

    The random labels for that width are interpolated between runs with `n` and twice `n`.
    """

    def run(labels: int, options: dict) -> tuple[float, float]:
        ends = []
        for _ in range(repetitions):
            row = labelled_study(*draw(), [(labels, options)], rng).mean("score")["mean"]
            ends.append((row.conf_low, row.conf_high))
        low, high = np.array(ends).T
        return float(np.mean(high - low)), float(np.mean((low <= truth) & (truth <= high)))

    (wide, covered), (narrow, _) = run(n, {}), run(2 * n, {})
    yield {
        "strategy": "random",
        "labels": n,
        "coverage": covered,
        "width": f"{wide:.4f}",
        "saving": "",
    }
    for name, options in choices.items():
        width, covered = run(n, options)
        saving = 1 - 2 ** -(np.log(width / wide) / np.log(narrow / wide))
        line = {"strategy": name, "labels": n, "coverage": covered, "width": f"{width:.4f}"}
        yield line | {"saving": f"{saving:.0%}"}


def rare_class(rng: np.random.Generator, hard: bool, n: int = 10_000) -> tuple[dict, np.ndarray]:
    """A 5% class, and the calibrated probability, or the class, from a model of AUC 0.98."""
    u, gap = 1.0 * (rng.random(n) < 0.05), 2.9
    p = special.expit(gap * (rng.standard_normal(n) + gap * u) - gap**2 / 2 + special.logit(0.05))
    return {"score": 1.0 * (p > 0.5) if hard else p, "confidence": np.maximum(p, 1 - p)}, u


def _rare(repetitions: int) -> Iterator[dict[str, object]]:
    for hard, n in itertools.product((False, True), (300, 1000)):
        choices = {
            "stratified": STRATEGIES["stratified"],
            "uncertainty": {"strategy": "uncertainty"},
        }
        if hard:
            choices["uncertainty"] = STRATEGIES["uncertainty"]
        rng = _rng("rare", hard, n)
        for line in _saving(partial(rare_class, rng, hard), 0.05, n, choices, repetitions, rng):
            yield {"score": "class" if hard else "probability"} | line


def _real_tables() -> Iterator[tuple[str, pd.DataFrame, dict]]:
    """The mean of `u`, as `score` measures it."""
    stratified = {"stratified": STRATEGIES["stratified"]}
    requests = pd.read_csv(SHARED / "data/politeness_gpt4o/requests.csv")
    names = {"human_polite": "u", "gpt4o_polite": "score", "gpt4o_confidence": "confidence"}
    choices = stratified | {"uncertainty": STRATEGIES["uncertainty"]}
    yield "politeness", requests.rename(columns=names)[list(names.values())], choices
    epochs = pd.read_csv(SHARED / "data/boas_sleep/epochs.csv")
    for stage in ("n1", "n3"):
        headband, other, human = (
            1.0 * (epochs[x] == stage) for x in ("ai_headband", "ai_psg", "human")
        )
        table = pd.DataFrame(
            {"u": human, "score": headband, "confidence": 1.0 * (headband == other)}
        )
        yield f"sleep, {stage} ({human.mean():.1%})", table, choices
    snippets = pd.read_csv(SHARED / "data/vader_sentiment/snippets.csv")
    yield (
        "sentiment",
        pd.DataFrame({"u": snippets["human"], "score": snippets["vader"]}),
        stratified,
    )
    stories = pd.read_csv(SHARED / "data/hanna_stories/stories.csv")
    table = pd.DataFrame(
        {"u": stories["coherence_human"], "score": stories["coherence_chatgpt_p1"]}
    )
    yield "stories", table, stratified


def _real(repetitions: int, n: int = 200) -> Iterator[dict[str, object]]:
    for name, table, choices in _real_tables():
        rng = _rng(name)

        def draw(table=table, rng=rng) -> tuple[dict, np.ndarray]:
            rows = rng.integers(len(table), size=min(len(table), 5000))
            columns = {name: column.to_numpy()[rows] for name, column in table.items()}
            return columns, columns.pop("u")

        for line in _saving(draw, table["u"].mean(), n, choices, repetitions, rng):
            yield {"table": name} | line


def main(repetitions: int) -> None:
    print_table("Coverage / mean width of corrected 95% intervals", _coverage(CELLS, repetitions))
    # A mean width needs fewer repetitions than a coverage.
    print_table("Labels saved on a 5% class", _rare(max(repetitions // 10, 20)))
    if SHARED.is_dir():
        print_table("Labels saved on real tables", _real(max(repetitions // 10, 20)))
