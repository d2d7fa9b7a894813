"""What one pass over a table leaves for the moment engine: Gram sums, and the gold rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.core.arrays import Floats, Ints, Signs, centre_and_scale
from calibrant.core.correction.gram import (
    BlockSums,
    UnitGrams,
    cluster_units,
    pad,
    pool_clusters,
    row_sums,
    row_total,
)
from calibrant.core.strata import Strata

_COMPILED_ROWS = 500_000  # a stream in parts this long repays loading numba
_COMPILED_COLUMNS = 16


@dataclass(frozen=True)
class Layout:
    """The columns of Z: a constant, the design, other scores, and a mark for missing scores.

    The mark is there only where a score is missing. `centre` and `scale` standardise the design
    and the other scores.
    """

    k: int
    measured: Ints
    """The design's columns that a model measured."""
    centre: Floats
    scale: Floats

    @classmethod
    def of(cls, design: Sequence[Floats], measured: Ints, others: Sequence[Floats]) -> "Layout":
        """The layout for a table of which these are the first rows."""
        centre, scale = np.array([centre_and_scale(column) for column in (*design, *others)]).T
        return cls(len(design), measured, centre, scale)

    @property
    def n_others(self) -> int:
        return len(self.centre) - self.k


@dataclass(frozen=True)
class Gold:
    """The labelled rows."""

    rows: Ints
    y: Floats
    """The gold versions of the measured columns."""
    weight: Floats


@dataclass(frozen=True)
class Sums:
    """Gram sums of Z. Without clusters, `units` leaves out the gold rows, which are kept whole."""

    total: Floats
    units: UnitGrams
    z: Floats
    y: Floats
    weight: Floats
    cluster: Ints | None
    n: int
    """The rows, which `total` counts by their weights."""

    def __add__(self, other: "Sums") -> "Sums":
        p = max(len(self.total), len(other.total))
        clusters = [part.cluster for part in (self, other) if part.cluster is not None]
        return Sums(
            pad(self.total, (p, p)) + pad(other.total, (p, p)),
            self.units + other.units,
            np.hstack([pad(self.z, (p, 0)), pad(other.z, (p, 0))]),
            np.hstack([self.y, other.y]),
            np.concatenate([self.weight, other.weight]),
            np.concatenate(clusters) if clusters else None,
            self.n + other.n,
        )


def piled(first: list[Sums], second: list[Sums]) -> list[Sums]:
    """Sums that are still to be added, so that not every part of a table copies all gold rows."""
    pile = [*first, *second]
    while len(pile) > 1 and pile[-2].z.size <= max(2 * pile[-1].z.size, pile[-2].units.packed.size):
        pile[-2:] = [pile[-2] + pile[-1]]
    return pile


def summarise(
    columns: Sequence[Floats],
    layout: Layout,
    gold: Gold | None,
    cluster: Ints | None,
    *,
    streamed: bool = False,
    jackknifed: bool = True,
    weight: Floats | None = None,
    strata: Strata | None = None,
) -> Sums:
    """Sum the rows of the design and other scores. A score that is not finite is missing.

    Rows with a survey's `weight` or `strata` have clusters, if only of one row each.
    """
    if gold is None:
        rows = np.empty(0, np.intp)
        gold = Gold(rows, np.empty((len(layout.measured), 0)), np.empty(0))
    labelled, p = standardised(columns, layout, gold.rows), 1 + len(columns)

    def unlabelled(rows: slice) -> Floats:
        z = standardised(columns, layout, rows)
        inside = slice(*np.searchsorted(gold.rows, [rows.start, rows.stop]))
        z[:, gold.rows[inside] - rows.start] = 0
        return z

    n = len(columns[0])
    if cluster is None:
        if jackknifed:
            repays = streamed and n >= _COMPILED_ROWS and len(columns) <= _COMPILED_COLUMNS
            deal = _compiled(columns, layout, gold.rows) if repays else None
            total, units = row_sums(unlabelled, p + 1, n, streamed=streamed, deal=deal)
        else:
            total, units = row_total(unlabelled, p + 1, n)
        total += pad(labelled @ labelled.T, (len(total), len(total)))
    else:
        z, (cluster, strata) = standardised(columns, layout), pool_clusters(cluster, p, strata)
        total = (z if weight is None else z * weight) @ z.T
        units, cluster = cluster_units(z, cluster, weight, strata), cluster[gold.rows]
    labelled = pad(labelled, (len(total), 0))
    return Sums(total, units, labelled, gold.y, gold.weight, cluster, n)


def _compiled(columns: Sequence[Floats], layout: Layout, left_out: Ints) -> BlockSums:
    from calibrant.core.correction import gram_kernel

    kept = np.ones(len(columns[0]), bool)
    kept[left_out] = False
    # Always as many columns, of one type, so that one compilation serves every model.
    views = [np.ascontiguousarray(column, np.float64).view() for column in columns]
    for view in views:
        view.flags.writeable = False
    views += views[:1] * (_COMPILED_COLUMNS - len(views))
    centre, scale = np.array([layout.centre, layout.scale])

    def deal(rows: slice, signs: Signs, dealt: Floats) -> Floats:
        some = tuple(view[rows] for view in views)
        sums: Floats = gram_kernel.deal(some, centre, scale, layout.k, kept[rows], signs, dealt)
        return sums

    return deal


def standardised(
    columns: Sequence[Floats], layout: Layout, rows: slice | Ints = slice(None)
) -> Floats:
    """Z for some of the rows."""
    columns = [column[rows] for column in columns]
    p, marked = 1 + len(columns), False
    z = np.empty((p + 1, len(columns[0])))
    z[0] = 1
    for j, column in enumerate(columns):
        np.subtract(column, layout.centre[j], out=z[1 + j])
        z[1 + j] *= 1 / layout.scale[j]
    for j in (*layout.measured, *range(layout.k, p - 1)):
        there = np.isfinite(z[1 + j])
        if not there.all():
            z[1 + j, ~there] = 0
            if j < layout.k:
                z[p] = np.maximum(z[p], ~there) if marked else ~there
                marked = True
    return z[: p + marked]
