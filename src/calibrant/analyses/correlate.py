"""The Pearson correlation of two columns, corrected where a model measured them."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from calibrant.analyses.cautions import label_notes
from calibrant.analyses.fitting import Fit
from calibrant.analyses.options import Options
from calibrant.analyses.wording import correction_method, with_interval
from calibrant.core import correlation as core
from calibrant.core.arrays import Floats
from calibrant.core.estimate import Inference
from calibrant.core.moments import Moments
from calibrant.data.prepared import Prepared
from calibrant.data.table import Table
from calibrant.data.variables import Values
from calibrant.errors import CalibrantError
from calibrant.result import About, Chart, Result, Row
from calibrant.words import count, listing, p_equals


def correlate(table: Table, x: str, y: str, options: Options) -> Result:
    options.require_analytic()
    prepared = table.prepare([x, y], published=True)
    rows, notes, _ = correlation(prepared, x, y, options)
    verdict = f"r = {with_interval(rows[0], options.confidence_level, 2)}"
    if rows[0].p_value is not None:
        verdict += f", {p_equals(rows[0].p_value)}"
    if len(rows) > 1:
        verdict = (
            f"Corrected for the model's errors, {verdict}. Taken as truth, the scores give "
            f"{rows[-1].estimate:.2f}"
        )
    return Result(
        rows=tuple(rows),
        notes=(*prepared.notes(), *notes),
        verdict=f"{verdict}.",
        _about=About(
            title=f"Correlation of {x} and {y}",
            confidence_level=options.confidence_level,
            tests=("r",),
            columns=prepared.columns,
            charts=(interval_chart(x, y),),
            methods=correlation_method(prepared, x, y),
        ),
    )


def interval_chart(x: str, y: str, caption: str = "") -> Chart:
    data = {"terms": ("r",), "label": f"correlation of {x} and {y}", "reference": 0}
    return Chart("intervals.forest", "The correlation and its interval", caption, data)


def correlation_method(prepared: Prepared, x: str, y: str) -> str:
    sentences = [
        f"The Pearson correlation of '{x}' and '{y}' was estimated, with an interval formed on "
        "Fisher's z scale.",
        correction_method(prepared),
    ]
    if published := _published(prepared):
        sentences.append(
            f"It was divided by the published accuracy of {listing(published)}, which assumes "
            "that the model's errors are unrelated to the other variable."
        )
    return " ".join(filter(None, sentences))


class Correlation(NamedTuple):
    rows: list[Row]
    """The rows of the term `r`: first the one to report, and last the naive one."""
    notes: list[str]
    fit: Fit


def correlation(prepared: Prepared, x: str, y: str, options: Options) -> Correlation:
    if options.null is not None and not -1 < options.null < 1:
        raise CalibrantError(f"null must be a correlation between -1 and 1, not {options.null:g}.")
    measured = [j for j, name in enumerate((x, y)) if name in prepared.measured]
    fit = Fit(prepared, partial(_columns, (x, y)), measured)
    found: dict[str, tuple[Inference, dict[str, int | None]]] = {}
    for basis in reversed(fit.bases):
        moments = fit.moments(basis)
        _require_spread(moments, prepared, (x, y), basis)
        found[basis] = _infer(fit, basis, moments, options), fit.sizes(basis, moments)
    notes = [
        note
        for name, labels in zip(prepared.measured, fit.sums.y, strict=True)
        for note in label_notes(name, labels)
    ]
    if _published(prepared):
        if "observed" in found:
            found["naive"] = found.pop("observed")
        found.pop("gold", None)
        rho, sizes = found.get("corrected", found["naive"])
        corrected, assumed = _by_published_accuracy(prepared, rho, options)
        notes += assumed
        found["corrected"] = corrected, sizes
    rows = [
        Row(term="r", basis=basis, **inference._asdict(), **sizes)
        for basis, (inference, sizes) in reversed(found.items())
    ]
    return Correlation(rows, notes, fit)


def _columns(names: tuple[str, ...], values: Mapping[str, Values]) -> list[Floats]:
    return [values[name] for name in names]


def _infer(fit: Fit, basis: str, moments: Moments, options: Options) -> Inference:
    r, null = float(core.correlation(moments.whole[1])[0]), options.null or 0.0
    level, alternative = options.confidence_level, options.alternative
    weights = fit.sums.weight if basis == "gold" else np.ones(1)
    if basis != "corrected" and fit.prepared.cluster is None and weights.min() == weights.max():
        return core.textbook(r, moments.n, level=level, alternative=alternative, null=null)
    z = moments.estimate(lambda _, cov: core.fisher(core.correlation(cov))[:, None])
    return core.from_fisher(
        r, z.std_error[0], z.df[0], level=level, alternative=alternative, null=null
    )


def _require_spread(
    moments: Moments, prepared: Prepared, names: tuple[str, str], basis: str
) -> None:
    if moments.n < 3:
        raise CalibrantError(
            f"A correlation needs at least 3 rows with both {listing(names)}, and there "
            f"{'is' if moments.n == 1 else 'are'} only {count(moments.n, 'such row')}."
        )
    for name in (names[j] for j in core.constant(moments)):
        if basis != "gold":
            raise CalibrantError(
                f"'{name}' is constant, so it has no correlation with anything. Check that it is "
                "the column you meant."
            )
        raise CalibrantError(
            f"{listing(prepared.variables[name].coders or [name])} is constant on the "
            f"{moments.n:,} labelled rows, so they say nothing of a correlation. Label more rows."
        )


def _published(prepared: Prepared) -> dict[str, tuple[float, float | None]]:
    declared = (variable.measured for variable in prepared.variables.values())
    return {item.column: (item.q, item.q_n) for item in declared if item and item.q is not None}


def _by_published_accuracy(
    prepared: Prepared, rho: Inference, options: Options
) -> tuple[Inference, list[str]]:
    published = _published(prepared)
    if prepared.cluster is None and not prepared.measured:
        rho = rho._replace(df=None)
    corrected = core.disattenuated(
        rho,
        list(published.values()),
        level=options.confidence_level,
        alternative=options.alternative,
        null=options.null or 0.0,
    )
    notes = [
        f"With no gold labels for {listing(published)}, the correlation was divided by the "
        "published q. This assumes that the model's errors are unrelated to the other variable "
        "(an error link of 0), and that q holds for these rows. Only gold labels can check that."
    ]
    if exact := [name for name, (_, n) in published.items() if n is None]:
        notes.append(
            f"q for {listing(exact)} is treated as exact, which makes the interval too narrow. "
            "Give the size of the sample behind it as q_n."
        )
    ratio = rho.estimate / np.prod([q for q, _ in published.values()])
    if abs(ratio) > 1:
        notes.append(
            f"Warning: dividing by q gives {ratio:.2f}, which no correlation can be, so it was cut "
            f"to {corrected.estimate:.0f}. The assumption is probably false here: get gold labels."
        )
    return corrected, notes
