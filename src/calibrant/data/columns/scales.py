"""Refusing the numbers of a score and its gold that are no measurements: codes, and copies."""

from collections.abc import Collection

import numpy as np

from calibrant.core.arrays import Floats
from calibrant.data.columns.clashes import MISSING_CODES, doubt
from calibrant.data.columns.vocabulary import Vocabulary
from calibrant.data.sources.base import Chunk
from calibrant.errors import CalibrantError

_SAMPLED = 1_000  # labelled rows, enough to show what kind of numbers a column holds
_LONGEST_SCALE = 10  # steps
_FINEST_SCALE = 21  # values, as from 0 to 10 in halves
_FEWEST_CONTINUOUS = 5  # different values


def require_scale(
    chunk: Chunk,
    words: Vocabulary,
    score: str,
    coder: str,
    labels: Floats,
    *,
    sampled: bool = False,
) -> None:
    """Refuse a code for missing in a score or its labels, and labels copied over scores.

    `sampled` says that the chunk holds the labelled rows of a table that may have others.
    """
    if "derived" in chunk[score].attrs:  # the columns that it comes from were checked
        return
    rows = chunk.filled.get(coder)
    if rows is None and coder not in chunk.complete:
        rows = np.flatnonzero(labels == labels)
    given = labels if rows is None else labels[rows]
    first = np.arange(min(len(given), _SAMPLED)) if rows is None else rows[:_SAMPLED]
    if len(labels) <= 10 * _SAMPLED and chunk[score].dtype.kind in "biuf":  # quicker than `iloc`
        scores = words.numbers(chunk, score, gold=False)[first]
    else:
        some = Chunk({score: chunk[score].iloc[first]}, lambda row: chunk.place(int(first[row])))
        scores = words.numbers(some, score, gold=False)
    scores, paired = scores[scores == scores], labels[first][scores == scores]
    if not len(scores):
        return
    complete = len(given) == len(labels) and not sampled
    if not complete:
        _require_not_copied(score, coder, scores, paired)
    declared = {*map(words.number, words.known), *words.codes.values()}
    low, high = given.min(), given.max()
    short = _is_short(paired) and _is_whole(scores)
    below = low % 1 == 0 and low < scores.min() and (low < 0 or (short and low == 0))
    suspect = below or high in MISSING_CODES or (short and high > scores.max())
    if suspect or short:
        every = words.numbers(chunk, score, gold=False)
        ends = np.fmin.reduce(every), np.fmax.reduce(every)
        if suspect:
            _require_no_code(coder, given, ends, declared, complete=complete, rated=short)
        if short and (ends[0] < min(low, 0) or ends[1] in MISSING_CODES):
            _require_no_code(score, every[every == every], (low, high), declared)


def _require_no_code(
    name: str,
    given: Floats,
    other: tuple[float, float],
    declared: Collection[float | None],
    *,
    complete: bool = False,
    rated: bool = False,
) -> None:
    """Refuse a number that lies off the rest of its column, and off the `other` one's range."""
    found, times = np.unique(given, return_counts=True)
    for end in (0, -1) if len(found) > 1 else ():
        code, rest = found[end], np.delete(found, end)
        if code % 1 or code in declared or other[0] <= code <= other[1]:
            continue
        gap, usual = max(rest[0] - code, code - rest[-1]), 2 * times[end] > len(given)
        if abs(code) in MISSING_CODES - {9} and gap > 3 * np.abs(rest).max():
            stray = True
        elif code == 9:
            stray = _is_short(rest) and other[1] <= rest[-1] < 7
        elif code == 0:
            stray = usual and rated and len(rest) > 1 and 1 <= other[0] < other[1] <= rest[-1]
        elif code < 0 <= min(rest[0], other[0]):
            # A scale such as −1, 0, 1 is symmetric. Beside shares it may yet be 0, 1 and a code.
            symmetric = code == -rest[-1] and (other[1] > 1 or len(rest) == 1)
            stray = (complete and usual) or not symmetric
            stray = stray and (times[end] > 1 or _is_short(rest))
        else:
            # Such as 8 for "don't know" among ratings, or 2 in all the unlabelled rows of 0 and 1.
            shared = rated and len(rest) > 1 and other[1] == rest[-1] < code
            far = code == 8 and gap > 2 and times[end] > 1
            stray = shared and (far or (complete and usual and (gap > 1 or rest[-1] == 1)))
        if stray:
            why = f"which lies off the scale of its other values, {rest[0]:g} to {rest[-1]:g}"
            raise doubt(f"'{name}'", {int(code): None}, why)


def _require_not_copied(score: str, gold: str, scores: Floats, labels: Floats) -> None:
    with np.errstate(over="ignore"):
        stored = labels.astype(np.float32)  # as a column of single precision would hold them
    if not ((scores == labels).all() or (scores == stored).all()):
        return
    distinct = np.unique(labels)
    steps = [distinct * parts for parts in (10, 12)]  # tenths, halves, or a few coders' mean
    stepped = any(np.allclose(x, np.round(x), rtol=0, atol=1e-6) for x in steps)
    fine = len(distinct) > _FINEST_SCALE
    finer = fine and (2 * len(distinct) > len(labels) or not _is_whole(distinct))
    if finer or (len(distinct) >= _FEWEST_CONTINUOUS and not stepped):
        raise CalibrantError(
            f"'{score}' equals '{gold}' exactly on the labelled rows, as no model's continuous "
            "scores do. If the labels overwrote the scores, or were copied from them, restore the "
            "column: the model's errors cannot be measured otherwise."
        )


def _is_whole(values: Floats) -> bool:
    return bool((values == np.floor(values)).all())


def _is_short(values: Floats) -> bool:
    """Whether these are whole numbers such as ratings or class codes."""
    return _is_whole(values) and bool(np.ptp(values) <= _LONGEST_SCALE)
