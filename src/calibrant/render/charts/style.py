"""The colours, markers and labels that all charts share."""

import textwrap
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, NullFormatter

INK, MUTED, FAINT = "#1d2733", "#6b7785", "#d5dbe3"
BLUE, AMBER, RED, GREEN = "#1f5fbf", "#c98a0b", "#c23b2e", "#1f8a5b"
PALETTE = (BLUE, AMBER, GREEN, RED, "#7a4fb5", "#1b9aaa", "#8a5a44", MUTED)

COLOURS = {"corrected": BLUE, "observed": BLUE, "gold": AMBER, "naive": MUTED}
MARKERS = {"corrected": "o", "observed": "o", "gold": "D", "naive": "s"}
NAMES = {"corrected": "corrected", "observed": "observed", "gold": "labels alone", "naive": "naive"}


def short(name: object, width: int = 24) -> str:
    """A name from the user's table, on at most two lines."""
    return textwrap.fill(str(name), width, max_lines=2, placeholder="…")


def reference_line(ax: Axes, *, x: float | None = None, y: float | None = None) -> None:
    """A quiet line at a value such as zero."""
    style: dict[str, Any] = {
        "color": MUTED,
        "linewidth": 0.8,
        "linestyle": (0, (4, 3)),
        "zorder": 0,
    }
    if x is not None:
        ax.axvline(x, **style)
    if y is not None:
        ax.axhline(y, **style)


def log_x(ax: Axes) -> None:
    """A logarithmic x axis with plain numbers on it."""
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.0f}" if x >= 1 else f"{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())


def legend_above(ax: Axes, columns: int = 3) -> None:
    """A legend that covers no data."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, borderpad=0)
    if title := ax.get_title(loc="left"):
        ax.set_title(title, loc="left", pad=26)
