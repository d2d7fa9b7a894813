"""The working model: a regression of gold labels on scores and ordinary columns."""

import numpy as np

from calibrant.core.arrays import Floats, solve_covariances
from calibrant.core.correction.sums import Layout

# Leaves a coefficient at zero where the gold rows say nothing of it, and others as they are.
_RIDGE = 1e-10
# These two are set by ``python -m benchmarks.validity cases held_out``.
_FENCE = 2  # interquartile ranges beyond a quartile
_LABELS_A_RANGE = 500  # so many labels would show a wild score, and move the fence by one more


def project(gold: Floats, everyone: Floats, layout: Layout, n_units: int) -> Floats:
    """Coefficients of Y on Z, from the covariance of (Z, Y) on gold rows and of Z on all rows."""
    p = everyone.shape[-1]
    ridge = (_RIDGE * everyone + 1e-15) * np.eye(p)
    zz, zy = gold[:, :p, :p] + ridge, gold[:, :p, p:]
    if not layout.n_others:
        return solve_covariances(zz, zy)
    everyone = np.broadcast_to(everyone, zz.shape)
    columns = [
        _with_other_scores(
            zz, zy[:, :, [j]], gold[:, p + j, p + j], everyone + ridge, layout, score, n_units
        )
        for j, score in enumerate(layout.measured)
    ]
    return np.concatenate(columns, axis=2)


def _with_other_scores(
    zz: Floats, zy: Floats, yy: Floats, everyone: Floats, layout: Layout, score: int, n_units: int
) -> Floats:
    """Coefficients for one gold column, where there may be more scores than labels can weigh.

    The other scores enter as one blend, weighted by their correlation with the main score over
    all rows, which costs a single degree of freedom. A score that plainly tells more than that
    gets a share of its own coefficient as well, by a threshold that useless ones seldom pass.
    """
    p, m = zz.shape[-1], layout.n_others
    others = slice(layout.k, layout.k + m)
    variance = np.diagonal(everyone, axis1=1, axis2=2)
    blend = np.zeros((len(zz), p, 1))
    blend[:, others, 0] = everyone[:, others, score] / variance[:, others]
    blend /= np.maximum(np.abs(blend).max(axis=1, keepdims=True), 1e-300)
    main = np.broadcast_to(np.delete(np.eye(p), others, axis=1), (len(zz), p, p - m))
    basis = np.concatenate([main, blend], axis=2)
    reduced = basis.mT @ zz @ basis + 1e-15 * np.eye(p - m + 1)
    hat = basis @ np.linalg.solve(reduced, basis.mT)

    fitted = hat @ zy
    residual = np.maximum(yy - (zy * fitted).sum(axis=(1, 2)), 1e-300)[:, None]
    partial_zz = (zz - zz @ hat @ zz)[:, others, others]
    partial_zy = (zy - zz @ fitted)[:, others, 0]
    spread = np.diagonal(partial_zz, axis1=1, axis2=2) + 1e-6 * variance[:, others]
    explained = np.maximum(partial_zy**2 / (spread * residual), 1e-300)
    threshold = -np.expm1(-2 * np.log(4 * m) / max(n_units - (p - m + 3), 1))
    kept = np.maximum(1 - threshold / explained, 0)
    own = np.zeros_like(zy)
    own[:, others, 0] = kept * partial_zy / spread / np.maximum(kept.sum(axis=1, keepdims=True), 1)
    return own + hat @ (zy - zz @ own)


def leverage(z: Floats, weight: Floats) -> Floats:
    """Each row's pull on its own fit in a weighted regression on the columns `z`."""
    gram = (z * weight) @ z.T
    gram += np.diag(_RIDGE * gram.diagonal() + 1e-15 * weight.sum())
    return weight * (z * (np.linalg.inv(gram) @ z)).sum(axis=0)


def fences(labelled: Floats, ends: Floats) -> tuple[float, float]:
    """The range to which the working model trusts a score that runs between these `ends`.

    Wild scores would be extrapolated without any check, so they are clipped. Any function of the
    scores leaves the correction valid.
    """
    known = np.sort(labelled[labelled == labelled])
    if not len(known):
        return -np.inf, np.inf
    return -_upper_fence(-known[::-1], -ends[0]), _upper_fence(known, ends[1])


def _upper_fence(known: Floats, highest: float) -> float:
    quarter = len(known) // 4
    spread = known[-1 - quarter] - known[quarter]
    fence = known[-1 - quarter] + spread * (_FENCE + len(known) / _LABELS_A_RANGE)
    # A tail that the labelled rows do reach into is trusted twice as far.
    fence += 2 * max(known[-1] - fence, 0)
    # An ordinary tail ends a little further out, and is left alone. This fades as it gets longer.
    slack = _FENCE * spread
    return float(fence + min(max(2 * slack - (highest - fence), 0), slack))
