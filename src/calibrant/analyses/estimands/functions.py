"""Any statistic of rows, by the bootstrap, corrected by its gap between scores and labels.

This is predict-then-debias (Zrnic 2024; Kluger et al. 2025). It serves what has no estimating
equation here: ranks, quantiles, and the user's own function.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from calibrant import references as ref
from calibrant.analyses.estimands.base import Estimand, Sizes
from calibrant.analyses.estimands.domain import labels_within
from calibrant.analyses.estimands.labels import Labels
from calibrant.analyses.estimands.latent import refuse_latent
from calibrant.analyses.estimands.moments import columns_named
from calibrant.core.arrays import Bools, Floats, Ints, centre_and_scale, norm
from calibrant.core.inference.estimate import TINY, Component, Estimate, LabelEffects
from calibrant.core.inference.rules import MISSED_ERRORS, NUMBER, Scale
from calibrant.core.resampling.bootstrap import (
    Replicates,
    Statistic,
    observe,
    observe_each,
    without_each,
)
from calibrant.core.resampling.debias import debias
from calibrant.core.resampling.intervals import widen
from calibrant.data.block import Block
from calibrant.data.columns.variables import Values, is_missing
from calibrant.data.sample import LIKELY, Sample
from calibrant.errors import CalibrantError

if TYPE_CHECKING:
    from calibrant.analyses.infer.bootstrap import Bootstrap

_RELABELLED = 12  # times that labels are changed, to see what that does
_ON_A_LABEL = 0.25  # of a quantile's replicates; between two labels it is 1/e, and else more


@dataclass(frozen=True)
class FunctionRows:
    """Some complete rows, each with its unit and, if their chances differed, its weight."""

    values: Mapping[str, Values]
    unit: Ints
    weight: Floats | None = None

    def take(self, rows: Bools | Ints) -> "FunctionRows":
        values = {name: column[rows] for name, column in self.values.items()}
        return FunctionRows(
            values, self.unit[rows], None if self.weight is None else self.weight[rows]
        )


class FunctionOfRows(Estimand):
    """`make` gives the statistic of some rows. It is `threaded` if it releases the interpreter."""

    takes_domain = True
    resampled_under = ("weights", "strata")
    of_quantiles = False
    """Whether it is known to be made of quantiles, as a single one shows by itself."""

    def __init__(
        self,
        sample: Sample,
        make: Callable[[FunctionRows], Statistic],
        *,
        strata: str | None = None,
        threaded: bool = True,
        width: int = 1,
    ) -> None:
        super().__init__(sample)
        self.make, self.threaded, self.block = make, threaded, sample.whole()
        if sample.domain:
            labels_within(sample, self.labels, 0)
            self.make = partial(_within, sample.domain, make)
            said = np.heaviside(self.block.values[sample.domain] - LIKELY, 1)
            self.block = replace(self.block, values={**self.block.values, sample.domain: said})
        refuse_latent(sample, sample.measured, "ranks, medians or other functions")
        self._strata, self._cells = strata, width * len(self.block) + 32
        self._of_ranks = threaded and width > 0  # neither a user's function, nor a mean

    def sizes(self, basis: str) -> Sizes:
        if self.sample.domain:
            return labels_within(self.sample, self.labels, 0).sizes(basis)
        return Sizes(len(self.block)) if basis == "observed" else self.labels.sizes(basis)

    def fixed_groups(self) -> Ints | None:
        return None if self._strata is None else self.block.values[self._strata]

    def standing_for(self, basis: str) -> str:
        return basis

    def scale(self, basis: str) -> Scale:
        """Labels that all lie at one end of their scale can only be wrong in one direction."""
        if basis != "corrected" or any(np.ptp(values) for values in self._gold.values.values()):
            return NUMBER
        changes, value = self._label_effects[0], self._replicates["gold"].value
        rises, falls = changes.max() > 0, changes.min() < 0
        return Scale(
            value.min() if rises and not falls else -np.inf,
            value.max() if falls and not rises else np.inf,
        )

    def correction(self) -> tuple[str, tuple[str, ...]]:
        if not self.sample.measured:
            return "", ()
        cited = (ref.ZRNIC_2024, ref.KLUGER_2025)
        return (
            "The statistic of the labels was corrected by a tuned multiple of the amount by which "
            "that of the scores differs between all rows and the labelled ones, in the sample and "
            f"in every resample (predict-then-debias; {ref.cite(*cited)})."
        ), cited

    @cached_property
    def labels(self) -> Labels:
        design = partial(columns_named, self.sample.measured)
        return Labels.of(design, self.sample.measured, self.block)[0]

    def _resample(self, boot: "Bootstrap") -> Mapping[str, Replicates]:
        block, unit = self.block, boot.units.of_row
        if block.gold is None:
            everyone = self.make(FunctionRows(block.values, unit, block.weight))
            found = boot.run(everyone, cells=self._cells, threaded=self.threaded)
            return {"observed": _with_open_ends(found, block.values.values())}
        # Bias correction takes the noise in a difference of statistics for bias, and undercovers.
        boot.interval, self._units = boot.options.interval or "percentile", boot.units
        weight = block.gold.weight
        weight = None if weight is None or np.ptp(weight) == 0 else weight / weight.max()
        self._gold = FunctionRows(block.gold.values, unit[block.labelled], weight)
        scored = ~np.any([is_missing(values) for values in block.values.values()], axis=0)
        parts = [self.make(self._gold)]
        for scores in (block.values, *_blended(block, self.sample.measured)):
            rows = FunctionRows(scores, unit, block.weight)
            labelled = replace(rows.take(block.labelled), weight=weight)
            parts += [
                self.make(labelled.take(scored[block.labelled])),
                self.make(rows.take(scored)),
            ]
        together = boot.run(_side_by_side(parts), cells=self._cells, threaded=self.threaded)
        columns, take = np.arange(len(together.value)).reshape(len(parts), -1), together.take
        mass = np.bincount(self._gold.unit, weight)
        effective = mass.sum() ** 2 / (mass @ mass)
        each = [debias(take(x[:1]), take(x[1::2]), take(x[2::2]), effective) for x in columns.T]
        self._few, self._multiples = [parts[0], *parts[1::2]], np.array([x for _, x in each]).T
        fields = ("value", "resampled", "deleted")
        joined = {name: np.hstack([getattr(x, name) for x, _ in each]) for name in fields}
        gold = _with_open_ends(take(columns[0]), self._gold.values.values())
        corrected = replace(each[0][0], **joined, unbounded=gold.unbounded)
        self._quantiles = self.of_quantiles | _are_quantiles(gold, self._gold.values.values())
        return {
            "corrected": _widened(corrected, self._quantiles, effective, 2),
            "gold": _widened(gold, self._quantiles, effective, 1),
            "naive": _with_open_ends(take(columns[2]), block.values.values()),
        }

    def unbiased(self, basis: str) -> Estimate:
        """A percentile interval doubles a statistic's own bias, such as a standard deviation's."""
        found = self.estimate(basis)
        apart = self.scale(basis).link(self._replicates[basis].resampled) - found.origin
        bias = np.where(np.isfinite(apart), apart / found.unit, 0).mean(axis=0)
        return replace(found, value=-bias * ~self._quantiles)

    def _estimate(self, basis: str) -> Estimate:
        """The bootstrap's variance, shared among the labelled units as their jackknife is.

        That does not hold for a quantile, whose replicates are `_widened` instead.
        """
        found, scale = self._replicates[basis], self.scale(basis)
        value, resampled = scale.link(found.value), scale.link(found.resampled)
        known = np.isfinite(resampled)
        error = norm(np.where(known, resampled - value, 0)) / np.sqrt(np.maximum(known.sum(0), 1))
        pulls = self._jackknife[0]
        if basis == "corrected":
            pulls = pulls - (self._jackknife[1:] * self._multiples[:, None]).sum(axis=0)
        pulls, count = pulls - pulls.mean(axis=0), len(pulls)
        pulls[:, ~pulls.any(axis=0)] = (-1.0) ** np.arange(count)[:, None]
        df = max(count - (2 if basis == "corrected" else 1), 1)
        pulls *= np.sqrt(count / df) / norm(pulls)
        labels, unit = None, np.where(error > 0, error, np.maximum(np.abs(value), TINY))
        if basis == "corrected":
            changes, chance, weight = self._label_effects
            changes = changes / scale.slope(scale.inverse(value))
            chances = np.tile(chance, len(changes))
            unit = np.maximum(unit, np.abs(changes).max(axis=(0, 1)))
            unseen = self.labels.unseen
            unseen = unseen._replace(unscored=unseen.unscored * len(self.labels) / len(changes))
            labels = LabelEffects(
                changes.reshape(-1, len(unit)) / unit, chances, chances, weight.ravel(), unseen
            )
        component = Component(pulls * (error / unit) * ~self._quantiles, 2.0, pulls)
        return Estimate(np.zeros(len(unit)), (component,), unit, value, labels)

    @cached_property
    def _jackknife(self) -> Floats:
        """Each labelled unit's pull on the statistic of the labels, and on that of each score."""
        statistic, units = _side_by_side(self._few), np.unique(self._gold.unit)
        pulls = observe(statistic, self._units) - without_each(statistic, self._units, units)
        return np.nan_to_num(pulls).reshape(len(pulls), len(self._few), -1).transpose(1, 0, 2)

    @cached_property
    def _label_effects(self) -> tuple[Floats, Floats, Floats]:
        """What other labels on a few rows do to the statistic, their chances and the rows' weight.

        As many labels as may have been missed change at once, since a quantile moves in steps.
        """
        gold, base = self._gold, self._replicates["gold"].value
        effects, chances, weights = [], [], []
        wrong = np.arange(round(MISSED_ERRORS))
        relabelled = self._relabelled_at_once if self._of_ranks else self._relabelled
        for name in self.sample.measured:
            others, chance = self.labels.alternatives(name, self.sample)
            order = np.lexsort((gold.unit, gold.values[name]))
            starts = np.linspace(0, len(order) - len(wrong), _RELABELLED).round().astype(np.intp)
            moved = [list(relabelled(name, order[j + wrong], others)) for j in starts]
            effects.append(np.nan_to_num(np.array(moved) - base) / len(wrong))
            chances.append(chance)
            weight = np.ones(len(order)) if gold.weight is None else gold.weight[order]
            weights.append(np.outer(weight[starts[:, None] + wrong].mean(1), np.ones(len(chance))))
        return np.hstack(effects), np.hstack(chances), np.hstack(weights)

    def _relabelled(self, name: str, rows: Ints, others: Values) -> Iterator[Floats]:
        gold = self._gold
        for other in others:
            labels = gold.values[name].copy()
            labels[rows] = other
            yield observe(
                self.make(replace(gold, values={**gold.values, name: labels})), self._units
            )

    def _relabelled_at_once(self, name: str, rows: Ints, others: Values) -> Floats:
        """The same from a copy of the rows for each label, of which each sample counts one."""
        m, changed = len(others), np.bincount(rows, minlength=len(self._gold.unit)) > 0
        source = np.repeat(np.arange(len(changed)), np.where(changed, m, 1))
        copies, own = self._gold.take(source), changed[source]
        copies.values[name][own] = np.tile(others, len(rows))
        copies.unit[~own], copies.unit[own] = m, np.tile(np.arange(m), len(rows))
        counts = np.column_stack([np.eye(m), np.ones(m)]).astype(np.int32)
        return observe_each(self.make(copies), self._units, counts)


def _within(
    domain: str, make: Callable[[FunctionRows], Statistic], rows: FunctionRows
) -> Statistic:
    """A row on which the coders differ counts by its share of their votes."""
    rows = rows.take(rows.values[domain] > 0)
    if not len(share := rows.values[domain]):
        raise CalibrantError(f"By the model, {domain} holds in no labelled row. Label more rows.")
    if (share == 1).all():
        return make(rows)
    return make(replace(rows, weight=share if rows.weight is None else share * rows.weight))


def _side_by_side(parts: Sequence[Statistic]) -> Statistic:
    return lambda draws: np.hstack([part(draws) for part in parts])


def _are_quantiles(found: Replicates, columns: Iterable[Values]) -> Bools:
    """Which statistics often equal a label. The extremes do not count, as a mean can equal them."""
    inner = [np.unique(x)[1:-1] for x in columns if x.dtype.kind == "f"]
    return np.isin(found.resampled, np.concatenate([[], *inner])).mean(axis=0) > _ON_A_LABEL


def _widened(found: Replicates, which: Bools, units: float, fitted: int) -> Replicates:
    """With the replicates of some values as wide as Student's t would have them."""
    resampled, df = found.resampled.copy(), max(units - fitted, 1)
    for j in np.flatnonzero(which & np.isfinite(found.value)):
        if (known := np.isfinite(resampled[:, j])).any():
            own = resampled[known, j]
            resampled[known, j] = widen(found.value[j], own, df, np.sqrt(max(units / df, 1)))
    return replace(found, resampled=resampled)


def _with_open_ends(found: Replicates, columns: Iterable[Values]) -> Replicates:
    """Count the resamples in which a statistic rests on the most extreme value of a column.

    A quantile that does so cannot show how much further the population's lies.
    """
    shares = np.zeros((2, len(found.value)))
    for values in (x[x == x] for x in columns if x.dtype.kind == "f"):
        for side, sign in enumerate((-1, 1) if len(values) > 2 else ()):
            second, extreme = np.partition(sign * values, -2)[-2:]
            replicates = sign * found.resampled
            rests = np.fmax.reduce(replicates, axis=0) == extreme
            share = np.mean(replicates > second, axis=0) * (rests & (extreme > second))
            shares[side] = np.maximum(shares[side], share)
    return replace(found, unbounded=shares)


def _blended(block: Block, names: Sequence[str]) -> list[dict[str, Values]]:
    """The rows with each score replaced by a blend with its `also` scores, if there are any."""
    blends = {}
    for name in names if block.also else ():
        scores = block.values[name]
        if scores.dtype.kind != "f":
            if name in block.also:
                raise CalibrantError(
                    f"This bootstrap cannot use other scores for the classes of '{name}'. Leave "
                    "out also."
                )
            continue
        own, *others = map(_centred, [scores, *chain.from_iterable(block.also.values())])
        blend = own + sum(other * (other @ own / (other @ other + 1e-300)) for other in others)
        # Handing out the score's own values by rank keeps them fit for any statistic of it.
        known, blends[name] = np.flatnonzero(~np.isnan(scores)), scores.copy()
        blends[name][known[np.argsort(blend[known])]] = np.sort(scores[known])
    return [{**block.values, **blends}] if blends else []


def _centred(values: Floats) -> Floats:
    centre, scale = centre_and_scale(values)
    return np.nan_to_num((values - centre) / scale)
