"""A clean delimited file, parsed in one call.

Given a path, pandas 3.1 parses on every core and copies less than is possible block by block.
"""

import warnings
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

import pandas as pd

from calibrant.data.files.lines import Format, Parser, is_whole_rows, starts_plainly
from calibrant.data.files.records import Marks
from calibrant.data.files.table import Raw
from calibrant.data.files.text import count_lines, has_odd_bytes
from calibrant.data.places import Places

_PIECE_BYTES = 250_000


class Whole:
    """All the columns of a file whose first line is its header."""

    def __init__(
        self, path: Path, form: Format, names: Sequence[str], as_text: Collection[str]
    ) -> None:
        self._path, self._form = path, form
        self._wanted, self._numeric = form.select(names, as_text)

    def starts_cleanly(self) -> bool:
        top = next(self._pieces(), b"")
        return bool(top) and starts_plainly(top, self._form) and self._is_clean(top)

    def parse(self) -> Raw | None:
        """The columns, which are right only if there are as many `clean_lines` as whole rows."""
        parser = Parser(self._path, False, self._form)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # the parser deals with those
            try:
                return parser.raw(self._wanted, self._numeric, Places.counting("line", 2))
            except ValueError:  # a long row, an open quotation, or bytes that are not UTF-8
                return None

    def clean_lines(self) -> int | None:
        """The number of lines, or None if one has something in it that a parser misreads."""
        lines = 0
        for piece in self._pieces():
            if not self._is_clean(piece):
                return None
            lines += count_lines(piece)
        return lines

    def has_whole_rows(self, raw: Raw) -> bool:
        form = self._form
        plain = (Marks(piece, form.separator).are_plain(form.width) for piece in self._pieces())
        return is_whole_rows(raw, self._wanted) or all(plain)

    def _pieces(self) -> Iterator[bytes]:
        """The lines after the first, a few at a time, so that they stay in the cache."""
        with self._path.open("rb") as file:
            file.readline()
            while piece := file.read(_PIECE_BYTES) + file.readline():
                yield piece if piece.endswith(b"\n") else piece + b"\n"

    def _is_clean(self, piece: bytes) -> bool:
        marks = cache(partial(Marks, piece, self._form.separator))
        return not (
            len(piece) > 2 * _PIECE_BYTES
            or has_odd_bytes(piece)
            or self._form.may_lose_zeros(piece, marks, self._numeric)
            or (b" " in piece and marks().has_indented_field())
        )
