"""Drawing units with replacement within strata, and leaving them out for the jackknife.

A statistic is a function of `Draws`, which it may ask for each unit's count or, far more cheaply,
for sums over the units drawn. The same function gives the estimate, the replicates and the
jackknife.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.core.arrays import Bools, Floats, Ints
from calibrant.core.resampling import streams
from calibrant.core.resampling.running import Batch, Job, loaded_kernels, run
from calibrant.core.resampling.streams import TILE, Keys, Small

Columns = Callable[[slice], Floats]
"""From some of a stratum's units to a row for each quantity that is to be summed over them."""

_MOST_DELETED = 500  # units; beyond, the jackknife deletes random groups of them
_GROUPS = 200
_SPAN_CELLS = 2**18
_MOST_KERNEL_COLUMNS = 24  # wider sums are a matrix product


@dataclass(frozen=True)
class Units:
    """The independent unit of each row. Units are numbered one stratum after another."""

    of_row: Ints
    sizes: Ints

    @classmethod
    def of(cls, columns: Sequence[NDArray[Any]], stratum: Ints, cluster: Ints | None) -> "Units":
        """Rows or whole clusters, in the order of their values, so that row order is of no account.

        `stratum` must be the same on all the rows of a cluster.
        """
        order = sorted_rows([*columns, stratum])
        if cluster is None:
            of_row = np.empty(len(order), np.intp)
            of_row[order] = np.arange(len(order))
        else:
            names, first = np.unique(cluster[order], return_index=True)
            of_row = np.argsort(np.argsort(first))[np.searchsorted(names, cluster)]
            stratum = stratum[order[first]]
        sizes = np.bincount(stratum)
        return cls(of_row, sizes[sizes > 0])

    @cached_property
    def starts(self) -> Ints:
        return np.append(0, np.cumsum(self.sizes))

    @property
    def count(self) -> int:
        return int(self.starts[-1])

    def stratum(self, index: int) -> slice:
        return slice(self.starts[index], self.starts[index + 1])


def sorted_rows(columns: Sequence[NDArray[Any]]) -> Ints:
    """As `numpy.lexsort`, and much faster where one column of numbers has no ties."""
    varying = [column for column in columns if (column != column[0]).any()]
    for position in reversed(range(len(varying))):
        if varying[position].dtype.kind == "f":
            order = np.argsort(varying[position])
            if (np.diff(varying[position][order] / 2) > 0).all():
                rest = [column[order] for column in varying[position + 1 :]]
                return order[np.lexsort(rest)] if rest else order
            break
    return np.lexsort(varying or columns)


class Draws:
    """Some resamples of the units."""

    def __init__(self, units: Units, count: int, kernels: ModuleType | None) -> None:
        self.units, self.count, self.kernels = units, count, kernels
        self._counts: Small | None = None

    @property
    def counts(self) -> Small:
        """How often each resample holds each unit."""
        if self._counts is None:  # Python 3.11's cached_property would hold up other threads
            self._counts = self._count()
        return self._counts

    def size(self, stratum: int) -> Floats:
        """How many units each resample holds from one stratum."""
        return np.full(self.count, float(self.units.sizes[stratum]))

    def sums(self, stratum: int, columns: Columns, width: int) -> Floats:
        """Each resample's sums of `width` quantities over its units from one stratum."""
        raise NotImplementedError

    def _count(self) -> Small:
        raise NotImplementedError

    def _spans(self, stratum: int, width: int) -> Iterator[slice]:
        size, step = self.units.sizes[stratum], max(_SPAN_CELLS // width // TILE, 1) * TILE
        return (slice(start, min(start + step, size)) for start in range(0, size, step))


class _Random(Draws):
    """A resample settles how many draws fall in each tile, and then where in it they fall."""

    def __init__(self, units: Units, batch: Batch) -> None:
        super().__init__(units, len(batch), batch.kernels)
        self._batch = batch
        self._plans: dict[int, tuple[Keys, Ints]] = {}

    def _count(self) -> Small:
        out = np.empty((self.count, self.units.count), np.int32)
        for stratum, size in enumerate(self.units.sizes):
            fill = (self.kernels or streams).counts
            fill(*self._plan(stratum), out, self.units.starts[stratum], size)
        return out

    def sums(self, stratum: int, columns: Columns, width: int) -> Floats:
        out = np.zeros((self.count + -self.count % 4, width))
        fused = self._batch.large and width <= _MOST_KERNEL_COLUMNS
        for span in self._spans(stratum, width if fused else max(width, self.count)):
            tiles = slice(span.start // TILE, -(-span.stop // TILE))
            plan = [np.ascontiguousarray(part[:, tiles]) for part in self._plan(stratum)]
            values = np.require(columns(span), np.float64, ["C", "W"])
            if fused and self.kernels and width == 1:
                self.kernels.sums_of_one(*plan, values[0], out)
            elif fused and self.kernels:
                self.kernels.sums(*plan, values, out)
            else:
                counts = np.empty((self.count, values.shape[1]), np.int32)
                (self.kernels or streams).counts(*plan, counts, 0, values.shape[1])
                out[: self.count] += counts.astype(np.float64) @ values.T
        return out[: self.count]

    def _plan(self, stratum: int) -> tuple[Keys, Ints]:
        if stratum not in self._plans:
            size = self.units.sizes[stratum]
            keys = streams.words(self._batch.keys, stratum + 1, stratum)[:, 0]
            takes = np.full((self.count, 1), size)
            if size > TILE:
                shares = np.minimum(size - np.arange(0, size, TILE), TILE) / size
                takes = np.random.default_rng(keys[0]).multinomial(size, shares, self.count)
            self._plans[stratum] = streams.words(keys, takes.shape[1]), takes
        return self._plans[stratum]


class _Without(Draws):
    """The sample itself, less each of some groups of units in turn."""

    def __init__(
        self, units: Units, group: Ints, left_out: Ints, kernels: ModuleType | None = None
    ) -> None:
        super().__init__(units, len(left_out), kernels)
        self._group, self._left_out = group, left_out

    def _count(self) -> Small:
        return (self._group != self._left_out[:, None]).astype(np.int32)

    def size(self, stratum: int) -> Floats:
        return self.sums(stratum, lambda span: np.ones((1, span.stop - span.start)), 1)[:, 0]

    def sums(self, stratum: int, columns: Columns, width: int) -> Floats:
        place = self._group[self.units.stratum(stratum)] - self._left_out[0]
        place = np.where((place >= 0) & (place < self.count), place, self.count)
        parts = np.zeros((width, self.count + 1))
        for span in self._spans(stratum, width):
            parts += [np.bincount(place[span], row, self.count + 1) for row in columns(span)]
        return parts.sum(axis=1) - parts[:, :-1].T


Statistic = Callable[[Draws], Floats]
"""From resamples to a row of values for each, with NaN where there is none."""


@dataclass(frozen=True)
class Replicates:
    """Some statistics on the sample, on each resample, and with each group of units deleted."""

    value: Floats
    resampled: Floats
    deleted: Floats
    strata: Ints
    """The stratum of each row of `deleted`."""
    origin: Floats | float = 0.0
    """What all of them are less, which keeps the digits in which large values differ."""
    unbounded: Floats | None = None
    """The confidence that each statistic lies below all that the rows can show, and above."""

    def transform(self, matrix: Floats) -> "Replicates":
        """Linear combinations of the statistics. One that a combination omits may be NaN."""

        def combined(rows: Floats) -> Floats:
            gaps = np.isnan(rows)
            return np.where(gaps @ (matrix.T != 0), np.nan, np.where(gaps, 0, rows) @ matrix.T)

        origin = matrix @ np.broadcast_to(self.origin, len(self.value))
        return replace(self.map(combined), origin=origin)

    def map(self, function: Callable[[Floats], Floats]) -> "Replicates":
        """Further statistics, from a function of rows of these."""
        with np.errstate(all="ignore"):
            return replace(
                self,
                value=function(self.value[None])[0],
                resampled=function(self.resampled),
                deleted=function(self.deleted),
            )

    def take(self, columns: Sequence[int] | Ints | slice) -> "Replicates":
        origin = np.broadcast_to(self.origin, len(self.value))[columns]
        return replace(self.map(lambda rows: rows[:, columns]), origin=origin)

    def influence(self, column: int) -> Floats:
        """What each deleted group adds to a statistic, as Efron weighs several samples."""
        known: Bools = np.isfinite(self.deleted[:, column])
        changes, strata = self.deleted[known, column] - self.value[column], self.strata[known]
        sizes = np.bincount(strata)[strata]
        return (np.bincount(strata, changes)[strata] / sizes - changes) * (1 - 1 / sizes)


def observe(statistic: Statistic, units: Units) -> Floats:
    """A statistic of the sample itself."""
    with np.errstate(all="ignore"):
        return statistic(_Without(units, np.zeros(units.count, np.intp), np.array([-1])))[0]


def observe_each(statistic: Statistic, units: Units, counts: Small) -> Floats:
    """A statistic of the samples that hold each unit so often. It may use only their `counts`."""
    draws = Draws(units, len(counts), loaded_kernels())
    draws._counts = counts
    with np.errstate(all="ignore"):
        return statistic(draws)


def bootstrap(
    statistic: Statistic,
    units: Units,
    job: Job,
    *,
    cells: int,
    jackknife: bool = True,
    threaded: bool = True,
) -> Replicates:
    """Resample a statistic that holds `cells` numbers while it works on one resample."""
    value = observe(statistic, units)
    draws = max(units.count, cells // 4)
    resampled = run(
        lambda batch: statistic(_Random(units, batch)),
        job,
        draws=draws,
        cells=cells,
        threaded=threaded,
    )
    if not jackknife:
        return Replicates(value, resampled, np.empty((0, len(value))), np.empty(0, np.intp))
    group, strata = _groups(units)

    def without(batch: Batch) -> Floats:
        return statistic(_Without(units, group, batch.start + np.arange(len(batch)), batch.kernels))

    deleted = run(without, Job(len(strata), 0), draws=draws, cells=cells, threaded=threaded)
    return Replicates(value, resampled, deleted, strata)


def without_each(statistic: Statistic, units: Units, chosen: Ints) -> Floats:
    """A statistic with each of some units deleted; where they are many, each of some groups."""
    count, group = min(len(chosen), _GROUPS), np.full(units.count, -1)
    group[chosen] = np.random.default_rng(len(chosen)).permutation(len(chosen)) % count

    def without(batch: Batch) -> Floats:
        return statistic(_Without(units, group, batch.start + np.arange(len(batch)), batch.kernels))

    return run(without, Job(count, 0), draws=units.count, cells=units.count, threaded=False)


def _groups(units: Units) -> tuple[Ints, Ints]:
    """The group in which the jackknife deletes each unit, and the stratum of each group."""
    counts = units.sizes
    if units.count <= _MOST_DELETED:
        group = np.arange(units.count)
    else:
        counts = np.minimum(counts, max(_GROUPS // len(counts), 20))
        rng, firsts = np.random.default_rng(units.count), np.cumsum(counts) - counts
        parts = zip(units.sizes, counts, firsts, strict=True)
        group = np.concatenate([first + rng.permutation(n) % k for n, k, first in parts])
    return group, np.repeat(np.arange(len(counts)), counts)
