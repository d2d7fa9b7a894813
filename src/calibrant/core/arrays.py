"""Array types, and the scaling that keeps squares of very large or small numbers finite."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Signs = NDArray[np.int8]

ROUNDING = 8 * math.ulp(1.0)
"""Spread below this share of the values' size is rounding error, and counts as none."""

_LONG_BATCH, _SMALL_MATRIX = 500, 8
_FEW_ROWS, _CACHED_LENGTH = 15, 4096
_FEW_VALUES = 256


def centre_and_scale(values: Floats) -> tuple[float, float]:
    """A centre, and a power of two that brings deviations from it within ±1.

    NaN is passed over. Where the values have no spread the centre is their common value, so
    that their deviations vanish.
    """
    low = float(np.fmin.reduce(values, initial=np.inf))
    high = float(np.fmax.reduce(values, initial=-np.inf))
    if low > high:
        return 0.0, 1.0
    if not has_spread(low, high):
        return low, _power_above(low)
    scale = min(2 * _power_above(high / 2 - low / 2), 2.0**1023)
    sample = values[:: max(1, len(values) // 4096)] / scale
    sample = sample[sample == sample]
    return (float(sample.sum()) / len(sample) * scale if len(sample) else low), scale


def between(values: Any, low: Any, high: Any) -> Any:
    """`numpy.clip`, which takes twice as long on a few values."""
    return np.minimum(np.maximum(values, low), high)


def _power_above(value: float) -> float:
    return math.ldexp(1.0, min(math.frexp(value)[1], 1023))


def has_spread(low: float, high: float) -> bool:
    """Whether values from `low` to `high` differ by more than rounding error."""
    return bool(high / 2 - low / 2 > ROUNDING / 2 * max(abs(low), abs(high)))


def solve_covariances(matrices: Floats, right: Floats) -> Floats:
    """`numpy.linalg.solve` for a batch of covariance matrices, which need no pivoting.

    LAPACK's cost for each call outweighs the work on a small matrix, so a long batch of them is
    eliminated all at once.
    """
    k = matrices.shape[-1]
    if len(matrices) < _LONG_BATCH or k > _SMALL_MATRIX:
        return np.asarray(np.linalg.solve(matrices, right), np.float64)
    rows = np.concatenate([matrices.transpose(1, 2, 0), right.transpose(1, 2, 0)], axis=1).copy()
    for i in range(k):
        if not (rows[i, i] > 0).all():
            return np.asarray(np.linalg.solve(matrices, right), np.float64)
        rows[i, i + 1 :] /= rows[i, i]
        for j in (*range(i), *range(i + 1, k)):
            rows[j, i + 1 :] -= rows[j, i] * rows[i, i + 1 :]
    return rows[:, k:].transpose(2, 0, 1)


def inner_products(rows: Floats) -> Floats:
    """``rows @ rows.T``. For a few long rows, BLAS's general product is the faster by far."""
    if not 1 < len(rows) <= _FEW_ROWS or rows.shape[1] < _CACHED_LENGTH // 2:
        return rows @ rows.T
    found = np.zeros((len(rows), len(rows)))
    for start in range(0, rows.shape[1], _CACHED_LENGTH):
        part = rows[:, start : start + _CACHED_LENGTH]
        found[1:] += part[1:] @ part.T
        found[0, 0] += part[0] @ part[0]
    found[0, 1:] = found[1:, 0]
    return found


def norm(values: Floats) -> Floats:
    """The Euclidean length of each column, without overflow or underflow."""
    if values.size <= _FEW_VALUES:
        return np.hypot.reduce(values, axis=0, initial=0.0)
    size = np.abs(values).max(axis=0)
    size = np.where(size > 0, size, 1.0)
    return np.sqrt(np.square(values / size).sum(axis=0)) * size


def roots(matrices: Floats) -> Floats:
    """For each of a batch of covariance matrices, rows whose products add up to it."""
    if matrices.shape[-1] == 1:
        return np.sqrt(np.maximum(matrices, 0))
    size = np.maximum(np.diagonal(matrices, axis1=-2, axis2=-1), 0)
    ridge = 1e-12 * size + 1e-15 * size.max(axis=-1, keepdims=True) + 1e-290
    try:
        lower = np.linalg.cholesky(matrices + ridge[..., None] * np.eye(size.shape[-1]))
        return np.asarray(lower.mT, np.float64)
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(matrices)
        return (vectors * np.sqrt(np.maximum(values, 0))[..., None, :]).mT


def numbered(codes: Ints) -> tuple[Ints, Ints]:
    """The codes from 0 up that occur, in rising order, and each one's position among them."""
    if codes.max(initial=0) > 8 * len(codes) + 2**16:
        return np.unique(codes, return_inverse=True)
    occurs = np.bincount(codes) > 0
    return np.flatnonzero(occurs), (np.cumsum(occurs) - 1)[codes]


def sums_by(index: Ints, values: Floats, size: int = 0) -> Floats:
    """The sums of `values`, whose last axis is the rows, for each `index` from 0 up."""
    if not values.size:
        return np.zeros((*values.shape[:-1], size))
    sums = [np.bincount(index, row, size) for row in values.reshape(-1, values.shape[-1])]
    return np.array(sums, np.float64).reshape(*values.shape[:-1], -1)


def nested(group: Ints, cluster: Ints | None) -> bool:
    """Whether each cluster lies within one group."""
    if cluster is None:
        return True
    one = np.empty(cluster.max() + 1, group.dtype)
    one[cluster] = group
    return bool((one[cluster] == group).all())
