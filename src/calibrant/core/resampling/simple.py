"""Permutation tests of one sample and of a correlation."""

from dataclasses import replace

import numpy as np

from calibrant.core.arrays import Floats, Ints
from calibrant.core.resampling.bootstrap import sorted_rows
from calibrant.core.resampling.permutation import Flips, Groups, Test, rearrange, standardised
from calibrant.core.resampling.running import Job


def sign_flips(values: Floats, null: float, unit: Ints, job: Job, *, size: float = 0.0) -> Test:
    """The mean less `null`, with each unit's values reflected about `null` or not.

    `size` is that of the numbers from which the values were subtracted, if they were.
    """
    deviations, spread, tolerance = standardised(values, null, size)
    totals = np.bincount(unit, deviations) / len(values)
    (test,) = rearrange(
        lambda signs: signs @ totals[:, None],
        Flips(len(totals)),
        job,
        cells=len(totals),
        tolerance=tolerance / np.sqrt(len(values)),
    )
    return replace(test, unit=spread)


def median_flips(values: Floats, null: float, unit: Ints, job: Job, *, size: float = 0.0) -> Test:
    """As `sign_flips`, for the median."""
    deviations, spread, tolerance = standardised(values, null, size)
    (test,) = rearrange(
        lambda signs: np.median(signs[:, unit] * deviations, axis=1, keepdims=True),
        Flips(int(unit.max()) + 1),
        job,
        cells=len(values),
        tolerance=tolerance / np.sqrt(len(values)),
    )
    return replace(test, unit=spread)


def correlation(x: Floats, y: Floats, job: Job) -> Test:
    """Pearson's r, with the values of `y` dealt out to those of `x`."""
    order = sorted_rows([y, x])
    (x, _, blur_x), (y, _, blur_y) = standardised(x[order]), standardised(y[order])
    scheme = Groups(y[None], np.ones(len(y), np.intp))
    (test,) = rearrange(
        lambda dealt: dealt[:, 0] @ (x / len(x))[:, None],
        scheme,
        job,
        cells=scheme.cells(),
        tolerance=(blur_x + blur_y) / np.sqrt(len(x)),
    )
    return test
