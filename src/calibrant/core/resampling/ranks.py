"""Medians and Spearman's correlation of resamples, without sorting any of them."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np

from calibrant.core.arrays import Floats, Ints
from calibrant.core.resampling.bootstrap import Draws, Statistic
from calibrant.core.resampling.streams import Places, Small

_MARGIN = 1e-12  # weights this near to half the total split it evenly


@dataclass(frozen=True)
class Median:
    """The median of rows that belong to some units. Equal weights give NumPy's."""

    ordered: Floats
    unit: Places
    weight: Floats

    @classmethod
    def of(cls, values: Floats, unit: Ints, weight: Floats | None = None) -> "Median":
        order = np.argsort(values)
        weights = np.ones(len(order)) if weight is None else weight[order]
        return cls(np.append(values[order], np.nan), unit[order].astype(np.uint32), weights)

    def __call__(self, draws: Draws) -> Floats:
        return self.of_counts(draws.counts, draws.kernels)

    def of_counts(self, counts: Small, kernels: ModuleType | None) -> Floats:
        find = kernels.middles if kernels else _middles
        low, high = self.ordered[find(counts, self.unit, self.weight, _MARGIN).T]
        return np.where(low == high, low, low / 2 + high / 2)[:, None]


def spearman(x: Floats, y: Floats, unit: Ints, weight: Floats | None = None) -> Statistic:
    """The correlation of midranks, which each resample assigns anew."""
    order = np.argsort(unit, kind="stable")
    places = unit[order].astype(np.uint32)
    weights = np.ones(len(order)) if weight is None else weight[order]
    x, y = x[order], y[order]
    # Units are in the order of their values, so rows with equal ratings stand together.
    ends = np.flatnonzero(np.append((x[1:] != x[:-1]) | (y[1:] != y[:-1]), True)[: len(x)]) + 1
    codes = [np.unique(v[ends - 1], return_inverse=True)[1].astype(np.uint32) for v in (x, y)]

    def statistic(draws: Draws) -> Floats:
        if not len(places):
            return np.full((draws.count, 1), np.nan)
        products = draws.kernels.rank_products if draws.kernels else _rank_products
        xx, yy, xy = products(draws.counts, places, weights, ends, *codes).T
        return np.clip(xy / np.sqrt(xx * yy), -1, 1)[:, None]

    return statistic


def midranks(values: Floats) -> Floats:
    """Ranks from 1, with tied values sharing the mean of theirs."""
    _, codes, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - (ties - 1) / 2)[codes]


# These two add in the order that their kernels do, so that the answers agree to the last bit.


def _middles(tally: Small, unit: Places, weight: Floats, margin: float) -> Ints:
    """The two rows between which half the weight lies; past the last where there is none."""
    running = np.cumsum(tally[:, unit] * weight, axis=1)
    halves = (running[:, -1:] * (0.5 - margin), running[:, -1:] * (0.5 + margin))
    return np.column_stack([np.count_nonzero(running <= half, axis=1) for half in halves])


def _rank_products(
    tally: Small, unit: Places, weight: Floats, ends: Ints, x: Places, y: Places
) -> Floats:
    """The sums of squares of two columns' centred ranks, and of their products.

    `x` and `y` are the codes of runs of equal rows, which have these `ends`.
    """
    w = tally[:, unit] * weight
    if len(ends) < len(unit):
        w = _totals(np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0)), w)
    sums, cross, total = [], w, np.cumsum(w, axis=1)[:, -1:]
    for codes in (x, y):
        mass = _totals(codes, w)
        running = np.cumsum(mass, axis=1)
        rank = 2 * running - mass - total
        sums.append(np.cumsum(mass * rank * rank, axis=1)[:, -1])
        cross = cross * rank[:, codes]
    return np.column_stack([*sums, np.cumsum(cross, axis=1)[:, -1]])


def _totals(codes: Places | Ints, w: Floats) -> Floats:
    """Each resample's weight at each code."""
    cells = codes + (int(codes.max()) + 1) * np.arange(len(w))[:, None]
    return np.asarray(np.bincount(cells.ravel(), w.ravel()), float).reshape(len(w), -1)
