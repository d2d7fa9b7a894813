"""p-values adjusted for the size of their family."""

import numpy as np

from calibrant.core.arrays import Floats

METHODS = ("bonferroni", "holm", "fdr_bh", "fdr_by")


def adjusted(p: Floats, method: str, weights: Floats | None = None) -> Floats:
    """The least alpha at which `method` rejects each test. NaN stays NaN, outside the family.

    Each test's share of alpha is in proportion to its weight. One of weight 0 is never rejected.
    """
    weights = np.ones(len(p)) if weights is None else weights
    out = np.where(np.isnan(p), np.nan, 1.0)
    tested = ~np.isnan(p) & (weights > 0)
    if not tested.any():
        return out
    size, weights = np.count_nonzero(~np.isnan(p)), weights[tested] / weights[tested].max()
    with np.errstate(over="ignore"):
        ratios = p[tested] / np.maximum(weights, np.finfo(float).tiny)
        order = np.argsort(ratios, kind="stable")
        ratios[order] = _in_order(ratios[order], weights[order], method, int(size))
    out[tested] = np.minimum(ratios, 1.0)
    return out


def _in_order(ratios: Floats, weights: Floats, method: str, size: int) -> Floats:
    """Adjust p-values that have been divided by their weights, and sorted."""
    if method == "bonferroni":
        return ratios * weights.sum()
    if method == "holm":
        return np.maximum.accumulate(ratios * np.cumsum(weights[::-1])[::-1])
    scale = weights.sum() * (np.sum(1 / np.arange(1, size + 1)) if method == "fdr_by" else 1.0)
    return np.minimum.accumulate((ratios * scale / np.arange(1, len(ratios) + 1))[::-1])[::-1]
