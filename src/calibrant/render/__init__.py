"""Results as text, plots and HTML. Matplotlib and Jinja load only when they are needed."""

from typing import TYPE_CHECKING

from calibrant.render.terminal import text
from calibrant.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["fragment", "plot", "text"]


def plot(result: Result, ax: "Axes | None") -> "Axes":
    """Draw a result's first chart."""
    from calibrant.render.figures import plot

    return plot(result, ax)


def fragment(result: Result) -> str:
    """A result as HTML for a notebook."""
    from calibrant.render.page import fragment

    return fragment(result)
