"""The charts of an audit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from calibrant.analyses.risk import sign_risk
from calibrant.analyses.wording import chance
from calibrant.core import sphere
from calibrant.core.arrays import Floats
from calibrant.render.charts import style
from calibrant.result import Result
from calibrant.words import number

_FEW_VALUES = 12


def agreement(
    ax: Axes,
    result: Result,
    *,
    score: Floats,
    gold: Floats,
    outcome: Floats,
    names: tuple[str, ...],
) -> None:
    """Score against gold on the labelled rows, coloured by the outcome."""
    rng = np.random.default_rng(0)
    x, y = _spread_out(gold, rng), _spread_out(score, rng)
    values = np.unique(outcome)
    cut = values[0] if len(values) == 2 else np.median(outcome)
    size = 22 if len(x) < 200 else 10
    for rows, colour, marker, sign in (
        (outcome <= cut, style.BLUE, "o", "≤"),
        (outcome > cut, style.RED, "^", ">"),
    ):
        label = f"{style.short(names[2], 18)} {sign} {number(round(cut, 12))}"
        ax.scatter(
            x[rows], y[rows], size, colour, marker=marker, alpha=0.65, lw=0, label=f" {label}"
        )
    for axis, column, role, name in ((ax.xaxis, gold, "gold", 1), (ax.yaxis, score, "score", 0)):
        axis.set_label_text(f"{role}: {style.short(names[name], 32)}")
        if len(np.unique(column)) <= 5:
            axis.set_ticks(np.unique(column))
    style.legend_above(ax, 2)


def risk(ax: Axes, result: Result, *, n: int, q: float, r: float, sampling: str) -> None:
    """The chance of a wrong sign against the sample size, with the study marked."""
    sizes = np.unique(np.append(np.geomspace(min(n, 4), max(4 * n, 200), 80).round(), n))
    risks = sign_risk(sizes, q, r, sampling=sampling)
    here = risks[sizes == n][0]
    ax.plot(sizes, risks, color=style.BLUE, linewidth=2)
    ax.plot(
        [n],
        [here],
        "o",
        color=style.RED,
        clip_on=False,
        zorder=3,
        label=f"this study: n = {n:,}, risk {chance(here)}",
    )
    style.log_x(ax)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set_ylim(0, max(risks.max() * 1.1, 0.06))
    ax.set(xlabel="independent participants or items", ylabel="chance of the wrong sign")
    style.legend_above(ax)


def link(ax: Axes, result: Result) -> None:
    """The true correlation that each error link would imply."""
    rows: dict[str, Any] = {term: result[term] for term in ("q", "r", "bounds", "error_link")}
    q, rho, tipping = rows["q"].estimate, result.row("r", "naive").estimate, result["tipping_point"]
    start, stop = np.arccos([rows["bounds"].conf_low, rows["bounds"].conf_high])
    r = np.clip(np.cos(np.linspace(start, stop, 300)), -1 + 1e-9, 1 - 1e-9)
    ax.plot(sphere.link(q, rho or 0.0, r), r, color=style.INK, linewidth=1.8)
    if (found := rows["error_link"]).estimate is not None:
        ax.axvspan(
            found.conf_low, found.conf_high, color=style.AMBER, alpha=0.2, lw=0, label="error link"
        )
    at = np.clip(rows["r"].estimate, r.min(), r.max())
    ax.plot(sphere.link(q, rho or 0.0, at), at, "o", color=style.BLUE, label="corrected")
    if abs(tipping.estimate or 0) <= 1:
        ax.plot(tipping.estimate or 0, 0, "X", color=style.RED, ms=8, label="tipping point")
    style.reference_line(ax, x=0, y=0)
    ax.set(xlim=(-1.04, 1.04), ylim=(-1.04, 1.04), xlabel="error link", ylabel="true correlation")
    ax.set_xticks([-1, -0.5, 0, 0.5, 1])
    ax.set_yticks([-1, -0.5, 0, 0.5, 1])
    style.legend_above(ax)


def _spread_out(values: Floats, rng: np.random.Generator) -> Floats:
    """Jitter a column of few values, so that its points do not hide one another."""
    levels = np.unique(values)
    if not 1 < len(levels) <= _FEW_VALUES:
        return values
    return values + np.diff(levels).min() * rng.uniform(-0.2, 0.2, len(values))
