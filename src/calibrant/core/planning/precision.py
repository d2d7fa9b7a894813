"""How precise a corrected estimate will be, before there are any data.

With N rows and m random labels, its variance is what N labelled rows would give, plus the part
that the scores cannot predict times 1/m − 1/N. Variables are taken as normal, or 0/1, and the
model's errors as unrelated to the outcome. The interval is that of `inference.rules`, averaged
over the errors that the labels may show. ``benchmarks/validity/planning.py`` checks the outcome.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import special

from calibrant.core.arrays import Floats
from calibrant.core.inference.estimate import TINY
from calibrant.core.inference.rules import CORRELATION, MISSED_ERRORS, Uncertainty
from calibrant.core.inference.student import critical

_SLOPES = {"mean": 1, "proportion": 1, "difference": 1, "paired": 2, "correlation": 2}
"""Of the working model."""
_NODES, _WEIGHTS = special.roots_hermitenorm(7)
_NODES, _WEIGHTS = _NODES[:, None], _WEIGHTS[:, None] / _WEIGHTS.sum()


def unpredicted(q: float, r: float) -> float:
    """The share of a correlation's variance that the scores cannot stand in for."""
    left = (1 - q**2) / (1 - (q * r) ** 2)
    return left * (1 - r**2 * left / 2)


@dataclass(frozen=True, kw_only=True)
class PlannedStudy:
    """A study to come, apart from its numbers of rows and labels, which may be arrays."""

    kind: str
    """``"correlation"``, ``"mean"``, ``"proportion"``, the ``"difference"`` of two of some equal
    `groups`, or a ``"paired"`` difference, of which a row is a pair."""
    q: float
    r: float = 0.0
    sd: float = 1.0
    """Of one row's gold, or of a pair's difference. It is the unit of `error` and `reach`."""
    proportion: float | None = None
    """The share of ones, where the gold is 0 or 1."""
    groups: int = 1
    cluster_size: float = 1.0
    icc: float = 0.0
    whole_clusters: bool = False
    level: float = 0.95

    def width(self, n: float, n_gold: float) -> float:
        return self.widths(n, n_gold).item()

    def widths(self, n: Any, n_gold: Any) -> Floats:
        """The mean width of the corrected interval."""
        return self._on_scale(self.reach(n, n_gold, (1 - self.level) / 2))

    def reach(self, n: Any, n_gold: Any, beyond: float) -> Floats:
        """The mean distance to an end of the interval that leaves this much `beyond` it."""
        outcomes = self._normal_outcomes if self.proportion is None else self._binary_outcomes
        chances, spread = outcomes(n, n_gold)
        quantile = -special.stdtrit(spread.df, beyond)
        return (chances * spread.reaches(quantile)).sum(axis=(0, 1, 2)) / 2

    def threshold(self, n: float, n_gold: float, beyond: float) -> float:
        """The t, on `df` degrees of freedom, that an estimate must pass to be significant."""
        mean_root = 1 - 1 / (4 * self.df(n, n_gold))  # of a variance's estimate, over the true one
        return self.reach(n, n_gold, beyond).item() / (mean_root * self.error(n, n_gold))

    def width_of_labels(self, n_gold: Any) -> Any:
        """The width of the textbook interval from labels alone, with no model."""
        n = n_gold / self.design_effect if self.whole_clusters else n_gold
        units = n_gold / self.cluster_size if self.whole_clusters else n_gold
        if self.kind == "correlation" and not self.whole_clusters:
            return self._on_scale(critical(self.level, math.inf) / (n - 3) ** 0.5)
        c = special.stdtrit(
            units - self.groups - (self.kind == "correlation"), 0.5 + self.level / 2
        )
        if self.kind == "proportion":
            return 2 * c * (self.sd**2 / n + (c / (2 * n)) ** 2) ** 0.5 / (1 + c**2 / n)
        return self._on_scale(c * (self._variance / n) ** 0.5)

    def error(self, n: float, n_gold: float) -> float:
        """The standard error; for a correlation, that of Fisher's z."""
        return math.sqrt(sum(self._parts(n, n_gold)))

    def df(self, n: Any, n_gold: Any) -> Any:
        """The labels' and all the units', weighted by their parts of the variance."""
        whole, labelled = self._parts(n, n_gold)
        units = self.labelled_units(n, n_gold)
        if self.kind == "correlation":  # labels far out on the other variable weigh more
            units = units / (1 + 1.5 * self._tails)
        noise = labelled / np.maximum(units - self.groups - 1, 1)
        noise += whole / np.maximum(n / self.cluster_size - self.groups, 1)
        return (whole + labelled) / noise

    def labelled_units(self, n: Any, n_gold: Any) -> Any:
        """The clusters, or without any the rows, that will hold a label."""
        if self.whole_clusters or self.cluster_size == 1:
            return n_gold / self.cluster_size
        missed = special.log1p(-np.minimum(n_gold / n, 1))
        return -np.maximum(n, n_gold) / self.cluster_size * np.expm1(self.cluster_size * missed)

    @property
    def design_effect(self) -> float:
        """How much clusters multiply a variance. A correlation's rests on both its variables."""
        shared = self.icc**2 if self.kind == "correlation" else self.icc
        return 1 + (self.cluster_size - 1) * shared

    @property
    def _variance(self) -> float:
        """Of the estimate from one labelled row, in units of `sd`."""
        return 2.0 * self.groups if self.kind == "difference" else 1.0

    @property
    def _tails(self) -> float:
        """What a labelled unit keeps of one row's excess kurtosis."""
        return 1 / self.cluster_size if self.whole_clusters else 1.0

    def _parts(self, n: Any, n_gold: Any) -> tuple[Any, Any]:
        """The variance if every row had a label, and what the missing labels add to it."""
        left = unpredicted(self.q, self.r) * (self.design_effect if self.whole_clusters else 1)
        fitting = 1 + _SLOPES[self.kind] / self.labelled_units(n, n_gold)
        whole = self.design_effect / (n - 3 * (self.kind == "correlation"))
        return self._variance * whole, self._variance * left * fitting * (1 / n_gold - 1 / n)

    def _normal_outcomes(self, n: Any, n_gold: Any) -> tuple[Floats, Uncertainty]:
        """The chance of each spread and skew that the labels may show, and what follows.

        Both are by spread, skew and size of study.
        """
        (whole, labelled), units = self._parts(n, n_gold), self.labelled_units(n, n_gold)
        half, skew = np.maximum(units - self.groups - 1, 1) / 2, _NODES * (6 / units) ** 0.5
        effect = self.groups * _wrong_label(n_gold, None) / n_gold
        if self.kind == "correlation":
            # Its influence is a product of normals, whose kurtosis is 9. The jackknife's excess
            # is from the benchmark.
            half, labelled = half / (1 + 3 * self._tails), labelled * (1 + 3 * self._tails / units)
            skew, effect = 0.0, _wrong_label(n_gold, self.r) / n_gold
            effect *= CORRELATION.stretch(math.atanh(self.r), MISSED_ERRORS * effect)
        shown = labelled * special.gammaincinv(half, special.ndtr(_NODES))[:, None] / half
        third, effect = shown**1.5 * skew / units**0.5, effect * (1 - n_gold / n)
        chances = _WEIGHTS[:, None] * (1.0 if self.kind == "correlation" else _WEIGHTS)
        return chances, Uncertainty.corrected(whole + shown, self.df(n, n_gold), effect, third)

    def _binary_outcomes(self, n: Any, n_gold: Any) -> tuple[Floats, Uncertainty]:
        """The same for each count of errors upward and downward. A good model may show none."""
        whole, labelled = self._parts(n, n_gold)
        counts, chances = _poisson(expected := n_gold * self.sd**2 * (1 - self.q))
        ups, downs = counts[:, None], counts
        missed = (1 - self.q) * (0.5 if self.kind == "paired" else self.proportion or 0)
        up, down = 1 - missed, self.q + missed  # the residual of each kind of error
        unit = np.sqrt(labelled / np.maximum(expected * (up + down), TINY))
        shown = (ups - expected) * up**2 + (downs - expected) * down**2 + expected * (up + down)
        third = unit**3 * (ups * up**3 - downs * down**3)
        effect = (1 / n_gold - 1 / n) / self.sd
        return chances[:, None] * chances, Uncertainty.corrected(
            whole + unit**2 * np.maximum(shown, 0), self.df(n, n_gold), effect, third
        )

    def _on_scale(self, reach: Any) -> Any:
        if self.kind == "proportion":
            assert self.proportion is not None
            return sum(
                np.minimum(reach * self.sd, x) for x in (self.proportion, 1 - self.proportion)
            )
        if self.kind != "correlation":
            return 2 * reach * self.sd
        # Averaged over where the estimate may fall, by the three-point Gauss–Hermite rule.
        step = math.sqrt(3) / critical(self.level, math.inf)
        ends = np.multiply.outer(reach, [1, 1 - step, 1 + step, -1, -1 - step, -1 + step])
        return np.tanh(math.atanh(self.r) + ends) @ [4, 1, 1, -4, -1, -1] / 6


def _wrong_label(labels: Any, r: float | None) -> Any:
    """`LabelEffects.typical` of a normal label: on a mean, or on the z of a correlation `r`."""
    (square, end_square), (size, end_size) = _changes(r).tolist()
    return (labels * square + 2 * end_square) / (labels * size + 2 * end_size)  # an end is a label


@lru_cache
def _changes(r: float | None) -> Floats:
    """The mean square and size of a label's change, to another label and to an end of the scale."""
    grid = special.ndtri((np.arange(40) + 0.5) / 40)
    grid /= grid.std()
    other, label, noise = np.meshgrid(grid, grid, grid, indexing="ij")
    change = other - label
    if r is not None:
        change *= math.sqrt(1 - r**2)  # as `relabelling.error_size` has it
        outcome = r * label + math.sqrt(1 - r**2) * noise
        change = change * (outcome - r * (label + change / 2)) / (1 - r**2)
    return np.array([[power.mean(), power[[0, -1]].mean()] for power in (change**2, abs(change))])


def _poisson(mean: Any) -> tuple[Floats, Floats]:
    """Counts and chances that stand for a Poisson distribution: the Gauss–Charlier rule."""
    order = np.arange(len(_NODES))
    below = np.sqrt(np.reshape(mean, (-1, 1, 1)) * np.diag(order[1:], -1))
    counts, vectors = np.linalg.eigh(np.diag(order) + below)
    return np.maximum(mean + counts.T, 0), vectors[:, 0].T ** 2
