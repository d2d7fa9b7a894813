"""A text file as blocks of UTF-8, each of whole lines that end in a line feed."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from charset_normalizer import from_bytes

from calibrant.data.files.storage import Stored
from calibrant.data.limits import MAX_LINE_BYTES
from calibrant.errors import CalibrantError

LARGE_BYTES = 100_000_000
"""A text longer than this is streamed. A shorter one is held, and so safe from later edits."""
BLOCK_CHARACTERS = 4_000_000

_JUDGED_BYTES = 16_000_000  # of a large file, for its encoding
_CONTROL = re.compile(r"[\x01-\x08\x0e-\x19]")


class Block(NamedTuple):
    data: bytes
    line: int
    """The number of its first line."""
    share: float


class Text:
    def __init__(self, stored: Stored, encoding: str | None) -> None:
        self.title, self._stored = stored.title, stored
        with stored.unpacked() as (contents, _):
            start = contents.read(_JUDGED_BYTES)
            if len(start) == _JUDGED_BYTES and stored.size <= LARGE_BYTES:
                start += contents.read(LARGE_BYTES)
            self.large = len(start) > LARGE_BYTES or bool(contents.read(1))
        self._held = None if self.large else start
        self.encoding = encoding or self._guess_encoding(start)
        self.notes = []
        if encoding is None and self.encoding == "cp1252":
            self.notes.append(
                "The file is not UTF-8, and is read as Windows-1252. The option encoding "
                "overrides this."
            )
        with self._open() as (reader, _):
            self.opening = self._read(reader, 4096, 1).lstrip("\ufeff")
        if len(_CONTROL.findall(self.opening)) > 2 + len(self.opening) // 100:
            raise self._not_a_table()

    def _guess_encoding(self, start: bytes) -> str:
        sample = start.rpartition(b"\n")[0] if self.large else start
        best = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
        if best is None:
            raise self._not_a_table()
        return best.encoding

    def _not_a_table(self) -> CalibrantError:
        return CalibrantError(
            f"{self.title} is not a table in a known format (CSV, xlsx, xls, ods, Parquet, JSON "
            "Lines, SPSS or Stata). If it is text, name its encoding with the option encoding, "
            "or save it as UTF-8."
        )

    @contextmanager
    def _open(self) -> Iterator[tuple[IO[str], Callable[[], float]]]:
        """The text, and a function that says what share of it has been read."""
        if (held := self._held) is not None:
            memory = io.BytesIO(held)
            yield io.TextIOWrapper(memory, self.encoding), lambda: memory.tell() / max(1, len(held))
            return
        with self._stored.unpacked() as (contents, file):
            yield io.TextIOWrapper(contents, self.encoding), lambda: file.tell() / self._stored.size

    def _read(self, reader: IO[str], size: int, line: int) -> str:
        try:
            return reader.read(size)
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object.count(b"\n", 0, error.start)
            raise CalibrantError(
                f"{self.title} is not {self.encoding} text near line {line}. Name its encoding "
                "with the option encoding (Excel on Windows saves cp1252), or save it as UTF-8."
            ) from None

    def whole(self) -> str:
        with self._open() as (reader, _):
            return self._read(reader, -1, 1)

    def blocks(self, complete: Callable[[bytes], int], size: int | None = None) -> Iterator[Block]:
        """Cut the text where `complete` says that the last complete record of some bytes ends."""
        with self._open() as (reader, share_read):
            rest, line, done = b"", 1, 0.0
            while text := self._read(reader, max(size or BLOCK_CHARACTERS, len(rest)), line):
                if line == 1 and not rest:
                    text = text.lstrip("\ufeff")
                data = rest + text.encode(errors="replace").replace(b"\0", b"")
                end = complete(data)
                data, rest = data[:end], data[end:]
                if data:
                    self._check_length(data[: data.find(b"\n")], line)
                    yield Block(data, line, share_read() - done)
                    line, done = line + data.count(b"\n"), share_read()
                self._check_length(rest, line)
            if rest := rest.rstrip(b"\x1a"):  # the end-of-file mark of DOS
                yield Block(rest + b"\n", line, 0.0)

    def _check_length(self, record: bytes, line: int) -> None:
        if len(record) > MAX_LINE_BYTES:
            raise CalibrantError(
                f"In {self.title}, line {line} is longer than the limit of "
                f"{MAX_LINE_BYTES:,} bytes. Look there for a quotation mark that is never "
                "closed, or remove the column of long texts."
            )
