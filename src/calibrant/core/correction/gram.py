"""Gram sums of a table's rows, kept so that they add across chunks and can be jackknifed.

Columns run along the first axis throughout: ``z[j]`` is column j, and ``z[0]`` is the constant.
A symmetric matrix is *packed* as its lower triangle, row by row, so that padding it with
further columns only appends zeros.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import isqrt

import numpy as np

from calibrant.core.arrays import Floats, Ints, Signs, inner_products, numbered, roots, sums_by
from calibrant.core.strata import Strata

_MOST_EXACT_ROWS = 2_000  # beyond, deleting a row is a linear change to any precision needed
_MOST_CELLS = 2**24  # floats held for the units of one summary
_MOST_CLUSTERS = 2**17
_EXACT_WORK = 3e9  # multiplications that exact fourth moments may cost
_BLOCKS = 8_191  # signed blocks in a chunk: a prime, and their noise in a standard error is 0.8%
_DEPTH = 16  # rows added to each block at a time
_SIGNS = 2**20
_SLICE = 2**18  # floats worked on at a time, to stay in the cache


@dataclass(frozen=True)
class UnitGrams:
    """The packed Gram matrix of each independent unit, or a short stand-in for very many.

    A stand-in has the same sum of outer products as the real units, which is all that a
    linearised jackknife needs.
    """

    packed: Floats
    count: int
    exact: bool = True
    clusters: Ints | None = None
    """Which cluster each unit is, in rising order, where units are clusters."""
    strata: Strata | None = None
    squares: Floats | None = None
    """Each cluster's sum of squared weights, where rows have weights."""

    def __add__(self, other: "UnitGrams") -> "UnitGrams":
        width = max(self.packed.shape[1], other.packed.shape[1])
        first, second = (pad(units.packed, (0, width)) for units in (self, other))
        if self.clusters is not None and other.clusters is not None:
            clusters = np.union1d(self.clusters, other.clusters)
            places = [np.searchsorted(clusters, own) for own in (self.clusters, other.clusters)]
            packed, squares = np.zeros((len(clusters), width)), None
            packed[places[0]] = first
            packed[places[1]] += second
            if self.squares is not None and other.squares is not None:
                squares = sums_by(np.append(*places), np.append(self.squares, other.squares))
            return UnitGrams(packed, len(clusters), True, clusters, self.strata, squares)
        packed, count = np.concatenate([first, second]), self.count + other.count
        if self.exact and other.exact and count <= _MOST_EXACT_ROWS:
            return UnitGrams(packed, count)
        return UnitGrams(_condense(packed), count, exact=False)

    def linearised(self) -> "UnitGrams":
        """Stand-ins for the units. They come in opposite pairs, whose curvature cancels."""
        if not self.exact:
            return self
        packed = _condense(self.packed)
        if len(packed) < len(self.packed):
            packed = np.concatenate([packed, -packed]) / np.sqrt(2)
        return UnitGrams(packed, self.count, exact=False)

    def roots(self, p: int, *, single_rows: bool) -> Floats:
        """For each unit, rows whose products are the corner of its Gram matrix: (unit, row, p).

        Its weights count as their squares, as they do in its noise.
        """
        grams = unpack(self.packed, p) * self.heaviness[:, None, None]
        return grams[:, :1] / np.sqrt(grams[:, :1, :1]) if single_rows else roots(grams)

    @property
    def heaviness(self) -> Floats:
        """Each unit's sum of squared weights, over its sum of weights."""
        weight = self.packed[:, 0]
        return np.ones(len(weight)) if self.squares is None else self.squares / weight

    def deletions(self) -> tuple[Floats, Floats]:
        """What each replicate of a jackknife of the clusters deletes, and its effect's factor."""
        if self.strata is None or self.clusters is None:
            return self.packed, np.full(self.count, np.sqrt(1 - 1 / self.count))
        return self.strata.deletions(self.clusters, self.packed)

    @property
    def df(self) -> Floats | None:
        """That of each cluster, where strata take some."""
        return (
            None if self.strata is None or self.clusters is None else self.strata.df(self.clusters)
        )


BlockSums = Callable[[slice, Signs, Floats], Floats]
"""Does what `_deal` does for a slice of the rows, without making them."""


def row_sums(
    rows: Callable[[slice], Floats],
    p: int,
    n: int,
    *,
    streamed: bool,
    deal: BlockSums | None = None,
) -> tuple[Floats, UnitGrams]:
    """The Gram matrix of `n` rows, and each row as a unit. Rows of zeros count for nothing.

    `rows` makes a slice of them, with at most `p` columns, so that each slice is summed while it
    is in the cache. Where exact fourth moments cost too much, or rows are `streamed`, they get
    random signs and dealt out in turn to blocks. The cross terms then cancel on average, and even
    a short run of rows, such as a small group in a sorted table, is spread over many blocks.
    """
    width = p * (p + 1) // 2
    blocks = min(_BLOCKS, (_MOST_CELLS // width - 1) | 1)
    signed = streamed or n * width**2 > _EXACT_WORK
    if n <= _MOST_EXACT_ROWS or n < 2 * (blocks if signed else width):
        z = rows(slice(0, n))
        packed, exact = products(z.compress(z[0], axis=1)).T, n <= _MOST_EXACT_ROWS
        return z @ z.T, UnitGrams(packed if exact else _condense(packed), len(packed), exact)
    step = _DEPTH * blocks if signed else _SLICE // width
    total, spread, used = np.zeros(width), np.zeros((width, blocks if signed else width)), 0
    for start in range(0, n, step):
        some = slice(start, start + step)
        if signed:
            signs = _signs()[start % _SIGNS :]
            sums = deal(some, signs, spread) if deal else _deal(rows(some), signs, spread)
        else:
            fourth = inner_products(products(rows(some)))
            sums = fourth[0]  # as the constant is its own square
            spread[: len(sums), : len(sums)] += fourth
        total[: len(sums)] += sums
        used = max(used, len(sums))
    packed = _condense(spread[:used].T) if signed else _root(spread[:used, :used])
    return unpack(total[None], isqrt(2 * used))[0], UnitGrams(packed, round(total[0]), exact=False)


def row_total(rows: Callable[[slice], Floats], p: int, n: int) -> tuple[Floats, UnitGrams]:
    """`row_sums` with nothing for a jackknife, at a small part of the cost."""
    step, total = _SLICE // p + 1, np.zeros((0, 0))
    for start in range(0, max(n, 1), step):
        z = rows(slice(start, start + step))
        total = pad(total, (len(z), len(z)))
        total[: len(z), : len(z)] += z @ z.T
    return total, UnitGrams(np.zeros((0, 1)), round(total[0, 0]), exact=False)


def cluster_units(
    z: Floats, cluster: Ints, weight: Floats | None = None, strata: Strata | None = None
) -> UnitGrams:
    """Each cluster as a unit."""
    clusters, index = numbered(cluster)
    weighted = z if weight is None else z * weight
    packed = np.empty((len(clusters), len(z) * (len(z) + 1) // 2))
    for position, (i, j) in enumerate(zip(*_triangle(len(z)), strict=True)):
        packed[:, position] = np.bincount(index, weighted[i] * z[j], len(clusters))
    squares = None if weight is None else sums_by(index, weight * weight, len(clusters))
    return UnitGrams(packed, len(clusters), True, clusters, strata, squares)


def pool_clusters(cluster: Ints, p: int, strata: Strata | None) -> tuple[Ints, Strata | None]:
    """Clusters past the number that fits in memory share units, which stay independent."""
    most = min(_MOST_CLUSTERS, _MOST_CELLS // ((p + 1) * (p + 2) // 2))
    if strata is None:
        return cluster % most, None
    return strata.pool(cluster, strata.pooled(most)), strata.pooled(most)


def products(z: Floats) -> Floats:
    """The packed outer product of each row, as columns."""
    packed = np.empty((len(z) * (len(z) + 1) // 2, z.shape[1]))
    for i in range(len(z)):
        np.multiply(z[: i + 1], z[i], out=packed[i * (i + 1) // 2 : (i + 1) * (i + 2) // 2])
    return packed


def unpack(packed: Floats, p: int) -> Floats:
    """The leading p-by-p corner of each packed matrix."""
    return packed[:, _square(p)]


def pad(array: Floats, shape: tuple[int, int]) -> Floats:
    """An array filled with zeros to at least this shape."""
    rows, columns = array.shape
    if rows >= shape[0] and columns >= shape[1]:
        return array
    padded = np.zeros((max(rows, shape[0]), max(columns, shape[1])))
    padded[:rows, :columns] = array
    return padded


def _deal(z: Floats, signs: Signs, dealt: Floats) -> Floats:
    """Add each row's signed products to a column of `dealt`; return the rows' packed Gram sum."""
    blocks = dealt.shape[1]
    z = pad(z, (0, -(-z.shape[1] // blocks) * blocks)).reshape(len(z), -1, blocks)
    signs = signs[: z[0].size].reshape(-1, blocks)
    sums = []
    for i, column in enumerate(z):
        # Longer dot products would wake BLAS's threads, which then fight those reading the table.
        sums.append(np.vecdot(z[: i + 1], column).sum(axis=1))
        dealt[i * (i + 1) // 2 :][: i + 1] += np.einsum("jrb,rb->jb", z[: i + 1], column * signs)
    return np.concatenate(sums)


@cache
def _signs() -> Signs:
    bits = np.random.default_rng(0).integers(2, size=_SIGNS + _DEPTH * _BLOCKS)
    return (2 * bits - 1).astype(np.int8)


def _condense(packed: Floats) -> Floats:
    units, width = packed.shape
    if units > 2 * width and width**2 <= _MOST_CELLS:
        return _root(packed.T @ packed)
    if units * width <= _MOST_CELLS:
        return packed
    signs = np.random.default_rng(units).integers(2, size=(units, 1)) * 2.0 - 1
    signed = pad(packed * signs, (units + units % 2, width))
    return _condense(signed[::2] + signed[1::2])


def _root(fourth: Floats) -> Floats:
    """Rows whose outer products sum to `fourth`."""
    size = np.sqrt(fourth.diagonal())
    size[size == 0] = 1
    values, vectors = np.linalg.eigh(fourth / size / size[:, None])
    kept = slice(values.searchsorted(1e-14), None)
    return (vectors[:, kept] * np.sqrt(values[kept])).T * size


@cache
def _triangle(p: int) -> tuple[Ints, Ints]:
    rows, columns = np.tril_indices(p)
    return rows, columns


@cache
def _square(p: int) -> Ints:
    low, high = np.minimum.outer(*[np.arange(p)] * 2), np.maximum.outer(*[np.arange(p)] * 2)
    return high * (high + 1) // 2 + low
