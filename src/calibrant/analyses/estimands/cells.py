"""The means of a design's cells: what mean, compare, anova and posthoc ask about."""

import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from calibrant.analyses.estimands import cell_sums
from calibrant.analyses.estimands.base import LABELLED, Estimand, Sizes
from calibrant.analyses.estimands.cell_sums import CellSummary, no_spread, require_testable
from calibrant.analyses.estimands.labels import Labels, Summary
from calibrant.analyses.estimands.moments import DesignMoments, indicators, require_clusters
from calibrant.analyses.estimands.unit_means import moments_of
from calibrant.analyses.options import Options
from calibrant.core.arrays import Floats, Ints, centre_and_scale, nested
from calibrant.core.cells import Cells
from calibrant.core.correction.groups import (
    CorrectedMeans,
    GroupSums,
    LabelledGroups,
    clustered_means,
)
from calibrant.core.correction.relabelling import error_size
from calibrant.core.correction.sums import standardised
from calibrant.core.estimands import means as core
from calibrant.core.estimands.means import Means
from calibrant.core.inference.crossed import two_way
from calibrant.core.inference.estimate import Estimate
from calibrant.core.inference.rules import NUMBER, SHARE, Scale
from calibrant.core.inference.shares import is_binary
from calibrant.core.limits import MIN_LABELLED_UNITS
from calibrant.core.resampling.bootstrap import Replicates
from calibrant.data.columns.variables import Values
from calibrant.data.groups import Factors, Groups
from calibrant.data.sample import Sample
from calibrant.errors import CalibrantError

if TYPE_CHECKING:
    from calibrant.analyses.infer.bootstrap import Bootstrap


def pools(
    groups: Groups, equal_var: bool | None, options: Options, *, independent: bool = False
) -> bool:
    """Whether the variance is pooled. Asking for that where it cannot be is refused.

    The clusters of an `independent` design are only its subjects.
    """
    if equal_var not in (None, True, False):
        raise CalibrantError(f"equal_var must be True or False, not {equal_var!r}.")
    if equal_var and groups.robust and not independent:
        raise CalibrantError(
            f"With {groups.sample.complication} the variance is always robust, and cannot be "
            "pooled. Leave out equal_var."
        )
    if equal_var and options.method == "bootstrap":
        raise CalibrantError(
            "The bootstrap keeps each group's own variance, and cannot pool them. Leave out "
            "equal_var."
        )
    return bool(equal_var)


class CellMeans(Estimand):
    """All the cells of one outcome, then those of the next.

    Cells that are `contrasted` are refused where they cannot be told apart. Otherwise a cell that
    is too small only goes without an interval.
    """

    failure = "had an empty cell"
    takes_unit_means = takes_domain = True

    def __init__(self, groups: Groups, *, pooled: bool = False, contrasted: bool = True) -> None:
        super().__init__(groups.sample)
        self.groups, self.pooled, self.contrasted = groups, pooled, contrasted
        self._measured_cells = any(name in self.sample.measured for name in groups.factors.names)
        self.assigned = self._measured_cells or self.sample.domain is not None
        """Whether a model says which rows a cell has."""
        self.by_moments = len(groups.outcomes) > 1 or bool(
            self.sample.unit_rows or self.sample.domain
        )
        """Whether the general path is taken where the one for many groups would also serve."""
        self._means: dict[str, Means] = {}

    def means(self, basis: str) -> Means:
        basis = self.standing_for(basis)
        if basis not in self._means:
            found = self._corrected() if basis == "corrected" else self._plain(basis)
            if found.with_shares is None:  # else it is from moments, which know of both ways
                if ways := [way.estimate(basis) for way in self._ways]:
                    found = replace(found, estimate=two_way(found.estimate, ways))
            else:
                for way in self._ways if basis != "corrected" else ():
                    way._require_clusters(way.summary(basis))
            self._means[basis] = found
        return self._means[basis]

    def sizes(self, basis: str) -> Sizes:
        if basis == "corrected":
            return self.labels.sizes(basis)
        n = int(self.summary(basis).cells[0].n[: self.groups.compared].sum())
        return Sizes(n, n if basis == "gold" else None)

    def cell_sizes(self, basis: str) -> list[Sizes]:
        """Where a model assigned the rows, each cell's corrected mean rests on all of them."""
        n = self.summary("gold" if basis == "corrected" else basis).cells[0].n.tolist()
        if basis != "corrected":
            return [Sizes(own, own if basis == "gold" else None) for own in n]
        counts = [self.sizes(basis).n] * len(n) if self._measured_cells else self._counts.tolist()
        return list(map(Sizes, counts, n))

    def scale(self, basis: str) -> Scale:
        if basis in LABELLED:
            return SHARE if is_binary(self.labels.values[self.groups.outcomes[0]]) else NUMBER
        return SHARE if self.summary(basis).cells[0].binary else NUMBER

    def alone(self, basis: str, column: int) -> bool:
        if basis != "observed":
            return False
        summary = self.summary(basis)
        units = summary.cells[0].n if self.sample.cluster is None else summary.clusters
        return bool(units[column % len(units)] < 2)

    def fixed_groups(self) -> Ints | None:
        block, factors = self.sample.whole(), self.groups.factors
        fixed = [
            name
            for name in factors.names
            if name not in self.sample.measured and nested(block.values[name], block.cluster)
        ]
        return factors.only(fixed).codes(block.values) if fixed else None

    @cached_property
    def moments(self) -> DesignMoments:
        """A design of the outcomes, and then indicators of the cells but the first."""
        outcomes, factors, q = self.groups.outcomes, self.groups.factors, len(self.groups.outcomes)
        measured = [j for j, name in enumerate(outcomes) if name in self.sample.measured]
        measured += range(q, q + factors.size - 1) if self._measured_cells else ()
        design, single = partial(_design, outcomes, factors), not factors.names
        return moments_of(self.sample, design, measured, range(q), factors.names, means_only=single)

    @cached_property
    def labels(self) -> Labels:
        general = self.by_moments or self.assigned
        labels = self.moments.labels if general else self._many_groups.labels
        labels.require(MIN_LABELLED_UNITS)
        factors = self.groups.factors
        units = labels.units_in(factors.codes(labels.values), factors.size)[: self.groups.compared]
        if not units.min() and not self.assigned:  # a cell without labels may have no rows at all
            factors.require_rows(self._counts)
        labels.require_in_groups(units, factors.describe)
        return labels

    def independent_rows(self, basis: str) -> bool:
        """Whether the cells are independent samples of whole rows, as in the textbook."""
        if (basis := self.standing_for(basis)) == "gold" and self.assigned:
            shares = self.labels.columns[len(self.groups.outcomes) :]
            return self.sample.simple and is_binary(shares.ravel())
        return self.sample.simple and basis != "corrected"

    def unequal_spread(self) -> list[str]:
        """A note where a pooled variance takes in a cell that has none."""
        if not self.pooled:
            return []
        return [
            f"Warning: '{name}' has no spread where {self.groups.factors.describe(cell)}, so the "
            "groups' variances may well not be equal, as this test assumes."
            for name, cells in zip(self.groups.outcomes, self._scored_cells.cells, strict=True)
            for cell in np.flatnonzero(~cells.has_spread & (cells.n > 1))[:1]
        ]

    def _estimate(self, basis: str) -> Estimate:
        return self.means(basis).estimate

    def _resample(self, boot: "Bootstrap") -> Mapping[str, Replicates]:
        outcomes, factors, values = self.groups.outcomes, self.groups.factors, boot.block.values
        if not self.sample.measured:
            columns, cell = [values[name] for name in outcomes], factors.codes(values)
            return {"observed": cell_sums.resampled_cells(boot, columns, cell, factors.size)}
        self.estimate("corrected")
        found = self.moments.replicates(boot, partial(core.cell_means, q=len(outcomes)))
        return {basis: own.take(slice(-factors.size)) for basis, own in found.items()}

    @cached_property
    def _ways(self) -> list["CellMeans"]:
        each = (replace(self.groups, sample=sample) for sample in self.sample.ways())
        return [CellMeans(groups, contrasted=self.contrasted) for groups in each]

    @cached_property
    def _scored(self) -> Sample:
        return self.sample.naive() if self.sample.measured else self.sample

    @cached_property
    def _counts(self) -> Ints:
        """The rows of each cell, with or without a score."""
        if self.by_moments or self.sample.sampling.design.weights:
            return self.sample.fold(self.groups.factors.count, operator.add)
        return np.rint(self._many_groups.sums.counts).astype(np.intp)

    @cached_property
    def _many_groups(self) -> Summary[GroupSums]:
        (x,), factors = self.groups.outcomes, self.groups.factors
        summing = partial(cell_sums.group_summing, x, factors)
        return Summary(self.sample, summing, partial(_design, (x,), Factors({})))

    def summary(self, basis: str) -> CellSummary:
        return self._labelled_cells if basis == "gold" else self._scored_cells

    @cached_property
    def _scored_cells(self) -> CellSummary:
        step = partial(cell_sums.summarise, self.groups.outcomes, self.groups.factors)
        return self._scored.fold(step, operator.add)

    @cached_property
    def _labelled_cells(self) -> CellSummary:
        labels, factors, q = self.labels, self.groups.factors, len(self.groups.outcomes)
        cell = factors.codes(labels.values)
        return CellSummary.of(labels.columns[:q], cell, labels.cluster, factors.size)

    def _plain(self, basis: str) -> Means:
        groups, summary, q = self.groups, self.summary(basis), len(self.groups.outcomes)
        clustered = not self.sample.simple
        cell_sums.require_finite(groups.outcomes, summary.cells)
        if self.contrasted:
            lenient = clustered or basis != "observed"
            require_testable(
                groups, summary.cells, pooled=self.pooled or clustered, lenient=lenient
            )
        if clustered:
            self._require_clusters(summary)
        if not self.independent_rows(basis):
            if self.by_moments or (basis == "gold" and self.assigned):
                return self._from_moments(basis)
            return self._clustered(basis, summary.cells[0])
        if basis == "gold":
            labels, size = self.labels, groups.factors.size
            cell = groups.factors.codes(labels.values)
            return core.from_weighted_rows(
                labels.columns[:q], cell, labels.weight, size, groups.compared
            )
        products = None
        if q > 1:
            step = partial(cell_sums.block_products, groups.outcomes, groups.factors, summary.cells)
            products = self._scored.fold(step, operator.add)
        return core.from_cells(
            summary.cells, products, pooled=self.pooled, compared=groups.compared
        )

    def _require_clusters(self, summary: CellSummary) -> None:
        groups, clusters = self.groups, summary.clusters[: self.groups.compared]
        require_clusters(self.sample, len(np.unique(summary.pairs // groups.factors.size)))
        if self.contrasted and clusters.min() < 2 and self.sample.cluster is None:
            raise CalibrantError(
                f"The group {groups.factors.describe(clusters.argmin())} has only 1 row, so it has "
                "no variance of its own. Collect more."
            )
        if self.contrasted and clusters.min() < 2:
            raise CalibrantError(
                f"All rows where {groups.factors.describe(clusters.argmin())} are in one "
                f"cluster of '{self.sample.cluster}', so that group cannot be told from its "
                "cluster. Each group needs at least 2 clusters."
            )

    def _clustered(self, basis: str, cells: Cells) -> Means:
        (x,), factors, strata = self.groups.outcomes, self.groups.factors, self.sample.strata
        if basis == "gold":
            labels, cell = self.labels, factors.codes(self.labels.values)
            centre, scale = centre_and_scale(labels.columns[0])
            weight = labels.weight / labels.weight.mean()
            z = np.vstack([np.ones(len(labels)), (labels.columns[0] - centre) / scale])
            sums = cell_sums.group_sums(z, cell, labels.cluster, factors.size, weight, strata)
        else:
            layout = cell_sums.group_layout(x, self._scored)
            sums = self._scored.fold(*cell_sums.group_summing(x, factors, self._scored))
            centre, scale = layout.centre[0], layout.scale[0]
        found = core.in_units(clustered_means(sums, cells.has_spread), centre, scale)
        found = replace(
            found,
            value=found.value * cells.has_spread,
            origin=np.where(cells.has_spread, centre, cells.low),
        )
        n, error = int(cells.n.sum()), sums.within.sum(axis=0)
        return Means(
            found, sums.counts, error, n - factors.size, n, np.array([cells.has_spread.any()])
        )

    def _from_moments(self, basis: str) -> Means:
        groups, q = self.groups, len(self.groups.outcomes)
        found = self.moments.estimate(basis, partial(core.cell_means, q=q))
        means = core.from_moments(self.moments.moments(basis), found, q)
        if (empty := means.counts[: groups.compared] <= 0).any():
            raise CalibrantError(
                f"Too few labels: by them, no rows are truly in the group "
                f"{groups.factors.describe(empty.argmax())}. Label more of its rows."
            )
        return means

    def _corrected(self) -> Means:
        general = self.by_moments or self.assigned
        means = self._from_moments("corrected") if general else self._shared_slope()
        for name, varies in zip(self.groups.outcomes, means.has_spread, strict=True):
            # Labels that are all alike still bound a mean, where the scale is known.
            if not (varies or (name in self.labels.scores and np.ptp(self.labels.ends(name)))):
                raise CalibrantError(no_spread(name, " on the labelled rows"))
        return means

    def _shared_slope(self) -> Means:
        (x,), factors, labels = self.groups.outcomes, self.groups.factors, self.labels
        sums = self._many_groups.working_sums
        layout = cell_sums.group_layout(x, self._many_groups.working_sample)
        (others, chance), y = labels.alternatives(x, self.sample), labels.columns[0]
        centre, scale = centre_and_scale(y)
        group, own = factors.codes(labels.values), (labels.values[x] - centre) / scale
        counts = np.bincount(group)
        within = own - np.bincount(group, own)[group] / counts[group]
        size = error_size(own, within, len(own) - int(np.count_nonzero(counts)))
        changes = size * (others[:, None] - labels.values[x]) / scale
        z = standardised(list(labels.scores[x]), layout)
        gold = LabelledGroups(
            np.pad(z[1:], ((0, sums.means.shape[1] + 1 - len(z)), (0, 0))),
            (y - centre) / scale,
            labels.weight,
            group,
            labels.cluster,
            chance @ np.abs(changes),
            chance @ changes**2,
            (labels.offsets[:, 0] - centre) / scale,
            labels.unseen,
        )
        corrected, n = CorrectedMeans(sums, gold, layout), labels.sizes("corrected").n
        found = core.in_units(corrected.estimate(), centre, scale)
        error = np.array([[corrected.within]])
        varies = error[0] > core.NO_SPREAD * n * np.mean(gold.y**2) + 1e-29 * n
        return Means(found, sums.counts, error, n - factors.size, n, varies)


def _design(
    outcomes: tuple[str, ...], factors: Factors, values: Mapping[str, Values]
) -> list[Floats]:
    cells = indicators(factors.codes(values), range(1, factors.size)) if factors.names else []
    return [*(values[name] for name in outcomes), *cells]
