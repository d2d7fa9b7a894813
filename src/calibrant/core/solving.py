"""Where a condition that stays true, once it is, first holds."""

from collections.abc import Callable


def first_whole(holds: Callable[[int], bool], low: int, high: int) -> int | None:
    """The smallest whole number from `low` to `high` that meets the condition, if any does."""
    if low > high or not holds(high):
        return None
    below, above = low - 1, low
    while above < high and not holds(above):
        below, above = above, min(4 * above + 1, high)
    while above - below > 1:
        middle = (below + above) // 2
        below, above = (below, middle) if holds(middle) else (middle, above)
    return above


def first_real(holds: Callable[[float], bool], low: float, high: float) -> float | None:
    """The smallest number between two positive ones that meets the condition, to 12 digits."""
    if not holds(high):
        return None
    while high > low * (1 + 1e-12):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
