"""What people put under a table: totals and footnotes."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from calibrant.data.files.cells import is_word, parse_number
from calibrant.data.files.layout import Row, span
from calibrant.errors import CalibrantError

BOTTOM_ROWS = 200
"""How many rows are looked at to find a footer."""

_MOST_ROWS = 20  # of each kind
_FEWEST_ADDED = 5  # among fewer rows, one may be the sum of the others by chance
_TOTAL = re.compile(
    r"(?:grand |column |overall )?(?:totals?|totale|totaal|sum|summe|suma|somme|gesamt"
    r"|mean|average|avg|median|mittelwert|moyenne|sd|std|st\.? ?dev|standard deviation"
    r"|min|max|minimum|maximum|count|overall|all|合计|合計|итого)(?: ?\(.*\))?[:.]?",
    re.IGNORECASE,
)
_NAMES_TOO = {"max", "min", "all", "sd", "sum"}  # the last row may well be Max's
_SUBTOTAL = re.compile(r"sub-?total\b.*|.+ total", re.IGNORECASE)
_TOKEN = re.compile(r"[\w.-]+")


def find_footer(
    bottom: Sequence[Row], every: Iterable[Row], width: int, unit: str
) -> tuple[int, list[str]]:
    """How many of the `bottom` rows are totals or footnotes, and notes that say so.

    `every` row is gone through only if the last looks like a total that nobody labelled.
    """
    end = len(bottom)
    while end > max(1, len(bottom) - _MOST_ROWS) and _is_footnote(bottom[:end], width):
        end -= 1
    notes = [f"{span(unit, bottom[end:])} left out, as a footnote."] if bottom[end:] else []
    last = end
    while end > max(1, last - _MOST_ROWS) and _is_called_total(bottom[:end]):
        end -= 1
    if end > _FEWEST_ADDED and _stands_out(bottom[:end]) and _adds_up(bottom[end - 1], every):
        end -= 1
    if end < last:
        _check_no_subtotals(bottom[:end], unit)
        notes.insert(0, f"{span(unit, bottom[end:last])} left out, as totals of the rows above.")
    return len(bottom) - end, notes


def _is_footnote(rows: Sequence[Row], width: int) -> bool:
    last = rows[-1]
    if width < 2 or len(last.filled) > 1 or not is_word(text := last.filled[0]):
        return False
    start = len(rows) - 1
    while start > 0 and len(rows[start - 1].filled) == 1:
        start -= 1
    if start == 0 or len(rows) - start > _MOST_ROWS:
        return False
    short, prose = len(last.cells) < width, not _TOKEN.fullmatch(text)
    if rows[start].number > rows[start - 1].number + 1 and short:
        return True
    column = last.cells.index(text)
    return prose and (short or not any(" " in row.cell(column) for row in rows[:start]))


def _is_called_total(rows: Sequence[Row]) -> bool:
    last, above = rows[-1], rows[:-1]
    label = last.filled[0]
    if not _TOTAL.fullmatch(label) or not any(map(parse_number, last.filled)):
        return False
    neighbours = [row.cell(last.cells.index(label)) for row in above]
    if label.casefold() in {cell.casefold() for cell in neighbours}:
        return False  # a group of that name
    if any(is_word(cell) and not _TOTAL.fullmatch(cell) for cell in last.filled):
        return False
    among_names = all(cell.isalpha() and not _TOTAL.fullmatch(cell) for cell in neighbours)
    return not (among_names and label.casefold() in _NAMES_TOO)


def _readings(cell: str) -> tuple[float, float]:
    """A cell's value under each decimal mark, counting as 0 where it has none."""
    number = parse_number(cell)
    return (number.point or 0, number.comma or 0) if number else (0, 0)


def _size(cell: str) -> float:
    return min((abs(value) for value in _readings(cell) if value), default=0)


def _stands_out(rows: Sequence[Row]) -> bool:
    """Whether the last row lacks the label that the others have, or has far larger numbers."""
    last, above = rows[-1], rows[-20:-1]
    first = next(j for j, cell in enumerate(above[-1].cells) if cell)
    if not last.cell(first) and all(row.cell(first) for row in above):
        return True
    return any(
        _size(cell) > 2 * max(_size(row.cell(j)) for row in above) > 0
        for j, cell in enumerate(last.cells[:50])
    )


def _adds_up(last: Row, every: Iterable[Row]) -> bool:
    """Whether a row's numbers are the sums, or the means, of the rows above it."""
    columns = [j for j, cell in enumerate(last.cells[:50]) if _size(cell)]
    sums = {(j, mark): 0.0 for j in columns for mark in (0, 1)}
    counts = dict.fromkeys(columns, 0)
    for row in takewhile(lambda row: row.number < last.number, every):
        for j in columns:
            counts[j] += parse_number(row.cell(j)) is not None
            for mark, value in enumerate(_readings(row.cell(j))):
                sums[j, mark] += value

    def matches(j: int, divisor: int) -> bool:
        cell = last.cells[j]
        decimals = len(found[1]) if (found := re.search(r"[.,](\d+)\D*$", cell)) else 0
        if counts[j] < _FEWEST_ADDED or (divisor > 1 and not decimals):
            return False
        return any(
            value
            and abs(sums[j, mark] / divisor - value) <= 0.51 * 10**-decimals + 1e-9 * abs(value)
            for mark, value in enumerate(_readings(cell))
        )

    summed = sum(matches(j, 1) for j in columns)
    averaged = sum(matches(j, counts[j]) for j in columns)
    alone = len(last.filled) <= len(columns) + 1
    return summed >= max(2 - alone, len(columns) / 2) or averaged >= max(2, len(columns) - 1)


def _check_no_subtotals(rows: Sequence[Row], unit: str) -> None:
    for row in rows:
        if _SUBTOTAL.fullmatch(row.filled[0]) and sum(map(is_word, row.filled)) == 1:
            raise CalibrantError(
                f"There is a subtotal, '{row.filled[0]}', at {unit} {row.number}. Remove the "
                "subtotals, so that each row is one observation."
            )
