"""Splitting a budget between rows, which a model scores, and labels."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calibrant.core.arrays import Floats
from calibrant.core.limits import MIN_LABELLED_UNITS
from calibrant.core.planning.precision import PlannedStudy
from calibrant.core.solving import first_real, first_whole, first_within

MOST_ROWS = 10**12
_EVEN = np.linspace(0, 1, 25)
_DENSE_AT_ENDS = np.sin(np.linspace(0, np.pi / 2, 41)) ** 2  # the best may be few labels, or all


def labels_range(design: PlannedStudy, n: float) -> tuple[int | None, int]:
    """The fewest labels among `n` rows that allow a correction, and the step from there."""
    step = round(design.cluster_size) if design.whole_clusters else 1
    if design.whole_clusters or design.cluster_size == 1:
        fewest = MIN_LABELLED_UNITS * step
        return (fewest if fewest <= n else None), step
    found = first_whole(
        lambda m: design.labelled_units(n, m) >= MIN_LABELLED_UNITS, MIN_LABELLED_UNITS, int(n)
    )
    return found, step


@dataclass(frozen=True)
class Costs:
    """A labelled row costs `row` and `label`; any other row costs `row`."""

    design: PlannedStudy
    row: float
    label: float
    most_rows: int = MOST_ROWS

    def rows(self, budget: float, n_gold: Any) -> Any:
        """The rows, in whole clusters, that the budget buys besides these labels."""
        left = budget * (1 + 1e-12) - n_gold * self.label
        rows = np.minimum(left / self.row if self.row else np.inf, self.most_rows)
        size = self.design.cluster_size
        return np.floor(rows // size * size) * (left >= 0)

    def curve(self, budget: float) -> tuple[Floats, Floats]:
        """Numbers of labels, from the fewest allowed to the most affordable, and their widths."""
        most = self.most_labels(budget) // self._step
        if most < MIN_LABELLED_UNITS:
            return np.empty(0), np.empty(0)
        return self._widths(budget, MIN_LABELLED_UNITS, most, _DENSE_AT_ENDS)

    def most_labels(self, budget: float) -> int:
        return min(int(budget * (1 + 1e-12) / (self.row + self.label)), self.most_rows)

    def best(self, budget: float) -> tuple[int | None, float]:
        """The number of labels that gives the narrowest interval, and its width."""
        labels, widths = self.curve(budget)
        found: tuple[int | None, float] = None, math.inf
        while len(labels):
            at = int(widths.argmin())
            found = found if found[1] < widths[at] else (int(labels[at]), float(widths[at]))
            around = labels[max(at - 1, 0) : at + 2] / self._step
            if around[-1] - around[0] < len(around) or len(around) == len(labels):
                break
            labels, widths = self._widths(budget, around[0], around[-1], _EVEN)
        return found

    def cheapest(self, width: float) -> float | None:
        """The smallest budget that reaches a width, to four digits or a 64th of a labelled row."""
        part, target = (self.row + self.label) / 64, min(width, sys.float_info.max)
        fewest, most = 64 * MIN_LABELLED_UNITS * self._step, 64 * self.most_rows
        parts = first_within(lambda k: self.best(k * part)[1], target, fewest, most, slack=1e-4)
        return parts and parts * part

    def labels_alone(self, width: float) -> float:
        """What labels alone would cost for the same width."""
        fewest = 4 * (self.design.cluster_size if self.design.whole_clusters else 1)
        labels = first_real(lambda m: self.design.width_of_labels(m) <= width, fewest, 1e30)
        return (labels or 1e30) * (self.row + self.label)

    @cached_property
    def _step(self) -> int:
        return labels_range(self.design, self.most_rows)[1]

    def _widths(self, budget: float, low: float, high: float, at: Floats) -> tuple[Floats, Floats]:
        """Those of some numbers of steps that leave enough for rows, and the width with each."""
        labels = np.unique(np.rint(low + (high - low) * at)) * self._step
        rows = self.rows(budget, labels)
        units = self.design.labelled_units(np.maximum(rows, labels), labels)
        enough = (rows >= labels) & (units >= MIN_LABELLED_UNITS - 1e-9)
        return labels[enough], self.design.widths(rows[enough], labels[enough])
