"""A family of tests."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter
from scipy.special import betaincinv

from calibrant.render.charts import style
from calibrant.result import Result

_FLOOR = 1e-8


def against_chance(ax: Axes, result: Result, *, alpha: float) -> None:
    """The raw p-values in order, over the range of the same order statistics under the null."""
    raw = np.array([1.0 if row.p_unadjusted is None else row.p_unadjusted for row in result.rows])
    order = np.argsort(raw, kind="stable")
    p, size = np.maximum(raw[order], _FLOOR), len(raw)
    survives = np.array([row.p_value for row in result.rows])[order] <= alpha
    ranks = np.arange(1, size + 1)
    low, high = (np.repeat(betaincinv(ranks, size + 1 - ranks, q), 2) for q in (0.025, 0.975))
    edges = np.repeat(ranks, 2) + np.tile([-0.5, 0.5], size)
    ax.fill_between(edges, low, high, color=style.FAINT, linewidth=0, label="chance", zorder=0)
    kinds = ((survives, "o", style.BLUE, "significant"), (~survives, "s", style.AMBER, "not"))
    for chosen, marker, colour, name in kinds:
        if chosen.any():
            ms = 5.5 if size <= 60 else 3
            label = name if name != "not" else "not significant"
            ax.plot(ranks[chosen], p[chosen], marker, color=colour, ms=ms, label=label)
    style.reference_line(ax, y=alpha)
    ax.set_yscale("log")
    ax.set_ylim(min(p[0], low[0], alpha / 10) / 2.5, 1.5)
    ax.yaxis.set_major_formatter(FuncFormatter(_tick))
    ax.yaxis.set_minor_formatter(NullFormatter())
    if size > 200:
        style.log_x(ax)
    else:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set(xlabel="tests, from the smallest p", ylabel="raw p")
    style.legend_above(ax)


def _tick(p: float, _: object) -> str:
    return f"≤ {p:.0e}" if p < 1.5 * _FLOOR else f"{p:g}"
