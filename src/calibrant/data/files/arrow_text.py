"""Quick answers about a long column of text, read from its bytes where pyarrow holds them."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_Span = tuple[NDArray[np.uint8], NDArray[np.int64]]
"""The bytes of a chunk, and the bounds of its cells among them."""

_SPACE = ord(" ")


def sample(column: pd.Series, size: int) -> pd.Series:
    """About `size` cells, evenly spread."""
    step = max(1, len(column) // size)
    if not (chunks := _chunks(column)):
        return column.iloc[::step]
    cells, start = [], 0
    for chunk in chunks:  # taken from all at once, pyarrow would first copy the whole column
        cells += chunk.take(np.arange(-start % step, len(chunk), step)).to_pylist()
        start += len(chunk)
    return pd.Series(cells, dtype=column.dtype)


def has_empty(column: pd.Series) -> bool:
    """Whether any cell is the empty string."""
    if (spans := _spans(column)) is None:
        return bool((column.array == "").any())
    return any((bounds[1:] == bounds[:-1]).any() for _, bounds in spans)


def initials(column: pd.Series) -> set[int] | None:
    """The bytes with which cells begin, if no cell is a gap or needs tidying."""
    if (spans := _spans(column)) is None or has_empty(column):
        return None
    found: set[int] = set()
    for data, bounds in spans:
        codes = data.view(np.int8)  # so that bytes beyond ASCII are negative
        least = codes[bounds[0] : bounds[-1]].min()
        if least < _SPACE or (least == _SPACE and codes.take(bounds[1:] - 1).min() == _SPACE):
            return None
        firsts = codes.take(bounds[:-1])
        text, between = firsts.tobytes(), range(firsts.min(), int(firsts.max()) + 1)
        found |= {code for code in between if code in found or code in text}
    return found


def _chunks(column: pd.Series) -> list[Any]:
    if getattr(column.dtype, "storage", None) != "pyarrow":
        return []
    return list(filter(len, column.array.__arrow_array__().chunks))


def _spans(column: pd.Series) -> list[_Span] | None:
    """None if a cell is missing."""
    spans = []
    for chunk in _chunks(column):
        if chunk.type != "large_string" or chunk.null_count:
            return None
        _, offsets, data = chunk.buffers()
        bounds = np.frombuffer(offsets, np.int64)[chunk.offset :][: len(chunk) + 1]
        spans.append((np.frombuffer(data or b"", np.uint8), bounds))
    return spans or None
