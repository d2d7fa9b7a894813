"""Checks on a set of labels: whether its rows look random, and whether its coders agree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibrant.core.arrays import Floats, Ints, centre_and_scale

_MOST_ROWS = 4_000
# Each bound is passed by chance about once in 3,000 tries.
_KOLMOGOROV_BOUND = 2.1
_RANK_BOUND = 3.6


def looks_selected(values: NDArray[Any], labelled: Ints, cluster: Ints | None) -> bool:
    """Whether the labelled rows' values plainly differ from the other rows'.

    A rank-sum test sees a shift, and a Kolmogorov–Smirnov test a choice of the extremes or the
    middle. With clusters, each sample counts for no more than its clusters.
    """
    rest = np.ones(len(values), bool)
    rest[labelled] = False
    samples, sizes = [], []
    for rows in (labelled, np.flatnonzero(rest)):
        if len(rows) > _MOST_ROWS:
            rows = rows[np.random.default_rng(0).integers(len(rows), size=_MOST_ROWS)]
        sample = np.sort(values[rows])
        samples.append(sample[sample == sample])
        sizes.append(len(samples[-1]) if cluster is None else len(np.unique(cluster[rows])))
    chosen, others = samples
    if not len(chosen) or not len(others):
        return False
    size = np.sqrt(sizes[0] * sizes[1] / (sizes[0] + sizes[1]))
    (below, upto), (own_below, own_upto) = (
        [np.searchsorted(sample, chosen, side) / len(sample) for side in ("left", "right")]  # type: ignore[call-overload]
        for sample in (others, chosen)
    )
    gap = max(np.abs(below - own_below).max(), np.abs(upto - own_upto).max())
    shift = abs((below + upto).mean() / 2 - 0.5) * np.sqrt(12)
    return bool(gap * size > _KOLMOGOROV_BOUND or shift * size > _RANK_BOUND)


def coder_agreement(labels: Floats, *, as_classes: bool) -> tuple[float, int]:
    """Krippendorff's α of a coders-by-rows array with NaN for blank, and the rows it rests on.

    The distance is nominal for classes and squared for numbers. α is NaN where no row has two
    labels, or all labels are equal.
    """
    labels = labels[:, (labels == labels).sum(axis=0) > 1]
    given = labels == labels
    counts, total = given.sum(axis=0), given.sum()
    if as_classes:
        parts = [(labels == value).astype(float) for value in np.unique(labels[given])]
    else:
        centre, scale = centre_and_scale(labels.ravel())
        parts = [np.where(given, (labels - centre) / scale, 0.0)]
    within = between = 0.0
    for part in parts if total else ():
        squares = np.square((part - part.sum(axis=0) / counts) * given).sum(axis=0)
        within += (squares * counts / (counts - 1)).sum() / total
        between += np.square((part - part.sum() / total) * given).sum() / (total - 1)
    return (1 - within / between if between else np.nan), labels.shape[1]
