"""Where a condition that stays true, once it is, first holds."""

import math
from collections.abc import Callable

_MOST_SECANTS = 10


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


def first_within(
    width: Callable[[int], float], most: float, low: int, high: int, slack: float = 0.0
) -> int | None:
    """The smallest size at which a falling `width` is at `most` so much.

    A squared width is nearly linear in the reciprocal of the size, so a few secants find it. It may
    be too large by the share `slack`.
    """
    if low > high or not (last := width(high)) <= most:
        return None
    below, above, size, before, secants = low - 1, high, low, high, _MOST_SECANTS
    while above - below > (step := max(int(slack * below), 1)):
        found = width(size := min(max(size, below + step), above - step))
        below, above = (below, size) if found <= most else (size, above)
        rise, guess = found * found - last * last, 0.0
        if (secants := secants - 1) > 0 and 0 < abs(rise) < math.inf:
            guess = 1 / size + (most * most - found * found) * (1 / size - 1 / before) / rise
        before, last = (size, found) if found < math.inf else (before, last)
        inside = guess * below <= 1 <= guess * above
        size = math.ceil(1 / guess) if inside else min(math.isqrt(below * above), 16 * below)
    return above


def first_real(holds: Callable[[float], bool], low: float, high: float) -> float | None:
    """The smallest number between two positive ones that meets the condition, to 12 digits."""
    if not holds(high):
        return None
    while high > low * (1 + 1e-12):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
