"""The slopes of a linear model whose fixed effects are absorbed."""

import operator
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from calibrant.analyses.estimands import refusals
from calibrant.analyses.estimands.base import Estimand, Sizes
from calibrant.analyses.estimands.demeaning import Demeaned, Demeaning
from calibrant.analyses.estimands.denoised import DenoisedMoments
from calibrant.analyses.estimands.latent import refuse_latent
from calibrant.analyses.estimands.linear import MANY_ROWS, outcome_first, require_error
from calibrant.analyses.estimands.moments import DesignMoments
from calibrant.core.arrays import Floats
from calibrant.core.correction.demeaned import absorbed_noise
from calibrant.core.correction.noise import NoisyGold, fitted_slopes
from calibrant.core.estimands import least_squares as core
from calibrant.core.estimands.least_squares import SQUARED, Residuals, Squares
from calibrant.core.inference.estimate import Estimate
from calibrant.core.resampling.bootstrap import Replicates
from calibrant.data.block import Block
from calibrant.data.formula.design import Model
from calibrant.data.formula.timeline import timelines
from calibrant.data.identifier import Identifier
from calibrant.errors import CalibrantError
from calibrant.words import listing

if TYPE_CHECKING:
    from calibrant.analyses.infer.bootstrap import Bootstrap

_ABSORBED = 1e-9  # of a column's range: less is left only by rounding
_WHOLE = 0.98  # the labelled share of their rows from which clusters count as labelled whole
_LABELS_A_COLUMN = 25  # that the working model needs, to use the fixed effects of every column
_SLOPES = partial(core.coefficients, intercept=True)


class FixedEffectsModel(Estimand):
    """By the Frisch–Waugh–Lovell theorem, these are the slopes of the demeaned columns."""

    def __init__(self, model: Model, *, classical: bool = False) -> None:
        super().__init__(model.sample)
        self.model, self.design, self.classical = model, model.design, classical
        self._width = 1 + len(self.design.names)
        refuse_latent(self.sample, self.design.predictors, "one with fixed effects")
        self._measured = {j % self._width for j in self.design.measured}
        found = {k: x for k, x in self.sample.variables.items() if isinstance(x, Identifier)}
        self.factors = dict(sorted(found.items(), key=lambda item: (-item[1].size, item[0])))
        sizes = {key: factor.size for key, factor in self.factors.items()}
        self._scores = Demeaning(self.sample, partial(outcome_first, self.design), sizes)
        self.notes: list[str] = []
        self._squares: dict[str, Squares] = {}

    @property
    def terms(self) -> list[tuple[str, Any]]:
        return [(self.design.names[j - 1], None) for j in self._kept[1:]]

    @property
    def levels(self) -> dict[str, int]:
        """Those of each factor that the rows have, in the formula's order."""
        counts = dict(zip(self.factors, self._scores.summary.sums.counts, strict=True))
        keys = (key for key in self.sample.variables if key in counts)
        return {self.factors[key].name: int(np.count_nonzero(counts[key])) for key in keys}

    @property
    def labelled_whole(self) -> str | None:
        """A column of which some levels have labels on all their rows, and the others on none."""
        labels, sums = self._scores.summary.labels, self._scores.summary.sums
        for (key, factor), counts in zip(self.factors.items(), sums.counts, strict=True):
            sizes = counts[np.unique(labels.values[key])]
            whole = len(labels) >= max(_WHOLE * sizes.sum(), 1.5 * len(sizes))
            if whole and len(factor.columns) == 1 and len(sizes) < np.count_nonzero(counts):
                return factor.name
        return None

    def sizes(self, basis: str) -> Sizes:
        if basis in ("observed", "naive"):
            return Sizes(self._scores.scored.summary.sums.n)
        return self._scores.summary.labels.sizes(basis)

    def figures(self, basis: str) -> dict[str, float]:
        self.estimate(basis)
        if self._measured == {0} and self.standing_for(basis) == "corrected":
            return {}  # the noise of an outcome alone is not worked out
        return {"within_r_squared": self._squares[self.standing_for(basis)].r_squared}

    def _estimate(self, basis: str) -> Estimate:
        if basis not in ("corrected", "gold"):
            return self._plain(basis, self._scores.scored, self._as_scored)
        labels = self._scores.summary.labels
        refusals.require_finite_labels(self.design, labels.columns)
        refusals.require_labels(self.model, labels)
        if not labels.unlabelled:
            every = replace(self._scores, sample=self.sample.derive(_labels_as_truth))
            return self._plain(basis, every, DesignMoments(every.sample.naive(), self._less(every)))
        self._squares[basis] = squares = Squares.of(self._denoised.moments(basis), True)
        if tied := squares.dependent(SQUARED):
            raise refusals.collinear(self.model, [self.terms[j][0] for j in tied], on_labels=True)
        inflation = self._inflation(self._scores)
        adjust = partial(_inflated, inflation, 0)
        if self.sample.simple:
            # Only the scores' residuals are shrunk. The unlabelled rows, which come last, make up
            # for those of the labelled ones too.
            adjust = partial(_inflated, 1 + (inflation - 1) / labels.unlabelled, -1)
        found = self._denoised.estimate(basis, _SLOPES, adjust if basis == "corrected" else None)
        return self._in_units(found, self._demeaned)

    def _resample(self, boot: "Bootstrap") -> Mapping[str, Replicates]:
        raise analytic_only()

    def _plain(self, basis: str, demeaning: Demeaning, moments: DesignMoments) -> Estimate:
        """The fit to columns that need no correction."""
        self._squares[basis] = squares = Squares.of(moments.moments("observed"), True)
        rank, demeaned = demeaning.absorption.rank, self._less(demeaning)
        refusals.require_rows(self.design, squares.n, rank + len(self.terms))
        if tied := squares.dependent(SQUARED):
            raise refusals.collinear(self.model, [self.terms[j][0] for j in tied], on_labels=True)
        require_error(self.design, squares, 1e-7)
        if self.classical:
            found = squares.classical(rank - 1)
        elif self.sample.simple and (basis != "naive" or squares.n < MANY_ROWS):
            step = partial(_residuals, squares, demeaned, demeaning.summary.sums.counts)
            found = squares.robust(moments.sample.fold(step, operator.add))
        else:
            found = _inflated(self._inflation(demeaning), 0, moments.estimate("observed", _SLOPES))
            if not self.sample.simple:
                each = (one.moments("observed") for one in moments.ways or [moments])
                found = replace(found, loose=np.any([core.unidentified(x, True) for x in each], 0))
        return self._in_units(found, demeaned)

    def _inflation(self, demeaning: Demeaning) -> float:
        """By how much the variance of the errors exceeds that of the residuals."""
        clusters = self.sample.cluster, self.sample.sampling.design.crossed
        n, lost = demeaning.lost([key for key, x in self.factors.items() if x.name in clusters])
        return n / max(n - lost, 1)

    def _in_units(self, found: Estimate, demeaned: Demeaned) -> Estimate:
        return found.transform(np.diag(demeaned.scale[0] / demeaned.scale)[1:])

    def _less(self, demeaning: Demeaning) -> Demeaned:
        return demeaning.demeaned(self._kept)

    @cached_property
    def _every_column(self) -> DesignMoments:
        scored = self._scores.scored
        rows = scored.sample.naive() if scored.sample.measured else scored.sample
        return DesignMoments(rows, scored.demeaned(range(self._width)))

    @cached_property
    def _as_scored(self) -> DesignMoments:
        if len(self._kept) == self._width:
            return self._every_column
        return replace(self._every_column, design=self._less(self._scores.scored))

    @cached_property
    def _kept(self) -> list[int]:
        """The outcome, and the predictors that the fixed effects and earlier ones leave a part."""
        moments, factors = self._every_column.moments("observed"), listing(self.levels)
        varies = np.sqrt(np.abs(np.diag(moments.whole[1][0]))) * moments.scale > _ABSORBED
        if not varies[0]:
            raise CalibrantError(
                f"The fixed effects of {factors} give '{self.design.formula.outcome.name}' "
                "exactly, so there is nothing to explain. Leave one of them out."
            )
        references = [line.reference_column for line in timelines(self.design)]
        order = sorted(np.flatnonzero(varies[1:]).tolist(), key=lambda j: j in references)
        root = Squares.of(moments, True).root[1:-1, 1:-1]
        while order and (tied := core.dependent(core.stack(root[:, order]), SQUARED)):
            del order[tied[-1]]
        if not order:
            raise CalibrantError(
                f"The fixed effects of {factors} leave nothing of {listing(self.design.names)}, so "
                "there is no coefficient to estimate. A term must vary within their levels."
            )
        return [0, *(j + 1 for j in sorted(order))]

    @cached_property
    def _demeaned(self) -> Demeaned:
        return self._scores.demeaned(self._kept, list(self._measured))

    @cached_property
    def _noisy(self) -> list[int]:
        """The measured columns among those kept."""
        return [i for i, j in enumerate(self._kept) if j in self._measured]

    @cached_property
    def _denoised(self) -> DenoisedMoments:
        if not self._noisy:
            raise CalibrantError(
                f"The fixed effects leave nothing of {listing(self.sample.measured)}. Leave that "
                "out of the formula."
            )
        labels, demeaned = self._scores.summary.labels, self._demeaned
        own = labels.relabelling(self._scores.design, self.sample)
        columns, offsets = (
            (x - labels.columns[:, None])[self._kept] / demeaned.scale[:, None, None]
            for x in (own.columns, own.offsets)
        )
        plain = DesignMoments(self._scores.with_other_scores(self._width), demeaned, self._noisy)
        changes = replace(own, columns=columns, offsets=offsets)
        return DenoisedMoments.of(plain, len(self._kept), self._gold, changes)

    def _gold(self, basis: str) -> NoisyGold:
        """Each label less what a working model makes of its fixed effects.

        On the basis `gold` that model has no scores.
        """
        labels, demeaned, noisy = self._scores.summary.labels, self._demeaned, self._noisy
        scores = {
            name: own[0].astype(labels.values[name].dtype) for name, own in labels.scores.items()
        }
        values = {**labels.values, **scores}
        within, effects = np.array(demeaned(values)), demeaned.fitted(values)
        used = [j for j in range(len(within)) if basis == "corrected" or j not in noisy]
        enough = len(labels) >= _LABELS_A_COLUMN * len(used)
        between = effects[[j for j in used if enough or j in (0, *noisy)]]
        gold = (labels.columns[self._kept] - demeaned.centre[:, None]) / demeaned.scale[:, None]
        slopes, residual = fitted_slopes(
            gold[noisy], np.vstack([between, within[used]]), labels.weight
        )
        within[noisy] = residual + slopes[:, len(between) :] @ within[used]
        noise, doubt = np.zeros((len(noisy), *residual.shape)), np.zeros(len(noisy))
        if noisy != [0]:
            noise, doubt = self._noise(residual)
        return NoisyGold(within, noisy, np.ones(len(noisy)), noise, doubt)

    def _noise(self, residual: Floats) -> tuple[Floats, Floats]:
        labels, sums = self._scores.summary.labels, self._scores.summary.sums
        whole = False
        if labels.cluster is not None and self.sample.unit == "cluster":
            whole = len(labels) >= _WHOLE * sums.cluster_sizes[np.unique(labels.cluster)].sum()
        weight = labels.weight * (sums.levels.weights.sum() / labels.weight.sum())
        codes = [labels.values[key] for key in self.factors]
        own = sums.labelled_weights
        return absorbed_noise(
            self._scores.absorption, codes, residual, (own, weight), labels.cluster, whole
        )


def analytic_only() -> CalibrantError:
    return CalibrantError(
        "Fixed effects have analytic errors only. Leave out method; or, for a factor with few "
        "levels, write it as a term, as in C(year)."
    )


def _inflated(factor: float, start: int, found: Estimate) -> Estimate:
    """With the variance of its components from `start` on multiplied."""
    wider = np.eye(len(found.value)) * np.sqrt(factor)
    rest = (component.times(wider) for component in found.components[start:])
    return replace(found, components=(*found.components[:start], *rest))


def _labels_as_truth(block: Block) -> Block:
    assert block.gold is not None
    return replace(block, values=block.gold.values, also={})


def _residuals(squares: Squares, demeaned: Demeaned, counts: list, block: Block) -> Residuals:
    """The leverage of several factors is taken as that of a balanced panel."""
    y, *columns = demeaned(block.values)
    rows = core.standardise([*columns, y], squares.centre, squares.scale)
    shares = (1 / own[block.values[key]] for key, own in zip(demeaned.factors, counts, strict=True))
    absorbed = 1 - np.prod([1 - share for share in shares], axis=0) - 1 / squares.n
    return squares.influences(rows, np.ones(len(y)), absorbed)
