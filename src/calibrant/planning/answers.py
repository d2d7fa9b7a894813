"""The answers of `plan`: for a risk of the wrong sign, for a width, and for costs."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from calibrant import references
from calibrant.analyses.wording import chance
from calibrant.core import sphere
from calibrant.core.limits import MIN_LABELLED_UNITS
from calibrant.core.planning import power
from calibrant.core.planning.budget import MOST_ROWS, Costs, labels_range
from calibrant.core.planning.precision import PlannedStudy
from calibrant.core.solving import first_real, first_whole, first_within
from calibrant.errors import CalibrantError
from calibrant.planning.quantities import SIGNIFICANCE, likelihood, significance_rows
from calibrant.result import About, Chart, Result, Row, Tables
from calibrant.words import count, number, percent

_MEANINGS = SIGNIFICANCE | {
    "n": "The rows of the whole study.",
    "n_gold": "The rows that people label.",
    "q": "The correlation of score and gold.",
    "width": "The mean width of the interval.",
    "sign_risk": "The chance that the naive correlation has the wrong sign.",
    "saving": "The share of the cost that is saved, against labels alone at the same width.",
}
_Curve = Callable[[], dict[str, Any]]
_UNRELATED = "This assumes that the model's errors are unrelated to the outcome."


def noun(kind: str) -> str:
    return "paired difference" if kind == "paired" else kind


def for_risk(design: PlannedStudy, has_q: bool, n: int | None, risk: float | None) -> Result:
    """The rows, or the q, that keep the risk of a wrong naive sign within bounds."""
    if risk is not None and n is None:
        n = first_whole(lambda size: _risk(design, size) <= risk, 3, MOST_ROWS)
        if n is None:
            raise CalibrantError(
                f"A risk of {risk:g} cannot be reached with any n: at r = {design.r:g} the best is "
                f"{_risk(design, MOST_ROWS):.3g}. A correlation of 0 has no sign to get right."
            )
    elif risk is not None and n is not None and not has_q:
        rows = n
        q = first_real(lambda q: _risk(replace(design, q=q), rows) <= risk, 1e-12, 1.0)
        if q is None:
            needed = first_whole(lambda size: _risk(design, size) <= risk, 3, MOST_ROWS)
            raise CalibrantError(
                f"A risk of {risk:g} cannot be reached with n = {n:,}: the best, with a perfect "
                f"model, is {_risk(design, n):.3g}."
                + (f" Even that one needs n = {needed:,}." if needed else "")
            )
        design = replace(design, q=q)
    return _risk_result(design, int(n or 0), risk, has_q)


def for_width(
    design: PlannedStudy,
    has_q: bool,
    n: int | None,
    n_gold: int | None,
    width: float | None,
    effect: float | None,
) -> Result:
    """Whichever of q, the rows, the labels and the width is not given."""
    target = width or math.inf
    if n_gold is None:
        n_gold = _labels(design, int(n or 0), target)
    _require_labels(design, n or MOST_ROWS, n_gold)
    if n is None:
        n = _rows(design, n_gold, target)
    elif not has_q:
        design = replace(design, q=_least_q(design, n, n_gold, target))
    fewest = labels_range(design, n)[0] or n_gold
    curve, reached = partial(_curve, design, n, n_gold, fewest), design.width(n, n_gold)
    alone = first_within(partial(_alone, design, n), reached, fewest, n)
    sentence = f"Labels alone would need {alone:,}." if alone else ""
    return _sized_result(design, n, n_gold, reached, effect, curve, [], sentence, width)


def for_costs(
    costs: Costs, budget: float | None, width: float | None, effect: float | None
) -> Result:
    """The split that makes most of a budget, or reaches a width for least."""
    design, most = costs.design, costs.most_rows
    budget = costs.cheapest(width or 0.0) if budget is None else budget
    if budget is None:
        _require_labels(design, most, most)
        raise CalibrantError(
            f"A width of {width:g} cannot be reached with {most:,} rows: the best, with all of "
            f"them labelled, is {number(design.width(most, most))}."
        )
    if (n_gold := costs.best(budget)[0]) is None:
        _require_labels(design, most, most)
        raise CalibrantError(
            f"A budget of {budget:,g} is too small: the {MIN_LABELLED_UNITS} labelled "
            f"{'clusters' if design.cluster_size > 1 else 'rows'} that a correction needs cost "
            f"{costs.cheapest(math.inf):,.4g}."
        )
    curve = partial(_budgeted_curve, costs, budget)
    reached = design.width(n := int(costs.rows(budget, n_gold)), n_gold)
    cost, alone = n * costs.row + n_gold * costs.label, costs.labels_alone(reached)
    if alone <= cost * 1.001 or n == n_gold:
        if width is not None:
            budget = math.ceil(costs.labels_alone(width) / (costs.row + costs.label))
            budget *= costs.row + costs.label
            curve = partial(_budgeted_curve, costs, max(budget, costs.cheapest(math.inf) or 0))
        return _labels_only(costs, costs.most_labels(budget), curve)
    rows = [
        Row(term="cost", basis="corrected", estimate=cost),
        Row(term="cost", basis="gold", estimate=alone),
        Row(term="saving", basis="corrected", estimate=1 - cost / alone),
    ]
    sentence = (
        f"That costs {number(cost)}, and the same width from labels alone {number(alone)}: a "
        f"saving of {1 - cost / alone:.0%}."
    )
    return _sized_result(design, n, n_gold, reached, effect, curve, rows, sentence, width, True)


def _curve(design: PlannedStudy, n: int, n_gold: int, fewest: int) -> dict[str, Any]:
    ends = min(max(fewest, n_gold / 5), n_gold), min(n, max(5 * n_gold, 100))
    labels = np.unique(np.geomspace(*ends, 40).round())
    widths = {"corrected": design.widths(n, labels), "gold": _alone(design, n, labels)}
    return {"n_gold": labels.astype(int), **widths}


def _budgeted_curve(costs: Costs, budget: float) -> dict[str, Any]:
    (labels, widths), most = costs.curve(budget), costs.most_labels(budget)
    alone = costs.design.width_of_labels(most)
    return {"n_gold": labels.astype(int), "corrected": widths, "gold": alone}


def _unit(design: PlannedStudy) -> str:
    return "pair" if design.kind == "paired" else "row"


def _rows_of(basis: str, **terms: float) -> list[Row]:
    return [Row(term=term, basis=basis, estimate=value) for term, value in terms.items()]


def _risk(design: PlannedStudy, n: float) -> float:
    units, q, r = np.array([max(n / design.design_effect, 2), design.q, design.r], float)
    return float(sphere.population_risk(units, q, r))


def _alone(design: PlannedStudy, n: int, n_gold: Any) -> Any:
    """The width from the labelled rows alone, which lie in the study's clusters."""
    if design.whole_clusters:
        return design.width_of_labels(n_gold)
    shared = 1 + (design.design_effect - 1) * n_gold / n
    return design.width_of_labels(np.maximum(n_gold / shared, 4))


def _require_labels(design: PlannedStudy, n: int, n_gold: int) -> None:
    if n_gold > n:
        raise CalibrantError(f"n_gold is {n_gold:,}, but there are only n = {n:,} rows to label.")
    if (units := design.labelled_units(n, n_gold)) < MIN_LABELLED_UNITS - 1e-6:
        kind = "cluster" if design.cluster_size > 1 else "row"
        raise CalibrantError(
            f"This labels {count(int(units), kind)}, and a correction needs at least "
            f"{MIN_LABELLED_UNITS} labelled {kind}s."
        )


def _labels(design: PlannedStudy, n: int, width: float) -> int:
    _require_labels(design, n, n)
    fewest, step = labels_range(design, n)
    units = first_within(
        lambda k: design.width(n, k * step), width, (fewest or n) // step, n // step
    )
    if units is None:
        rows = first_within(lambda size: design.width(size, size), width, n, MOST_ROWS)
        raise CalibrantError(
            f"A width of {width:g} cannot be reached with n = {n:,}: the best, with every row "
            f"labelled, is {number(design.width(n, n))}."
            + (f" It takes at least {rows:,} rows." if rows else "")
        )
    return units * step


def _rows(design: PlannedStudy, n_gold: int, width: float) -> int:
    def reaches(n: int) -> bool:
        enough = design.labelled_units(n, n_gold) >= MIN_LABELLED_UNITS - 1e-6
        return enough and design.width(n, n_gold) <= width

    if (n := first_whole(reaches, n_gold, MOST_ROWS)) is None:
        raise CalibrantError(
            f"A width of {width:g} cannot be reached with {n_gold:,} labels: the best, however "
            f"many rows are scored, is {number(design.width(MOST_ROWS, n_gold))}. It takes more "
            "labels, or a better model."
        )
    return n


def _least_q(design: PlannedStudy, n: int, n_gold: int, width: float) -> float:
    q = first_real(lambda q: replace(design, q=q).width(n, n_gold) <= width, 1e-9, 1.0)
    if q is None:
        raise CalibrantError(
            f"A width of {width:g} cannot be reached with {n:,} rows and {n_gold:,} labels: the "
            f"best, with a perfect model, is {number(design.width(n, n_gold))}."
        )
    return q if q > 2e-9 else 0.0


def _risk_result(design: PlannedStudy, n: int, target: float | None, has_q: bool) -> Result:
    q, r, risk, alpha = design.q, design.r, _risk(design, n), 1 - design.level
    rows = _rows_of("naive", n=n, q=q, sign_risk=risk)
    verdict = (
        f"With n = {n:,} and a model with q = {q:.3g}, a true correlation of {r:g} "
        f"shows the wrong sign {chance(risk)} of the time."
    )
    if r and (units := n / design.design_effect) >= 4:
        found = power.correlation_power(q * r, units, alpha, "two-sided")
        shift = math.atanh(q * r) * math.sqrt(units - 3)
        more, sentence = significance_rows(shift, math.inf, alpha, "naive", q)
        rows += [Row(term="power", basis="naive", estimate=found), *more]
        verdict += f" The naive test has a power of {likelihood(found)}. {sentence}"
    if has_q:
        x = np.unique(np.geomspace(3, max(4 * n, 30), 60).round()).astype(int)
        name, label, risks = "n", "rows", [_risk(design, size) for size in x]
    else:
        x = np.linspace(0.02, 1, 50)
        name, label, risks = (
            "q",
            "q, the correlation of score and gold",
            [_risk(replace(design, q=at), n) for at in x],
        )
    data = {"x": x, "risks": risks, "mark": (n if has_q else q, risk), "x_label": label}
    return Result(
        rows=tuple(rows),
        tables=Tables({"curve": {name: x, "sign_risk": risks}}),
        verdict=verdict,
        notes=(f"{_UNRELATED} Only gold labels can check that: plan them with width.",),
        _about=About(
            title="Plan for the right sign",
            meanings=_MEANINGS,
            charts=(
                Chart("planning.risk", "Risk of a wrong sign", data=data | {"target": target}),
            ),
            methods=(
                "The chance that the correlation of the model's scores with the outcome would have "
                "the other sign than the population's was computed for normal variables."
            ),
            citations=(references.WHITEHILL_RAMAKRISHNAN_2019,),
        ),
    )


def _sized_result(
    design: PlannedStudy,
    n: int,
    n_gold: int,
    width: float,
    effect: float | None,
    curve: _Curve,
    further: list[Row],
    sentence: str,
    target: float | None,
    budgeted: bool = False,
) -> Result:
    rows = _rows_of("corrected", n=n, n_gold=n_gold, q=design.q, width=width)
    rows += [Row(term="width", basis="gold", estimate=_alone(design, n, n_gold)), *further]
    if design.kind == "correlation":
        rows.append(Row(term="sign_risk", basis="naive", estimate=_risk(design, n)))
    verdict = (
        f"With {count(n, _unit(design))} scored at q = {design.q:.3g} and {n_gold:,} of them "
        f"labelled, the corrected {percent(design.level)} interval of the {noun(design.kind)} is "
        f"{number(width)} wide on average. {sentence}"
    ).strip()
    if effect:
        df, alpha = design.df(n, n_gold), 1 - design.level
        size = math.atanh(effect) if design.kind == "correlation" else effect / design.sd
        error = design.error(n, n_gold)
        shift, threshold = size / error, design.threshold(n, n_gold, alpha / 2)
        found = float(power.t_power(shift, df, threshold, "two-sided"))
        more, sentence = significance_rows(shift, df, alpha, "corrected")
        rows += [Row(term="power", basis="corrected", estimate=found), *more]
        verdict += f" The corrected test has a power of {likelihood(found)}. {sentence}"
    return _result(design, rows, verdict, curve, (n_gold, width), target, budgeted)


def _labels_only(costs: Costs, n: int, curve: _Curve) -> Result:
    design, cost = costs.design, n * (costs.row + costs.label)
    width = design.width_of_labels(n)
    rows = _rows_of("gold", n=n, n_gold=n, q=design.q, width=width, cost=cost, saving=0.0)
    verdict = (
        f"The model is not worth using: at q = {design.q:.3g} and these costs, no split does "
        f"better than labels alone. Label {count(n, _unit(design))}, which costs {number(cost)} "
        f"and gives a {percent(design.level)} interval of the {noun(design.kind)} {number(width)} "
        "wide."
    )
    return _result(design, rows, verdict, curve, (n, width), None, True)


def _result(
    design: PlannedStudy,
    rows: list[Row],
    verdict: str,
    curve: _Curve,
    mark: tuple[int, float],
    target: float | None,
    budgeted: bool,
) -> Result:
    data = {"mark": mark, "target": target, "budgeted": budgeted}
    shape = "a classifier's 0/1 scores" if design.proportion else "normal variables"
    drawn = "whole clusters" if design.whole_clusters else "rows"
    notes = [
        f"The plan is for {shape}, and for {drawn} labelled at random. It is only as good as q: "
        "measure that on a first round of labels, and plan again."
    ]
    if mark[0] < 30:
        notes.append("With fewer than 30 labels the width is a rough guide, and varies a lot.")
    return Result(
        rows=tuple(rows),
        tables=Tables({"curve": curve}),
        verdict=verdict,
        notes=tuple(notes),
        _about=About(
            title=f"Plan for a {noun(design.kind)}",
            meanings=_MEANINGS,
            charts=(Chart("planning.width", "Width against the number of labels", data=data),),
            methods=(
                "The numbers of rows and labels were planned from the expected width of the "
                f"corrected {percent(design.level)} interval, for a model whose scores "
                f"correlate {design.q:.3g} with the gold labels."
            ),
        ),
    )
