"""The means of a design's cells as one estimate, from the cells' own spreads or from moments."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from calibrant.core.arrays import Bools, Floats, Ints, roots, sums_by
from calibrant.core.cells import Cells
from calibrant.core.correction.moments import Moments, Statistic
from calibrant.core.estimands.least_squares import regress_moments
from calibrant.core.inference.estimate import Component, Estimate, Matrix, assemble, diagonal

NO_SPREAD = 1e-13
"""Of an outcome's second moment: below it, a variance is lost in rounding."""
_SOME = 1e-60  # an expected influence that gives a cell without spread its degrees of freedom


@dataclass(frozen=True)
class Means:
    """All the cells of one outcome, then those of the next."""

    estimate: Estimate
    counts: Floats
    """The rows in each cell, which are estimated where a model assigned them."""
    error: Floats
    """The outcomes' sums of squares and products within cells, in multiples of `scale`."""
    df_error: float
    n: int
    has_spread: Bools
    independent_rows: bool = False
    pooled: bool = False
    with_shares: Estimate | None = None
    """Where `counts` are estimated: the means, and then each cell's share of the rows."""

    @property
    def scale(self) -> Floats:
        return self.estimate.unit[:: len(self.counts)]

    @cached_property
    def table(self) -> Floats:
        """The means as cells by outcomes, less a constant and in multiples of `scale`."""
        origin, value = (
            x.reshape(len(self.scale), -1) for x in (self.estimate.origin, self.estimate.value)
        )
        return ((origin - origin[:, [self.counts.argmax()]]) / self.scale[:, None] + value).T

    @cached_property
    def total(self) -> float:
        """The first outcome's sum of squares about its grand mean, in the units of `error`."""
        apart = self.table[:, 0] - self.counts @ self.table[:, 0] / self.counts.sum()
        return max(float(self.error[0, 0]), 0.0) + float(self.counts @ apart**2)

    @cached_property
    def relative(self) -> Estimate:
        """The estimate of `table`, for contrasts of the cells."""
        return self.estimate.restated(self.table.T.ravel())

    @property
    def deviation(self) -> float:
        """The first outcome's pooled standard deviation."""
        return float(np.sqrt(max(self.error[0, 0], 0) / self.df_error) * self.scale[0])


def from_cells(
    cells: list[Cells], correlations: Floats | None, *, pooled: bool, compared: int | None = None
) -> Means:
    """The textbook's means and errors, from each outcome's `Cells`.

    Several outcomes need their `correlations` in each cell. Only the first `compared` cells count
    towards the spread within cells.
    """
    n, (lengths, scale) = cells[0].n.astype(float), _lengths(cells)
    lengths = lengths.T / scale
    squares = lengths[:, :, None] * lengths[:, None] * (1 if correlations is None else correlations)
    df = np.maximum(n - 1, 1)
    each = squares.sum(axis=0) / (n - 1).sum() if pooled else squares / df[:, None, None]
    cov = each / np.maximum(n, 1)[:, None, None]
    value = np.array([own.offset for own in cells]) / scale[:, None]
    return _independent(
        cells, scale, value, cov, None if pooled else cov, df, n, squares[:compared]
    )


def from_weighted_rows(
    outcomes: Floats, cell: Ints, weight: Floats, size: int, compared: int | None = None
) -> Means:
    """Weighted means of independent rows with HC2 errors. Equal weights give Welch's."""
    cells = [Cells.of(values, cell, size) for values in outcomes]
    weight, scale = weight / weight.mean(), _lengths(cells)[1]
    counts = sums_by(cell, weight, size)
    pull = weight / counts[cell]
    above = (outcomes - np.array([own.low[cell] for own in cells])) / scale[:, None]
    value = sums_by(cell, above * pull, size)
    apart = (above - value[:, cell]) * np.array([own.has_spread[cell] for own in cells])
    squares, spare = apart[:, None] * apart, np.maximum(1 - pull, 1e-12)
    cov, each = (sums_by(cell, squares * (pull**k / spare), size).T for k in (2, 1))
    share, noise = (np.bincount(cell, x, size) for x in (pull**2, pull**4 / spare))
    df = np.maximum(share**2 / np.maximum(noise, 1e-300), 1e-9)
    within = sums_by(cell, squares * weight, size).T[:compared]
    return _independent(cells, scale, value, cov, each * share[:, None, None], df, counts, within)


def _lengths(cells: list[Cells]) -> tuple[Floats, Floats]:
    """Each outcome's length in each cell, and a power of two above its longest."""
    lengths = np.array([np.where(own.has_spread, own.length, 0) for own in cells])
    return lengths, np.ldexp(1.0, np.frexp(lengths.max(axis=1))[1])


def _independent(
    cells: list[Cells],
    scale: Floats,
    value: Floats,
    cov: Floats,
    expected: Floats | None,
    df: Floats,
    counts: Floats,
    within: Floats,
) -> Means:
    """Cells that each have their own `expected` covariance, or without one share theirs."""
    (q, size), n = value.shape, cells[0].n
    error, df_error = within.sum(axis=0), float(np.maximum(n - 1, 0)[: len(within)].sum())
    component, loose = Component(block_diagonal(roots(cov)), df_error), None
    if expected is not None:
        own, starts = roots(expected) + _SOME * np.eye(q), np.arange(size) * q
        component = Component(
            component.influence, df, block_diagonal(own), starts if q > 1 else None
        )
        loose = np.concatenate([n < 2] * q)
    origin, unit = np.concatenate([own.low for own in cells]), scale.repeat(size)
    estimate = Estimate(value.ravel(), (component,), unit, origin, loose=loose)
    spread = error.diagonal() > 0
    return Means(
        estimate,
        counts,
        error,
        df_error,
        int(n[: len(within)].sum()),
        spread,
        True,
        expected is None,
    )


def block_diagonal(blocks: Floats) -> Matrix:
    """From (cell, row, outcome) to a matrix whose columns run as those of `Means` do."""
    size, rows, q = blocks.shape
    if rows == q == 1:
        return diagonal(blocks.ravel())
    cell, row, outcome = np.indices(blocks.shape).reshape(3, -1)
    return assemble(
        cell * rows + row, outcome * size + cell, blocks.ravel(), (size * rows, q * size)
    )


def class_shares(key: Ints, times: Floats, weight: Floats, shape: tuple[int, int]) -> Estimate:
    """The share of each class in each cell, from rows that each occur so many `times`.

    A row's `key` is ``cell * classes + class``, and `shape` is cells by classes.
    """
    size, k = shape
    pull = weight / np.maximum(np.bincount(key // k, times * weight, size), 1e-300)[key // k]
    pull[times == 0] = 0
    spare = np.maximum(1 - pull, 1e-12)
    parts = times * np.array([pull, pull**2 / spare, pull**2, pull**4 / spare])
    shares, squares, plain, noise = sums_by(key, parts, size * k).reshape(4, size, k)
    influence = block_diagonal((np.eye(k) - shares[:, None]) * np.sqrt(squares)[:, :, None])
    df = np.maximum(plain.sum(axis=1) ** 2 / np.maximum(noise.sum(axis=1), 1e-300), 1e-9)
    component = Component(influence, df, block_diagonal(np.ones((size, 1, k))))
    empty = np.bincount(key // k, times, size) == 0
    return Estimate.of(shares.T.ravel(), component, loose=np.tile(empty, k))


def cell_means(moments: Moments, q: int) -> Statistic:
    """Each outcome's mean in each cell, and then each cell's share of the rows.

    The design is `q` outcomes and then indicators of all cells but the first. The means are those
    of a regression on the indicators, so they are the very ones that a formula gives.
    """
    centre, scale, size = moments.centre[q:], moments.scale[q:], len(moments.centre) - q + 1
    at = (np.eye(size)[:, 1:] - centre) / scale

    def shares(mean: Floats) -> Floats:
        rest = mean[:, q:] * scale + centre
        return np.column_stack([1 - rest.sum(axis=1), rest])

    def function(mean: Floats, cov: Floats) -> Floats:
        means = mean[:, None, :q] + (at - mean[:, None, q:]) @ regress_moments(cov, q)
        return np.column_stack([means.mT.reshape(len(mean), -1), shares(mean)])

    unit, origin = (
        np.repeat(np.append(x[:q], last), size)
        for x, last in ((moments.scale, 1), (moments.centre, 0))
    )
    return Statistic(
        function, np.diag(unit), origin, lambda mean, _: np.tile(shares(mean) > 1e-9, q + 1)
    )


def from_moments(moments: Moments, found: Estimate, q: int) -> Means:
    """`found` is the estimate of `cell_means`."""
    size, (mean, cov) = len(moments.centre) - q + 1, moments.whole
    within = cov[0, :q, :q] - cov[0, :q, q:] @ regress_moments(cov, q)[0]
    share, magnitude = found.value[q * size :], np.diag(cov[0])[:q] + mean[0, :q] ** 2
    return Means(
        found.take(slice(q * size)),
        np.where(share > 1e-11, share, 0) * moments.n,
        within * moments.n,
        moments.n - size,
        moments.n,
        np.diag(within) > NO_SPREAD * magnitude + 1e-29,
        with_shares=found,
    )


def in_units(estimate: Estimate, centre: float, scale: float) -> Estimate:
    """An estimate of the means of one standardised column, in the column's own units."""
    return replace(estimate, unit=estimate.unit * scale, origin=estimate.origin + centre)


def standardised_difference(moments: Moments) -> Statistic:
    """The first cell's mean less the second's, in standard deviations within cells."""
    k = len(moments.centre)

    def apart(cov: Floats) -> tuple[Floats, Floats]:
        slopes = regress_moments(cov, 1)[:, :, 0]
        within = cov[:, 0, 0] - (slopes * cov[:, 0, 1:]).sum(axis=1)
        return -slopes[:, 0] / moments.scale[1], within * moments.n / max(moments.n - k, 1)

    def function(mean: Floats, cov: Floats) -> Floats:
        difference, within = apart(cov)
        return (difference / np.sqrt(np.maximum(within, least)))[:, None]

    least = max(apart(moments.whole[1])[1][0] / 100, 1e-30)  # one unit may hold all the spread
    return Statistic(function, defined=lambda _, cov: apart(cov)[1][:, None] > NO_SPREAD)


def column_means(moments: Moments) -> Statistic:
    size, k = moments.scale.max(), len(moments.scale)
    return Statistic(lambda mean, _: mean * moments.scale / size, size * np.eye(k), moments.centre)


def standardised_change(moments: Moments) -> Statistic:
    """The mean of the first column less any second, in standard deviations of that difference."""
    size, n, sign = moments.scale.max(), moments.n, np.array([1, -1])[: len(moments.scale)]
    weights, offset = moments.scale / size * sign, moments.centre @ sign / size
    least = NO_SPREAD * weights**2 @ np.diag(moments.whole[1][0]) + 1e-29

    def function(mean: Floats, cov: Floats) -> Floats:
        variance = np.maximum(cov @ weights @ weights, least) * n / (n - 1)
        return ((mean @ weights + offset) / np.sqrt(variance))[:, None]

    return Statistic(function, defined=lambda _, cov: (cov @ weights @ weights > least)[:, None])
