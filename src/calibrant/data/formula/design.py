"""From a formula and a table to the columns of a regression, a block at a time."""

import math
import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import product
from typing import Any

import numpy as np

from calibrant.core.arrays import Floats
from calibrant.core.limits import MAX_TERMS
from calibrant.data.columns import survey, times
from calibrant.data.columns.variables import Values
from calibrant.data.formula.coding import CodedFactor, code, order_of, scopes_of, too_many
from calibrant.data.formula.evaluation import Evaluator, learn, not_finite
from calibrant.data.formula.expressions import Column, Is, columns_in, parts
from calibrant.data.formula.parsing import Factor, Formula, parse
from calibrant.data.formula.pitfalls import require_backticks
from calibrant.data.groups import crossed
from calibrant.data.identifier import Identifier
from calibrant.data.measured import columns_of
from calibrant.data.sample import Sample
from calibrant.data.table import Table
from calibrant.errors import CalibrantError
from calibrant.words import listing


@dataclass(frozen=True)
class Design:
    """Gives the outcome, the predictors' columns without a constant, and last any offset.

    An outcome of classes is one 0/1 column for each of its levels.
    A column is NaN only where it depends on a score that is missing.
    """

    formula: Formula
    terms: tuple[tuple[CodedFactor, ...], ...]
    evaluator: Evaluator
    measured_names: frozenset[str] = field(default_factory=frozenset)
    outcome_coding: CodedFactor | None = None
    """The indicators of an outcome of classes."""
    outcome_ordered: bool = False
    """Whether the order of `outcome_levels` is known, and not merely that of the alphabet."""

    def __call__(self, values: Mapping[str, Values]) -> list[Floats]:
        found = {factor: self._evaluate(factor, values) for factor in self.formula.factors}
        columns = list(found[self.formula.outcome])
        if self.outcome_coding and self.outcome_coding.coding is not None:
            columns = [row[columns[0]] for row in self.outcome_coding.coding]
        with np.errstate(over="ignore", invalid="ignore"):
            for term in self.terms:
                coded = [
                    found[part.factor]
                    if part.coding is None
                    else [row[found[part.factor][0]] for row in part.coding]
                    for part in reversed(term)
                ]
                columns += [reduce(operator.mul, one) for one in product(*coded)]
                if len(term) > 1 and np.isinf(columns[-1]).any() and not self.measured_names:
                    raise not_finite(self.names[len(columns) - 1 - self.outcomes])
        if self.formula.offsets:
            columns.append(reduce(operator.add, (found[one][0] for one in self.formula.offsets)))
        return columns

    @property
    def outcome_levels(self) -> tuple[Any, ...]:
        """The class of each of the outcome's columns; none for a numeric outcome."""
        return self.outcome_coding.levels if self.outcome_coding else ()

    @property
    def outcomes(self) -> int:
        """How many columns the outcome has."""
        return len(self.outcome_levels) or 1

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The predictors' columns, as formulaic names them."""
        return tuple(
            ":".join(reversed(names))
            for term in self.terms
            for names in product(*(part.names for part in reversed(term)))
        )

    @property
    def coefficients(self) -> tuple[str, ...]:
        return ("Intercept", *self.names) if self.formula.intercept else self.names

    @cached_property
    def sources(self) -> list[frozenset[str]]:
        """The table's columns behind each of the design's."""
        factors = [[self.formula.outcome]] * self.outcomes
        for term in self.terms:
            factors += [[part.factor for part in term]] * math.prod(len(p.names) for p in term)
        if self.formula.offsets:
            factors.append(list(self.formula.offsets))
        return [frozenset(n for one in of for n in columns_in(one.expression)) for of in factors]

    @property
    def predictors(self) -> list[str]:
        """The table's columns on the right of the formula."""
        return sorted(frozenset().union(*self.sources[self.outcomes :]))

    @cached_property
    def measured(self) -> list[int]:
        """The positions of the columns that depend on a measured one."""
        return [j for j, names in enumerate(self.sources) if names & self.measured_names]

    def _is_measured(self, factor: Factor) -> bool:
        return not self.measured_names.isdisjoint(columns_in(factor.expression))

    def _evaluate(self, factor: Factor, values: Mapping[str, Values]) -> list[Values]:
        """A factor's columns, or its codes where it has levels."""
        expression = factor.expression
        if isinstance(expression, Column):
            coded = factor.categorical
            return [values[expression.name]] if coded else self.evaluator(expression, values)
        columns = self.evaluator(expression, values)
        if not self._is_measured(factor) and not all(np.isfinite(one).all() for one in columns):
            raise not_finite(factor.name)
        if factor.categorical:
            return [np.nan_to_num(columns[0], nan=-1).astype(np.intp)]
        return columns


@dataclass(frozen=True)
class Model:
    sample: Sample
    design: Design

    def arrays(self, values: Mapping[str, Values]) -> tuple[Floats, Floats, Floats]:
        """The outcome, the rows of the design with any constant first, and the offset.

        An outcome of classes is by row and level.
        """
        columns, m = self.design(values), self.design.outcomes
        y, columns = columns[0] if m == 1 else np.column_stack(columns[:m]), columns[m:]
        offset = columns.pop() if self.design.formula.offsets else np.zeros(len(y))
        constant = [np.ones(len(y))] if self.design.formula.intercept else []
        return y, np.array([*constant, *columns]).T, offset


def read_formula(table: Table, formula: str) -> Formula:
    """Parse a formula. Its ``.`` passes over the design, and the labels of measured columns."""
    aside = {name for one in table.measured.values() for name in columns_of(one)[1:]}
    require_backticks(formula, table.source.names)
    aside |= set(table.sampling([]).columns)
    parsed = parse(formula, [name for name in table.source.names if name not in aside])
    table.source.require([*parsed.columns, *parsed.removed])
    return parsed


def model(table: Table, text: str, *, classes: bool = False, absorbs: bool = False) -> Model:
    """Type the columns of a formula, and settle its coding and any constants that it learns.

    With `classes` the outcome is a factor, as in ordinal and multinomial regression. Unless
    the caller `absorbs` fixed effects, they are refused.
    """
    formula = read_formula(table, text)
    if formula.absorbed and not absorbs:
        raise CalibrantError(
            "Only linear regression absorbs the fixed effects after a |. For a factor with few "
            f"levels, write it as a term, as in C({formula.absorbed[0][0]})."
        )
    words = frozenset(name for name in formula.columns if _holds_words(table, name))
    formula = _with_factors(table, formula, words, classes)
    factors = _factor_columns(formula, words)
    sample = table.prepare([name for name in formula.columns if name not in factors], factors)
    sample = _with_absorbed(table, sample, formula)
    evaluator = learn(Evaluator({n: sample.variables[n] for n in factors}, words), formula, sample)
    kinds = {factor: _levels(factor, sample) for factor in formula.factors}
    outcome = formula.outcome
    if (found := kinds[outcome]) is not None and not classes:
        name = formula.columns[0]
        raise CalibrantError(
            f"The outcome '{outcome.name}' holds the classes {listing(found)}. Say which counts as "
            f"1: write the outcome as I(`{name}` == '{found[-1]}'), or name the positive class of "
            "a measured column."
        )
    for factor in (outcome, *formula.offsets):
        evaluator.require_single(factor.expression, factor.name)
    coded, columns = [], 0
    for term in scopes_of(formula, kinds):
        coded.append(tuple(code(one, kinds[one], short, evaluator, sample) for one, short in term))
        columns += math.prod(len(part.names) for part in coded[-1])
        if columns > MAX_TERMS:
            raise too_many()
    design = Design(formula, tuple(coded), evaluator, frozenset(sample.measured))
    if found is not None:
        part = code(outcome, found, False, evaluator, sample)
        part = replace(part, levels=tuple(found[j] for j in order_of(outcome, found, sample)[0]))
        ordered = outcome.levels is not None or sample.variables[formula.columns[0]].ordered
        design = replace(design, outcome_coding=part, outcome_ordered=ordered)
    return Model(sample, design)


def _with_absorbed(table: Table, sample: Sample, formula: Formula) -> Sample:
    """The sample with an `Identifier` for each factor of fixed effects."""
    for names in formula.absorbed:
        table.source.require(names)
        for name in table.measured.keys() & names:
            raise CalibrantError(
                f"'{name}' is measured by a model, so its levels cannot be absorbed. Write it as a "
                f"term, as in C({name})."
            )
        factor = Identifier.survey(table.source, names)
        key = f"| {factor.name}" if factor.name in sample.variables else factor.name
        columns = tuple(dict.fromkeys([*sample.columns, *names]))
        sample = replace(sample, columns=columns, variables={**sample.variables, key: factor})
    return sample


def _holds_words(table: Table, name: str) -> bool:
    """Whether a column has no value as a number. Dates and durations have one."""
    if not (holds := table.holds_classes(name)) or name in table.measured:
        return holds
    return not times.column_unit(survey.first_values(table.source, name))


def _with_factors(table: Table, formula: Formula, words: frozenset[str], classes: bool) -> Formula:
    """The formula in which every bare column that forms groups is marked as categorical."""

    def marked(factor: Factor, wanted: bool | None = None) -> Factor:
        if not isinstance(factor.expression, Column) or factor.categorical:
            return factor
        name = factor.expression.name
        if wanted is None:
            wanted = table.is_factor(name)
        return replace(factor, categorical=True) if wanted or name in words else factor

    outcome = formula.outcome
    plain = outcome.contrast == "treatment" and outcome.reference is None
    if classes and not (isinstance(outcome.expression, Column) and plain):
        raise CalibrantError(
            f"An outcome of classes is one column, not '{outcome.name}'. To give the order of its "
            "classes, write C(y, levels=['low', 'mid', 'high'])."
        )
    terms = tuple(tuple(map(marked, term)) for term in formula.terms)
    return replace(formula, outcome=marked(outcome, classes), terms=terms)


def _factor_columns(formula: Formula, words: frozenset[str]) -> list[str]:
    """The columns that are read as classes."""
    wanted = set(words)
    for factor in formula.factors:
        if factor.categorical and isinstance(factor.expression, Column):
            wanted.add(factor.expression.name)
        wanted.update(part.name for part in parts(factor.expression) if isinstance(part, Is))
    return [name for name in formula.columns if name in wanted]


def _levels(factor: Factor, sample: Sample) -> tuple | None:
    """A factor's levels in the order of its codes, if it has any."""
    if not factor.categorical:
        return None
    if not isinstance(factor.expression, Column):
        return (False, True)
    return crossed(sample, [factor.expression.name]).levels[factor.expression.name]
