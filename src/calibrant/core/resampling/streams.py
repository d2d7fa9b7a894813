"""Random draws that depend only on a key, in NumPy. Their `kernels` make the very same draws.

Word i of a key's stream is SplitMix64's hash of ``key + (i + 1) * STEP``. No state passes from
one resample to the next, so they may be drawn in any order and on any thread.
"""

import numpy as np
from numpy.typing import NDArray

from calibrant.core.arrays import Floats, Ints

Keys = NDArray[np.uint64]
Small = NDArray[np.int32]
Places = NDArray[np.uint32]

STEP = np.uint64(0x9E3779B97F4A7C15)
FIRST, SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)

_CACHED_WORDS = 2**14
TILE = 1024
"""Units are drawn a tile at a time: it stays in the fastest cache, and a word gives four draws."""


def root(seed: int) -> Keys:
    """The one key from which a run's others descend."""
    return np.random.SeedSequence(seed).generate_state(1, np.uint64).astype(np.uint64)


def words(keys: Keys, stop: int, start: int = 0) -> Keys:
    """Words `start` to `stop` of each key's stream, which also serve as further keys."""
    z = keys[:, None] + np.arange(start + 1, stop + 1, dtype=np.uint64) * STEP
    z ^= z >> np.uint64(30)
    z *= FIRST
    z ^= z >> np.uint64(27)
    z *= SECOND
    z ^= z >> np.uint64(31)
    return z


def below(keys: Keys, limits: Ints, start: int = 0) -> Ints:
    """For each key, one whole number below each limit. Each word from `start` on gives two."""
    halves = words(keys, start + (len(limits) + 1) // 2, start).view(np.uint32)[:, : len(limits)]
    return (halves * limits) >> 32


def signs(keys: Keys, n: int) -> Floats:
    """For each key, `n` times +1 or −1."""
    bits = np.unpackbits(words(keys, -(-n // 64)).view(np.uint8), axis=1, count=n)
    return (1 - 2 * bits.view(np.int8)).astype(np.float64)


def counts(keys: Keys, takes: Ints, out: Small, start: int, n: int) -> None:
    """Count how often each of `n` units is drawn, into `out` from column `start`.

    `keys` and `takes`, the number of draws, have a row for each resample and a column a tile.
    """
    offsets = np.arange(len(keys))[:, None]
    for tile, first in enumerate(range(0, n, TILE)):
        size, take = min(TILE, n - first), takes[:, tile]
        most = int(take.max())
        if size == TILE:
            drawn = words(keys[:, tile], -(-most // 4)).view(np.uint16)[:, :most] & (TILE - 1)
        else:
            drawn = below(keys[:, tile], np.full(most, size))
        drawn = drawn + offsets * size
        kept = drawn.ravel() if take.min() == most else drawn[np.arange(most) < take[:, None]]
        tally = np.bincount(kept, minlength=len(keys) * size)
        out[:, start + first : start + first + size] = tally.reshape(-1, size)


def orders(keys: Keys, n: int, m: int) -> Small:
    """For each key, the numbers below `n` with the first `m` places shuffled (Fisher–Yates)."""
    width, at_once = len(keys), 2 * (1 + _CACHED_WORDS // len(keys))
    order = np.repeat(np.arange(n, dtype=np.int32), width)
    places, own = order.reshape(n, width), np.arange(width)
    for first in range(0, m, at_once):
        steps = np.arange(first, min(first + at_once, m))
        targets = np.multiply(below(keys, n - steps, first // 2).T, width, order="C")
        targets += own
        for step, target in enumerate(targets, first):
            rest, place = order[step * width :], places[step]
            chosen = rest.take(target)
            rest[target] = place
            place[:] = chosen
    return places.T
