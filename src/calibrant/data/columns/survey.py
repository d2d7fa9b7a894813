"""The pass over a table that settles what each column of an analysis is."""

from collections.abc import Mapping, Sequence, Set
from functools import partial

import numpy as np
from numpy.typing import NDArray

from calibrant.data.columns import ballots, times
from calibrant.data.columns.meanings import Seen, as_classes, is_graded
from calibrant.data.columns.order import arranged, is_ordered
from calibrant.data.columns.values import classes, in_order, is_category, is_text, keys, parse
from calibrant.data.columns.variables import Variable
from calibrant.data.columns.vocabulary import Vocabulary
from calibrant.data.measured import Measured, as_names
from calibrant.data.sources.base import Chunk, Source

Keys = NDArray[np.uint64]
_Survey = tuple[dict[str, Seen], dict[str, Keys]]


def holds_classes(source: Source, name: str, measured: Measured | None) -> bool:
    """Whether a column is text that no `positive` turns into 0 and 1."""
    source.require([name])
    if measured is None:
        return is_text(source.head([name]), name)
    if measured.positive is not None:
        return False
    head, words = _head(source, measured)
    return any(words.holds_words(head, column, gold=column != name) for column in head.columns)


def is_factor(source: Source, name: str, measured: Measured | None) -> bool:
    """Whether a column is stored as a category, and so forms groups even if they are numbers."""
    if measured is None:
        return is_category(source.head([name])[name])
    head, words = _head(source, measured)
    if measured.positive is not None or not any(map(is_category, head.columns.values())):
        return False
    if is_category(head[name]):
        return True
    listed = {x for c in head.columns.values() if is_category(c) for x in c.cat.categories}
    given = words.read(Chunk({name: head[name].iloc[:1000]}), name, gold=False)[1]
    return set(given) <= {None, *map(words.meaning, listed)}


def first_values(source: Source, name: str) -> list[object]:
    """Some of the values with which a column of anything but numbers begins."""
    column = source.head([name])[name]
    if column.dtype.kind in "biuf":
        return []
    return classes(column if len(column) <= 1000 else column.dropna().iloc[:1000])[1]


def settle(
    source: Source,
    measured: Mapping[str, Measured],
    numbers: Sequence[str],
    factors: Sequence[str],
    identifiers: Sequence[str] = (),
) -> tuple[dict[str, Variable], dict[str, Keys]]:
    """A `Variable` for each number and factor, and the sorted keys of each identifier."""
    names = [*numbers, *factors]
    surveyed = [name for name in factors if name not in measured]
    vocabularies, models = {}, {}
    for item in (measured[name] for name in names if name in measured):
        head, vocabularies[item.column] = _head(source, item)
        if item.column in factors or item.positive is not None:
            graded = is_graded(head, item.column, item, vocabularies[item.column], spare=1)
            models[item.column] = [] if graded else [item.column]
            surveyed += [*as_names(item.gold), *models[item.column]]
    gold = {coder for name in models for coder in as_names(measured[name].gold)}
    seen: dict[str, Seen] = {}
    known: dict[str, Keys] = {}
    if surveyed or identifiers:
        required = [*(name for name in names if factors and name not in measured), *identifiers]
        seen, known = source.fold(
            list(dict.fromkeys([*surveyed, *required])),
            partial(_survey, surveyed, gold, required, identifiers),
            _merge,
        )

    def variable(name: str) -> Variable:
        if name in models:
            words, factor = vocabularies[name], name in factors
            return as_classes(measured[name], words, seen, models[name], factor=factor)
        if name in measured:
            return Variable(name, measured[name], settled=vocabularies[name])
        return _factor(source, seen[name]) if name in factors else _number(source, name)

    return {name: variable(name) for name in names}, known


def _head(source: Source, measured: Measured) -> tuple[Chunk, Vocabulary]:
    names = [measured.column, *as_names(measured.gold)]
    source.require(names)
    head = source.head(names)
    head = ballots.plainly(Chunk({name: head[name] for name in names}, head.place), names[1:])
    return head, Vocabulary.of(measured, head, [measured.column])


def _number(source: Source, name: str) -> Variable:
    unit = times.column_unit(first_values(source, name))
    return Variable(name, notes=(f"'{name}' is counted in {unit}.",) if unit else ())


def _factor(source: Source, seen: Seen) -> Variable:
    levels = arranged(reversed(in_order(seen.counts)), seen.listed)
    column = source.head([seen.name])[seen.name] if seen.listed else None
    numbers = tuple(parse(levels, column).tolist())
    return Variable(seen.name, None, levels, False, is_ordered(levels, seen.listed), numbers)


def _survey(
    names: Sequence[str],
    gold: Set[str],
    required: Sequence[str],
    identifiers: Sequence[str],
    chunk: Chunk,
) -> _Survey:
    """The levels that occur on rows with every `required` value, and the keys that occur."""
    complete = np.ones(len(chunk), bool)
    for name in required if names else ():
        complete &= ~chunk[name].array.isna()
    seen = {}
    for name in dict.fromkeys(names):
        if name in gold and ballots.holds_ballots(chunk, [name]):
            lines = ballots.spread(Chunk({name: chunk[name]}), name)
            seen[name] = Seen.of(lines.chunk, name, complete[lines.row])
        else:
            seen[name] = Seen.of(chunk, name, complete)
    return seen, {name: np.sort(keys(chunk[name].rename(name))[1]) for name in identifiers}


def _merge(first: _Survey, second: _Survey) -> _Survey:
    seen = {name: found + second[0][name] for name, found in first[0].items()}
    return seen, {name: union(hashes, second[1][name]) for name, hashes in first[1].items()}


def union(first: Keys, second: Keys) -> Keys:
    hashes = np.sort(np.concatenate([first, second]), kind="stable")
    return hashes[np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]]
