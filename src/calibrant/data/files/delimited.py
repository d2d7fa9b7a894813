"""CSV, TSV and their relatives."""

import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from calibrant.data.files.cells import LONGEST_EXACT, MISSING
from calibrant.data.files.columns import TEXT
from calibrant.data.files.habits import Habits
from calibrant.data.files.layout import (
    BOTTOM_ROWS,
    TOP_ROWS,
    Layout,
    Row,
    column_names,
    find_footer,
    find_layout,
)
from calibrant.data.files.options import Options
from calibrant.data.files.records import Positions, Records, end_of_records
from calibrant.data.files.separators import guess_separator, usual_width
from calibrant.data.files.table import Part, Raw, Table
from calibrant.data.files.text import Block, Text
from calibrant.data.limits import check_columns
from calibrant.data.places import Places
from calibrant.errors import CalibrantError
from calibrant.words import count

_SAMPLE_BYTES = 200_000
_SAMPLE_LINES = 20
_SAMPLE_CELLS = 100_000
_SPELLINGS_SOUGHT = 200
_NO_DECIMAL = "\x1e"  # with this as the mark, pandas reads whole numbers and leaves the rest


class Delimited(Table):
    def __init__(self, text: Text, options: Options) -> None:
        options.refuse("a text file", "sheet")
        self._text, self.large = text, text.large
        sample = _sample(text, options.header or 1)
        self._separator = separator = options.separator or guess_separator(sample.data)
        records = Records(sample.data, separator, sample.line)
        check_columns(int(records.widths.max(initial=0)), text.title)
        rows = _rows(records, np.flatnonzero(records.filled())[:TOP_ROWS])
        if len(rows) < 2:
            _check_quotes(records)
        layout = find_layout(rows, options.header, "line", text.title)
        self._first_line = layout.body[0].number
        names = _header_cells(layout, records)
        width = _width(names, layout)
        in_use = _in_use(records, self._first_line, width, names)
        positions = column_names(names, in_use, f"line {layout.header.number}")
        self.names = list(positions)
        self.habits = Habits.of([r.cells for r in layout.body if len(r.cells) == width], separator)
        self._notes = [*text.notes, *layout.notes]
        if options.decimal is None and self.habits.decimal == ",":
            self._notes.append(
                "Numbers are read with a decimal comma. The option decimal overrides this."
            )
        self.notes = self._notes
        decimal = options.decimal or self.habits.assumed_decimal
        repetitive = {j for j in positions.values() if _repeats(layout.body, j)}
        self._format = _Format(
            separator, decimal, width, len(names), positions, self.habits.numeric, repetitive
        )

    def parts(self, names: Sequence[str]) -> Iterator[Part]:
        held: Block | None = None
        for block in self._text.blocks(partial(end_of_records, separator=self._separator)):
            if block.line < self._first_line:
                block = _from_line(block, self._first_line)
            if held and (len(block.data) < len(held.data) // 2 or self._is_blank(held, block)):
                block = Block(held.data + block.data, held.line, held.share + block.share)
            elif held and held.data:
                yield _Lines(held, self._format)
            held = block
        if held:
            yield _Lines(self._without_footer(held), self._format)

    def _is_blank(self, *blocks: Block) -> bool:
        return any(not block.data.strip(b' \t\n"' + self._separator.encode()) for block in blocks)

    def _without_footer(self, block: Block) -> Block:
        records = Records(block.data, self._separator, block.line)
        _check_quotes(records)
        last = np.flatnonzero(records.filled())[-BOTTOM_ROWS:]
        rows = _rows(records, last[-max(3, _SAMPLE_CELLS // self._format.width) :])
        dropped, notes = find_footer(rows, self._format.width, "line")
        self.notes = self._notes + notes
        if not dropped:
            return block
        end = records.starts[np.searchsorted(records.lines, rows[-dropped].number)]
        return block._replace(data=block.data[:end])


def _sample(text: Text, first_line: int) -> Block:
    data = b""
    for block in text.blocks(lambda data: data.rfind(b"\n") + 1, _SAMPLE_BYTES):
        data += _from_line(block, first_line).data
        filled = len(data.translate(None, b",;\t \n"))
        if filled > _SAMPLE_BYTES // 4 and data.count(b"\n") > _SAMPLE_LINES:
            break
        if len(data) > 100 * _SAMPLE_BYTES:
            break
    if not data and first_line > 1:
        raise CalibrantError(f"header is {first_line}, but {text.title} has fewer lines.")
    return Block(data, first_line, 0)


def _from_line(block: Block, line: int) -> Block:
    skipped = max(0, line - block.line)
    pieces = block.data.split(b"\n", min(skipped, len(block.data)))
    return Block(pieces[-1] if len(pieces) > skipped else b"", block.line + skipped, block.share)


def _rows(records: Records, which: Positions) -> list[Row]:
    enough = max(8, int(np.searchsorted(records.widths[which].cumsum(), _SAMPLE_CELLS)) + 1)
    rows = (Row(int(records.lines[record]), records.row(record)) for record in which)
    return list(islice((row for row in rows if any(row.cells)), enough))


def _header_cells(layout: Layout, records: Records) -> list[str]:
    """R's write.table quotes the names, and gives none to its column of row labels."""
    cells = layout.header.cells
    start = records.starts[np.searchsorted(records.lines, layout.header.number)]
    labelled = (
        records.data[start : start + 1] == b'"'
        and all(len(row.cells) == len(cells) + 1 for row in layout.body)
        and any(row.cells[-1] for row in layout.body)
        and records.data[records.starts[np.searchsorted(records.lines, layout.body[0].number)]]
        == ord('"')
    )
    return ["", *cells] if labelled else cells


def _width(names: list[str], layout: Layout) -> int:
    """The number of fields in a row, allowing for a separator after the last."""
    usual = usual_width([len(row.cells) for row in layout.body])
    if usual > len(names):
        spare = any(any(row.cells[len(names) :]) for row in layout.body)
    else:
        spare = any(names[usual:])
    return len(names) if spare else usual


def _in_use(records: Records, first_line: int, width: int, names: list[str]) -> list[bool]:
    body = np.flatnonzero((records.widths == width) & (records.lines[:-1] >= first_line))

    def has_values(column: int) -> bool:
        starts, ends = records.spans(body, column)
        spans = zip(starts[ends > starts].tolist(), ends[ends > starts].tolist(), strict=True)
        return any(records.field(*span) for span in spans)

    return [j < len(names) and bool(names[j] or has_values(j)) for j in range(width)]


def _repeats(rows: Sequence[Row], column: int) -> bool:
    return len(rows) > 100 and len({row.cell(column) for row in rows} - {""}) in range(1, 20)


def _check_quotes(records: Records) -> None:
    if line := records.runaway_quote():
        raise CalibrantError(
            f"A quotation mark at line {line} opens a field and is not closed where the field "
            'ends, so the lines after it would be lost. Close it, or write it twice ("") inside '
            "a quoted field."
        )


@dataclass(frozen=True)
class _Format:
    separator: str
    decimal: str | None
    width: int
    named: int
    """How many fields the header has. Any after these must be empty."""
    positions: Mapping[str, int]
    numeric: Collection[int]
    repetitive: Collection[int]


@dataclass(frozen=True)
class _Lines:
    block: Block
    format: _Format

    @property
    def share(self) -> float:
        return self.block.share

    def read(self, names: Sequence[str], as_text: Collection[str]) -> Raw:
        form = self.format
        records = Records(self.block.data, form.separator, self.block.line)
        _check_quotes(records)
        filled = records.filled()
        rows = np.flatnonzero(filled)
        self._check_widths(records, rows)
        wanted = {form.positions[name]: name for name in names}
        numeric = {
            j
            for j, name in wanted.items()
            if j in form.numeric and name not in as_text and not records.has_leading_zero(rows, j)
        }
        data = records.only(filled)
        columns = self._parse(data, wanted, numeric)
        if unsound := {j for j in numeric if not _is_sound(columns[j])}:
            columns |= self._parse(data, unsound, set())
        return Raw(
            {name: columns[j] for j, name in wanted.items()},
            Places.numbered("line", records.lines[rows]),
            form.decimal or ".",
            {wanted[j]: _absent(records, rows, j, columns[j]) for j in numeric - unsound},
        )

    def _check_widths(self, records: Records, rows: Positions) -> None:
        form = self.format
        ragged = rows[records.widths[rows] != form.width]
        if not len(ragged) and form.width > form.named:
            starts, ends = records.spans(rows, form.named)[0], records.starts[rows + 1] - 1
            suspects = rows[ends - starts >= form.width - form.named]
            ragged = np.array([row for row in suspects if any(records.row(row)[form.named :])])
        if len(ragged):
            found = records.widths[ragged[0]]
            expected = form.named if found == form.width else form.width
            remedy = (
                f"Put quotation marks around any value that holds {form.separator!r}."
                if found > expected
                else "Give every row all its fields, leaving empty those that are missing."
            )
            raise CalibrantError(
                f"The row at line {records.lines[ragged[0]]} has {count(found, 'field')}, but the "
                f"table has {count(expected, 'column')}. {remedy}"
            )

    def _parse(self, data: bytes, wanted: Collection[int], numeric: set[int]) -> dict[int, Any]:
        form = self.format
        words = [j for j in wanted if j not in numeric]
        gaps = ["", *MISSING]
        frame = pd.read_csv(
            io.BytesIO(data),
            sep=form.separator,
            decimal=form.decimal or _NO_DECIMAL,
            header=None,
            names=range(form.width),
            index_col=False,
            usecols=list(wanted),
            dtype={j: "category" if j in form.repetitive else TEXT for j in words},
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, gaps),
            skipinitialspace=form.separator != " ",
            skip_blank_lines=False,
            low_memory=False,
        )
        return dict(frame.items())


def _is_sound(column: pd.Series) -> bool:
    """Whether pandas made numbers of every cell, without rounding a long identifier."""
    if column.dtype.kind not in "if":
        return False
    values = column.to_numpy()
    return not ((values >= LONGEST_EXACT) | (values <= -LONGEST_EXACT)).any()


def _absent(records: Records, rows: Positions, position: int, column: pd.Series) -> set[str]:
    if column.dtype.kind != "f":
        return set()
    starts, ends = records.spans(rows[np.isnan(column.to_numpy())], position)
    spelled = np.flatnonzero(ends > starts)[:_SPELLINGS_SOUGHT]
    return {records.field(starts[i], ends[i]) for i in spelled} - {""}
