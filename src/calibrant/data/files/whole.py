"""A clean delimited file, parsed in one call while another thread checks that it is clean.

Given a path, pandas 3.1 parses on every core and copies less than is possible block by block.
"""

import warnings
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

import pandas as pd

from calibrant.data.files.lines import Format, Parser, is_whole_rows, starts_plainly
from calibrant.data.files.records import Marks
from calibrant.data.files.table import Raw
from calibrant.data.files.text import count_lines, has_odd_bytes
from calibrant.data.files.workers import on_threads
from calibrant.data.places import Places

_PIECE_BYTES = 250_000


def read_whole(
    path: Path, form: Format, names: Sequence[str], as_text: Collection[str]
) -> Raw | None:
    """Every column, or None unless each line after the first is a whole row of plain UTF-8."""
    wanted, numeric = form.select(names, as_text)
    top = next(_pieces(path), b"")
    if not top or not starts_plainly(top, form) or not _is_clean(form, numeric, top):
        return None
    with ThreadPoolExecutor(1) as checker, warnings.catch_warnings():
        lines = checker.submit(_clean_lines, path, form, numeric)
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # the parser deals with those
        try:
            raw = Parser(path, False, form).raw(wanted, numeric, Places.counting("line", 2))
        except ValueError:  # a long row, an open quotation, or bytes that are not UTF-8
            return None
    if len(raw.columns[names[0]]) != lines.result():
        return None
    plain = on_threads(
        lambda piece: Marks(piece, form.separator).are_plain(form.width), _pieces(path)
    )
    return raw if is_whole_rows(raw, wanted) or all(plain) else None


def _pieces(path: Path) -> Iterator[bytes]:
    """The lines after the first, a few at a time, so that they stay in the cache."""
    with path.open("rb") as file:
        file.readline()
        while piece := file.read(_PIECE_BYTES) + file.readline():
            yield piece if piece.endswith(b"\n") else piece + b"\n"


def _is_clean(form: Format, numeric: set[int], piece: bytes) -> bool:
    marks = cache(partial(Marks, piece, form.separator))
    return not (
        len(piece) > 2 * _PIECE_BYTES
        or has_odd_bytes(piece)
        or form.may_lose_zeros(piece, marks, numeric)
        or (b" " in piece and marks().has_indented_field())
    )


def _clean_lines(path: Path, form: Format, numeric: set[int]) -> int | None:
    lines = 0
    for piece in _pieces(path):
        if not _is_clean(form, numeric, piece):
            return None
        lines += count_lines(piece)
    return lines
