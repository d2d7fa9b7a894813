"""Where the records and fields of delimited text lie, found with array operations.

pandas parses the values. It does not say which line a row came from, nor that a row was short,
nor that ``7`` was written ``007``; the positions found here do.
"""

import re
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from calibrant.data.files.cells import tidy

Positions = NDArray[np.intp]

_NEWLINE, _QUOTE, _SPACE = b'\n" '
_MOST_PADDING = 32
_UNQUOTE = re.compile(r' *"((?:[^"]++|"")*+)"(.*)', re.DOTALL)


def quoted(data: bytes, separator: str) -> Positions:
    """The positions at which quoting starts and stops, alternately."""
    if b'"' not in data:
        return np.empty(0, np.intp)
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE)
    before = codes[quotes[::2] - 1]
    opens_field = (before == ord(separator)) | (before == _NEWLINE) | (before == _QUOTE)
    opens_field[0] |= quotes[0] == 0
    if opens_field.all():
        return quotes
    # Some mark is inside a field, as in 5'10", where it stands for itself.
    mark = re.escape(separator.encode())
    padding = b"" if separator == " " else b" *+"
    field = re.compile(rb'(?<![^%b\n])%b(")(?:[^"]++|"")*+(?:(")|\Z)' % (mark, padding))
    found = (position for m in field.finditer(data) for position in (m.start(1), m.start(2)))
    return np.fromiter((position for position in found if position >= 0), np.intp)


def end_of_records(data: bytes, separator: str) -> int:
    """How many of these bytes make up complete records."""
    end = data.rfind(b"\n")
    quotes = quoted(data, separator)
    while end >= 0 and (before := int(np.searchsorted(quotes, end))) % 2:
        end = data.rfind(b"\n", 0, quotes[before - 1])
    return end + 1


class Records:
    """The records in some bytes that end in a line feed."""

    def __init__(self, data: bytes, separator: str, first_line: int = 1) -> None:
        self.data, self._separator, self._first_line = data, separator, first_line
        self._codes = codes = np.frombuffer(data, np.uint8)
        self._quotes = quoted(data, separator)
        marks = np.flatnonzero((codes == ord(separator)) | (codes == _NEWLINE))
        breaks = codes[marks] == _NEWLINE
        self._inner_breaks = marks[:0]
        if len(self._quotes):
            inside = self._inside_quotes(marks)
            self._inner_breaks = marks[inside & breaks]
            marks, breaks = marks[~inside], breaks[~inside]
        self._bounds = np.concatenate([[-1], marks])
        self._firsts = np.concatenate([[0], np.flatnonzero(breaks) + 1])
        self.starts: Positions = self._bounds[self._firsts] + 1
        """Where each record starts, and then where the last one ends."""
        self.widths: Positions = np.diff(self._firsts)

    def _inside_quotes(self, positions: Positions) -> NDArray[np.bool_]:
        edges = np.searchsorted(positions, self._quotes)
        lengths = np.diff(edges, prepend=0, append=len(positions))
        return np.repeat(np.arange(len(lengths)) & 1 == 1, lengths)

    def __len__(self) -> int:
        return len(self.widths)

    @cached_property
    def lines(self) -> Positions:
        """The line on which each record starts, and then the line after the last."""
        lines = self._first_line + np.arange(len(self.starts))
        if len(self._inner_breaks):
            lines += np.searchsorted(self._inner_breaks, self.starts)
        return lines

    def runaway_quote(self) -> int | None:
        """The line of a quotation mark that opens a field and swallows the lines after it."""
        opening = None
        if len(self._quotes) % 2:
            opening = self._quotes[-1]
        if len(self._inner_breaks):
            closing = np.unique(np.searchsorted(self._quotes, self._inner_breaks))
            for index in closing[closing < len(self._quotes)].tolist():
                if not self._ends_field(index):
                    opening = self._quotes[index - 1]
                    break
        return None if opening is None else self._first_line + self.data.count(b"\n", 0, opening)

    def _ends_field(self, index: int) -> bool:
        position = self._quotes[index] + 1
        after = self.data[position : position + 8]
        return after[:1] in (self._separator.encode(), b'"') or after.lstrip(b" ")[:1] in (
            self._separator.encode(),
            b"\n",
        )

    def filled(self) -> NDArray[np.bool_]:
        """Whether each record has anything in it but separators, spaces and empty quotes."""
        content = np.ones(256, bool)
        content[list(b'\n\t "' + self._separator.encode())] = False
        starts = self.starts[:-1]
        first = self._codes[starts]
        filled = content[first] | (
            (first == _QUOTE) & content[self._codes.take(starts + 1, mode="clip")]
        )
        if filled.all():
            return filled
        return np.logical_or.reduceat(content[self._codes[: self.starts[-1]]], starts)

    def only(self, kept: NDArray[np.bool_]) -> bytes:
        """The text of these records."""
        if kept.all():
            return self.data[: self.starts[-1]]
        return self._codes[: self.starts[-1]][np.repeat(kept, np.diff(self.starts))].tobytes()

    def spans(self, records: Positions, column: int) -> tuple[Positions, Positions]:
        """Where one field of each of these records starts and ends."""
        index = self._firsts[records] + column
        return self._bounds[index] + 1, self._bounds[index + 1]

    def has_leading_zero(self, records: Positions, column: int) -> bool:
        starts = self._bounds[self._firsts[records] + column] + 1
        first = self._codes[starts]
        for _ in range(_MOST_PADDING):
            if not (padding := (first == _SPACE) | (first == _QUOTE)).any():
                break
            starts += padding
            first = self._codes[starts]
        return bool((self._codes[starts[first == ord("0")] + 1] - ord("0") < 10).any())

    def row(self, record: int) -> list[str]:
        bounds = self._bounds[self._firsts[record] : self._firsts[record + 1] + 1].tolist()
        return [self.field(start + 1, end) for start, end in pairwise(bounds)]

    def field(self, start: int, end: int) -> str:
        text = self.data[start:end].decode(errors="replace")
        match = _UNQUOTE.match(text) if '"' in text else None
        return tidy(match[1].replace('""', '"') + match[2] if match else text)
