"""Estimates and their intervals on one axis."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes

from calibrant.render.charts import style
from calibrant.result import Result, Row

_MOST_LINES = 40


def forest(
    ax: Axes,
    result: Result,
    *,
    terms: Sequence[str] | None = None,
    label: str = "estimate",
    reference: float | None = None,
) -> None:
    """One line for each term and group, with its bases side by side."""
    lines: dict[str, list[Row]] = {}
    rows = [r for r in result.rows if r.estimate is not None and (not terms or r.term in terms)]
    one_term = len({row.term for row in rows}) == 1
    for row in rows:
        group = ("all rows" if one_term else "") if row.group is None else str(row.group)
        name = group if one_term else f"{row.term}, {group}".removesuffix(", ")
        lines.setdefault(name, []).append(row)
    if len(lines) == 1:
        lines = {style.NAMES[row.basis] if len(rows) > 1 else row.term: [row] for row in rows}
    if len(lines) > _MOST_LINES:
        label += f" (the first {_MOST_LINES} of {len(lines)})"
        lines = dict(list(lines.items())[:_MOST_LINES])

    side_by_side = max(map(len, lines.values())) > 1
    ends = [x for row in rows for x in (row.estimate, row.conf_low, row.conf_high) if x is not None]
    ends = [x for x in ends if math.isfinite(x)]
    reach = (max(ends) - min(ends)) * 0.25
    named = set()
    for line, members in enumerate(lines.values()):
        for position, row in enumerate(members):
            y = line + (position - (len(members) - 1) / 2) * 0.24
            colour = style.COLOURS[row.basis]
            if row.conf_low is not None and row.conf_high is not None:
                span = [max(row.conf_low, min(ends) - reach), min(row.conf_high, max(ends) + reach)]
                ax.plot(span, [y, y], color=colour, linewidth=2.2, solid_capstyle="butt")
            key = None if row.basis in named else style.NAMES[row.basis]
            ax.plot(row.estimate or 0, y, style.MARKERS[row.basis], color=colour, ms=6, label=key)
            named.add(row.basis)
    ax.set_yticks(range(len(lines)), [style.short(name) for name in lines])
    ax.set_ylim(len(lines) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set_xlabel(style.short(label, 50))
    style.reference_line(ax, x=reference)
    if side_by_side:
        style.legend_above(ax)
    needed = 1.1 + len(lines) * (0.42 if side_by_side else 0.27)
    if len(ax.figure.axes) == 1 and needed > ax.figure.get_figheight():  # type: ignore[union-attr]
        ax.figure.set_figheight(needed)  # type: ignore[union-attr]
