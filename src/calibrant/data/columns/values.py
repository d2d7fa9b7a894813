"""Reading a column: as numbers, as classes, or as the keys of clusters."""

import re
import weakref
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype, is_numeric_dtype

from calibrant.core.arrays import Floats, Ints
from calibrant.core.limits import MAX_LEVELS
from calibrant.data.columns import times
from calibrant.data.columns.identifiers import hashed, require_unrounded
from calibrant.data.columns.spelling import exact, spelling
from calibrant.data.sources.base import Chunk
from calibrant.errors import CalibrantError

_LONG = 10_000  # cells, from which a look at the first ones may spare a pass
_MOSTLY_BLANK = 950  # of a thousand cells
_NUMERIC = ("decimal", "floating", "integer", "mixed-integer-float", "boolean")
_NEGATIVE = re.compile(r"\(\d+[.,]\d+\)|\d+[.,]\d+-")  # as accountants write it; never a class
_TRUTHS = {"true": 1, "false": 0}
_CLASSES: dict[int, tuple[NDArray[np.int16], list[Any]]] = {}
"""Those of each column while it lives, since an analysis asks several times and never writes."""


def numbers(chunk: Chunk, name: str) -> Floats:
    """A column as float64 with NaN for missing. Words and infinities are refused by place."""
    dtype = (column := chunk[name]).dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biu":
        chunk.complete.add(name)
        return column.to_numpy().astype(np.float64)
    if dtype == np.float64:
        values = column.to_numpy()
    elif dtype.kind in "mM":
        values = times.counted(column)
    elif dtype.kind in "biuf" or (column.dtype == object and infer_dtype(column) in _NUMERIC):
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        codes, found = classes(column)
        parsed = parse(found, column)
        if np.isnan(parsed).any():
            times.require_one_reading(name, found)
            word = int(np.argmax(np.isnan(parsed)))
            remedy = (
                "Code its classes as 0 and 1 or, if a model measured it, name the class that "
                "counts as 1 with positive."
                if np.isnan(parsed).all()
                else "Correct that cell, or leave it empty if the value is missing."
            )
            raise not_a_number(chunk, name, codes == word, found[word], remedy)
        values = np.append(parsed, np.nan)[codes]
    return finite(chunk, name, values)


def not_a_number(chunk: Chunk, name: str, rows: Any, word: Any, remedy: str) -> CalibrantError:
    return CalibrantError(
        f"Column '{name}' must hold numbers, but {chunk.place(int(np.argmax(rows)))} has "
        f"'{abridged(word)}'. {remedy}"
    )


def abridged(value: Any) -> str:
    """A cell, short enough for a message."""
    text = " ".join(str(value).split())
    return text if len(text) <= 60 else f"{text[:57]}..."


def finite(chunk: Chunk, name: str, values: Floats) -> Floats:
    """A column's numbers, if none is infinite. The chunk remembers which rows have one."""
    glance = len(values) <= _LONG or np.isfinite(values[:100]).all()
    if glance and np.isfinite(values).all():
        chunk.complete.add(name)
        return values
    if np.count_nonzero(np.isnan(values[:1000])) > _MOSTLY_BLANK:
        chunk.filled[name] = np.flatnonzero(values == values)
    if np.isinf(values[chunk.filled.get(name, slice(None))]).any():
        raise CalibrantError(
            f"Column '{name}' is infinite at {chunk.place(int(np.argmax(np.isinf(values))))}. "
            "Correct that cell, or leave it empty if the value is missing."
        )
    return values


def is_text(chunk: Chunk, name: str) -> bool:
    """Whether a column holds words or times. Numbers with a few stray words do not count."""
    column = chunk[name]
    if is_numeric_dtype(column.dtype) or "codes" in column.attrs:
        return False
    if column.dtype.kind in "mM":
        return True
    codes, found = classes(column)
    if times.column_unit(found):
        return True
    negative = np.array([bool(_NEGATIVE.fullmatch(str(value))) for value in found], bool)
    words = (np.isnan(parse(found, column)) & ~negative)[codes[codes >= 0]]
    return bool(words.sum() * 2 > len(words))


def is_category(column: pd.Series) -> bool:
    """Whether the user's table stores a column as a category, or with value labels."""
    return isinstance(column.dtype, pd.CategoricalDtype) and "compact" not in column.attrs


def classes(column: pd.Series) -> tuple[Ints, list[Any]]:
    """The values that occur in a column, and each row's index among them (−1 for missing)."""
    if id(column) not in _CLASSES:
        codes, found = _classes(column)
        if len(found) > MAX_LEVELS:
            return codes, found
        _CLASSES[id(column)] = codes.astype(np.int16), found
        weakref.finalize(column, _CLASSES.pop, id(column), None)
    short, found = _CLASSES[id(column)]
    return short.astype(np.intp), list(found)


def _classes(column: pd.Series) -> tuple[Ints, list[Any]]:
    codes, distinct = _factorize(column)
    levels = [level(value) for value in distinct.tolist()]
    if len(levels) <= MAX_LEVELS and not {"0", "1"}.isdisjoint(map(exact, levels)):
        levels = [_TRUTHS.get(x.lower(), x) if isinstance(x, str) else x for x in levels]
    if len(set(map(type, levels))) > 1:
        levels = _of_one_type(levels)
    kept = list(dict.fromkeys(value for value in levels if value != ""))
    if len(kept) < len(levels):
        codes = positions(levels, kept)[codes]
    return codes, kept


def identities(column: pd.Series) -> tuple[Ints, list[Any]]:
    """`classes` for a column of identifiers, which must not have been rounded."""
    keys(column)
    return classes(column)


def level(value: Any) -> Any:
    """A cell as a class: whole numbers as ints, and text without the space around it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, Decimal) and value.is_finite():
        if value == value.to_integral_value():
            return int(value)
        return float(value) if Decimal(repr(float(value))) == value else f"{value:f}".rstrip("0")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def positions(found: Sequence[Any], levels: Sequence[Any], *, loosely: bool = False) -> Ints:
    """The index in `levels` of each value found, or −1; with a last −1 for the missing code.

    `loosely` matches them by their `spelling`.
    """
    key = spelling if loosely else exact
    index = {key(value): position for position, value in enumerate(levels)}
    return np.array([*(index.get(key(value), -1) for value in found), -1], dtype=np.intp)


def in_order(levels: Iterable[Any]) -> tuple[Any, ...]:
    """Levels sorted: numbers by size, dates and durations by time, and the rest by their text."""
    found = sorted(levels, key=lambda x: (0, x, "") if isinstance(x, Real) else (1, 0, str(x)))
    return tuple(times.chronological(found) or found)


def keys(column: pd.Series) -> tuple[Ints, NDArray[np.uint64]]:
    """Like `classes`, with a hash for each value that is the same however a chunk stores it."""
    codes, values = _factorize(column)
    distinct = pd.Index(values, copy=False)
    if isinstance(distinct.dtype, pd.CategoricalDtype):
        distinct = distinct.categories.take(distinct.codes)
    require_unrounded(str(column.name), distinct)
    if distinct.dtype.kind not in "biufmM" and infer_dtype(distinct) != "string":
        codes, found = classes(column)
        distinct = pd.Index(found, dtype=object)
    elif distinct.dtype.kind in "OU" and (blank := np.asarray(distinct == "", bool)).any():
        codes, distinct = (
            np.append(np.where(blank, -1, np.cumsum(~blank) - 1), -1)[codes],
            distinct[~blank],
        )
    return codes, hashed(distinct)


def parse(found: Sequence[Any], column: pd.Series | None) -> Floats:
    """Each value as a number, or NaN. A value label stands for the number that it labels."""
    labelled = {} if column is None else column.attrs.get("codes", {})
    if not labelled and len(readings := times.readings(found)) == 1:
        return times.counted(readings[0])

    def number(value: Any) -> float:
        try:
            return (
                np.nan
                if "_" in exact(value) and value not in labelled
                else float(labelled.get(value, value))
            )
        except (TypeError, ValueError):
            return np.nan

    return np.array([number(value) for value in found], dtype=np.float64)


def _factorize(column: pd.Series) -> tuple[Ints, Any]:
    """Each row's code, and an array or an index of the distinct values."""
    try:
        if isinstance(column.dtype, pd.StringDtype):
            return column.array.factorize()
        return pd.factorize(column.to_numpy() if column.dtype == np.float64 else column)
    except (TypeError, NotImplementedError):  # lists and dicts have no hash
        return pd.factorize(column.astype(object).map(_flat, na_action="ignore"))


def _flat(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return str(value) if isinstance(value, list | dict | set) else value


def _of_one_type(levels: list[Any]) -> list[Any]:
    """In a column of mixed types, true and 1 are one value, as are 3 and "3"."""
    typed = {
        exact(x): int(x) if isinstance(x, bool) else x for x in levels if not isinstance(x, str)
    }
    return [typed.get(exact(value), value) for value in levels]
