"""The loop on which a long stream spends its time, compiled so that it reads each value once."""

import numpy as np

from calibrant.core.arrays import Bools, Floats, Signs
from calibrant.core.compiling import kernel, reordering_kernel

_RUN = 1024  # rows worked on at a time, to stay in the cache


@reordering_kernel
def _standardise(
    x: Floats,
    centre: float,
    scale: float,
    kept: Floats,
    signs: Signs,
    out: Floats,
    firsts: Floats,
    seconds: Floats,
) -> tuple[float, float, int]:
    """Write a column to `out`, with 0 for a gap, and deal it and its square while memory is slow.

    Returns the sums of the two, and the number of gaps.
    """
    factor, total, squares, gaps = 1 / scale, 0.0, 0.0, 0
    for row in range(len(x)):
        value = (x[row] - centre) * factor * kept[row]
        there = abs(value) < np.inf
        value, sign = value if there else 0.0, signs[row]
        out[row] = value
        firsts[row] += sign * value
        seconds[row] += sign * value * value
        total, squares, gaps = total + value, squares + value * value, gaps + (not there)
    return total, squares, gaps


@reordering_kernel
def _add_products(a: Floats, b: Floats, signs: Signs, out: Floats) -> float:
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
    signs: Signs,
    dealt: Floats,
) -> Floats:
    """`gram._deal` of `sums.standardised`, for the `kept` rows.

    The first `k` columns are the design. Columns beyond those that have a `centre` are ignored.
    """
    p, n, blocks = 1 + len(centre), len(kept), dealt.shape[1]
    z, sums, used = np.empty((p + 1, _RUN)), np.zeros(len(dealt)), p
    one, mark, unmarked = z[0], z[p], p * (p + 1) // 2
    for first in range(0, blocks, _RUN):
        for start in range(first, n, blocks):
            stop = min(start + min(_RUN, blocks - first), n)
            keep, sign, marked = kept[start:stop], signs[start:stop], False
            for row in range(len(keep)):
                one[row] = 1.0 if keep[row] else 0.0
            sums[0] += _add_products(one, one, sign, dealt[0, first:])
            for i in range(1, p):
                x, place = columns[i - 1][start:stop], i * (i + 1) // 2
                firsts, seconds = dealt[place, first:], dealt[place + i, first:]
                total, squares, gaps = _standardise(
                    x, centre[i - 1], scale[i - 1], one, sign, z[i], firsts, seconds
                )
                sums[place] += total
                sums[place + i] += squares
                for j in range(1, i):
                    sums[place + j] += _add_products(z[i], z[j], sign, dealt[place + j, first:])
                if gaps and i <= k:
                    for row in range(len(x)):
                        gap = not np.isfinite((x[row] - centre[i - 1]) / scale[i - 1])
                        mark[row] = one[row] if gap else mark[row] if marked else 0.0
                    marked, used = True, p + 1
            for j in range(p + 1 if marked else 0):
                sums[unmarked + j] += _add_products(mark, z[j], sign, dealt[unmarked + j, first:])
    return sums[: used * (used + 1) // 2]
