"""A column of identifiers or prose, tidied without a Python loop over its cells."""

import unicodedata
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from calibrant.files.cells import as_text, is_padded, is_word, tidy
from calibrant.files.evidence import MOST_LABELS
from calibrant.files.numerals import spans
from calibrant.files.table import spaced

_RETURN, _SPACE = b"\r "
_PROSE_BYTES = 200
_GLANCE = 40  # cells, which dismiss most columns of labels


def is_free_text(column: pd.Series) -> bool:
    """Whether a sample shows so many different words that none needs a closer look."""
    if len(column) <= MOST_LABELS:
        return False
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        return False
    texts = [as_text(cell) for cell in {*spaced(column, _GLANCE)} if pd.notna(cell)]
    if 2 * len(texts) <= _GLANCE:
        return False
    if sum(map(len, texts)) < _PROSE_BYTES * len(texts) and _different(column) <= MOST_LABELS + 1:
        return False
    padded = any(map(is_padded, texts)) and all(map(str.isdigit, filter(None, texts)))
    return padded or sum(map(is_word, texts)) > 0.75 * len(texts)


def _different(column: pd.Series) -> int:
    """How many different values a sample has, of twice as many cells as there may be labels."""
    step = max(1, len(column) // (2 * MOST_LABELS))
    if not isinstance(column.array, pd.arrays.ArrowExtensionArray):
        return len(pd.unique(column.array[::step]))
    chunks = pa.chunked_array(pa.array(column.array)).chunks  # whose `take` would join them first
    return len(pa.chunked_array([chunk[::step] for chunk in chunks]).unique())


def tidied(column: pd.Series) -> pa.ChunkedArray:
    """Each cell as `tidy` leaves it.

    The accents of prose are left as they are: it is neither a label nor an identifier.
    """
    if column.dtype == object:
        column = column.map(tidy, na_action="ignore")
    cells = pa.array(column)
    chunks = cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]
    return pa.chunked_array([_tidied(chunk) for chunk in chunks if len(chunk)])


def shortest_cell(cells: pa.ChunkedArray) -> int:
    """Its length in bytes."""
    return pc.min(pc.binary_length(cells)).as_py() or 0


def with_gaps(cells: pa.ChunkedArray, gaps: Collection[str], shortest: int) -> pd.Series:
    """The column in which these cells are missing."""
    if possible := [gap for gap in gaps if len(gap.encode()) >= shortest]:
        missing = pc.is_in(cells, pa.array(possible, cells.type))
        cells = pc.if_else(missing, None, cells) if pc.any(missing).as_py() else cells
    return cells.to_pandas()


def _tidied(cells: pa.Array) -> pa.Array:
    cells = cells if pa.types.is_large_string(cells.type) else cells.cast(pa.large_string())
    codes, bounds = spans(cells)
    signed = codes.view(np.int8)  # in which what is not ASCII is negative
    if (least := signed.min(initial=_SPACE + 1)) > _SPACE:
        return cells
    if least <= _RETURN and (codes == _RETURN).any():
        cells = pc.replace_substring(cells, "\r\n", "\n")
    if signed.take(np.concatenate([bounds[:-1], bounds[1:] - 1]), mode="clip").min() <= _SPACE:
        cells = pc.utf8_trim_whitespace(cells)
    if least >= 0:
        return cells
    codes, bounds = spans(cells)
    if (short := np.diff(bounds) <= _PROSE_BYTES).any():
        text = codes if short.all() else spans(cells.filter(pa.array(short)))[0]
        if not _is_composed(text.tobytes().decode()):
            return pa.array([cell and tidy(cell) for cell in cells.to_pylist()], cells.type)
    return cells


def _is_composed(text: str) -> bool:
    return "\u200b" not in text and "\ufeff" not in text and unicodedata.is_normalized("NFC", text)
