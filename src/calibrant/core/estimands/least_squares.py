"""Least squares by a QR factor that stacks across chunks, or from moments; and collinearity."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from calibrant.core.arrays import ROUNDING, Bools, Floats, norm, solve_covariances
from calibrant.core.correction.moments import Moments, Statistic
from calibrant.core.inference.estimate import Component, Estimate
from calibrant.core.inference.independent import FULL_LEVERAGE, RowInfluences

# The part of its length that a column must have to itself. Moments hold half the digits.
EXACT, SQUARED = 1e-9, 1e-5
_LOST = 1e-9  # of a column's own spread in the sample: a resample with less has none
_SLICE = 2**15  # floats factored at a time, to stay in the cache


def dependent(root: Floats, tolerance: float) -> list[int]:
    """The first column that follows from earlier ones, after those that it follows from.

    `root` is the square R of the design.
    """
    size = norm(root)
    if not size.all():
        return [int(size.argmin())]
    r = root / size
    tied = np.abs(r.diagonal()) < tolerance
    if not tied.any():
        return []
    j = int(tied.argmax())
    weights = np.abs(np.linalg.solve(r[:j, :j], r[:j, j]))
    return [*np.flatnonzero(weights > 1e-4 * weights.max()).tolist(), j]


def standardise(columns: Sequence[Floats], centre: Floats, scale: Floats) -> Floats:
    """A constant and then the columns, each as a row."""
    rows = np.ones((1 + len(columns), len(columns[0])))
    for row, column, middle, size in zip(rows[1:], columns, centre, scale, strict=True):
        np.subtract(column, middle, out=row)
        row /= size
    return rows


def triangle(rows: Floats) -> Floats:
    """The square R of the matrix whose columns are `rows`."""
    step = max(4 * len(rows), _SLICE // len(rows))
    if len(rows) <= rows.shape[1] <= step:
        return stack(rows.T)
    parts = [stack(rows[:, i : i + step].T) for i in range(0, rows.shape[1], step)]
    return stack(np.zeros((len(rows), len(rows))), *parts)


def stack(*matrices: Floats) -> Floats:
    """The R of all their rows together."""
    rows = matrices[0] if len(matrices) == 1 else np.vstack(matrices)
    return np.asarray(np.linalg.qr(rows, mode="r"))


@dataclass(frozen=True)
class Squares:
    """The sums of squares of a constant, standardised predictors, and last the outcome."""

    root: Floats
    """Upper triangular, with ``root.T @ root`` the sums of products."""
    centre: Floats
    scale: Floats
    intercept: bool

    @classmethod
    def of(cls, moments: Moments, intercept: bool, order: Sequence[int] = ()) -> "Squares":
        """From the columns of some moments in this `order`; by default the first is the outcome."""
        order = list(order) or [*range(1, len(moments.centre)), 0]
        mean, cov = moments.whole[0][0, order], moments.whole[1][0][np.ix_(order, order)]
        spread = np.diag(cov) > 1e-14 * mean**2
        size = np.sqrt(np.where(spread, np.diag(cov), 1))
        values, vectors = np.linalg.eigh(cov / np.outer(size, size))
        root = np.zeros((len(order) + 1, len(order) + 1))
        root[0] = 1, *mean
        root[1:, 1:] = stack((vectors * np.sqrt(np.maximum(values, 0))).T * size * spread)
        return cls(
            root * np.sqrt(moments.n), moments.centre[order], moments.scale[order], intercept
        )

    @property
    def n(self) -> int:
        return round(self.root.item(0) ** 2)

    @cached_property
    def constant(self) -> Bools:
        """Which predictors, and whether the outcome, vary by no more than rounding error."""
        size = np.abs(self.centre / self.scale + self.root[0, 1:] / self.root[0, 0])
        return norm(self.root[1:, 1:]) / abs(self.root[0, 0]) <= ROUNDING / 2 * size

    @cached_property
    def to_model(self) -> Floats:
        """From the standardised columns to the model's: without an intercept, uncentred."""
        if self.intercept:
            return np.eye(len(self.root))
        return np.vstack([self.centre / self.scale, np.eye(len(self.centre))])

    @cached_property
    def r(self) -> Floats:
        return self.root if self.intercept else stack(self.root @ self.to_model)

    def dependent(self, tolerance: float) -> list[int]:
        """Predictors that are collinear; one alone is constant."""
        if not self.intercept:
            return dependent(self.r[:-1, :-1], tolerance)
        if self.constant[:-1].any():
            return [int(np.argmax(self.constant))]
        return dependent(self.root[1:-1, 1:-1], tolerance) if len(self.centre) > 2 else []

    def fits_exactly(self, tolerance: float) -> bool:
        """Whether the residuals are rounding error, at the size of the outcome or of its parts."""
        sizes = norm(self.root[:, 1:]) + np.abs(self.centre / self.scale * self.root[0, 0])
        size = sizes[-1] + np.abs(self.slopes[self.intercept :]) @ sizes[:-1]
        least = max(ROUNDING / 2 * size, tolerance * norm(self.root[1:, -1:])[0])
        return bool(abs(self.r[-1, -1]) <= least)

    @cached_property
    def r_squared(self) -> float:
        """Without an intercept, the share explained of the squares about zero."""
        parts = np.square(self.r[self.intercept :, -1])
        return float(parts[:-1].sum() / total) if (total := parts.sum()) else 0.0

    @cached_property
    def inverse(self) -> Floats:
        return np.asarray(np.linalg.inv(self.r[:-1, :-1]), float)

    @cached_property
    def slopes(self) -> Floats:
        return np.asarray(np.linalg.solve(self.r[:-1, :-1], self.r[:-1, -1]), float)

    @property
    def df(self) -> int:
        return self.n - len(self.r) + 1

    @cached_property
    def to_units(self) -> Floats:
        """From coefficients of the standardised columns to those of their own units.

        It leaves out the outcome's scale and centre.
        """
        matrix = np.diag(1 / np.append([1.0] * self.intercept, self.scale[:-1]))
        if self.intercept:
            matrix[0, 1:] = -self.centre[:-1] / self.scale[:-1]
        return matrix

    def classical(self, absorbed: int = 0) -> Estimate:
        """Fixed effects may have `absorbed` further degrees of freedom."""
        spread = np.eye(len(self.inverse)) * abs(self.r[-1, -1]) / np.sqrt(self.df - absorbed)
        return self._estimate(Component(spread, self.df - absorbed))

    def influences(self, rows: Floats, weight: Floats, absorbed: Floats | float = 0) -> "Residuals":
        """The HC2 influences of some `standardise`d rows, each times the root of its `weight`.

        `absorbed` is the leverage that they have in any fixed effects.
        """
        rows = rows if self.intercept else self.to_model.T @ rows
        whitened = self.inverse.T @ rows[:-1]
        leverage = np.einsum("jr,jr->r", whitened, whitened)
        keep, leverage = RowInfluences.keeps(leverage, len(whitened)), leverage + absorbed
        spare = np.where(leverage > FULL_LEVERAGE, np.inf, 1 - leverage)
        residual = (rows[-1] - self.slopes @ rows[:-1]) / np.sqrt(spare)
        kept = whitened.compress(keep, axis=1).T[:, None], leverage[keep], weight[keep]
        return Residuals(
            RowInfluences.of(whitened * residual, keep, *kept),
            whitened @ (residual**2 / np.sqrt(weight)),
        )

    def robust(self, residuals: "Residuals") -> Estimate:
        """HC2 errors with Satterthwaite's degrees of freedom, which for groups are Welch's."""
        rows = residuals.rows
        variance = rows.kept[:, 0] @ residuals.variance_slopes / np.sqrt(rows.weight)
        least = 1e-12 * self.r[-1, -1] ** 2 / self.n
        estimate = self._estimate(rows.component(np.maximum(variance, least)))
        return replace(estimate, loose=rows.loose(self.to_units @ self.inverse))

    def _estimate(self, whitened: Component) -> Estimate:
        found = Estimate.of(self.slopes, whitened.times(self.inverse.T))
        offset = self.centre[-1] * np.eye(len(self.slopes))[0] * self.intercept
        return found.transform(self.to_units * self.scale[-1], offset)


@dataclass(frozen=True)
class Residuals:
    """What a pass over the rows adds to a fit, for its robust errors."""

    rows: RowInfluences
    variance_slopes: Floats
    """Of the squared residuals on the predictors: a working model of each row's variance."""

    def __add__(self, other: "Residuals") -> "Residuals":
        return Residuals(self.rows + other.rows, self.variance_slopes + other.variance_slopes)


def regress_moments(cov: Floats, q: int) -> Floats:
    """The slopes of the first `q` columns on the rest, for a batch of covariances."""
    xx = cov[:, q:, q:]
    if not xx.shape[1]:
        return cov[:, q:, :q]
    # Deleting a unit can take all the spread out of a column; its slope is then zero.
    ridge = (1e-14 * np.diagonal(xx, axis1=1, axis2=2) + 1e-15)[:, :, None] * np.eye(xx.shape[1])
    return solve_covariances(xx + ridge, cov[:, q:, :q])


def coefficients(moments: Moments, intercept: bool) -> Statistic:
    """The regression of the first column on the rest."""
    centre, scale = moments.centre, moments.scale

    def function(mean: Floats, cov: Floats) -> Floats:
        if not intercept:
            return regress_moments(_about_zero(moments, mean, cov), 1)[:, :, 0]
        slopes = regress_moments(cov, 1)[:, :, 0]
        return np.column_stack([mean[:, 0] - (mean[:, 1:] * slopes).sum(axis=1), slopes])

    def defined(mean: Floats, cov: Floats) -> Bools:
        looseness, usual = (
            _looseness(moments, intercept, *x) for x in ((mean, cov), moments.whole)
        )
        return np.all(looseness * _LOST <= usual, axis=1, keepdims=True)

    matrix = np.diag(scale[0] / np.append(1, scale[1:]))
    matrix[0, 1:] = -scale[0] * (centre[1:] / scale[1:])
    kept = slice(not intercept, None)
    offset = np.append(centre[0], np.zeros(len(centre) - 1))
    return Statistic(
        function, matrix[kept, kept], offset[kept], defined, _unexplained if intercept else None
    )


def _unexplained(cov: Floats, columns: Sequence[int]) -> Floats | None:
    """The generalised variance of some of the predictors, given the others."""
    if not (own := [j for j in columns if j]):
        return None
    order = [*own, *(j for j in range(1, cov.shape[1]) if j not in own)]
    cov, q = cov[:, order][:, :, order], len(own)
    return np.linalg.det(cov[:, :q, :q] - cov[:, :q, q:] @ regress_moments(cov, q))


def unidentified(moments: Moments, intercept: bool) -> Bools:
    """The coefficients that cannot be estimated once some one unit is deleted."""
    value, influence = moments.jackknife(Statistic(partial(_looseness, moments, intercept)))
    return -influence.min(axis=0) > 1e6 * value


def _looseness(moments: Moments, intercept: bool, mean: Floats, cov: Floats) -> Floats:
    """Each coefficient's variance if that of the outcome were 1, for a batch of moments."""
    xx, whole = (
        (batch[1] if intercept else _about_zero(moments, *batch))[:, 1:, 1:]
        for batch in ((mean, cov), moments.whole)
    )
    inverse = np.linalg.inv(xx + np.diag(1e-13 * np.diag(whole[0]) + 1e-30))
    own = np.diagonal(inverse, axis1=1, axis2=2)
    raw = (mean + moments.centre / moments.scale)[:, 1:]
    at_zero = 1 + np.einsum("bi,bij,bj->b", raw, inverse, raw)
    return np.abs(np.column_stack([at_zero, own]) if intercept else own)


def _about_zero(moments: Moments, mean: Floats, cov: Floats) -> Floats:
    raw = mean + moments.centre / moments.scale
    return cov + raw[:, :, None] * raw[:, None, :]
