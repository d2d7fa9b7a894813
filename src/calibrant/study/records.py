"""The record of a study's tests, and its report."""

import os
from typing import Self

from calibrant.data.table import Table
from calibrant.result import Result
from calibrant.study.base import Base
from calibrant.study.log import Log


class Records(Base):
    def tests(self, *, adjust: str = "holm", alpha: float | None = None) -> Result:
        """Every test run so far, and which of them survive being counted together.

        With a ledger that is every test in it, whichever program ran it. Diagnostics and the
        naive and gold-only rows are not tests. The same test of the same rows counts once, also
        with a new seed, and its first result stands.

        Parameters
        ----------
        adjust
            ``"holm"``, ``"bonferroni"``, ``"fdr_bh"`` or ``"fdr_by"``: see `calibrant.adjust`.
        alpha
            The level at which a test counts as a success: by default that of the ledger's plan,
            or 0.05.

        Returns
        -------
        Result
            One row for each test, in order, with the raw `p_unadjusted` and the adjusted
            `p_value`. The table ``summary`` counts the successes, and those due to chance.
        """
        from calibrant.ledger import summaries

        return summaries.tests(self._log.history(), adjust, alpha)

    def report(
        self, path: str | os.PathLike[str], *, adjust: str = "holm", alpha: float | None = None
    ) -> None:
        """Write the whole study as one HTML page that needs no other file.

        It has the plan and any deviations from it, the instruments' quality, every result with
        its plots, a methods section, and what is needed to run the study again.

        Parameters
        ----------
        path
            The page. A name that ends in ``.csv``, ``.md`` or ``.tex`` gets the tables alone.
        adjust, alpha
            As in `tests`.
        """
        from calibrant.study.reporting import write_report

        write_report(self._log, path, self._table.source, adjust, alpha)

    def _start_records(self, ledger: str | os.PathLike[str] | None) -> None:
        self._log = Log(ledger)
        self._table = self._log.watching(self._table)

    def _on(self, table: Table) -> Self:
        return super()._on(self._log.watching(table))

    def _record(self, result: Result) -> Result:
        self._log.add(self._table, result)
        return result
