"""The means and covariances of a design, and the jackknife of any function of them.

Deleting a unit is a downdate of a small Gram matrix, so it costs no pass over the rows.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrant.core.arrays import Bools, Floats, Ints, centre_and_scale, roots
from calibrant.core.correction.gram import UnitGrams, cluster_units, unpack
from calibrant.core.correction.sums import Layout, Sums
from calibrant.core.inference.estimate import Component, Estimate, of_clusters
from calibrant.core.strata import Strata

Batch = tuple[Floats, Floats]
"""Means (b, k) and covariances (b, k, k), with divisor n, of a standardised design."""

_LINEAR = 1e-5  # the part of a stand-in unit that is deleted, small enough to act linearly
_NUDGE = 1e-6  # of a moment, for a central difference
_BATCH_CELLS = 2**18
_MOST_KEPT_CELLS = 2**23


@dataclass(frozen=True)
class Statistic:
    """A function of standardised moments, and the linear map from it to the columns' own units."""

    function: Callable[[Floats, Floats], Floats]
    """From a batch to (b, d) values."""
    matrix: Floats | None = None
    offset: Floats | float = 0.0
    defined: Callable[[Floats, Floats], Bools] | None = None
    """Which values of a batch of resamples exist, where `function` gives a stand-in for none."""
    denominator: Callable[[Floats, Sequence[int]], Floats | None] | None = None
    """Of all its values, from a batch of covariances and the columns whose gold is noisy.

    None where it does not depend on those.
    """

    def in_units(self, estimate: Estimate) -> Estimate:
        return estimate if self.matrix is None else estimate.transform(self.matrix, self.offset)

    def resampled(self, mean: Floats, cov: Floats) -> Floats:
        """Its values less `offset`, with NaN where there is none."""
        values = self.function(mean, cov)
        values = values if self.matrix is None else values @ self.matrix.T
        return values if self.defined is None else np.where(self.defined(mean, cov), values, np.nan)


@dataclass(frozen=True)
class Moments:
    """The moments of ``(design − centre) / scale``, whole and with each unit deleted."""

    centre: Floats
    scale: Floats
    whole: Batch
    n: int
    """The rows that the moments rest on."""
    deleted: Callable[[], Iterator[Batch]]
    factor: Floats
    """What turns each unit's change in a statistic into its influence."""
    unit_roots: Callable[[], Floats] | None = None
    """For each unit, rows whose products are its Gram matrix. Stand-ins for units have none."""
    df: Floats | None = None
    """That of each unit, where strata take some."""

    def jackknife(self, statistic: Statistic) -> tuple[Floats, Floats]:
        """The standardised value of a statistic, and each unit's influence on it."""
        value = statistic.function(*self.whole)[0]
        without = [statistic.function(*batch) for batch in self._kept or self.deleted()]
        return value, np.subtract(value, np.concatenate(without), order="F") * self.factor[:, None]

    def estimate(self, statistic: Statistic, outcomes: Sequence[int]) -> Estimate:
        """A statistic of columns that need no correction, with its delete-one jackknife."""
        value, influence = self.jackknife(statistic)
        return statistic.in_units(
            Estimate.of(value, self.component(statistic, outcomes, influence))
        )

    def component(
        self, statistic: Statistic, outcomes: Sequence[int], influence: Floats
    ) -> Component:
        """Influences, with the degrees of freedom of even, independent noise in the `outcomes`."""
        if self.unit_roots is None:
            return Component(influence, max(self.n - len(self.centre), 1))
        noise = np.sqrt(np.maximum(self.whole[1][0].diagonal().take(outcomes), 1e-30))
        slopes = gradient(self.whole, statistic, outcomes) * noise[:, None, None]
        expected = self.unit_roots()[:, None] @ slopes
        starts = np.arange(len(expected)) * (expected[0].size // influence.shape[1])
        return of_clusters(influence, expected.reshape(-1, influence.shape[1]), starts, self.df)

    @cached_property
    def _kept(self) -> list[Batch]:
        small = len(self.factor) * len(self.centre) ** 2 <= _MOST_KEPT_CELLS
        return list(self.deleted()) if small else []


def gradient(whole: Batch, statistic: Statistic, columns: Sequence[int]) -> Floats:
    """The derivative by the mean product of each of these columns with a constant and each column.

    It is (column, other, d), and symmetric: a row x with weight w moves the statistic by w·x′Dx.
    """
    mean = np.concatenate([[1], whole[0][0]])
    gram, p = mean[:, None] * mean, len(mean)
    gram[1:, 1:] += whole[1][0]
    size = np.sqrt(gram.diagonal())
    size[size < 1e-7] = 1
    first, second = np.repeat(np.add(columns, 1), p), np.tile(np.arange(p), len(columns))
    step, slopes = _NUDGE * size[first] * size[second], []
    for part in slices(len(first), p):
        nudge = np.zeros((len(own := step[part]), p, p))
        nudge[np.arange(len(own)), first[part], second[part]] = own
        nudge = nudge + nudge.mT
        both = statistic.function(*batch_of(np.concatenate([gram + nudge, gram - nudge])))
        slopes.append((both[: len(own)] - both[len(own) :]) / (4 * own[:, None]))
    return np.concatenate(slopes).reshape(len(columns), p, -1)


def observed(sums: Sums, layout: Layout) -> Moments:
    """The moments of the design as it stands, scores taken as truth."""
    p, units = layout.k + 1, sums.units
    total, clustered = sums.total[:p, :p], sums.cluster is not None
    rows = sums.z[:p, :0] if clustered else sums.z[:p]
    if clustered:
        packed, factor = units.deletions()
        removed = replace(units, packed=packed)
    else:
        factor, removed = np.concatenate([np.ones(rows.shape[1]), unit_factor(units)]), units
        factor *= np.sqrt(1 - 1 / (units.count + rows.shape[1]))

    def deleted() -> Iterator[Batch]:
        for part in slices(rows.shape[1], p):
            yield batch_of(total - outer(rows[:, part]))
        for grams in unit_grams(removed, p):
            yield batch_of(total - grams)

    def unit_roots() -> Floats:
        own = units.roots(p, single_rows=not clustered)
        return own if clustered else np.concatenate([rows.T[:, None], own])

    return Moments(
        layout.centre[: layout.k],
        layout.scale[: layout.k],
        batch_of(total[None]),
        sums.n,
        deleted,
        factor,
        unit_roots if units.exact else None,
        units.df,
    )


def weighted(
    design: Floats, weight: Floats | None, cluster: Ints | None, strata: Strata | None = None
) -> Moments:
    """The moments of a few rows held whole, such as the labelled rows alone."""
    centre, scale, rows = standardise(design)
    k, n = design.shape
    held = HeldRows(
        np.concatenate([np.ones((1, n)), rows]), np.ones(n) if weight is None else weight, cluster
    )

    factor, packed, df = np.full(n, np.sqrt(1 - 1 / n)), None, None
    if held.clusters is not None:
        units = replace(held.clusters, strata=strata)
        (packed, factor), df = units.deletions(), units.df

    def deleted() -> Iterator[Batch]:
        for part in slices(len(factor), k + 1):
            grams = held.grams(part) if packed is None else unpack(packed[part], k + 1)
            yield batch_of(held.total - grams)

    return Moments(centre, scale, batch_of(held.total[None]), n, deleted, factor, held.roots, df)


class HeldRows:
    """Weighted rows, deleted one at a time or a cluster at a time."""

    def __init__(self, rows: Floats, weight: Floats, cluster: Ints | None) -> None:
        self.rows, self.weight, self.cluster = rows, weight / weight.max(), cluster
        self.total = (rows * self.weight) @ rows.T
        self.clusters = None if cluster is None else cluster_units(rows, cluster, self.weight)
        self.count = len(weight) if self.clusters is None else self.clusters.count

    def grams(self, part: slice) -> Floats:
        if self.clusters is not None:
            return unpack(self.clusters.packed[part], len(self.rows))
        return outer(self.rows[:, part]) * self.weight[part, None, None]

    def roots(self) -> Floats:
        """The roots of the units' Gram matrices with squared weights, as noise enters them."""
        if self.cluster is None:
            return (self.rows * self.weight).T[:, None]
        return roots(
            unpack(cluster_units(self.rows * self.weight, self.cluster).packed, len(self.rows))
        )


def standardise(columns: Floats) -> tuple[Floats, Floats, Floats]:
    centre, scale = np.array([centre_and_scale(column) for column in columns]).T
    return centre, scale, (columns - centre[:, None]) / scale[:, None]


def batch_of(grams: Floats) -> Batch:
    moments = grams / grams[:, :1, :1]
    mean = moments[:, 0, 1:]
    return mean, moments[:, 1:, 1:] - mean[:, :, None] * mean[:, None, :]


def outer(columns: Floats) -> Floats:
    """Stored with the batch innermost, which lets NumPy's loops over small matrices run long."""
    return (columns[:, None] * columns).transpose(2, 0, 1)


def slices(n: int, p: int) -> Iterator[slice]:
    step = max(1, _BATCH_CELLS // p**2)
    return (slice(start, start + step) for start in range(0, n, step))


def unit_grams(units: UnitGrams, p: int) -> Iterator[Floats]:
    for part in slices(len(units.packed), p):
        yield unpack(units.packed[part], p) * (1 if units.exact else _LINEAR)


def unit_factor(units: UnitGrams) -> Floats:
    return np.full(len(units.packed), 1 if units.exact else 1 / _LINEAR)
