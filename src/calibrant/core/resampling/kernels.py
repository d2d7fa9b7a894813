"""The compiled loops. `running.Batch.kernels` imports them only for work that repays it."""

from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from calibrant.core.arrays import Floats, Ints
from calibrant.core.compiling import kernel, reordering_kernel
from calibrant.core.resampling.streams import FIRST, SECOND, STEP, TILE, Keys, Places, Small

_U = np.uint64
_HALF, _LOW = _U(32), _U(0xFFFFFFFF)
_IN_TILE = _U((TILE - 1) * 0x0001000100010001)


@numba.njit(inline="always")
def _hash(z: Any) -> Any:
    z = (z ^ (z >> _U(30))) * FIRST
    z = (z ^ (z >> _U(27))) * SECOND
    return z ^ (z >> _U(31))


@kernel
def _draw(key: Any, take: int, size: int, words: Keys, drawn: NDArray[np.uint16]) -> None:
    """Fill `drawn`, which is a view of `words`, with `take` places in a tile."""
    if size == TILE:
        for i in range((take + 3) // 4):
            key += STEP
            words[i] = _hash(key) & _IN_TILE
    else:
        for i in range((take + 1) // 2):
            key += STEP
            word = _hash(key)
            drawn[2 * i] = ((word & _LOW) * _U(size)) >> _HALF
            drawn[2 * i + 1] = ((word >> _HALF) * _U(size)) >> _HALF


@kernel
def counts(keys: Keys, takes: Ints, out: Small, start: int, n: int) -> None:
    """As `streams.counts`."""
    words = np.empty(takes.max() // 4 + 1, np.uint64)
    drawn = words.view(np.uint16)
    for b in range(len(keys)):
        for tile in range(keys.shape[1]):
            size, first = min(TILE, n - tile * TILE), start + tile * TILE
            _draw(keys[b, tile], takes[b, tile], size, words, drawn)
            tally = out[b, first : first + size]
            for i in range(size):
                tally[i] = 0
            for i in range(takes[b, tile]):
                tally[drawn[i]] += 1


@kernel
def sums_of_one(keys: Keys, takes: Ints, column: Floats, out: Floats) -> None:
    """Add to `out` each resample's sum of a column."""
    words = np.empty(takes.max() // 4 + 1, np.uint64)
    drawn = words.view(np.uint16)
    for tile in range(keys.shape[1]):
        x = column[tile * TILE : (tile + 1) * TILE]
        for b in range(len(keys)):
            take = takes[b, tile]
            _draw(keys[b, tile], take, len(x), words, drawn)
            s0 = s1 = s2 = s3 = 0.0
            for i in range(take // 4):
                s0 += x[drawn[4 * i]]
                s1 += x[drawn[4 * i + 1]]
                s2 += x[drawn[4 * i + 2]]
                s3 += x[drawn[4 * i + 3]]
            for i in range(take - take % 4, take):
                s0 += x[drawn[i]]
            out[b, 0] += (s0 + s1) + (s2 + s3)


@reordering_kernel
def _add_products(tally: Small, x: Floats, out: Floats) -> None:
    """Add to four rows of `out` the products of four tallies with each column of a tile."""
    t0, t1, t2, t3 = tally[0], tally[1], tally[2], tally[3]
    for j in range(len(x)):
        column = x[j]
        s0 = s1 = s2 = s3 = 0.0
        for i in range(len(column)):
            s0 += t0[i] * column[i]
            s1 += t1[i] * column[i]
            s2 += t2[i] * column[i]
            s3 += t3[i] * column[i]
        out[0, j] += s0
        out[1, j] += s1
        out[2, j] += s2
        out[3, j] += s3


@kernel
def sums(keys: Keys, takes: Ints, columns: Floats, out: Floats) -> None:
    """Add to `out`, whose rows are a multiple of four, each resample's sums of the columns."""
    words = np.empty(takes.max() // 4 + 1, np.uint64)
    drawn = words.view(np.uint16)
    tally = np.empty((4, TILE), np.int32)
    for tile in range(keys.shape[1]):
        x = np.ascontiguousarray(columns[:, tile * TILE : (tile + 1) * TILE])
        for first in range(0, len(keys), 4):
            for b in range(first, min(first + 4, len(keys))):
                row = tally[b - first]
                for i in range(x.shape[1]):
                    row[i] = 0
                _draw(keys[b, tile], takes[b, tile], x.shape[1], words, drawn)
                for i in range(takes[b, tile]):
                    row[drawn[i]] += 1
            _add_products(tally, x, out[first : first + 4])


@kernel
def _shuffle(key: Any, values: NDArray[Any], m: int) -> None:
    n, one = _U(len(values)), _U(1)
    for pair in range((m + 1) // 2):
        key += STEP
        word, i = _hash(key), _U(2 * pair)
        j = i + (((word & _LOW) * (n - i)) >> _HALF)
        values[i], values[j] = values[j], values[i]
        i += one
        if i < _U(m):
            j = i + (((word >> _HALF) * (n - i)) >> _HALF)
            values[i], values[j] = values[j], values[i]


@kernel
def orders(keys: Keys, n: int, m: int) -> Small:
    """As `streams.orders`."""
    out = np.empty((len(keys), n), np.int32)
    for b in range(len(keys)):
        order = out[b]
        for i in range(n):
            order[i] = i
        _shuffle(keys[b], order, m)
    return out


@kernel
def group_sums(keys: Keys, rows: Floats, ends: Ints) -> Floats:
    """The columns' sums in the groups that end at these places of each of `orders`.

    They come in fours, which one gather serves. Rows are added in turn, as NumPy adds them.
    """
    n, width = rows.shape
    out, order = np.empty((len(keys), width, len(ends))), np.empty(n, np.uint32)
    for b in range(len(keys)):
        for i in range(n):
            order[i] = i
        _shuffle(keys[b], order, ends[-1])
        for group in range(len(ends)):
            members = order[ends[group - 1] if group else 0 : ends[group]]
            for first in range(0, width, 4):
                x, s0, s1, s2, s3 = rows[:, first:], 0.0, 0.0, 0.0, 0.0
                for i in members:
                    s0, s1, s2, s3 = s0 + x[i, 0], s1 + x[i, 1], s2 + x[i, 2], s3 + x[i, 3]
                for j, total in enumerate((s0, s1, s2, s3)):
                    out[b, first + j, group] = total
    return out


@kernel
def _choose(key: Any, n: int, m: int, chosen: Keys) -> None:
    """Set `m` of the first `n` bits: toss a coin for each, then turn over a random surplus.

    No step favours any unit, so every choice of `m` is equally likely.
    """
    one, surplus = _U(1), np.int64(-m)
    for i in range(len(chosen)):
        key += STEP
        chosen[i] = word = _hash(key) >> _U(max(0, 64 * (i + 1) - n))
        for bit in range(64):
            surplus += np.int64((word >> _U(bit)) & one)
    while surplus:
        key += STEP
        unit = ((_hash(key) >> _HALF) * _U(n)) >> _HALF
        place, mask = unit >> _U(6), one << (unit & _U(63))
        if (chosen[place] & mask != 0) == (surplus > 0):
            chosen[place] ^= mask
            surplus -= 1 if surplus > 0 else -1


@reordering_kernel
def half_sums(keys: Keys, columns: Floats, m: int) -> Floats:
    """The columns' sums over `m` random units. Near half of them, this beats any shuffle."""
    n = columns.shape[1]
    out, chosen = np.empty((len(keys), len(columns), 1)), np.empty(-(-n // 64), np.uint64)
    x = np.zeros((len(columns), 64 * len(chosen)))
    x[:, :n] = columns
    for b in range(len(keys)):
        _choose(keys[b], n, m, chosen)
        for j in range(len(columns)):
            total = 0.0
            for i in range(len(chosen)):
                word = chosen[i]
                for bit in range(64):
                    value = x[j, _U(64 * i + bit)]
                    total += value if (word >> _U(bit)) & _U(1) else 0.0
            out[b, j, 0] = total
    return out


@kernel
def middles(tally: Small, unit: Places, weight: Floats, margin: float) -> Ints:
    """As `ranks._middles`."""
    out = np.empty((len(tally), 2), np.intp)
    running = np.empty(len(unit))
    for b in range(len(tally)):
        row, total = tally[b], 0.0
        for i in range(len(unit)):
            total += row[unit[i]] * weight[i]
            running[i] = total
        out[b, 0] = np.searchsorted(running, total * (0.5 - margin), side="right")
        out[b, 1] = np.searchsorted(running, total * (0.5 + margin), side="right")
    return out


@kernel
def _midranks(mass: Floats, total: float) -> float:
    """Turn each value's mass into twice its centred rank, and return their sum of squares."""
    running = squares = 0.0
    for k in range(len(mass)):
        running += mass[k]
        rank = 2 * running - mass[k] - total
        squares += mass[k] * rank * rank
        mass[k] = rank
    return squares


@kernel
def rank_products(
    tally: Small, unit: Places, weight: Floats, ends: Ints, x: Places, y: Places
) -> Floats:
    """As `ranks._rank_products`."""
    out, w = np.empty((len(tally), 3)), np.empty(len(ends))
    of_x, of_y = np.empty(x.max() + 1), np.empty(y.max() + 1)
    for b in range(len(tally)):
        row, total = tally[b], 0.0
        of_x.fill(0)
        of_y.fill(0)
        at = _U(0)
        for i in range(len(ends)):
            own, at = row[unit[at]] * weight[at], at + _U(1)
            while at < _U(ends[i]):
                own, at = own + row[unit[at]] * weight[at], at + _U(1)
            w[i] = own
            of_x[x[i]] += own
            of_y[y[i]] += own
            total += own
        out[b, 0], out[b, 1] = _midranks(of_x, total), _midranks(of_y, total)
        cross = 0.0
        for i in range(len(ends)):
            cross += w[i] * of_x[x[i]] * of_y[y[i]]
        out[b, 2] = cross
    return out


@kernel
def repeated(tally: Small, unit: Places) -> Ints:
    """The number of each row, as often as one resample holds its unit."""
    total = 0
    for i in range(len(unit)):
        total += tally[unit[i]]
    out, end = np.empty(total + 4, np.intp), _U(0)
    for i in range(len(unit)):
        times = _U(tally[unit[i]])
        # Writing four, of which the next row overwrites the spare ones, saves a wild branch.
        out[end] = out[end + _U(1)] = out[end + _U(2)] = out[end + _U(3)] = i
        for extra in range(_U(4), times):
            out[end + extra] = i
        end += times
    return out[:total]
