"""Drawing a sample of fixed size with known, unequal chances, in one round or several."""

import numpy as np

from calibrant.core.arrays import Bools, Floats, Ints

_SURE = 1 - 1e-12
_NEGLIGIBLE = 1e-3  # as a share of a chance


def share_out(
    total: float,
    weight: Floats,
    low: Floats | float = 0.0,
    high: Floats | float = 1.0,
    mass: Floats | float = 1.0,
) -> Floats:
    """Amounts in proportion to `weight`, held within bounds, whose `mass` adds up to `total`."""
    mass = np.broadcast_to(np.asarray(mass, dtype=np.float64), weight.shape)
    amounts = weight * (total / (float(weight @ mass) + 1e-300))
    if ((amounts >= low) & (amounts <= high)).all():
        return amounts
    below, above = 0.0, float((np.asarray(high) / weight).max())
    while above - below > 1e-14 * above:
        middle = (below + above) / 2
        short = np.clip(middle * weight, low, high) @ mass < total
        below, above = (middle, above) if short else (below, middle)
    return np.clip(above * weight, low, high)


def chances(
    n: int, weight: Floats, stratum: Ints, earlier: Floats, left: int, least: int = 1
) -> Floats:
    """Each unit's chance in this round, should no earlier one have taken it.

    The chances follow from the design alone: from `weight`, from the chances of `earlier` rounds
    and from how many units these `left`, never from which. Where `n` allows, each stratum gets a
    whole number of units, and at least `least`.
    """
    free = 1 - earlier
    if n >= left or not free.any():
        return np.ones(len(weight))
    free = free * (left / free.sum())
    found = share_out(n, weight, mass=free)
    room = np.floor(np.bincount(stratum, free) + 1e-9)
    fewest = np.minimum(least, room)
    if len(room) == 1 or not fewest.sum() <= n <= room.sum() or not fewest.all():
        return found
    counts = _whole(share_out(n, np.bincount(stratum, found * free).astype(float), fewest, room), n)
    members = np.split(np.argsort(stratum, kind="stable"), np.cumsum(np.bincount(stratum))[:-1])
    for units, size in zip(members, counts, strict=True):
        found[units] = share_out(size, weight[units], mass=free[units])
    return found


def draw(chance: Floats, rng: np.random.Generator, stratum: Ints | None = None) -> Bools:
    """Each unit with exactly its chance, by systematic sampling in a random order within strata.

    The number drawn is the sum of the chances, rounded up or down.
    """
    chosen = chance >= _SURE
    order = rng.permutation(np.flatnonzero(~chosen))
    if stratum is not None:
        order = order[np.argsort(stratum[order], kind="stable")]
    passed = np.floor(np.round(np.cumsum(chance[order]), 7) + rng.random())
    chosen[order] = np.diff(passed, prepend=0) > 0
    return chosen


def draw_further(
    n: int, chance: Floats, earlier: Floats, taken: Bools, stratum: Ints, rng: np.random.Generator
) -> Bools:
    """About `n` of the units that earlier rounds have not `taken`, with these `chances`.

    The chances of the units that happen to be left add up to `n` only on average. Scaling them to
    `n` changes a unit's overall chance only in the second order, once its own part in the sum is
    allowed for. Where even that could matter they stay as they are, and the number varies a little.
    """
    used, varying = chance[~taken], earlier * (1 - earlier)
    if abs(used.sum() - n) > 1e-8 and varying.any():
        apart = (chance - varying @ chance / varying.sum()) / n
        spread = np.sqrt(varying @ apart**2)
        allowed = chance * (1 + earlier * apart)
        if spread**2 < _NEGLIGIBLE and allowed.max() * (1 + 4 * spread) < 1:
            used = share_out(n, allowed[~taken])
    chosen = np.zeros(len(taken), bool)
    chosen[~taken] = draw(used, rng, stratum[~taken])
    return chosen


def _whole(amounts: Floats, total: int) -> Floats:
    """Whole numbers with the same total, by largest remainder."""
    counts = np.floor(amounts + 1e-9)
    counts[
        np.argsort(np.round(counts - amounts, 9), kind="stable")[: total - int(counts.sum())]
    ] += 1
    return counts
