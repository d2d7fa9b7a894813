"""Correcting any statistic with gold labels: the prediction-powered bootstrap.

The statistic of the labels is moved by a multiple of the amount by which the same statistic of the
scores differs between all rows and the labelled ones. That amount is zero on average whatever the
instrument does, so the multiple decides only how much is gained.
"""

import numpy as np

from calibrant.core.arrays import Floats, Ints, has_spread, norm
from calibrant.core.resampling.bootstrap import Replicates

_UNSEEN = 0.5  # labels of each kind, as in Jeffreys' prior


def debias(
    gold: Replicates, labelled: Replicates, everyone: Replicates, units: float
) -> Replicates:
    """One corrected statistic, from its value on the labels and on one or more sets of scores.

    `labelled` and `everyone` have a column for each set of scores. `units` counts the labelled
    units.
    """
    multiple = _multiple(gold.resampled[:, 0], labelled.resampled, units)
    multiple[~np.isfinite(everyone.value - labelled.value)] = 0

    def corrected(part: str) -> Floats:
        gaps = getattr(everyone, part) - getattr(labelled, part)
        # Where the scores give no statistic, the labels stand alone.
        return getattr(gold, part) + np.where(np.isfinite(gaps), gaps, 0) @ multiple[:, None]

    return Replicates(corrected("value"), corrected("resampled"), corrected("deleted"), gold.strata)


def _multiple(gold: Floats, scores: Floats, units: float) -> Floats:
    """The regression of one set of replicates on others, shrunk where chance could explain it."""
    both = np.column_stack([gold, scores])
    both = both[np.isfinite(both).all(axis=1)]
    multiple = np.zeros(scores.shape[1])
    if len(both) < 10 or not len(multiple):
        return multiple
    varies = np.array([has_spread(column.min(), column.max()) for column in both.T])
    if not (varies[0] and varies[1:].any()):
        return multiple
    both = both[:, varies] - both[0, varies]
    both -= both.mean(axis=0)
    size = norm(both)
    y, x = both[:, 0] / size[0], both[:, 1:] / size[1:]
    slopes = np.linalg.lstsq(x, y, rcond=1e-8)[0]
    left = float(np.square(y - x @ slopes).sum())
    chance = left * len(slopes) / max(units - 1 - len(slopes), 1)
    multiple[varies[1:]] = slopes * max(1 - chance / max(1 - left, 1e-300), 0) * size[0] / size[1:]
    return multiple


def with_unseen_labels(
    corrected: Floats, gold: Floats, changes: Floats, kind: Ints, rng: np.random.Generator
) -> Floats:
    """Replicates that allow for 0/1 labels of a kind that the sample happens to lack.

    A resample repeats only the errors of the instrument that the labels show, and twenty labels
    often show none. So each replicate also has a few labels changed: for each `kind` (a class in a
    group), a Poisson number of its rows, whose effects on the statistics are `changes`. There are
    fewer where the correction claims little over the `gold` replicates and no class is rare.
    """
    kinds, sizes = np.unique(kind, return_counts=True)
    spreads = np.array([[_spread(column) for column in side.T] for side in (corrected, gold)])
    gain = 1 - np.minimum(spreads[0] / np.where(spreads[1] > 0, spreads[1], 1), 1) ** 2
    paired = np.isin(kinds ^ 1, kinds).all()
    rate = _UNSEEN * min(gain.max() + (sizes.min() ** -2.0 * 2 if paired else 1), 1)
    corrected, changes = corrected.copy(), np.nan_to_num(changes, posinf=0, neginf=0)
    for one in kinds:
        own = changes[kind == one]
        replicate = np.repeat(np.arange(len(corrected)), rng.poisson(rate, len(corrected)))
        np.add.at(corrected, replicate, own[rng.integers(len(own), size=len(replicate))])
    return corrected


def _spread(replicates: Floats) -> float:
    known = replicates[np.isfinite(replicates)]
    return float(norm(known - known.mean())) if len(known) else 0.0
