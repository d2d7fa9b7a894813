"""The record of a study's tests, and its report."""

import os

from calibrant.result import Result
from calibrant.study.base import Base


class Records(Base):
    def _start_records(self, ledger: str | os.PathLike[str] | None) -> None:
        self._results: list[Result] = []

    def _record(self, result: Result) -> Result:
        self._results.append(result)
        return result
