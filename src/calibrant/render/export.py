"""Tables as CSV, Markdown and LaTeX, in which the user's text stays text."""

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from calibrant.errors import CalibrantError
from calibrant.render.grid import Grid, rows_grid, table_grid
from calibrant.result import Result, Row, about

_SIGNATURE = "Made with calibrant"
_OPENINGS = {
    ".csv": "term,basis,group,estimate,std_error,conf_low,conf_high,",
    ".md": f"<!-- {_SIGNATURE}",
    ".tex": f"% {_SIGNATURE}",
}
_LONGEST_TABLE = 60
_UNWRAPPED = 28  # characters: a LaTeX column of longer text is wrapped
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[-=+@])')  # some spreadsheets split at semicolons
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "#$%&_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
    | {"−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "²": "$^2$", "Λ": r"$\Lambda$"}
    | {"α": r"$\alpha$", "β": r"$\beta$", "χ": r"$\chi$", "ε": r"$\epsilon$", "η": r"$\eta$"}
    | {"ρ": r"$\rho$", "ω": r"$\omega$"}
)


def save(path: str | os.PathLike[str], result: Result, *, source: str | None = None) -> None:
    """Write a result as a page, or its tables in the format that the name's ending asks for."""
    target = writable(path)
    if is_page(target):
        from calibrant.render.page import page

        text = page(result, source=source)
    elif target.suffix.lower() == ".csv":
        text = csv_text([f.name for f in fields(Row)], (vars(row).values() for row in result.rows))
    else:
        short = {name: t for name, t in result.tables.items() if len(t) <= _LONGEST_TABLE}
        tables = [(name.replace("_", " ").capitalize(), table_grid(t)) for name, t in short.items()]
        tables.insert(0, (about(result).title, rows_grid(result)))
        text = typeset(target, tables, [result.verdict, *result.notes])
    write(target, text)


def is_page(path: Path) -> bool:
    return path.suffix.lower() not in _OPENINGS


def writable(path: str | os.PathLike[str], in_use: Iterable[Path] = ()) -> Path:
    """Refuse to replace a file unless it is a page, or a table that was written here."""
    if not isinstance(path, str | os.PathLike):
        raise CalibrantError(f"Give the path of the file to write, not a {type(path).__name__}.")
    target = Path(path).expanduser()
    suffix = target.suffix.lower()
    if suffix in (".pdf", ".docx", ".xlsx", ".json", ".png"):
        raise CalibrantError(
            f"'{path}' cannot be written. Name an .html page, which prints to PDF, or a .csv, "
            ".md or .tex table."
        )
    try:
        if not (target.is_file() and target.stat().st_size):
            return target
        with target.open(encoding="utf-8-sig", errors="replace") as file:
            ours = suffix in _OPENINGS and file.read(100).startswith(_OPENINGS[suffix])
    except OSError as error:
        raise CalibrantError(f"'{path}' cannot be written: {error.strerror}.") from None
    if not (ours or suffix in (".html", ".htm")) or target.resolve() in map(Path.resolve, in_use):
        raise CalibrantError(
            f"'{path}' exists and would be lost. Name an .html file, or a new one."
        )
    return target


def write(path: Path, text: str) -> None:
    # Excel reads a CSV file as UTF-8 only if it starts with a byte-order mark.
    marked = path.suffix.lower() == ".csv" and not text.isascii()
    try:
        path.write_bytes(text.encode("utf-8-sig" if marked else "utf-8", "replace"))
    except OSError as error:
        raise CalibrantError(f"'{path}' cannot be written: {error.strerror}.") from None


def csv_text(header: Sequence[str], lines: Iterable[Iterable[Any]]) -> str:
    """Numbers in full. Text that a spreadsheet would take for a formula gets a `'` in front."""

    def cell(value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        return _FORMULA.sub("'", _CONTROL.sub(" ", str(value)))

    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerows([header, *(map(cell, line) for line in lines)])
    return out.getvalue()


def typeset(path: Path, tables: Sequence[tuple[str, Grid]], notes: Sequence[str]) -> str:
    """Captioned tables and paragraphs under them, as Markdown or LaTeX."""
    tables, notes = [table for table in tables if table[1].body], list(filter(None, notes))
    if path.suffix.lower() == ".md":
        parts = [f"<!-- {_SIGNATURE}. -->", *(_markdown(*table) for table in tables)]
        return "\n\n".join([*parts, *map(_in_markdown, notes)]) + "\n"
    parts = [f"% {_SIGNATURE}. It needs \\usepackage{{booktabs,longtable}}."]
    parts += [_latex(*table) for table in tables]
    return "\n\n".join([*parts, *map(_in_latex, notes)]) + "\n"


def _in_markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _CONTROL.sub(" ", text))


def _markdown(caption: str, grid: Grid) -> str:
    lines = [list(map(_in_markdown, grid.header)), [("--:" if n else ":--") for n in grid.numeric]]
    for line in grid.body:
        cells = zip(line, grid.numeric, strict=True)
        lines.append([cell if numeric else _in_markdown(cell) for cell, numeric in cells])
    return f"### {_in_markdown(caption)}\n\n" + "\n".join(f"| {' | '.join(x)} |" for x in lines)


def _in_latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", _CONTROL.sub(" ", text).translate(_LATEX))


def _latex(caption: str, grid: Grid) -> str:
    def line(cells: Sequence[str]) -> str:
        set_ = (
            re.sub(r"(?<!e)-(?=[\d.i])", "$-$", _in_latex(cell)) if numeric else _in_latex(cell)
            for cell, numeric in zip(cells, grid.numeric, strict=True)
        )
        return " & ".join(set_) + r" \\"

    widths = (max(map(len, column)) for column in zip(*grid.body, strict=True))
    columns = (
        "r" if numeric else "l" if width <= _UNWRAPPED else r"p{0.25\linewidth}"
        for numeric, width in zip(grid.numeric, widths, strict=True)
    )
    return "\n".join(
        [
            r"{\footnotesize\setlength{\tabcolsep}{3pt}",
            # A table that is wider than the text then spreads into both margins.
            r"\setlength{\LTleft}{0pt plus 1fill minus 1fill}\setlength{\LTright}{\LTleft}",
            rf"\begin{{longtable}}{{{''.join(columns)}}}",
            rf"\caption{{{_in_latex(caption)}}} \\",
            *(r"\toprule", line(grid.header), r"\midrule", r"\endfirsthead"),
            *(r"\toprule", line(grid.header), r"\midrule", r"\endhead"),
            *map(line, grid.body),
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    )
