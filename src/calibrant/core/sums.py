"""What one pass over a table leaves for the moment engine: Gram sums, and the gold rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibrant.core.arrays import Floats, Ints, centre_and_scale
from calibrant.core.gram import Units, cluster_units, pad, pool_clusters, row_units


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
    cell: Ints
    """The group of the design that each row is in, for the degrees of freedom."""


@dataclass(frozen=True)
class Sums:
    """Gram sums of Z. Without clusters, `units` leaves out the gold rows, which are kept whole."""

    total: Floats
    units: Units
    z: Floats
    y: Floats
    weight: Floats
    cell: Ints
    cluster: Ints | None

    def __add__(self, other: "Sums") -> "Sums":
        p = max(len(self.total), len(other.total))
        clustered = self.cluster is not None and other.cluster is not None
        return Sums(
            pad(self.total, (p, p)) + pad(other.total, (p, p)),
            self.units + other.units,
            np.hstack([pad(self.z, (p, 0)), pad(other.z, (p, 0))]),
            np.hstack([self.y, other.y]),
            np.concatenate([self.weight, other.weight]),
            np.concatenate([self.cell, other.cell]),
            np.concatenate([self.cluster, other.cluster]) if clustered else None,  # type: ignore[list-item]
        )


def summarise(
    columns: Sequence[Floats],
    layout: Layout,
    gold: Gold | None,
    cluster: Ints | None,
    *,
    thrifty: bool = False,
) -> Sums:
    """Sum the rows of the design and other scores. A score that is not finite is missing."""
    p, n = 1 + len(columns), len(columns[0])
    z = np.empty((p + 1, n))
    z[0] = 1
    for row, column, centre, scale in zip(
        z[1:], columns, layout.centre, layout.scale, strict=False
    ):
        np.subtract(column, centre, out=row)
        row /= scale
    marked = False
    for j in (*layout.measured, *range(layout.k, p - 1)):
        absent = ~np.isfinite(z[1 + j])
        if absent.any():
            z[1 + j, absent] = 0
            if j < layout.k:
                z[p] = np.maximum(z[p], absent) if marked else absent
                marked = True
    z = z[: p + marked]

    if gold is None:
        rows = np.empty(0, np.intp)
        gold = Gold(rows, np.empty((len(layout.measured), 0)), np.empty(0), rows)
    total, labelled = z @ z.T, z[:, gold.rows]
    if cluster is None:
        z[:, gold.rows] = 0
        units = row_units(z, thrifty=thrifty)
    else:
        cluster = pool_clusters(cluster, p)
        units, cluster = cluster_units(z, cluster), cluster[gold.rows]
    return Sums(total, units, labelled, gold.y, gold.weight, gold.cell, cluster)
