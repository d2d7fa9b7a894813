"""Running an analysis on each basis, of which only the first has to succeed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from calibrant.analyses.fitting import Fit
from calibrant.core.limits import MIN_LABELLED_UNITS
from calibrant.errors import CalibrantError
from calibrant.result import Row
from calibrant.words import count, listing

T = TypeVar("T")

_NAMES = {"gold": "from the labels alone", "naive": "from the scores taken as truth"}


def on_each(bases: Sequence[str], analyse: Callable[[str], T]) -> tuple[dict[str, T], list[str]]:
    """The outcome on each basis, and a note for each one shown for comparison that has none."""
    found, notes = {bases[0]: analyse(bases[0])}, []
    for basis in bases[1:]:
        try:
            found[basis] = analyse(basis)
        except CalibrantError as refusal:
            notes.append(f"There is no result {_NAMES[basis]}. {refusal}")
    return found, notes


def by_term(rows: Mapping[str, Iterable[Row]]) -> tuple[Row, ...]:
    """The rows of each basis, reordered so that each term's are together."""
    terms: dict[str, list[Row]] = {}
    for row in (row for of_basis in rows.values() for row in of_basis):
        terms.setdefault(row.term, []).append(row)
    return tuple(row for same in terms.values() for row in same)


def recount(fit: Fit) -> None:
    """Count the labels again where a view has left rows out, and refuse too few."""
    prepared, sums = fit.prepared, fit.sums
    if not prepared.measured or prepared.view is None:
        return
    clusters = set() if sums.cluster is None else set(np.unique(sums.cluster).tolist())
    n, n_gold = round(sums.total[0, 0]), len(sums.weight)
    prepared.tally = replace(prepared.tally, n=n, n_gold=n_gold, gold_clusters=clusters)
    units, kind = (n_gold, "row") if sums.cluster is None else (len(clusters), "cluster")
    if units < MIN_LABELLED_UNITS:
        raise CalibrantError(
            f"Too few labels: the rows compared have {count(units, f'labelled {kind}')} for "
            f"{listing(prepared.measured)}, and a correction needs at least "
            f"{MIN_LABELLED_UNITS}. Label more, chosen at random."
        )
