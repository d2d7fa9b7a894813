"""An estimate with all that its interval needs: each unit's influence, and each label's effect.

Everything here is linear in the estimate, so a contrast has the same interval however the model
was written. A matrix has a column for each value of the estimate, and may be dense or sparse.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import add
from typing import Any, NamedTuple, Self

import numpy as np

from calibrant.core.arrays import Bools, Floats, Ints
from calibrant.core.inference.differences import ColumnDifferences

Matrix = Any
TINY = 1e-300
_MOST_DENSE = 2**15
_FLAT = 1e-5  # the ridge of `roots` gives a tenth of it


@dataclass(frozen=True)
class SparsePlusLowRank:
    """The matrix ``sparse + left @ right``: the influences on many groups that share a slope."""

    sparse: Matrix
    left: Floats
    right: Floats

    def __matmul__(self, matrix: Floats) -> Floats:
        return self.sparse @ matrix + self.left @ (self.right @ matrix)

    @classmethod
    def of(cls, sparse: Matrix, left: Floats, right: Floats) -> Matrix:
        return sparse + left @ right if isinstance(sparse, np.ndarray) else cls(sparse, left, right)

    def power_sums(self) -> tuple[Floats, Floats]:
        """Each column's sum of squares, and of cubes."""
        own, left, right = self.sparse.tocoo(), self.left, self.right
        shared = np.einsum("ej,je->e", left[own.row], right[:, own.col])
        whole, size = own.data + shared, right.shape[1]
        cube = np.einsum("ui,uj,uk->ijk", left, left, left)
        return (
            np.einsum("ic,ij,jc->c", right, left.T @ left, right)
            + np.bincount(own.col, whole * whole - shared * shared, size),
            np.einsum("ijk,ic,jc,kc->c", cube, right, right, right)
            + np.bincount(own.col, whole * whole * whole - shared * shared * shared, size),
        )


@dataclass(frozen=True)
class Component:
    """An independent part of the variance, such as that of the labelled units."""

    influence: Matrix
    """Its covariance is ``influence.T @ influence``. A row has the sign of its unit's pull."""
    df: Floats | float
    """The degrees of freedom of each unit of `expected`, or without that of the whole part."""
    expected: Matrix = None
    """Rows whose squares are each unit's part in the variance under a working model.

    They give Satterthwaite's degrees of freedom in the form of Bell and McCaffrey (2002).
    """
    starts: Ints | None = None
    """The first row of each unit in `expected`, where a unit has several in one column."""
    lost: float = 0.0
    """The degrees of freedom that fitting took, where `df` has not allowed for them."""

    def times(self, matrix: Floats) -> Self:
        return self.mapped(lambda own: _product(own, matrix))

    def mapped(self, linear: Callable[[Matrix], Matrix]) -> Self:
        expected = None if self.expected is None else linear(self.expected)
        return type(self)(linear(self.influence), self.df, expected, self.starts, self.lost)

    @cached_property
    def power_sums(self) -> tuple[Floats, Floats]:
        """The variance of each value, and its third cumulant."""
        if isinstance(self.influence, SparsePlusLowRank | ColumnDifferences):
            return self.influence.power_sums()
        squares = self.influence * self.influence
        return squares.sum(axis=0), (squares * self.influence).sum(axis=0)

    @cached_property
    def degrees_of_freedom(self) -> Floats | float:
        if self.expected is None:
            return self.df
        each = 1 / np.asarray(self.df)
        if isinstance(self.expected, ColumnDifferences):
            total = self.expected.power_sum(2)
            noise = self.expected.unit_square_sum(self.starts, each)
        else:
            shares = self.expected * self.expected
            if self.starts is not None and isinstance(shares, np.ndarray):
                shares = np.add.reduceat(shares, self.starts)
            elif self.starts is not None and each.ndim:
                each = np.repeat(each, np.diff(self.starts, append=shares.shape[0]))
            total = shares.sum(axis=0)
            squares = shares * shares
            noise = each @ squares if each.ndim else each * squares.sum(axis=0)
        return np.where(noise > 0, np.maximum(total**2 / (noise + TINY) - self.lost, 1), np.inf)


def of_clusters(
    influence: Matrix, expected: Matrix, starts: Ints | None, df: Floats | None
) -> Component:
    """Units with a `df` of their own, or else with one each, of which their mean takes one."""
    return Component(influence, 1.0 if df is None else df, expected, starts, lost=df is None)


class Unseen(NamedTuple):
    """Where errors could hide from the labels."""

    unlabelled: float
    """The share of the rows that have no label."""
    unscored: float
    """The multiple of `LabelEffects.squares` that the rows without a score add to the variance."""
    agreement: float
    """The share of the scores that equal their label. Near 1, errors are rare events."""


@dataclass(frozen=True)
class LabelEffects:
    """How the estimate would move if one label were another that the scale allows.

    Weighted by `first`, the sizes of a label's rows of `changes` add up to the expected size of
    its effect. Weighted by `second`, their squares add up to its expected square.
    """

    changes: Matrix
    first: Floats
    second: Floats
    weight: Floats
    """Of the label behind each row of `changes`."""
    unseen: Unseen
    skewed: float = 1.0
    """The part of the influences' skew that counts."""

    def times(self, matrix: Floats) -> Self:
        return replace(self, changes=self.changes @ matrix)

    @cached_property
    def squares(self) -> Floats:
        """The sum of the labels' expected squared effects."""
        if isinstance(self.changes, ColumnDifferences):
            return self.changes.power_sum(2, self.second)
        return self.second @ (self.changes * self.changes)

    @cached_property
    def typical(self) -> Floats:
        """The size of the effect of one wrong label: the mean of the sizes, weighted by size.

        Changes that leave the estimate as it is, such as in another group, do not count.
        """
        return self.squares / self._sizes(self.first)

    @property
    def design_effect(self) -> Floats | float:
        """Kish's, of the labels that bear on each value: what weights multiply `typical` by."""
        if self.weight.min() == (most := self.weight.max()):
            return 1.0
        first, weight, plain = self.first, self.weight / most, self._sizes(self.first)
        return self._sizes(first * weight) / plain * self._sizes(first / (weight + TINY)) / plain

    def _sizes(self, weight: Floats) -> Floats:
        if isinstance(self.changes, ColumnDifferences):
            return self.changes.absolute_sum(weight) + TINY
        return weight @ abs(self.changes) + TINY


class Denominator(NamedTuple):
    """The relative error of a denominator that all the values of an estimate share."""

    covariance: Floats
    """With each value, in multiples of its unit."""
    variance: float

    def times(self, matrix: Floats) -> "Denominator":
        return self._replace(covariance=self.covariance @ matrix)


@dataclass(frozen=True)
class Estimate:
    """The values ``origin + unit * value``. Influences and effects are in multiples of `unit`.

    An origin keeps the digits in which large values differ, and a unit keeps powers finite.
    """

    value: Floats
    components: tuple[Component, ...]
    unit: Floats
    origin: Floats
    labels: LabelEffects | None = None
    """Only on a corrected estimate, whose first component is that of the labelled units."""
    loose: Bools | None = None
    """The values that rest on one unit, or on none, so that nothing measures their error."""
    denominator: Denominator | None = None
    """Only where it is roughly known: see `ratios`."""

    @classmethod
    def of(cls, value: Floats, *components: Component, **more: Any) -> Self:
        """An estimate whose values are of moderate size as they stand."""
        return cls(value, components, np.ones(len(value)), np.zeros(len(value)), **more)

    @property
    def values(self) -> Floats:
        return self.origin + self.unit * self.value

    def transform(self, matrix: Floats, offset: Floats | float = 0.0) -> "Estimate":
        """The estimate of ``matrix @ values + offset``."""
        scaled = matrix * self.unit
        unit = np.abs(scaled).max(axis=1)
        unit[unit == 0] = 1
        step = scaled.T / unit
        return Estimate(
            self.value @ step,
            tuple(component.times(step) for component in self.components),
            unit,
            matrix @ self.origin + offset,
            self.labels and self.labels.times(step),
            None if self.loose is None else (matrix != 0) @ self.loose,
            self.denominator and self.denominator.times(step),
        )

    def differences(self, first: Ints, second: Ints) -> "Estimate | None":
        """What `transform` gives for very many differences, without a column for each.

        None where the sums of `ColumnDifferences` do not hold.
        """
        used = slice(max(first.max(), second.max()) + 1)
        unit = self.unit[used].max()

        def apart(matrix: Matrix) -> Matrix:
            if isinstance(matrix, SparsePlusLowRank):
                matrix = dense(matrix, len(self.value))
            scaled = matrix[:, used] * (self.unit[used] / unit)
            return ColumnDifferences(scaled, first, second)

        components = [component.mapped(apart) for component in self.components]
        for own in components:
            if own.expected and own.starts is not None and own.expected.most_in_a_row(1, -1) > 1:
                return None
        labels = self.labels and replace(self.labels, changes=apart(self.labels.changes))
        if labels and max(map(labels.changes.most_in_a_row, (1, -1))) > 1:
            return None
        value = self.value * (self.unit / unit)
        return replace(
            self,
            value=value[first] - value[second],
            components=tuple(components),
            unit=np.full(len(first), unit),
            origin=self.origin[first] - self.origin[second],
            labels=labels,
            loose=None if self.loose is None else self.loose[first] | self.loose[second],
        )

    def take(self, values: slice) -> "Estimate":
        return self.transform(np.eye(len(self.value))[values])

    def restated(self, value: Floats) -> "Estimate":
        """The same influences on a `value` that is in multiples of `unit`, and has no origin."""
        return replace(self, value=value, unit=np.ones(len(value)), origin=np.zeros(len(value)))

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(reduce(add, [one.power_sums[0] for one in self.components]), 0)

    @cached_property
    def df(self) -> Floats:
        """The harmonic mean of the components' degrees of freedom, weighted by their variance."""
        first, *rest = self.components
        if not rest:
            return np.full(self.value.shape, first.degrees_of_freedom)
        parts = [(np.maximum(c.power_sums[0], 0), c.degrees_of_freedom) for c in self.components]
        noise = sum(variance / df for variance, df in parts) + TINY / first.degrees_of_freedom
        return (self.variance + TINY) / np.maximum(noise, 1e-15 * (self.variance + TINY))

    def flat(self, usual: Floats) -> list[int]:
        """The values whose standard error is mere rounding error beside a `usual` one."""
        return np.flatnonzero(np.sqrt(self.variance) * self.unit < _FLAT * usual).tolist()

    def influences(self) -> list[Floats]:
        """Each component's influences as a dense matrix, in multiples of `unit`."""
        return [dense(component.influence, len(self.value)) for component in self.components]


def _product(influence: Matrix, matrix: Floats) -> Matrix:
    """Stored with the units innermost, so that sums over them run long."""
    return (matrix.T @ influence.T).T if isinstance(influence, np.ndarray) else influence @ matrix


def dense(matrix: Matrix, columns: int) -> Floats:
    return matrix if isinstance(matrix, np.ndarray) else matrix @ np.eye(columns)


def covariance(influences: list[Matrix], unit: Floats, contrasts: Floats | None) -> Floats:
    """That of the values or of some contrasts of them, each in a unit of its own."""
    matrix = np.eye(len(unit)) if contrasts is None else contrasts * unit
    matrix = matrix.T / np.abs(matrix).max(axis=1)
    return matrix.T @ sum(x.T @ x for x in (dense(x, len(unit)) for x in influences)) @ matrix


def assemble(rows: Ints, columns: Ints, values: Floats, shape: tuple[int, int]) -> Matrix:
    """A matrix of these entries, which add up where they meet. A large one is sparse."""
    if shape[0] * shape[1] <= max(_MOST_DENSE, 4 * len(values)):
        return (
            np.bincount(rows * shape[1] + columns, values, shape[0] * shape[1]).reshape(shape) * 1.0
        )
    from scipy import sparse

    return sparse.csr_array((values, (rows, columns)), shape=shape)


def diagonal(values: Floats) -> Matrix:
    if len(values) ** 2 <= _MOST_DENSE:
        return np.diag(values * 1.0)
    places = np.arange(len(values))
    return assemble(places, places, values, (len(values), len(values)))
