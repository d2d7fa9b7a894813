"""The loop on which a long stream spends its time, compiled so that it reads each value once."""

import numpy as np

from calibrant.core.arrays import Bools, Floats
from calibrant.core.compiling import kernel, reordering_kernel

_RUN = 1024  # rows worked on at a time, to stay in the cache


@reordering_kernel
def _standardise(x: Floats, centre: float, scale: float, kept: Floats, out: Floats) -> bool:
    """Returns whether every value was there."""
    factor, total = 1 / scale, 0.0
    for row in range(len(x)):
        out[row] = value = (x[row] - centre) * factor * kept[row]
        total += value
    return bool(np.isfinite(total))


@reordering_kernel
def _add_products(a: Floats, b: Floats, signs: Floats, out: Floats) -> float:
    total = 0.0
    for row in range(len(signs)):
        product = a[row] * b[row]
        total += product
        out[row] += signs[row] * product
    return total


@kernel
def deal(
    columns: tuple[Floats, ...],
    centre: Floats,
    scale: Floats,
    k: int,
    kept: Bools,
    signs: Floats,
    dealt: Floats,
) -> Floats:
    """`gram._deal` of `sums._standardised`, for the `kept` rows.

    The first `k` columns are the design. Columns beyond those that have a `centre` are ignored.
    """
    p, n, blocks = 1 + len(centre), len(kept), dealt.shape[1]
    z, sums, used = np.empty((p + 1, _RUN)), np.zeros(len(dealt)), p
    one, mark = z[0], z[p]
    for first in range(0, blocks, _RUN):
        for start in range(first, n, blocks):
            stop = min(start + min(_RUN, blocks - first), n)
            keep, width = kept[start:stop], p
            for row in range(len(keep)):
                one[row], mark[row] = 1.0 if keep[row] else 0.0, 0.0
            for j in range(p - 1):
                out = z[1 + j]
                if not _standardise(columns[j][start:stop], centre[j], scale[j], one, out):
                    for row in range(len(keep)):
                        if not np.isfinite(out[row]):
                            out[row] = 0.0
                            if j < k:
                                mark[row], width = one[row], p + 1
            used, place = max(used, width), 0
            for i in range(width):
                for j in range(i + 1):
                    sums[place] += _add_products(
                        z[i], z[j], signs[start:stop], dealt[place, first:]
                    )
                    place += 1
    return sums[: used * (used + 1) // 2]
