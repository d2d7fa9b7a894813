"""The trade-offs of a plan, and the outcome of a check."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, PercentFormatter

from calibrant.render.charts import style
from calibrant.result import Result
from calibrant.words import number, percent

Point = tuple[float, float]
Lines = Mapping[str, Sequence[float]]


def power(
    ax: Axes,
    result: Result,
    *,
    x: Sequence[float],
    lines: Lines,
    mark: Point,
    x_label: str,
    band: tuple[Sequence[float], Sequence[float]] | None = None,
) -> None:
    """Power against the size of the study, with the range that a pilot allows."""
    if band is not None:
        label = "range that the pilot allows"
        ax.fill_between(x, *band, color=style.BLUE, alpha=0.13, linewidth=0, label=label)
    _curves(ax, x, lines, x_label)
    _mark(ax, mark, f"{mark[1]:.0%} at {mark[0]:,.0f}", (6, -14))
    ax.set_ylim(0, 1.03)
    ax.set_ylabel("power")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.reference_line(ax, y=0.8)
    if band is not None or len(lines) > 1:
        style.legend_above(ax)


def width(ax: Axes, result: Result, *, mark: Point, target: float | None, budgeted: bool) -> None:
    """The width of the interval against the number of labels."""
    lines = result.tables["curve"].to_dict("list")
    x = lines.pop("n_gold")
    label = "labels, with the rest of the budget spent on rows" if budgeted else "labels"
    _curves(ax, x, lines, label, linear=budgeted)
    _mark(ax, mark, f"{number(mark[1], 2)} with {mark[0]:,}", (-4, -15))
    ax.set_ylim(0, 1.05 * min(max(mark[1], *map(max, lines.values())), 3 * mark[1]))
    ax.set_ylabel("width of the interval")
    style.reference_line(ax, y=target)
    style.legend_above(ax)


def risk(
    ax: Axes,
    result: Result,
    *,
    x: Sequence[float],
    risks: Sequence[float],
    mark: Point,
    x_label: str,
    target: float | None,
) -> None:
    """The risk of a wrong sign against the rows, or against q."""
    _curves(ax, x, {"observed": risks}, x_label)
    at = f"{mark[0]:,.0f}" if mark[0] > 1 else f"{mark[0]:.2f}"
    _mark(ax, mark, f"{mark[1]:.1%} at {at}", (7, 7))
    ax.set_ylim(bottom=0)
    ax.set_ylabel("chance of a wrong sign")
    ax.yaxis.set_major_formatter(lambda y, _: percent(y))
    style.reference_line(ax, y=target)


def caterpillar(
    ax: Axes,
    result: Result,
    *,
    intervals: Mapping[str, Sequence[Point]],
    covered: Mapping[str, float],
    truth: float,
    label: str,
) -> None:
    """The first intervals of a check on each basis, with those that miss the truth in red."""
    ends = [x for found in intervals.values() for pair in found for x in pair if abs(x) < 1e300]
    low, high = min(*ends, truth), max(*ends, truth)
    for panel, (basis, found) in enumerate(intervals.items()):
        x = [panel + 0.8 * ((i + 0.5) / len(found) - 0.5) for i in range(len(found))]
        colours = [style.COLOURS[basis] if a <= truth <= b else style.RED for a, b in found]
        bottoms, tops = [max(a, low) for a, _ in found], [min(b, high) for _, b in found]
        ax.vlines(x, bottoms, tops, colors=colours, linewidth=1.3)
    names = [f"{style.NAMES[basis]}\ncovers {covered[basis]:.1%}" for basis in intervals]
    ax.set_xticks(range(len(names)), names)
    ax.tick_params(axis="x", length=0)
    ax.axhline(truth, color=style.INK, linewidth=1)
    ax.set_ylabel(style.short(label, 36))


def _curves(ax: Axes, x: Sequence[float], lines: Lines, label: str, linear: bool = False) -> None:
    for basis, y in lines.items():
        dashes = "-" if basis in ("corrected", "observed") or len(lines) == 1 else "--"
        ax.plot(x, y, dashes, color=style.COLOURS[basis], linewidth=2, label=style.NAMES[basis])
    if not linear and x[0] > 1 and x[-1] > 8 * x[0]:
        style.log_x(ax)
        if x[-1] < 1000 * x[0]:
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x[-1] < 2e3 else (1, 3)))
    ax.set_xlabel(label)


def _mark(ax: Axes, point: Point, words: str, offset: Point) -> None:
    """The planned study, named on the side where its curve is not."""
    ax.plot(*point, "o", color=style.INK, markersize=6, zorder=5, clip_on=False)
    ax.annotate(
        words,
        point,
        xytext=offset,
        textcoords="offset points",
        horizontalalignment="left" if offset[0] > 0 else "right",
    )
