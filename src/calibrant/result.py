"""The one type that every analysis returns."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from calibrant.errors import CalibrantError
from calibrant.words import listing, suggestion

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

BASES = ("corrected", "observed", "gold", "naive")
"""The bases of an estimate, from the most to the least fit to report."""
PASS, FAIL, INCONCLUSIVE = "pass", "fail", "inconclusive"
_PLAIN = frozenset({type(None), str, int, float, bool})


@dataclass(frozen=True, kw_only=True)
class Row:
    """One estimate or test. A field that does not apply is ``None``; nothing is rounded.

    Attributes
    ----------
    term
        What is estimated.
    basis
        ``"corrected"``, ``"gold"`` (the labelled rows alone) or ``"naive"`` (scores taken as truth)
        where a measured column is involved, and otherwise ``"observed"``.
    group
        The level of ``by``.
    estimate
        In the gold labels' units, but for a naive one.
    std_error
        The interval need not be symmetric, nor a fixed multiple of this wide.
    conf_low
        The interval's lower end, which may be infinite.
    conf_high
        Its upper end.
    statistic
        The test's t, z or F.
    df
        Its degrees of freedom.
    df_error
        Those of an F's denominator.
    p_value
        Adjusted wherever an adjustment was asked for.
    p_unadjusted
        The raw p-value beside an adjusted one.
    n
        The rows used.
    n_gold
        The labelled rows among them.
    supported
        False under a failed whole-model test.

    Examples
    --------
    >>> import calibrant as cb
    >>> row = cb.Study({"x": [1, 2, 3, 6]}).mean("x")["mean"]
    >>> row.estimate, row.n, row.p_value
    (3.0, 4, None)
    """

    term: str
    basis: str = "observed"
    group: Any = None
    estimate: float | None = None
    std_error: float | None = None
    conf_low: float | None = None
    conf_high: float | None = None
    statistic: float | None = None
    df: float | None = None
    df_error: float | None = None
    p_value: float | None = None
    p_unadjusted: float | None = None
    n: int | None = None
    n_gold: int | None = None
    supported: bool | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if type(value) not in _PLAIN or value != value:
                vars(self)[name] = _native(value)


@dataclass(frozen=True)
class Chart:
    """A plot that a result offers.

    `kind` names the function that draws it: ``"audit.risk"`` is ``render.charts.audit.risk``,
    which is called with the axes, the result and the items of `data` as keywords.
    """

    kind: str
    title: str
    caption: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)


class Tables(Mapping[str, "pd.DataFrame"]):
    """Tables given as records, or as functions that make them, until each is first looked at."""

    def __init__(self, records: Mapping[str, Any]) -> None:
        self._tables = dict(records)

    def __getitem__(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        if not isinstance(given := self._tables[name], pd.DataFrame):
            self._tables[name] = pd.DataFrame(given() if callable(given) else given)
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tables)

    def __len__(self) -> int:
        return len(self._tables)

    def __repr__(self) -> str:
        return repr(dict(self))


@dataclass(frozen=True)
class Call:
    """The method of `Study` that made a result, and its arguments by name."""

    method: str
    arguments: Mapping[str, Any]
    looks: int = 1
    """The number of looks that its intervals and p-values hold over."""


class Passage(Protocol):
    """Sentences for a methods section, and the works that they cite."""

    @property
    def text(self) -> str: ...

    @property
    def citations(self) -> tuple[str, ...]: ...


@dataclass(frozen=True)
class Covariance:
    """How some estimates vary together. It is worked out only if it is asked for."""

    names: Sequence[tuple[str, Any]]
    """The term and the group of each."""
    compute: Callable[[], Any]
    """Their covariance, with each in any unit."""


@dataclass(frozen=True, kw_only=True)
class About:
    """What printing, pages and the ledger need to know of a result. Not public."""

    title: str = ""
    confidence_level: float | None = 0.95
    tests: tuple[str, ...] = ()
    """The terms whose reported rows count as tests, where they have a p-value."""
    nulls: Mapping[str, float] = field(default_factory=dict)
    """What each of `tests` is held against. Where an analysis gives none, it is the call's."""
    alternative: str = "two-sided"
    opposite: Mapping[tuple[str, Any], float] = field(default_factory=dict)
    """By term and group, the p-value of a resampled one-sided test in the other direction."""
    more_labels: int | None = None
    """About how many would settle an inconclusive test."""
    looks: int = 1
    columns: tuple[str, ...] = ()
    """The table's columns that were read."""
    meanings: Mapping[str, str] = field(default_factory=dict)
    """A few words on each term whose name does not explain it."""
    symbols: Mapping[str, str] = field(default_factory=dict)
    """The symbol of a term's statistic, where it is not F, t or z as its `df` fields imply."""
    charts: tuple[Chart, ...] = ()
    """`Result.plot` draws the first, and a page all. The default is a plot of the intervals."""
    methods: str = ""
    """The model, the estimator and its errors, for the methods section of a paper."""
    citations: tuple[str, ...] = ()
    measurements: tuple[Passage, ...] = ()
    """Each measured column's labels and accuracy, worked out when first read. `Study` adds them."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """Lines for the foot of a table, such as ``{"Fixed effects": "unit, year"}``."""
    covariances: Mapping[str, Covariance] = field(default_factory=dict)
    """By basis."""
    seed: int | None = None
    call: Call | None = None
    fitted: Any = None
    """The estimand behind it, for further questions. It holds the data, so `Study` drops it."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """The outcome of an analysis. ``result[term]`` is the row to report.

    It is frozen, and prints as a table in a terminal and in a notebook.

    Attributes
    ----------
    rows
        Every estimate and test.
    tables
        Further pandas tables by name, such as curves.
    notes
        Rows dropped, assumptions made, and warnings.
    verdict
        What the result means, in a few plain sentences.
    finding
        An audit's verdict as one word: ``"holds"``, ``"inflated"``, ``"shrunk"``,
        ``"reversed"`` or ``"unclear"``.
    decision
        Of a result with one one-sided test: ``"pass"`` where that test is significant, ``"fail"``
        where the one in the other direction is, and otherwise ``"inconclusive"``. Of a study plan,
        the worst among its confirmatory hypotheses. Any other result has ``None``.

    Examples
    --------
    >>> import calibrant as cb
    >>> result = cb.Study({"x": [1, 2, 3, 6]}).mean("x")
    >>> result["mean"].estimate
    3.0
    """

    rows: tuple[Row, ...]
    tables: Mapping[str, "pd.DataFrame"] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    verdict: str = ""
    finding: str | None = None
    decision: str | None = None
    _about: About = field(default_factory=About)

    def __getitem__(self, term: str) -> Row:
        return self.row(term)

    def __contains__(self, term: object) -> bool:
        return any(row.term == term for row in self.rows)

    def row(self, term: str, basis: str | None = None, group: Any = None) -> Row:
        """The row of a term: by default the corrected one where there is one.

        Parameters
        ----------
        term
            What is estimated.
        basis
            ``"corrected"``, ``"gold"``, ``"naive"`` or ``"observed"``.
        group
            The level of ``by``; of several columns, ``("a", "x")`` or ``"a:x"``.

        Examples
        --------
        >>> import calibrant as cb
        >>> study = cb.Study(cb.example("diabetes"), cb.Measured("predicted", gold="progression"))
        >>> study.mean("predicted", by="sex").row("mean", "gold", group=1).n
        44
        """
        rows = [row for row in self.rows if row.term == term]
        if not rows:
            terms = dict.fromkeys(row.term for row in self.rows)
            raise CalibrantError(f"This result has no term '{term}'. {suggestion(term, terms)}")
        groups = dict.fromkeys(row.group for row in rows)
        group = ":".join(map(str, group)) if isinstance(group, tuple | list) else group
        rows = [row for row in rows if row.group == group] or [
            row for row in rows if row.group is not None and str(row.group) == str(group)
        ]
        if not rows:
            if list(groups) == [None]:
                raise CalibrantError(f"'{term}' is not given by group; leave group out.")
            levels = listing((level for level in groups if level is not None), last="or")
            raise CalibrantError(f"'{term}' is given by group: use row('{term}', group={levels}).")
        by_basis = {row.basis: row for row in rows}
        basis = basis or min(by_basis, key=BASES.index)
        if str(basis) not in by_basis:
            raise CalibrantError(f"'{term}' has no {basis} row, only {listing(by_basis)}.")
        return by_basis[basis]

    def covariance(self, basis: str | None = None) -> "pd.DataFrame":
        """The covariance of the estimates, with their squared standard errors on its diagonal.

        Parameters
        ----------
        basis
            By default the one to report.

        Returns
        -------
        DataFrame
            Indexed by term, or by term and group where there are groups.

        Examples
        --------
        >>> import calibrant as cb
        >>> fit = cb.Study({"x": [1, 2, 3, 4, 5, 6], "y": [1, 3, 2, 5, 4, 6]}).regress("y ~ x")
        >>> list(fit.covariance())
        ['Intercept', 'x']
        """
        import numpy as np
        import pandas as pd

        known = self._about.covariances
        if not known:
            raise CalibrantError(
                "This result has no covariance. Those of mean, compare, posthoc, regress and "
                "estimate have one, unless they are permutation tests or were read from a ledger."
            )
        if (basis := str(basis or min(known, key=BASES.index))) not in known:
            raise CalibrantError(f"There is no {basis} covariance, only {listing(known)}.")
        names, matrix = known[basis].names, known[basis].compute()
        errors = {(row.term, row.group): row.std_error for row in self.rows if row.basis == basis}
        error = np.array([errors.get(name) for name in names], float)
        size = np.sqrt(np.diag(matrix))
        size[size == 0] = 1
        correlation = matrix / np.outer(size, size)
        np.fill_diagonal(correlation, 1)
        index = pd.MultiIndex.from_tuples(names, names=["term", "group"])
        grouped = any(group is not None for _, group in names)
        index = index if grouped else index.get_level_values("term")
        return pd.DataFrame(correlation * np.outer(error, error), index, index)

    def to_frame(self) -> "pd.DataFrame":
        """The rows as a pandas table.

        Examples
        --------
        >>> import calibrant as cb
        >>> cb.Study({"x": [1, 2, 3, 6]}).mean("x").to_frame()["estimate"].tolist()
        [3.0]
        """
        import pandas as pd

        return pd.DataFrame(map(vars, self.rows), columns=[item.name for item in fields(Row)])

    def to_dict(self) -> dict[str, Any]:
        """The result as strict JSON types. Each table is a list of rows; infinity is ``None``.

        ``null`` and ``alternative`` say what was tested, and ``nulls`` gives the null by term.

        Examples
        --------
        >>> import calibrant as cb
        >>> told = cb.Study({"x": [1, 2, 3, 6]}).mean("x", null=0, alternative="greater").to_dict()
        >>> told["null"], told["alternative"], told["decision"]
        (0.0, 'greater', 'pass')
        """
        known = self._about
        nulls = set(known.nulls.values())
        return {
            "rows": [_strict(vars(row)) for row in self.rows],
            "tables": {
                name: [_strict(record) for record in table.to_dict("records")]
                for name, table in self.tables.items()
            },
            "notes": list(self.notes),
            "verdict": self.verdict,
            "finding": self.finding,
            "null": nulls.pop() if len(nulls) == 1 else None,
            "nulls": dict(known.nulls),
            "alternative": known.alternative if known.nulls else None,
            "decision": self.decision,
            "more_labels": known.more_labels,
            "looks": known.looks,
        }

    def plot(self, ax: "Axes | None" = None, terms: str | Sequence[str] | None = None) -> "Axes":
        """Draw the result, and return the axes.

        Parameters
        ----------
        ax
            The matplotlib axes; by default those of a new figure.
        terms
            Draw these estimates and their intervals. A factor names all its terms.

        Examples
        --------
        >>> import calibrant as cb
        >>> axes = cb.Study(cb.example("diabetes")).regress("bmi ~ age + sex").plot(terms="age")
        """
        return _render().plot(self, ax, terms)

    def methods(self, *, bibtex: bool = False) -> str:
        """A paragraph for a paper, and then its references.

        It gives the estimator, how the labels were drawn, the model's accuracy and the coders'
        agreement.

        Parameters
        ----------
        bibtex
            Give the references' BibTeX entries alone.

        Examples
        --------
        >>> import calibrant as cb
        >>> study = cb.Study(cb.example("diabetes"), cb.Measured("predicted", gold="progression"))
        >>> print(study.mean("predicted").methods())  # doctest: +ELLIPSIS
        The variable 'predicted' was measured by a model. Gold labels ...
        """
        return _render().methods(self, bibtex)

    def __repr__(self) -> str:
        return _render().text(self)

    def _repr_html_(self) -> str:
        return _render().fragment(self)


def about(result: Result) -> About:
    """What the rest of the package knows of a result besides its public fields."""
    return result._about


def reported(result: Result) -> list[Row]:
    """The row to report for each term and group, in order."""
    best: dict[tuple[str, Any], Row] = {}
    for row in result.rows:
        held = best.setdefault((row.term, row.group), row)
        if BASES.index(row.basis) < BASES.index(held.basis):
            best[row.term, row.group] = row
    return list(best.values())


def counted(result: Result) -> list[Row]:
    """The rows that count as tests. A one-way ANOVA's whole model is the test of its factor."""
    terms = set(about(result).tests)
    rows = [row for row in reported(result) if row.term in terms and row.p_value is not None]
    if len(rows) == 2 and rows[0].term == "(model)" and rows[0].df == rows[1].df:
        return rows[1:]
    return rows


def raw_p(row: Row) -> float:
    """A test's p-value before its own analysis adjusted it for a family of tests."""
    p = row.p_value if row.p_unadjusted is None else row.p_unadjusted
    return 1.0 if p is None else p


def joined(first: Result, second: Result) -> Result:
    """One result that shows a second after the first."""
    own, other = about(first), about(second)
    return replace(
        first,
        rows=(*first.rows, *second.rows),
        tables={**first.tables, **second.tables},
        notes=tuple(dict.fromkeys((*first.notes, *second.notes))),
        verdict=f"{first.verdict} {second.verdict}".strip(),
        _about=replace(
            own,
            charts=(*charts(first), *charts(second)),
            meanings={**own.meanings, **other.meanings},
            methods=f"{own.methods} {other.methods}".strip(),
            citations=(*own.citations, *other.citations),
        ),
    )


def charts(result: Result) -> tuple[Chart, ...]:
    """A result's own charts, or else a plot of its estimates where it has any."""
    terms = tuple(dict.fromkeys(row.term for row in result.rows if row.estimate is not None))
    if about(result).charts or not terms:
        return about(result).charts
    return (Chart("intervals.forest", "Estimates and their intervals", data={"terms": terms}),)


def _render() -> ModuleType:
    from calibrant import render

    return render


def _native(value: Any) -> Any:
    """A NumPy scalar as the Python one, and NaN as ``None``."""
    if hasattr(value, "item"):
        value = value.item()
    return None if isinstance(value, float) and math.isnan(value) else value


def _strict(record: Mapping[Any, Any]) -> dict[str, Any]:
    def strict(value: Any) -> Any:
        value = _native(value)
        if isinstance(value, float):
            return value if math.isfinite(value) else None
        return value if value is None or isinstance(value, int | str) else str(value)

    return {str(name): strict(value) for name, value in record.items()}
