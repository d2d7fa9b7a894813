"""Bootstrapping any statistic of rows, corrected by its gap between scores and labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from calibrant.analyses.resampled.bootstrapping import Bootstrap, Found
from calibrant.analyses.resampled.few_labels import allow_for_unseen, labelled_clause
from calibrant.core.arrays import Bools, Floats, Ints, centre_and_scale
from calibrant.core.resampling.bootstrap import Replicates, Statistic, observe
from calibrant.core.resampling.debias import debias
from calibrant.core.resampling.intervals import widen
from calibrant.core.shares import is_binary
from calibrant.data.variables import Values
from calibrant.errors import CalibrantError
from calibrant.words import listing

_CHANGED = 6  # rows of each class whose label is changed, to see what that does
_ZRNIC = "Zrnic, T. (2024). A note on the prediction-powered bootstrap. arXiv:2405.18379."


@dataclass(frozen=True)
class Rows:
    """Some complete rows, each with its unit and, if their chances differed, its weight."""

    values: Mapping[str, Values]
    unit: Ints
    weight: Floats | None = None

    def take(self, rows: Bools | Ints) -> "Rows":
        values = {name: column[rows] for name, column in self.values.items()}
        return Rows(values, self.unit[rows], None if self.weight is None else self.weight[rows])


Maker = Callable[[Rows], Statistic]


def by_debiasing(
    boot: Bootstrap,
    make: Maker,
    *,
    smooth: bool,
    fitted: int = 1,
    threaded: bool = True,
    width: int = 1,
) -> Found:
    """The replicates of a statistic on each basis.

    The bootstrap understates the spread of a `smooth` statistic of few labels, by the `fitted`
    parameters and more, but not that of a median or of ranks. The statistic holds `width` numbers
    for each row.
    """
    block, unit = boot.block, boot.units.of_row
    everyone, cells = Rows(block.values, unit), width * len(block) + 32
    if block.gold is None or not boot.prepared.measured:
        return {"observed": boot.run(make(everyone), cells=cells, threaded=threaded)}

    # Bias correction reads the noise in a difference of two medians as bias, and then undercovers.
    boot.interval = boot.options.interval or "percentile"
    weight = block.gold.weight
    weight = None if weight is None or np.ptp(weight) == 0 else weight / weight.max()
    gold, scored = Rows(block.gold.values, unit[block.labelled], weight), boot.scored()
    views = [gold]
    for scores in (block.values, *_blended(boot)):
        rows = Rows(scores, unit)
        labelled = replace(rows.take(block.labelled), weight=weight)
        views += [labelled.take(scored[block.labelled]), rows.take(scored)]
    parts = [make(view) for view in views]
    together = boot.run(
        lambda draws: np.hstack([part(draws) for part in parts]), cells=cells, threaded=threaded
    )

    mass = np.bincount(gold.unit, weight)
    units = float(mass.sum() ** 2 / np.square(mass).sum())
    columns = np.arange(len(together.value)).reshape(len(views), -1)
    corrected = [
        debias(together.take(own[:1]), together.take(own[1::2]), together.take(own[2::2]), units)
        for own in columns.T
    ]
    found: Found = {
        "corrected": _widened(_side_by_side(corrected), units, fitted + 1, smooth),
        "gold": _widened(together.take(columns[0]), units, fitted, smooth),
        "naive": together.take(columns[2]),
    }
    for name in boot.prepared.measured:
        found = _allow_for_unseen(boot, found, make, gold, name)
    boot.citations.append(_ZRNIC)
    boot.methods.append(
        f"{labelled_clause(boot)} The statistic of the labels was corrected by a tuned multiple "
        "of the amount by which that of the scores differs between all rows and the labelled ones "
        "(Zrnic 2024), in the sample and in every resample."
    )
    if boot.interval != "percentile" and not smooth:
        boot.notes.append(
            "Bias correction can make the interval of a corrected median cover too seldom, as "
            "little as 88% of the time with 20 labels. The default, 'percentile', is safer."
        )
    return found


def _blended(boot: Bootstrap) -> list[dict[str, Values]]:
    """The rows with each score replaced by a blend with its `also` scores, if there are any."""
    block, blends = boot.block, {}
    for name, others in block.also.items():
        if boot.prepared.levels(name):
            raise CalibrantError(
                f"This bootstrap cannot use other scores for the classes of {listing([name])}. "
                "Leave out also."
            )
        centre, scale = centre_and_scale(block.values[name])
        own = np.nan_to_num((block.values[name] - centre) / scale)
        blend = own.copy()
        for other in others:
            middle, size = centre_and_scale(other)
            other = np.nan_to_num((other - middle) / size)
            blend += other * (other @ own / max(other @ other, 1e-300))
        # Handing out the score's own values by rank keeps them fit for any statistic of it.
        known = np.flatnonzero(~np.isnan(block.values[name]))
        blends[name] = block.values[name].copy()
        blends[name][known[np.argsort(blend[known])]] = np.sort(block.values[name][known])
    return [{**block.values, **blends}] if blends else []


def _side_by_side(columns: list[Replicates]) -> Replicates:
    parts = ("value", "resampled", "deleted")
    return replace(columns[0], **{p: np.hstack([getattr(c, p) for c in columns]) for p in parts})


def _widened(found: Replicates, units: float, fitted: int, smooth: bool) -> Replicates:
    df = max(units - fitted, 2) if smooth else units**2 / 8
    stretch = np.sqrt(max(units / df, 1)) if smooth else 1.0
    resampled = found.resampled.copy()
    for value, column in zip(found.value, resampled.T, strict=True):
        if np.isfinite(value) and (known := np.isfinite(column)).any():
            column[known] = widen(value, column[known], max(df, 2), stretch)
    return replace(found, resampled=resampled)


def _allow_for_unseen(boot: Bootstrap, found: Found, make: Maker, gold: Rows, name: str) -> Found:
    labels = gold.values[name]
    if len(boot.prepared.levels(name)) > 2 or not is_binary(labels.astype(float)):
        return found
    rng, order = np.random.default_rng([boot.options.seed, 1]), np.argsort(gold.unit, kind="stable")
    changed = np.concatenate(
        [rng.permutation(order[labels[order] == label])[:_CHANGED] for label in (0, 1)]
    )
    values = []
    for row in changed:
        other = labels.copy()
        other[row] = 1 - other[row]
        values.append(observe(make(replace(gold, values={**gold.values, name: other})), boot.units))
    changes = np.array(values) - found["gold"].value
    # Every row of a class stands behind one of those changed, so that its size is known.
    stand_in = np.concatenate(
        [np.resize(np.flatnonzero(labels[changed] == k), np.sum(labels == k)) for k in (0, 1)]
    )
    kind = labels[changed][stand_in].astype(np.intp)
    stream = 2 + boot.prepared.measured.index(name)
    return allow_for_unseen(boot, found, changes[stand_in], kind, stream)
