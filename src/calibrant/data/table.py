"""A study's table with its declarations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from calibrant.data.coders import Coders
from calibrant.data.columns import ballots, survey
from calibrant.data.columns.variables import Variable
from calibrant.data.design import SampleDesign
from calibrant.data.measured import LABEL_PROBABILITY, Measured, as_names, columns_of
from calibrant.data.sample import Sample
from calibrant.data.sampling import Sampling
from calibrant.data.sources.base import Source
from calibrant.data.steps.step import Step
from calibrant.errors import CalibrantError
from calibrant.words import suggestion

if TYPE_CHECKING:
    from calibrant.data.calibration import Calibration


@dataclass(frozen=True)
class Table:
    """A source, which of its columns a model measured, and how its rows were drawn."""

    source: Source
    measured: Mapping[str, Measured] = field(default_factory=dict)
    cluster: str | None = None
    design: SampleDesign = field(default_factory=SampleDesign, kw_only=True)
    step: Step | None = field(default=None, kw_only=True)
    """How it was made, unless it is the user's own."""
    domain: str | None = field(default=None, kw_only=True)
    """A measured column of 0 and 1. Analyses are of the rows in which it truly is 1."""
    simulated: bool = field(default=False, kw_only=True)
    """Whether a simulation drew its labels, which then need no test of their randomness."""

    @property
    def everywhere(self) -> "Table":
        """All its rows, in the `domain` or not."""
        return replace(self, domain=None)

    def holds_classes(self, name: str) -> bool:
        """Whether a column is text that no `positive` turns into 0 and 1."""
        table = self._with_labels_of(name)
        return survey.holds_classes(table.source, name, table.measured.get(name))

    def is_factor(self, name: str) -> bool:
        """Whether a column forms groups even if its values are numbers."""
        return survey.is_factor(self.source, name, self.measured.get(name))

    def prepare(
        self,
        numbers: Sequence[str] = (),
        factors: Sequence[str] = (),
        *,
        unit: str | None = None,
        published: bool = False,
        settled: Mapping[str, Variable] | None = None,
    ) -> Sample:
        """Type the columns of one analysis.

        `unit` takes the place of the study's cluster column. A measured column without gold
        labels is refused, unless it has a `published` q and the analysis can use one. `settled`
        has the variables, where the analysis reads all of them in a way of its own.
        """
        numbers = [*numbers, *as_names(self.domain)]
        names = [*numbers, *factors]
        self.source.require(names)
        for name in names:
            if names.count(name) > 1:
                raise CalibrantError(f"'{name}' is named twice. Use different columns.")
        declared = [self.measured[name] for name in names if name in self.measured]
        sampling = self.sampling(declared, unit)
        columns = [*names, *(c for item in declared for c in columns_of(item)), *sampling.columns]
        self.source.require(columns)
        for item in declared:
            _require_accuracy(item, published)

        if settled:
            numbers = factors = ()
        variables, keys = survey.settle(
            self.source, self.measured, numbers, factors, sampling.identifiers
        )
        variables |= settled or {}
        several = (variable for variable in variables.values() if self.has_votes(variable.coders))
        coders = {variable.name: Coders.survey(variable, self.source) for variable in several}
        for item in (x for x in declared if x.combine == "latent" and x.column not in coders):
            raise CalibrantError(
                f"The latent value of '{item.column}' needs several coders. Name their columns as "
                "gold, or join a long table of labels with coder."
            )
        used = tuple(dict.fromkeys(columns))
        calibrations = {x.column: self._calibration(x, variables) for x in declared if x.calibrated}
        variables |= {name: own.variable for name, own in calibrations.items()}
        design = sampling.with_keys(keys)
        return Sample(
            self.source,
            used,
            variables,
            design,
            coders,
            checked=self.simulated,
            domain=self.domain,
            calibrations=calibrations,
        ).with_strata()

    def sampling(self, declared: Sequence[Measured], unit: str | None = None) -> Sampling:
        """The design of an analysis of these measured columns, before a look at the table."""
        return Sampling.declared(declared, unit or self.cluster, self.design)

    def declaration(self, score: str, gold: Sequence[str], positive: Any = None) -> Measured:
        """A score against some labels, which are read and weighted as the study declared them."""
        own = self.measured.get(score)
        known = [item for item in (own, *self.measured.values()) if item is not None]
        lenders = [x for x in known if {*as_names(x.gold)} & {*gold} or (x is own and not x.gold)]
        lenders.sort(key=lambda item: {*as_names(item.gold)} != {*gold})

        def lent(option: str) -> Any:
            return next((x for item in lenders if (x := getattr(item, option)) is not None), None)

        declared = Measured(
            score,
            gold=gold,
            positive=lent("positive") if positive is None else positive,
            classes=lent("classes"),
            combine="majority" if lent("combine") == "majority" else "mean",
        )
        for item in (item for item in lenders if item.probability or item.stratified_by):
            return replace(declared, probability=item.probability, stratified_by=item.stratified_by)
        drawn = LABEL_PROBABILITY in self.source.names
        return replace(declared, probability=LABEL_PROBABILITY) if drawn else declared

    def has_votes(self, gold: Sequence[str]) -> bool:
        """Whether these columns hold the labels of several coders."""
        return len(gold) > 1 or (bool(gold) and ballots.has_votes(self.source.head(gold), gold))

    def _with_labels_of(self, name: str) -> "Table":
        """The table in which a column has its gold: its calibration table, or else this one."""
        given = self.measured[name].calibration if name in self.measured else None
        if given is None:
            return self
        source, declared = given.source, given.declared
        for missing in (x for x in columns_of(declared) if x not in source.names):
            raise CalibrantError(
                f"There is no column '{missing}' in {given.title}. "
                f"{suggestion(missing, source.names)}"
            )
        if LABEL_PROBABILITY in source.names and not (
            declared.probability or declared.stratified_by
        ):
            declared = replace(declared, probability=LABEL_PROBABILITY)
        return Table(
            source, {name: declared}, self.cluster if self.cluster in source.names else None
        )

    def _calibration(self, item: Measured, variables: Mapping[str, Variable]) -> "Calibration":
        from calibrant.data import calibration

        for other in (
            x for x in variables if x in self.measured and not self.measured[x].calibrated
        ):
            raise CalibrantError(
                f"The errors of '{item.column}' are known from elsewhere, which cannot be combined "
                f"with the labels or the q of '{other}'. Label the study's own rows for both."
            )
        if item.calibration is None:
            return calibration.from_counts(variables[item.column])
        grouped = {name: variable.levels is not None for name, variable in variables.items()}
        table, factor = self._with_labels_of(item.column), grouped.pop(item.column)
        return calibration.from_table(item, table, self.source, factor, grouped)


def unknown_rows(domain: str) -> CalibrantError:
    return CalibrantError(
        f"This analysis must know its rows, and a model measured whether {domain} holds. Leave "
        "out that condition, or use mean, compare, anova, posthoc, correlate, estimate, or regress "
        "without absorbed effects, which allow for it."
    )


def _require_accuracy(measured: Measured, published: bool) -> None:
    name = measured.column
    if measured.calibrated:
        return
    if measured.gold is None and measured.q is None:
        raise CalibrantError(
            f"'{name}' is measured by a model but has no gold labels, so it cannot be corrected. "
            "Name the column of human labels as its gold, or choose rows to label with to_label."
        )
    if measured.gold is None and not published:
        raise CalibrantError(
            f"A published q for '{name}' can correct only a Pearson correlation, analytically. "
            "This analysis needs gold labels: choose rows to label with to_label."
        )
