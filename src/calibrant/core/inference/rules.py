"""Intervals and tests of single values. These are all the small-sample rules that they follow.

1. The variance is the sum of the squared influences of the independent units.
2. The quantile is Student's, on Satterthwaite's degrees of freedom.
3. Labels that show no error do not rule out three (Hanley and Lippman-Hand 1983), so a corrected
   interval reaches at least as far as three wrong labels would move the estimate. Errors among
   lightly weighted labels do not vouch for the heavy ones, whose extra effect is added.
4. A corrected interval judges each value on the side of its skew by the larger variance that the
   estimate would have there, as Wilson's interval does.
5. A share that needs no correction has Wilson's interval.

``benchmarks/validity`` shows what each of them earns and costs.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from calibrant.core.arrays import Floats, between
from calibrant.core.inference.estimate import TINY, Estimate
from calibrant.core.inference.noncentral import noncentrality_interval
from calibrant.core.inference.shares import effective_size, wilson
from calibrant.core.inference.student import Inference

MISSED_ERRORS = 3.0
"""The rule of three."""
# These five are set by ``python -m benchmarks.validity grid cases``.
_BOUND_DF = 6.0  # Student's tails allow for a variance near zero, which rule 3 excludes
_SKEW_GAIN = 2.0  # a sample shows only part of the skew of a long tail
_CHANCE_SKEW = 2.0  # the squared skewness of the influences that is half believed
_MOST_SKEW = 0.5  # of an estimate, so that one odd label cannot stretch an interval far
_MOST_STRETCH = 2.0  # of a standard error, far from the estimate; no 95% interval needs more
_LARGEST_R = 1 - 2**-53
_USUAL_Z = float(special.ndtri(0.975))


@dataclass(frozen=True)
class Scale:
    """The range of a quantity, and the scale on which it is estimated."""

    low: float = -np.inf
    high: float = np.inf
    fisher: bool = False
    """Whether the estimate is the Fisher's z of the quantity, over `pole`."""
    pole: float = 1.0

    def link(self, values: Any) -> Any:
        return _atanh(values / self.pole) if self.fisher else values

    def inverse(self, values: Any) -> Any:
        values = np.tanh(values) * self.pole if self.fisher else values
        return between(values, self.low, self.high)

    def slope(self, values: Any) -> Any:
        """That of `inverse`, at these values of the quantity."""
        return self.pole - values * values / self.pole if self.fisher else 1.0

    def stretch(self, at: Any, step: Any) -> Any:
        """The part that remains of a `step` that was linearised `at` an estimate.

        Wrong labels move a correlation in proportion to their number, and its Fisher's z by less.
        """
        if not self.fisher:
            return 1.0
        r = np.abs(np.tanh(at))
        moved = np.abs(at) - _atanh(r - step * (1 - r * r))
        return between(moved / (step + TINY), 0, 1)


def _atanh(values: Any) -> Any:
    return np.arctanh(between(values, -_LARGEST_R, _LARGEST_R))


NUMBER = Scale()
SHARE = Scale(0.0, 1.0)
DIFFERENCE_OF_SHARES = Scale(-1.0, 1.0)
CORRELATION = Scale(-1.0, 1.0, fisher=True)


class Hypothesis(NamedTuple):
    """What is asked of a value: an interval, and a test where there is a `null`."""

    level: float | Floats = 0.95
    alternative: str = "two-sided"
    null: float | None = None


@dataclass(frozen=True)
class Uncertainty:
    """The variance of each value of an estimate, as a function of the true value."""

    seen: Floats
    df: Floats
    least: Floats | float = 0.0
    """What the errors that the labels may have missed give alone."""
    slope: Floats | float = 0.0
    """How fast the variance grows with the true value."""
    added: Floats | float = 0.0
    """How much it grows at least, by errors that heavily weighted labels may have missed."""

    @classmethod
    def of(cls, estimate: Estimate, scale: Scale = NUMBER) -> "Uncertainty":
        if (labels := estimate.labels) is None:
            return cls(estimate.variance, estimate.df)
        unlabelled, unscored, agreement = labels.unseen
        stretch = scale.stretch(estimate.values, MISSED_ERRORS * labels.typical * estimate.unit)
        seen = estimate.variance + unscored * labels.squares * stretch**2
        # An error may hide in a row without a label. It may also be of a kind that the whole table
        # lacks, which matters only where hardly anything varies, as with a very rare class.
        one = labels.typical * stretch
        lacking = _giving_way(MISSED_ERRORS * one * (1 - unlabelled), seen)
        effect = one * unlabelled + lacking / MISSED_ERRORS
        second, third = estimate.components[0].power_sums
        third = third * labels.skewed
        if scale.fisher:  # it has taken out the skew of normal data, but not that of rare errors
            third = agreement * (third + 4 * np.tanh(estimate.values) * second**2 * estimate.unit)
        heavy = agreement and agreement * (1 - labels.design_effect**-2)
        return cls.corrected(seen, estimate.df, effect, third, heavy)

    @classmethod
    def corrected(
        cls, seen: Any, df: Any, effect: Any, third: Any = 0.0, heavy: Any = 0.0
    ) -> "Uncertainty":
        """From the variance and third cumulant seen, and the `effect` of one missed error.

        `heavy` is the part of its square that unequal weights bring, where errors are rare events.
        """
        skew = third / (seen**1.5 + TINY)
        shown = skew**2 * np.minimum(df, 1e15)
        skew = between(_SKEW_GAIN * skew * shown / (shown + _CHANCE_SKEW), -_MOST_SKEW, _MOST_SKEW)
        bound = np.square(MISSED_ERRORS * effect) + TINY
        df = df + _BOUND_DF * bound / np.maximum(bound, seen * _USUAL_Z**2)
        reach = _giving_way(MISSED_ERRORS * effect, seen)
        least = np.square(reach / special.stdtrit(df, 0.975))
        return cls(seen, df, least, skew * np.sqrt(seen), MISSED_ERRORS * heavy * effect**2)

    @cached_property
    def variance(self) -> Floats:
        return np.maximum(self.seen, self.least)

    @cached_property
    def error(self) -> Floats:
        return np.sqrt(self.variance)

    @property
    def _is_constant(self) -> bool:
        return isinstance(self.slope, float) and not self.slope

    def variance_at(self, gap: Floats) -> Floats:
        """The variance if the true value lay `gap` above the estimate."""
        if self._is_constant:
            return self.variance
        growth = between(self.slope * gap, 0, (_MOST_STRETCH**2 - 1) * self.seen)
        return np.maximum(self.seen + np.maximum(growth, self.added), self.least)

    def reaches(self, critical: Floats) -> Floats:
        """The gaps below and above that are `critical` standard errors, by the variance there."""
        if self._is_constant:
            return np.array([critical * self.error] * 2)
        lean, error = critical * self.slope / 2, np.sqrt(self.seen)
        half = np.maximum([-lean, lean], 0)
        root = np.minimum(half + np.hypot(half, error), _MOST_STRETCH * error)
        return critical * np.maximum(root, np.sqrt(np.maximum(self.seen + self.added, self.least)))


def _giving_way(reach: Any, seen: Any) -> Any:
    """What is left of the `reach` of rule 3, as the rows show a variance of their own."""
    return np.maximum(reach * reach - seen, 0) / np.sqrt(reach * reach + TINY)


def infer(estimate: Estimate, asked: Hypothesis, scale: Scale = NUMBER) -> list[Inference]:
    """The interval and test of each value. A value without spread has no test."""
    if scale == SHARE and estimate.labels is None:
        return _plain_shares(estimate, asked)
    spread, unit, alternative = Uncertainty.of(estimate, scale), estimate.unit, asked.alternative
    beyond = (1 - asked.level) / (2 if alternative == "two-sided" else 1)
    below, above = reaches = spread.reaches(-special.stdtrit(spread.df, beyond))
    if alternative != "two-sided":
        reaches[int(alternative == "greater")] = np.inf
    ends = np.array([estimate.value, estimate.value - below, estimate.value + above])
    value, low, high = scale.inverse(estimate.origin + unit * ends)
    error = unit * spread.error * scale.slope(value)
    if asked.null is None:
        statistic = p = value * np.nan
    else:
        statistic = t_statistics(estimate, spread, scale.link(asked.null))
        p = tails(statistic, spread.df, alternative)
    columns = np.array([value, error, low, high, statistic, spread.df, p])
    if estimate.loose is not None:
        columns[1:, estimate.loose] = np.nan
    return [_inference(*row) for row in columns.T.tolist()]


def t_statistics(estimate: Estimate, spread: Uncertainty, null: float) -> Floats:
    """How far each value lies from `null`, in the standard errors that it would have there."""
    gap = (null - estimate.origin) / estimate.unit - estimate.value
    variance = spread.variance_at(gap)
    return np.where(spread.variance > 0, -gap / np.sqrt(variance + TINY), np.nan)


def tails(statistic: Floats, df: Floats, alternative: str = "two-sided") -> Floats:
    if alternative == "two-sided":
        return 2 * special.stdtr(df, -np.abs(statistic))
    return special.stdtr(df, statistic if alternative == "less" else -statistic)


def standardised(difference: Estimate, deviation: float, asked: Hypothesis) -> Inference:
    """A difference of independent rows over their standard deviation: the noncentral t interval."""
    error, df = math.sqrt(difference.variance.item()) * difference.unit.item(), difference.df.item()
    t, unit = difference.values.item() / error, error / deviation
    low, high = noncentrality_interval(
        t, df, level=float(asked.level), alternative=asked.alternative
    )
    return Inference(t * unit, unit * math.hypot(1, t / math.sqrt(2 * df)), low * unit, high * unit)


def _plain_shares(estimate: Estimate, asked: Hypothesis) -> list[Inference]:
    shares, variances = np.clip(estimate.values, 0, 1), estimate.variance * estimate.unit**2
    sizes = effective_size(shares, variances, estimate.df)
    binomial = np.isclose(sizes, estimate.df + 1)
    level, alternative, found = float(asked.level), asked.alternative, []
    for j, (share, n) in enumerate(zip(shares.tolist(), sizes.tolist(), strict=True)):
        one = wilson(share, n, np.inf, level=level, alternative=alternative, null=asked.null)
        if estimate.loose is not None and estimate.loose[j]:
            one = Inference(share, None, np.nan, np.nan)
        elif not binomial[j]:
            one = one._replace(std_error=float(np.sqrt(variances[j])))
        found.append(one)
    return found


def _inference(value: float, error: float, low: float, high: float, *test: float) -> Inference:
    known, statistic, df, p = [x if x == x else None for x in (error, *test)]
    return Inference(value, known, low, high, statistic, df if test[1] <= 1e14 else None, p)
