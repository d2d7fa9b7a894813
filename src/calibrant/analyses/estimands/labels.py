"""The labelled rows of an analysis, gathered in the same pass that sums all its rows."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import Any, Generic, Self, TypeVar

import numpy as np

from calibrant.analyses.estimands.base import Sizes
from calibrant.core.arrays import Floats, Ints, has_spread, numbered
from calibrant.core.correction.moments import standardise
from calibrant.core.correction.relabelling import (
    Relabelling,
    error_size,
    other_classes,
    other_numbers,
)
from calibrant.core.correction.working_model import fences
from calibrant.core.inference.estimate import Unseen
from calibrant.core.inference.rules import MISSED_ERRORS
from calibrant.core.inference.shares import is_binary
from calibrant.core.limits import MIN_LABELS_PER_GROUP
from calibrant.data.block import Block
from calibrant.data.coders import Design
from calibrant.data.columns.variables import Values, is_missing
from calibrant.data.sample import Sample
from calibrant.errors import CalibrantError
from calibrant.words import count, listing

T = TypeVar("T")
_WIDEST_SCALE = 10  # steps beyond the labels; a score further out is a code, not a rating


class ThinGroups(CalibrantError):
    """Some groups have too few labels. `units` counts those of each."""

    def __init__(self, units: Ints, message: str) -> None:
        super().__init__(message)
        self.units = units

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return CalibrantError, (str(self),)


@dataclass(frozen=True)
class Labels:
    values: Mapping[str, Values]
    """Each variable on the labelled rows, with labels in place of scores."""
    columns: Floats
    """What the design makes of them, averaged over coders."""
    offsets: Floats
    """The same for each of `Block.offset_errors`."""
    weight: Floats
    cluster: Ints | None
    scores: Mapping[str, Floats]
    """Each measured variable's score and then its other scores, on the labelled rows."""
    ranges: Mapping[str, Floats]
    """The lowest and the highest value that each of those has in any row."""
    counts: Ints
    """All rows, those that lack a score, and the labelled ones among these."""
    crossed: Ints | None = None
    """As in a `Block`."""
    kind: str = "row"
    """`Sample.unit`."""

    @classmethod
    def of(cls, design: Design, names: Sequence[str], block: Block) -> list[Self]:
        gold, rows = block.gold, block.labelled
        assert gold is not None
        columns = np.array(gold.columns(design), float)
        offsets = np.array(list(gold.offset_errors(design)), float)
        scores = {name: [block.values[name], *block.also.get(name, ())] for name in names}
        least = {name: [x.min() if len(x) else np.nan for x in scores[name]] for name in names}
        ranges = {name: np.array([*map(_range, scores[name], least[name])]) for name in names}
        lacking = (block.values[x] for x in names if is_missing(np.asarray(least[x][0])))
        unscored = [0, 0]
        if gaps := [*map(is_missing, lacking)]:
            absent = reduce(np.logical_or, gaps)
            unscored = [int(np.count_nonzero(x)) for x in (absent, absent[rows])]
        piece = cls(
            gold.values,
            columns,
            offsets if offsets.ndim == 3 else np.empty((0, *columns.shape)),
            np.ones(len(rows)) if gold.weight is None else gold.weight,
            gold.cluster,
            {name: np.array([x[rows] for x in own], float) for name, own in scores.items()},
            ranges,
            np.array([len(block), *unscored]),
            gold.crossed,
        )
        return [piece]

    @classmethod
    def joined(cls, pieces: list[Self]) -> Self:
        if len(pieces) == 1:
            return pieces[0]

        def whole(field: str) -> Any:
            return _joined([getattr(piece, field) for piece in pieces])

        ranges = {
            name: np.array([x[:, ::2].min(axis=1), x[:, 1::2].max(axis=1)]).T
            for name, x in whole("ranges").items()
        }
        crossed = [piece.crossed for piece in pieces if piece.crossed is not None]
        return cls(
            whole("values"),
            whole("columns"),
            whole("offsets"),
            whole("weight"),
            whole("cluster"),
            whole("scores"),
            ranges,
            reduce(operator.add, (piece.counts for piece in pieces)),
            np.vstack(crossed) if crossed else None,
        )

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def unit(self) -> str:
        return f"labelled {self.kind}"

    def sizes(self, basis: str) -> Sizes:
        n, unscored, _ = self.counts.tolist()
        if basis == "naive":
            return Sizes(n - unscored)
        return Sizes(n if basis == "corrected" else len(self), len(self))

    def units_in(self, group: Ints, size: int) -> Ints:
        """The labelled rows or clusters of each group."""
        if self.cluster is not None:
            group = numbered(self.cluster * size + group)[0] % size
        return np.bincount(group, minlength=size)

    def require(self, fewest: int) -> None:
        """Refuse too few labels, which leaving rows out can bring about."""
        if (units := int(self.units_in(np.zeros(len(self), np.intp), 1)[0])) < fewest:
            raise CalibrantError(
                f"Too few labels: the rows compared have {count(units, self.unit)} for "
                f"{listing(self.scores)}, and a correction needs at least {fewest}. Label more, "
                "chosen at random."
            )

    def require_in_groups(self, units: Ints, describe: Callable[[int], str]) -> None:
        if units.min() < MIN_LABELS_PER_GROUP:
            raise ThinGroups(
                units,
                f"Too few labels: the group {describe(int(units.argmin()))} has "
                f"{count(int(units.min()), self.unit)}, and each group needs at least "
                f"{MIN_LABELS_PER_GROUP}. Label more of its rows.",
            )

    @cached_property
    def fences(self) -> dict[str, Floats]:
        """Those of each variable that has a score beyond them."""
        numeric = (name for name in self.scores if self.values[name].dtype.kind == "f")
        found = {x: np.array([*map(fences, self.scores[x], self.ranges[x])]) for x in numeric}
        return {
            name: x for name, x in found.items() if ((self.ranges[name] - x) * [-1, 1] > 0).any()
        }

    def ends(self, name: str) -> tuple[float, float]:
        """Of the scale of a numeric label.

        Scores that equal the labels share their scale, and may reach values that no label shows.
        """
        (low, high, size), alike = self._span(name), self._agreements[name]
        least, most = self.ranges[name][0].tolist()
        below, above = (min(max(x, 0), _WIDEST_SCALE * size) for x in (low - least, most - high))
        return low - alike * below, high + alike * above

    def _span(self, name: str) -> tuple[float, float, float]:
        """The lowest and highest label, and the size of the scale that they show."""
        labels = self.values[name]
        low, high = float(labels.min()), float(labels.max())
        if is_binary(labels):
            low, high = min(low, 0.0), max(high, 1.0)
        return low, high, high - low if has_spread(low, high) else abs(high)

    @cached_property
    def _agreements(self) -> dict[str, float]:
        """The share of each variable's scores that equal their label."""
        apart = {name: np.abs(own[0] - self.values[name]) for name, own in self.scores.items()}
        return {
            name: np.count_nonzero(gaps <= 1e-6 * self._span(name)[2]) / len(self)
            for name, gaps in apart.items()
        }

    def alternatives(self, name: str, sample: Sample) -> tuple[Values, Floats]:
        """The labels that a variable might have had, and the chance of each."""
        if self.values[name].dtype.kind == "f":
            return other_numbers(self.values[name], self.ends(name), self._agreements[name])
        return other_classes(self.values[name], len(sample.levels(name)), self._agreements[name])

    @property
    def unlabelled(self) -> float:
        return 1 - len(self) / self.counts[0]

    @property
    def unseen(self) -> Unseen:
        n, unscored, labelled = self.counts.tolist()
        # Rule 3 for the rows without a score fades as labels show what they hold.
        added = MISSED_ERRORS * ((unscored - labelled) / n) ** 2 * len(self) / (labelled + 1) ** 3
        return Unseen(self.unlabelled, added, max(self._agreements.values()))

    def relabelling(self, design: Design, sample: Sample) -> Relabelling:
        found = {name: self.alternatives(name, sample) for name in self.scores}
        chance = np.concatenate([own for _, own in found.values()])
        variable = np.array([j for j, (_, own) in enumerate(found.values()) for _ in own])
        # The last copy of the rows stays as it is.
        values = {name: x[None].repeat(len(chance) + 1, 0) for name, x in self.values.items()}
        for position, (name, (others, _)) in enumerate(found.items()):
            values[name][:-1][variable == position] = others[:, None]
        columns = np.array(design({name: x.ravel() for name, x in values.items()}), float)
        columns = columns.reshape(len(columns), -1, len(self))
        changes = columns[:, :-1] - columns[:, -1:]
        changes[~np.isfinite(changes)] = 0
        ordinary = self.columns[~changes.any(axis=(1, 2))]
        sizes = np.array([self._error_size(name, ordinary) for name in found])
        return Relabelling(
            self.columns[:, None] + changes * sizes[variable, None],
            chance,
            variable,
            self.offsets.transpose(1, 0, 2),
            self.weight,
            self.unseen,
        )

    def _error_size(self, name: str, ordinary: Floats) -> float:
        labels = self.values[name]
        if labels.dtype.kind != "f" or not len(ordinary) or not np.isfinite(ordinary).all():
            return 1.0
        x = standardise(np.concatenate([labels[None], ordinary]))[2]
        y, x[0] = x[0].copy(), 1
        slopes, _, rank, _ = np.linalg.lstsq(x.T, y, rcond=1e-9)
        return error_size(y, y - slopes @ x, len(y) - int(rank))


@dataclass(frozen=True)
class Summary(Generic[T]):
    """One pass over a sample: the sums of its scores as they stand, and its labels."""

    sample: Sample
    summarise: Callable[[Sample], tuple[Callable[[Block], T], Callable[[T, T], T]]]
    """Gives the step and the merge of a fold."""
    design: Design

    @property
    def sums(self) -> T:
        return self._both[0]

    @property
    def labels(self) -> Labels:
        assert self._both[1] is not None
        return self._both[1]

    @cached_property
    def working_sample(self) -> Sample:
        """The sample as the working model sees it, with wild scores clipped."""
        limits = self.labels.fences
        return self.sample.derive(partial(_clipped, limits)) if limits else self.sample

    @cached_property
    def working_sums(self) -> T:
        sample = self.working_sample
        return self.sums if sample is self.sample else sample.fold(*self.summarise(sample))

    @cached_property
    def _both(self) -> tuple[T, Labels | None]:
        step, merge = self.summarise(self.sample)
        if not self.sample.measured:
            return self.sample.fold(step, merge), None
        gather = partial(Labels.of, self.design, self.sample.measured)
        sums, pieces = self.sample.fold(
            partial(_side_by_side, step, gather), partial(_merge, merge)
        )
        return sums, replace(Labels.joined(pieces), kind=self.sample.unit)


def _joined(parts: list[Any]) -> Any:
    """Arrays along their last axis, or mappings of them key by key."""
    if isinstance(parts[0], Mapping):
        return {name: _joined([part[name] for part in parts]) for name in parts[0]}
    return None if parts[0] is None else np.concatenate(parts, axis=-1)


def _side_by_side(step: Callable[[Block], T], gather: Callable, block: Block) -> tuple[T, list]:
    return step(block), gather(block)


def _merge(merge: Callable[[T, T], T], first: tuple, second: tuple) -> tuple[T, list]:
    return merge(first[0], second[0]), first[1] + second[1]


def _range(values: Values, least: float) -> tuple[float, float]:
    """`least` is NaN where a score is missing."""
    if values.dtype.kind != "f":
        return 0.0, 0.0
    least = least if least == least else np.fmin.reduce(values, initial=np.inf)
    return least, np.fmax.reduce(values, initial=-np.inf)


def _clipped(limits: Mapping[str, Floats], block: Block) -> Block:
    values, also = dict(block.values), dict(block.also)
    for name, ends in limits.items():
        scores = (values[name], *also.get(name, ()))
        values[name], *others = (np.clip(x, *own) for x, own in zip(scores, ends, strict=True))
        also |= {name: others} if others else {}
    return replace(block, values=values, also=also)
