"""Tests that several values all vanish, and intervals that hold together.

With one value, each of them is the test or the interval of `rules`.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from calibrant.core.adjust import adjusted
from calibrant.core.arrays import Floats, Ints
from calibrant.core.inference.estimate import TINY, Component, Estimate, SparsePlusLowRank, dense
from calibrant.core.inference.ftests import FTest, f_test
from calibrant.core.inference.ranges import range_quantile, range_tail
from calibrant.core.inference.rules import (
    NUMBER,
    Hypothesis,
    Scale,
    Uncertainty,
    infer,
    t_statistics,
    tails,
)
from calibrant.core.inference.student import Inference

_SINGULAR = 1e-13  # the part of its variance that a contrast must have to itself
_TIE = 1e-6  # far above rounding error, and far below any real gap between eigenvalues
_AT_ONCE = 256  # contrasts
_MOST_CELLS = 2**20
_NORMAL = 1e9  # degrees of freedom


def joint_test(estimate: Estimate, *, independent_rows: bool = False) -> FTest | None:
    """Wald's test that all values are zero; none where the units are too few for so many.

    It is referred to Hotelling's T² distribution with matching degrees of freedom (Tipton and
    Pustejovsky 2015). For `independent_rows` it takes Johansen's (1980) form, which for one
    factor is Welch's.
    """
    if estimate.loose is not None and estimate.loose.any():
        return None
    if (d := len(estimate.value)) == 1:
        spread = Uncertainty.of(estimate)
        wald = np.square(t_statistics(estimate, spread, 0.0)).item()
        return f_test(wald, 1, min(spread.df.item(), 1e15)) if math.isfinite(wald) else None
    value = estimate.value + estimate.origin / estimate.unit
    if (root := _uncorrelated(estimate, value)) is None:
        return None
    t, step = value @ root, root / np.abs(root).max(axis=0)  # one without spread stays negligible
    components, labels, parts = [c.times(step) for c in estimate.components], estimate.labels, [1.0]
    if len(components) > 1 or labels:
        apart = Estimate.of(value @ step, *components, labels=labels and labels.times(step))
        parts = [float(np.mean(one.power_sums[0] / (apart.variance + TINY))) for one in components]
        t = t_statistics(apart, Uncertainty.of(apart), 0.0)
    if not math.isfinite(wald := float(t @ t)):
        return None
    noise = sum(part * _noise(one, d) for part, one in zip(parts, components, strict=True))
    noise = max(float(noise), 1e-15)
    if independent_rows:
        return f_test(wald / (d + 2 * noise - 6 * noise / (d + 2)), d, d * (d + 2) / (3 * noise))
    df = d * (d + 1) / (2 * noise)
    if df - d + 1 < 0.999:
        return None
    return f_test(wald * (df - d + 1) / (df * d), d, df - d + 1)


def _uncorrelated(estimate: Estimate, value: Floats) -> Floats | None:
    """The combinations of the values that are uncorrelated, and stay so if labels are changed.

    They are its columns, and without labels each has a variance of 1.
    """
    d, labels = len(estimate.value), estimate.labels
    seen = sum(influence.T @ influence for influence in estimate.influences())
    total = seen
    if labels is not None:
        changes = dense(labels.changes, d)
        total = seen + (changes.T * labels.second) @ changes
    size = np.sqrt(np.diag(total))
    if not size.min() > 0:
        return None
    values, vectors = np.linalg.eigh(total / size / size[:, None])
    if values[0] < _SINGULAR:
        return None
    root = vectors / np.sqrt(values) / size[:, None]
    if labels is not None:
        # Among combinations that the labels affect alike, one is made to point along the estimate.
        along = value @ root
        tie_break = _TIE * np.outer(along, along) / (along @ along + TINY)
        root = root @ np.linalg.eigh(root.T @ seen @ root + tie_break)[1]
    return np.asarray(root, float)


def _noise(component: Component, d: int) -> float:
    """Johansen's measure of the noise in a covariance: d(d + 1)/2 over its degrees of freedom."""
    if component.expected is None:
        return d * (d + 1) / (2 * float(component.df))
    rows = component.expected
    values, vectors = np.linalg.eigh(rows.T @ rows)
    kept = slice(values.searchsorted(1e-12 * values[-1], "right"), None)
    rows = rows @ (vectors[:, kept] / np.sqrt(values[kept]))
    noise = float((_share_spreads(rows, component.starts) / component.df).sum())
    if not component.lost or not noise:
        return noise
    return d * (d + 1) / (2 * max(d * (d + 1) / (2 * noise) - component.lost, 1))


def _share_spreads(rows: Floats, starts: Ints | None) -> Floats:
    """(tr S² + (tr S)²)/2 of each unit's share S in a covariance, which its `rows` make up."""
    if starts is None:
        return np.vecdot(rows, rows) ** 2
    sizes, spreads = np.diff(starts, append=len(rows)), np.empty(len(starts))
    for size in np.unique(sizes):
        own = rows[starts[sizes == size, None] + np.arange(size)]
        share = own @ own.mT if size < rows.shape[1] else own.mT @ own
        trace = np.trace(share, axis1=1, axis2=2)
        spreads[sizes == size] = (np.square(share).sum(axis=(1, 2)) + trace**2) / 2
    return spreads


def simultaneous(
    estimate: Estimate, contrasts: Floats, adjust: str, level: float, scale: Scale = NUMBER
) -> tuple[list[Inference], Floats]:
    """All pairs of some means, with intervals that hold together; and their adjusted p-values.

    `adjust` is ``"range"`` for the studentized range, or a method of `adjusted`, whose intervals
    are Bonferroni's. The range has a pair's degrees of freedom where the means are independent, as
    in Games and Howell (1976). Otherwise each pair has a variance of its own, and their largest t
    is larger than that: each then gets the tail that it has in the range of normal means.
    """
    m, groups, found = len(contrasts), int(contrasts.any(axis=0).sum()), []
    independent = _are_independent(estimate)
    for part in pair_estimates(estimate, contrasts):
        each: Floats | float = (1 - level) / m
        if adjust == "range":
            df = np.minimum(part.df, _NORMAL) if independent else np.array([_NORMAL])
            each = tails(range_quantile(1 - level, groups, df) / np.sqrt(2), df)
        found += infer(part, Hypothesis(1 - each, null=0.0), scale)
    raw = np.array([one.p_value for one in found], float)
    if adjust != "range":
        return found, adjusted(raw, adjust)
    t, df = np.array([(one.statistic or 0.0, min(one.df or _NORMAL, _NORMAL)) for one in found]).T
    if not independent:
        t, df = special.stdtrit(_NORMAL, np.fmax(raw / 2, TINY)), np.full(m, _NORMAL)
    return found, np.clip(range_tail(np.abs(t) * np.sqrt(2), groups, df), raw, raw * m)


def _are_independent(estimate: Estimate) -> bool:
    """Whether no unit bears on two of the values."""
    return estimate.labels is None and all(
        not isinstance(own := component.influence, SparsePlusLowRank)
        and (own != 0).sum(axis=1).max(initial=0) < 2
        for component in estimate.components
    )


def pair_estimates(estimate: Estimate, contrasts: Floats) -> Iterator[Estimate]:
    """The estimates of some differences of two values, as many at a time as is cheap."""
    rows = max(
        (c.expected.shape[0] for c in estimate.components if c.expected is not None), default=0
    )
    many = len(contrasts) > _AT_ONCE or (len(contrasts) > 3 and rows * len(contrasts) > _MOST_CELLS)
    if every := many and estimate.differences(contrasts.argmax(axis=1), contrasts.argmin(axis=1)):
        yield every
        return
    for start in range(0, len(contrasts), _AT_ONCE):
        yield estimate.transform(contrasts[start : start + _AT_ONCE])
