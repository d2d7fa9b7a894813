"""The difference between two groups or paired values, and its size in standard deviations."""

import operator
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from calibrant.analyses.estimands.base import Estimand, Sizes
from calibrant.analyses.estimands.cell_sums import (
    CellSummary,
    require_units,
    resampled_cells,
    with_effect,
)
from calibrant.analyses.estimands.cells import CellMeans
from calibrant.analyses.estimands.moments import DesignMoments, Maker, columns_named
from calibrant.analyses.estimands.unit_means import moments_of
from calibrant.core.arrays import ROUNDING, Floats, Ints
from calibrant.core.cells import Cells
from calibrant.core.estimands import means as core
from calibrant.core.estimands.means import Means
from calibrant.core.inference.estimate import Estimate
from calibrant.core.inference.rules import (
    DIFFERENCE_OF_SHARES,
    NUMBER,
    SHARE,
    Hypothesis,
    Scale,
    standardised,
)
from calibrant.core.inference.shares import is_binary
from calibrant.core.inference.student import Inference
from calibrant.core.limits import MIN_LABELLED_UNITS
from calibrant.core.resampling.bootstrap import Replicates
from calibrant.data.block import Block
from calibrant.data.columns.variables import Values
from calibrant.data.groups import Groups
from calibrant.data.pairs import Pairs
from calibrant.errors import CalibrantError
from calibrant.words import count

if TYPE_CHECKING:
    from calibrant.analyses.infer.bootstrap import Bootstrap


class Difference(Estimand):
    """One difference of means. Its replicates have the effect size beside them."""

    takes_unit_means = takes_domain = True
    moments: DesignMoments
    effect: Maker
    _both: Mapping[str, Replicates] | None = None

    @abstractmethod
    def deviation(self, basis: str) -> float | None:
        """The standard deviation of independent rows; none where they are not."""

    @abstractmethod
    def _with_effect(self, boot: "Bootstrap") -> Mapping[str, Replicates]: ...

    def both(self, boot: "Bootstrap", column: int) -> Mapping[str, Replicates]:
        self._both = self._both or self._with_effect(boot)
        return {basis: found.take([column]) for basis, found in self._both.items()}

    def _resample(self, boot: "Bootstrap") -> Mapping[str, Replicates]:
        return self.both(boot, 0)


class EffectSize(Estimand):
    """Cohen's d."""

    takes_unit_means = takes_domain = True

    def __init__(self, difference: Difference) -> None:
        super().__init__(difference.sample)
        self.difference = difference

    def sizes(self, basis: str) -> Sizes:
        return self.difference.sizes(basis)

    def textbook(self, basis: str, asked: Hypothesis) -> list[Inference] | None:
        difference = self.difference.estimate(basis)
        if (deviation := self.difference.deviation(self.standing_for(basis))) is None:
            return None
        return [standardised(difference, deviation, asked)]

    def _estimate(self, basis: str) -> Estimate:
        self.difference.estimate(basis)
        design, make = self.difference.moments, self.difference.effect
        # Nor can labels without spread tell how much one wrong label would change it.
        for moments in map(design.moments, (basis, "gold") if basis == "corrected" else (basis,)):
            if np.isnan(make(moments).resampled(*moments.whole)).any():
                raise CalibrantError("Values without spread have no effect size.")
        return design.estimate(basis, make)

    def _resample(self, boot: "Bootstrap") -> Mapping[str, Replicates]:
        return self.difference.both(boot, 1)


class GroupDifference(Difference):
    """The mean of the first cell less that of the second."""

    failure = "had an empty group"

    def __init__(self, groups: Groups, *, pooled: bool) -> None:
        super().__init__(groups.sample)
        self.cells = CellMeans(groups, pooled=pooled)
        self.cells.by_moments = True
        self.moments, self.effect = self.cells.moments, core.standardised_difference
        self._contrast = np.array([1.0, -1.0, *[0.0] * (groups.factors.size - 2)])

    def sizes(self, basis: str) -> Sizes:
        return self.cells.sizes(basis)

    def scale(self, basis: str) -> Scale:
        shares = basis == "corrected" and self.cells.scale(basis) == SHARE
        return DIFFERENCE_OF_SHARES if shares else NUMBER

    def deviation(self, basis: str) -> float | None:
        return self.cells.means(basis).deviation if self.cells.independent_rows(basis) else None

    def fixed_groups(self) -> Ints | None:
        return self.cells.fixed_groups()

    def _estimate(self, basis: str) -> Estimate:
        return self.cells.estimate(basis).transform(self._contrast[None])

    def _with_effect(self, boot: "Bootstrap") -> Mapping[str, Replicates]:
        groups, values, size = self.cells.groups, boot.block.values, len(self._contrast)
        if not self.sample.measured:
            require_units(groups, 2)
            outcome, cell = values[groups.outcomes[0]], groups.factors.codes(values)
            found = resampled_cells(boot, [outcome], cell, size, spread=True)
            return {"observed": with_effect(found, self._contrast)}
        self.estimate("corrected")
        each = self.moments.replicates(boot, partial(core.cell_means, q=1), self.effect)
        matrix = np.array([np.pad(self._contrast, (0, size + 1)), np.eye(2 * size + 1)[-1]])
        return {basis: own.transform(matrix) for basis, own in each.items()}


class PairedDifference(Difference):
    """The mean of the first value of each pair less the second."""

    def __init__(self, pairs: Pairs) -> None:
        super().__init__(pairs.sample)
        self.pairs, self.effect = pairs, core.standardised_change
        design = partial(columns_named if self.sample.measured else _difference, pairs.names)
        self._contrast = np.array([[1.0, -1.0] if self.sample.measured else [1.0]])
        self.moments = moments_of(self.sample, design, pairs.measured, range(self._contrast.size))

    def sizes(self, basis: str) -> Sizes:
        pairs = (
            Sizes(int(self._scored.cells[2].n[0]))
            if basis == "observed"
            else self.moments.labels.sizes(basis)
        )
        return pairs.times(self.pairs.rows_each)

    def scale(self, basis: str) -> Scale:
        shares = basis == "corrected" and is_binary(self.moments.labels.columns.ravel())
        return DIFFERENCE_OF_SHARES if shares else NUMBER

    def deviation(self, basis: str) -> float | None:
        independent = basis != "corrected" and not self.pairs.clustered
        return self._independent(basis).deviation if independent else None

    def sides(self) -> Estimate:
        """The corrected mean of the first values, and that of the second."""
        labels = self.moments.labels
        labels.require(MIN_LABELLED_UNITS)
        if not any(np.ptp(labels.ends(name)) for name in labels.scores):
            self._require_spread("gold")
        return self.moments.estimate("corrected", core.column_means)

    def _estimate(self, basis: str) -> Estimate:
        if basis == "corrected":
            return self.sides().transform(self._contrast)
        self._require_spread(basis)
        if not self.pairs.clustered:
            return self._independent(basis).estimate
        return self.moments.estimate(basis, core.column_means).transform(self._contrast)

    def _with_effect(self, boot: "Bootstrap") -> Mapping[str, Replicates]:
        if not self.sample.measured:
            values, one = differences(self.pairs)[0], np.zeros(len(boot.block), np.intp)
            found = resampled_cells(boot, [values], one, 1, spread=True)
            return {"observed": with_effect(found, np.ones(1))}
        self.estimate("corrected")
        each = self.moments.replicates(boot, core.column_means, self.effect)
        matrix = np.array([[1.0, -1, 0], [0, 0, 1]])
        return {basis: own.transform(matrix) for basis, own in each.items()}

    def _independent(self, basis: str) -> Means:
        if basis != "gold":
            return core.from_cells(self._cells(basis)[2:], None, pooled=False)
        labels, cell = self.moments.labels, np.zeros(len(self.moments.labels), np.intp)
        return core.from_weighted_rows(self._contrast @ labels.columns, cell, labels.weight, 1)

    def _cells(self, basis: str) -> list[Cells]:
        """The first values, the second, and their differences."""
        return (_cells(*self.moments.labels.columns) if basis == "gold" else self._scored).cells

    @cached_property
    def _scored(self) -> CellSummary:
        scored = self.sample.naive() if self.sample.measured else self.sample
        return scored.fold(partial(_block_cells, self.pairs.names), operator.add)

    def _require_spread(self, basis: str) -> None:
        """Refuse differences that are too few, or that vary by rounding error alone."""
        *sides, apart = self._cells(basis)
        if apart.n[0] < 2:
            raise CalibrantError(
                f"A paired test of {self.pairs.what} needs at least 2 complete pairs, and has "
                f"{count(int(apart.n[0]), 'pair')}."
            )
        size = max(abs(end[0]) for side in sides for end in (side.low, side.high))
        if apart.high[0] - apart.low[0] <= ROUNDING * size:
            raise CalibrantError(
                f"The difference {self.pairs.what} is the same in every pair, so it has no spread "
                "to test against. Check that one is not a copy of the other."
            )


class PairedMeans(CellMeans):
    """Two conditions that were labelled in whole pairs, corrected as their difference is."""

    def __init__(self, groups: Groups, pairs: Pairs) -> None:
        super().__init__(groups)
        self._paired = PairedDifference(pairs)

    def _corrected(self) -> Means:
        means, sides = super()._corrected(), self._paired.sides()
        return replace(
            means, estimate=sides, error=means.error * (means.scale / sides.unit[0]) ** 2
        )


def differences(pairs: Pairs) -> tuple[Floats, float]:
    """Each pair's difference, and the size of the values. Rounding alone makes no spread."""
    first, second = (pairs.sample.whole().values[name] for name in pairs.names)
    values, size = first - second, float(max(np.abs(first).max(), np.abs(second).max()))
    if np.ptp(values) <= ROUNDING * size:
        values = np.full(len(values), np.median(values))
    return values, size


def _difference(names: tuple[str, str], values: Mapping[str, Values]) -> list[Floats]:
    return [values[names[0]] - values[names[1]]]


def _cells(first: Floats, second: Floats) -> CellSummary:
    return CellSummary.of([first, second, first - second], np.zeros(len(first), np.intp), None, 1)


def _block_cells(names: tuple[str, str], block: Block) -> CellSummary:
    return _cells(*columns_named(names, block.values))
