"""The rows on which a model is evaluated, and what kind of thing its scores and labels are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal

import numpy as np
import pandas as pd

from calibrant.core.arrays import Floats, Ints
from calibrant.core.evaluation.design import Design
from calibrant.core.labelling import looks_selected
from calibrant.core.limits import MAX_LEVELS
from calibrant.data.columns import classes, in_order, is_text, keys, numbers, positions, spelling
from calibrant.data.labelled_rows import has_value, labelled_rows
from calibrant.data.labels import coder_notes
from calibrant.data.measured import Measured, as_names
from calibrant.data.source import Chunk, Source
from calibrant.data.table import Table
from calibrant.data.variables import Values, Variable, indicator, is_missing, level_codes
from calibrant.errors import CalibrantError
from calibrant.words import count, listing, suggestion

Kind = Literal["binary", "classes", "ratings"]


@dataclass(frozen=True)
class Factor:
    """A column of groups, as each row's index among its sorted levels."""

    name: str
    levels: tuple[Any, ...]
    codes: Ints


@dataclass(frozen=True)
class TestSet:
    """Labelled rows. A score may still be missing.

    Binary gold is true or false, and its scores are numbers: 0 and 1 where a model names a class.
    Classes are indices of `levels`. Ratings are numbers.
    """

    kind: Kind
    declared: Measured
    gold: Values
    scores: Mapping[str, Values]
    design: Design
    levels: tuple[Any, ...] = ()
    """The classes; for binary gold, the negative and the positive one."""
    called: frozenset[str] = frozenset()
    """The scores that were classes."""
    cluster: str | None = None
    by: Factor | None = None
    query: Factor | None = None
    columns: tuple[str, ...] = ()
    partly_labelled: bool = False
    notes: list[str] = field(default_factory=list)

    def take(self, rows: Ints) -> "TestSet":
        if len(rows) == self.design.n:
            return self
        return replace(
            self,
            gold=self.gold[rows],
            scores={name: values[rows] for name, values in self.scores.items()},
            design=self.design.take(rows),
            by=self.by and replace(self.by, codes=self.by.codes[rows]),
            query=self.query and replace(self.query, codes=self.query.codes[rows]),
        )


def declaration(
    table: Table, score: str, gold: str | Sequence[str] | None, positive: Any
) -> Measured:
    """What a call says of the labels, completed by what the study declared of the same labels."""
    own, coders = table.measured.get(score), as_names(gold)
    known = [item for item in (own, *table.measured.values()) if item is not None]
    if not coders:
        lending = (item for item in known if item.gold and score in (item.column, *item.also))
        coders = next((as_names(item.gold) for item in lending), ())
    if not coders:
        table.source.require([score])
        raise CalibrantError(
            f"'{score}' can only be evaluated against gold labels. Name their column as gold."
        )
    same = [x for x in known if set(as_names(x.gold)) == set(coders) or (x is own and not x.gold)]
    return Measured(
        score,
        gold=coders,
        probability=next((item.probability for item in same if item.probability), None),
        positive=next((x for x in (positive, *(i.positive for i in same)) if x is not None), None),
    )


def read_test_set(
    table: Table,
    declared: Measured,
    *,
    against: str | None,
    by: str | None,
    query: str | None,
    graded: bool,
) -> TestSet:
    """Gather and type the labelled rows, and with a `query` the retrieved ones too.

    With `graded`, a numeric score is never taken for a class.
    """
    source, coders, chances = table.source, as_names(declared.gold), declared.probability
    models = [declared.column, *as_names(against)]
    groupings = [name for name in (table.cluster, by, query) if name is not None]
    columns = tuple(dict.fromkeys([*models, *coders, *groupings, *as_names(chances)]))
    source.require(columns)
    if against in (declared.column, *coders):
        raise CalibrantError(
            f"'{against}' is named twice. For against, name another model's scores."
        )
    if query is not None and chances is not None:
        raise CalibrantError(
            f"probability ('{chances}') cannot be used with query, where an item with no judgment "
            "counts as not relevant. Leave one of them out."
        )
    chunk, n = labelled_rows(source, columns, coders + (tuple(models) if query else ()), chances)
    if chunk is None or not has_value(chunk, coders).any():
        raise CalibrantError(
            f"{listing(coders)} holds no labels. Label some rows, or name another gold."
        )

    notes = source.notes(columns)
    kind, variable, gold = _read_gold(chunk, declared, models, query is not None, notes)
    if len(coders) > 1:
        notes += coder_notes(variable, source)
    called = frozenset(name for name in models if _is_called(chunk, name, variable, graded))
    scores = {name: _read_score(chunk, name, variable, name in called) for name in models}
    if query is not None and (unjudged := np.count_nonzero(np.isnan(gold))):
        notes.append(
            f"As in TREC, {count(unjudged, 'item')} with no judgment counted as not relevant."
        )
        gold = np.nan_to_num(gold)
    if query is None and len(chunk) < n:
        notes.append(f"Used the {count(len(chunk), 'labelled row')} of {n:,}.")
        notes += [] if chances else _selection_notes(source, declared)

    cluster, n_clusters = _clusters(chunk, table.cluster)
    factors = {"by": _factor(chunk, by), "query": _factor(chunk, query, limited=False)}
    required = {str(table.cluster): cluster} | {x.name: x.codes for x in factors.values() if x}
    blank = {name: codes < 0 for name, codes in required.items() if codes is not None}
    blank = {name: rows for name, rows in blank.items() if rows.any()}
    dropped = reduce(np.logical_or, blank.values(), np.zeros(len(chunk), bool))
    if blank:
        rows = count(np.count_nonzero(dropped), "row")
        notes.append(f"Dropped {rows} with no value for {listing(blank, last='or')}.")
    found = TestSet(
        kind,
        declared,
        gold == 1 if kind == "binary" else gold,
        scores,
        Design(len(chunk), _weights(chunk, chances), cluster, n_clusters),
        _two_levels(chunk, declared) if kind == "binary" else variable.levels or (),
        called,
        table.cluster,
        factors["by"],
        factors["query"],
        columns,
        query is None and len(chunk) < n,
        notes,
    )
    dropped |= is_missing(gold)
    return found.take(np.flatnonzero(~dropped)) if dropped.any() else found


def _read_gold(
    chunk: Chunk, declared: Measured, models: list[str], retrieval: bool, notes: list[str]
) -> tuple[Kind, Variable, Values]:
    coders, variable = as_names(declared.gold), Variable(declared.column, declared)
    if declared.positive is not None:
        labels = _spellings(chunk, coders)
        if spelling(declared.positive) not in labels:
            raise CalibrantError(
                f"The positive class '{declared.positive}' does not occur in {listing(coders)}. "
                f"{suggestion(declared.positive, labels.values())}"
            )
        return "binary", variable, variable.gold(chunk)
    if any(is_text(chunk, coder) for coder in coders):
        labels, texts = _spellings(chunk, coders), [m for m in models if is_text(chunk, m)]
        if len(labels) < 3 or retrieval or texts != models:
            raise CalibrantError(
                f"{listing(coders)} holds the text labels {listing(labels.values())}. Name the "
                "one that counts as 1 with positive."
            )
        levels = in_order((_spellings(chunk, models) | labels).values())
        variable = replace(variable, levels=levels)
        return "classes", variable, variable.gold(chunk)
    given = variable.labels(chunk)
    if all(((x == 0) | (x == 1) | np.isnan(x)).all() for x in given):
        variable = Variable(declared.column, replace(declared, positive=1))
        return "binary", variable, given[0] if len(given) == 1 else variable.gold(chunk)
    gold = variable.gold(chunk)
    if not retrieval:
        return "ratings", variable, gold
    notes.append(f"An item counted as relevant where {listing(coders)} is above 0.")
    return "binary", variable, np.where(np.isnan(gold), np.nan, gold > 0)


def _is_called(chunk: Chunk, name: str, variable: Variable, graded: bool) -> bool:
    """Whether a model names a class, rather than giving more to the rows of the positive one."""
    assert variable.measured is not None
    positive, text = variable.measured.positive, is_text(chunk, name)
    if positive is None and variable.levels is None:
        return False
    if not text:
        values = numbers(chunk, name)
        if graded or (values[:1000] % 1 > 0).any() or len(pd.unique(values)) > MAX_LEVELS:
            return False
    labels, given = _spellings(chunk, variable.coders), _spellings(chunk, [name])
    if text and not given.keys() & labels.keys():
        raise CalibrantError(
            f"'{name}' has the classes {listing(given.values())}, but its gold has "
            f"{listing(labels.values())}. Spell the classes alike in both columns."
        )
    return text or given.keys() <= labels.keys()


def _read_score(chunk: Chunk, name: str, variable: Variable, called: bool) -> Values:
    assert variable.measured is not None
    if not called:
        return numbers(chunk, name)
    if variable.levels is None:
        return indicator(chunk, name, variable.measured.positive)
    return level_codes(chunk, name, variable.levels, loosely=True)


def _spellings(chunk: Chunk, names: Sequence[str]) -> dict[str, Any]:
    """One class for each way of spelling it, whatever the order of the rows."""
    return {spelling(x): x for name in names for x in _levels(chunk, name, limited=True)[0]}


def _levels(chunk: Chunk, name: str, *, limited: bool) -> tuple[tuple[Any, ...], Ints]:
    column = chunk[name]
    if limited and column.iloc[:100_000].nunique() > 10 * MAX_LEVELS:
        column = column.iloc[:100_000]  # enough to refuse
    codes, found = classes(column)
    if limited and len(found) > MAX_LEVELS:
        raise CalibrantError(
            f"'{name}' has more than {MAX_LEVELS:,} different values, the limit for a column of "
            "groups or classes. Merge its values into fewer groups."
        )
    levels = in_order(found)
    return levels, positions(found, levels)[codes]


def _two_levels(chunk: Chunk, declared: Measured) -> tuple[Any, Any]:
    if declared.positive is None:
        return 0, 1
    others = _spellings(chunk, as_names(declared.gold))
    positive = others.pop(spelling(declared.positive))
    return next(iter(others.values())) if len(others) == 1 else f"not {positive}", positive


def _factor(chunk: Chunk, name: str | None, *, limited: bool = True) -> Factor | None:
    return None if name is None else Factor(name, *_levels(chunk, name, limited=limited))


def _clusters(chunk: Chunk, name: str | None) -> tuple[Ints | None, int]:
    if name is None:
        return None, 0
    codes, hashes = keys(chunk[name])
    return codes, len(hashes)


def _weights(chunk: Chunk, probability: str | None) -> Floats | None:
    """One over each chance of being labelled. Equal chances are as good as none."""
    if probability is None:
        return None
    chances = numbers(chunk, probability)
    return None if chances.min() == chances.max() else 1 / chances


def _selection_notes(source: Source, declared: Measured) -> list[str]:
    coders, name = as_names(declared.gold), declared.column
    head = source.head([name, *coders])
    column = head[name]
    if column.dtype.kind in "biuf":
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        codes, found = classes(column)
        values = positions(found, in_order(found))[codes].astype(float)
    if not looks_selected(values, np.flatnonzero(has_value(head, coders)), None):
        return []
    return [
        f"Warning: the labelled rows do not look like a random sample: they differ from the rest "
        f"in '{name}'. The measures may not hold for the whole table. If rows were chosen with "
        "unequal chances, give these as probability."
    ]
