"""New tables like a study's, drawn from its labelled rows, with most labels hidden again."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from calibrant.core import drawing
from calibrant.core.arrays import Floats, Ints
from calibrant.core.limits import MIN_LABELLED_UNITS
from calibrant.data.design import SampleDesign
from calibrant.data.labelled_rows import LabelledRows, Untyped, labelled_rows
from calibrant.data.measured import LABEL_PROBABILITY, Measured, as_names
from calibrant.data.sources.memory import InMemory
from calibrant.data.table import Table
from calibrant.errors import CalibrantError
from calibrant.words import count

_WHOLE = 0.9  # the labelled share of labelled clusters from which they count as labelled whole


class Pool:
    """The labelled rows as a population, each standing for as many as its chance implies.

    An atom is a row, or all rows of a subject; atoms lie in clusters where the study has any.
    A survey's weights are a column like any other, which the analysis applies. Crossed clusters
    are each drawn anew, and the second kind keeps its number.

    Parameters
    ----------
    gold
        The coders' columns of each measured variable. With none, every row counts as labelled.
    """

    def __init__(
        self,
        table: Table,
        columns: Sequence[str],
        gold: Sequence[Sequence[str]],
        subject: str | None,
    ) -> None:
        self._table, self._subject = table, subject
        self._strata, self._crossed = table.design.strata, table.design.crossed
        self._cluster = None if table.cluster == subject else table.cluster
        self._gold = {name for coders in gold for name in coders}
        declared = [_declaration(table, coders, columns) for coders in gold]
        sampling = replace(table.sampling(declared), cluster=None, design=SampleDesign())
        within = {
            self._strata: None,
            self._cluster: self._strata,
            self._crossed: None,
            subject: None,
        }
        units = [Untyped(name, levels=(), within=within[name]) for name in within if name]
        variables = [
            Untyped(coders[0], item, labelled_by=tuple(coders))
            for coders, item in zip(gold, declared, strict=True)
        ]
        found = labelled_rows(table.source, sampling, variables, columns, units=units, checked=True)
        sizes = {name: size for name, (_, size) in found.units.items()}
        self._unequal = sampling.unequal
        self._keep(found)
        self.rows, self.n_gold = found.sample.tally.n, int(self._length.sum())
        self._atoms = len(sizes[subject]) if subject else self.rows
        self.units = len(sizes[self._cluster]) if self._cluster else self._atoms
        """The independent units of the study's own table."""
        self.unit = f"'{self._cluster or subject}'" if self._cluster or subject else None
        self.labelled_units = len(self._size)
        if self.labelled_units < (MIN_LABELLED_UNITS if gold else 3):
            kind = "cluster" if self._cluster else "subject" if subject else "row"
            raise CalibrantError(
                f"There is too little to resample: {count(self.labelled_units, kind)}"
                f"{' with every row labelled' if gold and subject else ''}."
            )
        self._whole = self._cluster is None
        if self._cluster is not None:
            rows = sizes[self._cluster][self._clusters].sum()
            self._whole = self.n_gold >= _WHOLE * rows

    @property
    def partly_labelled_clusters(self) -> bool:
        return not self._whole

    @property
    def weighted(self) -> bool:
        return bool(np.ptp(self._weight) > 0)

    def itself(self) -> Table:
        """The labelled rows alone, with their chances."""
        return self._as_table(self._columns, np.repeat(1 / self._weight, self._length))

    def replica(self, units: int, n_gold: int, rng: np.random.Generator, thin: float = 1) -> Table:
        """A table of this many independent units, about `n_gold` of whose rows keep their labels.

        `thin` is the share of their rows that partly labelled clusters keep.
        """
        weight = np.bincount(self._of_atom, self._weight) / self._size
        chance = weight / weight.sum() if self._whole else None
        picked = self._pick(units, chance, rng)
        atoms, cluster = _expand(self._first[picked], self._size[picked])
        crossed = np.zeros_like(atoms)
        if self._second is not None:
            kinds = self._second.max() + 1
            drawn = np.bincount(rng.integers(kinds, size=kinds), minlength=kinds)
            own = self._second[atoms]
            crossed, copy = _expand((np.cumsum(drawn) - drawn)[own], drawn[own])
            atoms, cluster = atoms[copy], cluster[copy]
        if not self._whole:
            copies = self._weight / self._weight.sum() * self._atoms * len(weight) / self.units
            times = (copies[atoms] * thin + rng.random(len(atoms))).astype(np.intp)
            atoms, cluster, crossed = (np.repeat(x, times) for x in (atoms, cluster, crossed))
        rows, atom = _expand(self._start[atoms], self._length[atoms])
        by_cluster = self._whole and self.n_gold < self.rows
        label_unit = cluster[atom] if by_cluster else atom
        wanted = 1 / (weight[picked] if by_cluster else self._weight[atoms])
        labels = min(max(round(n_gold * len(wanted) / max(len(rows), 1)), 1), len(wanted))
        chances = drawing.share_out(labels, wanted)
        labelled = drawing.draw(chances, rng)[label_unit]
        columns = {
            name: _take(column, np.where(labelled, rows, -1) if name in self._gold else rows)
            for name, column in self._columns.items()
        }
        fresh = {self._cluster: cluster[atom], self._crossed: crossed[atom], self._subject: atom}
        columns |= {name: pd.Series(codes) for name, codes in fresh.items() if name}
        return self._as_table(columns, chances[label_unit])

    def _pick(self, units: int, chance: Floats | None, rng: np.random.Generator) -> Ints:
        """Clusters with replacement. Each stratum gives its share of them, as by design."""
        if self._stratum is None and chance is not None and not np.ptp(chance):
            return (rng.random(units) * len(chance)).astype(np.intp)  # as below, without a search
        if self._stratum is None:
            return rng.choice(len(self._size), units, p=chance)
        order = np.argsort(self._stratum, kind="stable")
        ends = np.cumsum(np.ones(len(order)) if chance is None else chance[order])
        edges = np.append(0, ends[np.cumsum(np.bincount(self._stratum)) - 1])
        own = np.searchsorted(edges, (np.arange(units) + rng.random()) * ends[-1] / units, "right")
        return order[np.searchsorted(ends, rng.uniform(edges[own - 1], edges[own]), "right")]

    def _keep(self, found: LabelledRows) -> None:
        """Sort the rows by cluster and atom, leaving out subjects that are partly labelled."""
        n = len(found.chunk)
        atom, kept = np.arange(n), np.ones(n, bool)
        if self._subject:
            subjects, sizes = found.units[self._subject]
            hashes, atom, labelled = np.unique(subjects, return_inverse=True, return_counts=True)
            kept = (labelled == sizes[hashes].to_numpy())[atom]
        cluster = found.units[self._cluster][0] if self._cluster else atom
        order = np.lexsort((atom, cluster))
        order = order[kept[order]]
        self._columns = {name: _take(column, order) for name, column in found.chunk.columns.items()}
        self._start, self._length = _runs(atom[order], cluster[order])
        self._first, self._size = _runs(cluster[order][self._start])
        self._clusters = np.unique(cluster[order])

        def codes(name: str | None, rows: Ints) -> Ints | None:
            return np.unique(found.units[name][0][rows], return_inverse=True)[1] if name else None

        self._stratum = codes(self._strata, order[self._start][self._first])
        self._second = codes(self._crossed, order[self._start])
        self._of_atom = np.repeat(np.arange(len(self._size)), self._size)
        weight = np.ones(n) if found.weight is None else found.weight
        self._weight: Floats = weight[order][self._start]

    def _as_table(self, columns: Mapping[str, pd.Series], chances: Floats) -> Table:
        """Unequal chances go into one column, however the study declared them."""
        measured = dict(self._table.measured)
        if self._unequal:
            columns = {**columns, LABEL_PROBABILITY: pd.Series(chances)}
            for name in (name for name, item in measured.items() if item.gold):
                measured[name] = replace(
                    measured[name], probability=LABEL_PROBABILITY, stratified_by=()
                )
        source = InMemory(list(columns), list(columns.values()).__getitem__)
        return replace(self._table, source=source, measured=measured, simulated=True)


def _declaration(table: Table, coders: Sequence[str], columns: Sequence[str]) -> Measured:
    """That of the score which the analysis used, or else what the study says of these labels."""
    used = (item for item in table.measured.values() if item.column in columns)
    own = (item for item in used if as_names(item.gold) == tuple(coders))
    return next(own, None) or table.declaration(f"a score for {coders[0]}", coders)


def _take(column: pd.Series, rows: Ints) -> pd.Series:
    """These rows of a column, blank at −1."""
    if is_numeric_dtype(column.dtype) and (rows < 0).any():
        values = np.append(column.to_numpy(dtype=np.float64, na_value=np.nan), np.nan)[rows]
    else:
        values = column.array.take(rows, allow_fill=bool((rows < 0).any()))
    taken = pd.Series(values, name=column.name, copy=False)
    taken.attrs = column.attrs
    return taken


def _runs(*columns: np.ndarray) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and its length."""
    n = len(columns[0])
    changes = reduce(np.logical_or, (column[1:] != column[:-1] for column in columns))
    starts = np.flatnonzero(np.append(True, changes)[:n])
    return starts, np.diff(starts, append=n)


def _expand(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """The members of these runs, and the run that each came from."""
    owner = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(owner)) + (starts - np.cumsum(lengths) + lengths)[owner], owner
