"""The ways in which data may be rearranged under a null hypothesis, and the p-value that follows.

Where there are no more rearrangements than resamples, each is visited once and p is exact.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from calibrant.core.arrays import Bools, Floats, Ints, centre_and_scale
from calibrant.core.resampling import streams
from calibrant.core.resampling.intervals import require_resamples
from calibrant.core.resampling.running import Batch, Job, run
from calibrant.core.resampling.streams import Small

_EPS = np.finfo(np.float64).eps
_FEWEST_TOSSED = 256
_MOST_TOGETHER = 16  # columns, which bounds memory
_COUNTLESS = 40.0  # the logarithm of a count that no enumeration reaches


class Scheme(Protocol):
    """A set of equally likely rearrangements, of which number 0 leaves the data as they are."""

    @property
    def count(self) -> float:
        """How many there are; infinite where that is far too many to visit."""

    @property
    def draws(self) -> int:
        """The random draws that one of them costs."""

    def numbered(self, numbers: Ints) -> Any: ...

    def random(self, batch: Batch) -> Any: ...


@dataclass(frozen=True)
class Assignment:
    """Units dealt into groups of fixed `sizes`. `columns` holds them one group after another.

    A rearrangement is given as the sums of each column in each group: (resample, column, group).
    """

    columns: Floats
    sizes: Ints

    @property
    def count(self) -> float:
        return _multinomial(self.sizes)

    @property
    def draws(self) -> int:
        return self.columns.shape[1]

    def numbered(self, numbers: Ints) -> Floats:
        return self._sums(_numbered_orders(numbers, self.sizes))

    def random(self, batch: Batch) -> Floats:
        ends, kernels = np.cumsum(self.sizes[:-1]), batch.kernels  # the last group is what is left
        width, few = len(self.columns), 0 < 8 * len(ends) < self.draws
        even = len(ends) == 1 and self.sizes.min() >= max(0.4 * self.draws, _FEWEST_TOSSED)
        if kernels and batch.large and even:
            return self._with_last(kernels.half_sums(batch.keys, self.columns, ends[0]))
        if not (few and (batch.large or width <= _MOST_TOGETHER)):
            return self._sums((kernels or streams).orders(batch.keys, self.draws, ends[-1]))
        if 2 * self.sizes[-1] < self.draws:  # as a difference, its rounding would hide ties
            ends = np.cumsum(self.sizes)
        if kernels:
            return self._with_last(kernels.group_sums(batch.keys, self._fours, ends)[:, :width])
        groups = np.split(streams.orders(batch.keys, self.draws, ends[-1]).T, ends)[:-1]
        rows = np.ascontiguousarray(self.columns.T)  # one gather then serves every column
        sums = np.array([rows.take(own, 0).sum(axis=0) for own in groups])
        return self._with_last(sums.transpose(1, 2, 0))

    def cells(self) -> int:
        """The numbers held for one rearrangement."""
        return len(self.columns) * len(self.sizes) + self.draws

    @cached_property
    def _fours(self) -> Floats:
        """The units as rows, with columns of zeros to make up a multiple of four."""
        return np.ascontiguousarray(np.pad(self.columns.T, ((0, 0), (0, -len(self.columns) % 4))))

    def _with_last(self, sums: Floats) -> Floats:
        """With any group that `sums` lacks, and the resamples innermost, so that loops run long."""
        whole = np.empty((len(self.sizes), len(self.columns), len(sums)))
        whole[: sums.shape[2]] = sums.T
        if sums.shape[2] < len(whole):
            whole[-1] = self.columns.sum(axis=1)[:, None] - whole[:-1].sum(axis=0)
        return whole.T

    def _sums(self, orders: NDArray[Any]) -> Floats:
        starts, orders = np.cumsum(self.sizes) - self.sizes, orders.astype(np.intp, order="C")
        dealt = (column.take(orders) for column in self.columns)
        if len(starts) < self.draws:
            dealt = (np.add.reduceat(values, starts, axis=1) for values in dealt)
        return np.stack(list(dealt), axis=1)


@dataclass(frozen=True)
class Split:
    """Units dealt into two groups.

    A rearrangement marks the units of the first, (resample, unit), and comes with any kernels.
    """

    sizes: Ints

    @property
    def count(self) -> float:
        return _multinomial(self.sizes)

    @property
    def draws(self) -> int:
        return int(self.sizes.sum())

    def numbered(self, numbers: Ints) -> tuple[Small, None]:
        return self._first(_numbered_orders(numbers, self.sizes)), None

    def random(self, batch: Batch) -> tuple[Small, ModuleType | None]:
        orders = (batch.kernels or streams).orders(batch.keys, self.draws, self.sizes[0])
        return self._first(orders), batch.kernels

    def _first(self, orders: NDArray[Any]) -> Small:
        first = np.zeros(orders.shape, np.int32)
        first.ravel()[orders[:, : self.sizes[0]] + self.draws * np.arange(len(orders))[:, None]] = 1
        return first


@dataclass(frozen=True)
class Flips:
    """A sign for each of `draws` units: (resample, unit)."""

    draws: int

    @property
    def count(self) -> float:
        return 2**self.draws if self.draws < _COUNTLESS else math.inf

    def numbered(self, numbers: Ints) -> Floats:
        return 1.0 - 2 * ((numbers[:, None] >> np.minimum(np.arange(self.draws), 62)) & 1)

    def random(self, batch: Batch) -> Floats:
        return streams.signs(batch.keys, self.draws)


@dataclass(frozen=True)
class Within:
    """The levels of each factor, shuffled apart for every subject.

    A rearrangement names the place in a subjects-by-cells table from which each value comes:
    (resample, subject, cell).
    """

    subjects: int
    shape: Sequence[int]

    @property
    def count(self) -> float:
        if self.subjects * sum(math.lgamma(k + 1) for k in self.shape) > _COUNTLESS:
            return math.inf
        return math.prod(map(math.factorial, self.shape)) ** self.subjects

    @property
    def draws(self) -> int:
        return self.subjects * math.prod(self.shape)

    def numbered(self, numbers: Ints) -> Ints:
        if not numbers.any():
            return np.arange(self.draws).reshape(1, self.subjects, -1)
        orders = []
        for k in self.shape:
            base = math.factorial(k)
            digits = numbers[:, None] // base ** np.arange(self.subjects) % base
            orders.append(_numbered_orders(digits.ravel(), np.ones(k, np.intp)))
            numbers = numbers // base**self.subjects
        return self._places(orders)

    def random(self, batch: Batch) -> Ints:
        n, shuffle = self.subjects, (batch.kernels or streams).orders
        keys = (streams.words(batch.keys, (i + 1) * n, i * n) for i in range(len(self.shape)))
        return self._places(
            [shuffle(key.ravel(), k, k - 1) for key, k in zip(keys, self.shape, strict=True)]
        )

    def _places(self, orders: Sequence[NDArray[Any]]) -> Ints:
        places = (np.arange(len(orders[0])) % self.subjects)[:, None]
        for order in orders:
            places = (places[:, :, None] * order.shape[1] + order[:, None]).reshape(len(order), -1)
        return places.reshape(-1, self.subjects, places.shape[1])


@dataclass(frozen=True)
class PermutationTest:
    """A statistic free of units, and its values over the rearrangements."""

    observed: float
    null: Floats
    exact: bool
    tolerance: float
    """How far rounding may move it."""
    unit: float = 1.0
    """What brings it back to the data's own units."""

    def p_value(self, alternative: str) -> float:
        """The share at least as extreme. Two-sided is twice the smaller tail."""
        own = 0 if self.exact else 1
        share = (np.count_nonzero(self.extreme(alternative)) + own) / (len(self.null) + own)
        return min(2 * share, 1.0) if alternative == "two-sided" else share

    def extreme(self, alternative: str) -> Bools:
        """The rearrangements in the tail that counts, ties included."""
        gaps = np.nan_to_num(_squash(self.null) - _squash(np.array(self.observed)))
        tails = {"greater": gaps >= -self.tolerance, "less": gaps <= self.tolerance}
        return tails[alternative] if alternative in tails else min(tails.values(), key=np.sum)

    def error(self, alternative: str) -> float:
        """The Monte Carlo standard error of the p-value."""
        tails = 2 if alternative == "two-sided" else 1
        share = self.p_value(alternative) / tails
        return 0.0 if self.exact else tails * math.sqrt(share * (1 - share) / len(self.null))


def rearrange(
    statistic: Callable[[Any], Floats],
    scheme: Scheme,
    job: Job,
    *,
    cells: int,
    tolerance: float,
) -> list[PermutationTest]:
    """A test for each column of a statistic that holds `cells` numbers for one rearrangement."""
    exact = scheme.count <= job.n_resamples
    if not exact and job.n_resamples < 2:
        require_resamples(job.n_resamples, 0.95)

    def step(batch: Batch) -> Floats:
        if exact:
            return statistic(scheme.numbered(batch.start + np.arange(len(batch))))
        return statistic(scheme.random(batch))

    with np.errstate(all="ignore"):
        observed = statistic(scheme.numbered(np.zeros(1, np.intp)))[0]
    job = replace(job, n_resamples=int(scheme.count)) if exact else job
    null = run(step, job, draws=scheme.draws, cells=cells)
    return [
        PermutationTest(value, null[:, j], exact, tolerance) for j, value in enumerate(observed)
    ]


def standardised(
    values: Floats, centre: float | None = None, size: float = 0.0
) -> tuple[Floats, float, float]:
    """Values less a centre in units of their spread; that spread; and the tolerance for ties.

    Values such as 1000.1 are stored with errors in proportion to their size, not their spread.
    `size` is that of any larger numbers from which they were worked out.
    """
    middle, scale = centre_and_scale(values if centre is None else np.append(values, centre))
    deviations = values / scale - (middle if centre is None else centre) / scale
    if centre is None:
        deviations -= deviations.mean()
    spread = math.sqrt(np.mean(deviations**2)) or 1.0
    size = max(float(np.abs(values).max()), size) / scale / spread
    drift = 8 * len(values)  # equal values that are added in turn all round the same way
    tolerance = _EPS * (math.sqrt(len(values)) * (64 + 2 * size) + drift)
    return deviations / spread, scale * spread, tolerance


def _squash(values: Floats) -> Floats:
    """A rising function that brings together huge ratios, whose denominators are only rounding."""
    values = np.clip(values, -1e100, 1e100)
    return values / np.hypot(1, values)


def _multinomial(sizes: Ints) -> float:
    distinct, times = np.unique(sizes, return_counts=True)
    shared = sum(int(t) * math.lgamma(k + 1) for k, t in zip(distinct, times, strict=True))
    if math.lgamma(sizes.sum() + 1) - shared > _COUNTLESS:
        return math.inf
    return math.prod(map(math.comb, np.cumsum(sizes).tolist(), sizes.tolist()))


def _numbered_orders(numbers: Ints, sizes: Ints) -> Ints:
    """The units of each group in turn, in the assignments that have these dictionary ranks."""
    n, lines = int(sizes.sum()), np.arange(len(numbers))
    if not numbers.any():  # the only number asked of a scheme too large to enumerate
        return np.tile(np.arange(n), (len(numbers), 1))
    left, ways = np.tile(sizes, (len(numbers), 1)), np.full(len(numbers), _multinomial(sizes))
    group = np.empty((len(numbers), n), np.int16)
    for unit in range(n):
        each = ways[:, None] * left // (n - unit)
        passed = np.cumsum(each, axis=1)
        group[:, unit] = chosen = np.count_nonzero(passed <= numbers[:, None], axis=1)
        ways = each[lines, chosen]
        numbers = numbers - passed[lines, chosen] + ways
        left[lines, chosen] -= 1
    return np.argsort(group, axis=1, kind="stable")
