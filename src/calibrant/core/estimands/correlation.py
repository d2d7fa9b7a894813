"""Pearson correlations as functions of a design's moments, and their intervals on Fisher's z."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from calibrant.core.arrays import Bools, Floats, between, centre_and_scale
from calibrant.core.correction.moments import Moments, Statistic
from calibrant.core.correction.relabelling import tied
from calibrant.core.inference.estimate import Component, Estimate
from calibrant.core.inference.rules import CORRELATION, MISSED_ERRORS, Hypothesis, Scale, infer
from calibrant.core.inference.student import Inference, tail
from calibrant.core.resampling.ranks import midranks

_NO_VARIANCE = 1e-14  # of a standardised column
_PERFECT = 1 - 1e-13
# These two are set by ``python -m benchmarks.validity audit``.
_HIGH = 0.5
_COUNTED_DF = 20.0
_SKEW_FADES = 4  # set by ``python -m benchmarks.validity rare_classes``


def correlation(cov: Floats, i: int = 0, j: int = 1, most: float = 1.0) -> Floats:
    """The correlation of two columns in each of a batch of covariances; 0 if either is constant."""
    first, second = cov[:, i, i], cov[:, j, j]
    spread = np.sqrt(np.where(np.minimum(first, second) > _NO_VARIANCE, first * second, np.inf))
    return between(cov[:, i, j] / spread, -most, most)


def partial_correlation(cov: Floats) -> Floats:
    """The correlation of the first two columns given the third."""
    given = cov[:, :, 2] / np.sqrt(np.maximum(cov[:, 2, 2], _NO_VARIANCE))[:, None]
    return correlation(cov - given[:, :, None] * given[:, None, :])


def fisher(r: Floats | float) -> Floats:
    """Fisher's z, kept finite."""
    return CORRELATION.link(r)


def pearson(moments: Moments, i: int = 0, j: int = 1) -> Statistic:
    """Fisher's z of the correlation of two columns."""

    def function(mean: Floats, cov: Floats) -> Floats:
        r = correlation(cov, i, j)
        return fisher(np.where(np.abs(r) > _PERFECT, np.sign(r), r))[:, None]

    def defined(mean: Floats, cov: Floats) -> Bools:
        variances = np.diagonal(cov, axis1=1, axis2=2)
        varies = variances > 1e-13 * (variances + mean**2) + _NO_VARIANCE
        return np.all(varies, axis=1, keepdims=True)

    return _FishersZ(function, defined=defined)


class _FishersZ(Statistic):
    def in_units(self, estimate: Estimate) -> Estimate:
        """Where classes nearly always match, 1 − |r| follows the count of a few rare events.

        Deleting one of so few overstates its influence on z, without bound if it is the only one,
        so that is linearised. And the error of a count's logarithm is known better than its
        degrees of freedom would say.
        """
        (own, *rest), r = estimate.components, float(np.tanh(estimate.value[0]))
        if abs(r) <= _HIGH or not (ties := tied(np.tanh(own.influence[:, 0]))):
            return estimate
        counted, sign = ties * (abs(r) - _HIGH) / (1 - _HIGH), np.sign(r)
        outward = np.maximum(-sign * own.influence, 0)
        excess = outward + np.expm1(-2 * counted * outward) / (2 * counted)
        own = replace(
            own, influence=own.influence + sign * excess, lost=own.lost - _COUNTED_DF * counted
        )
        return replace(estimate, components=(own, *rest))


def fishers_scale(beyond: float) -> Scale:
    """With its poles this far beyond ±1."""
    return replace(CORRELATION, pole=1 + max(beyond, 1e-12))


@dataclass(frozen=True)
class CorrectedPearson(Statistic):
    """Fisher's z of a corrected correlation, with its poles one wrong label beyond ±1.

    Classes or ratings that match the other column on every labelled row would otherwise leave no
    doubt at all. Influences and effects stay in units of the correlation.
    """

    tied: float = 0.0
    """The share of the labels that equal another. Continuous ones keep the poles at ±1."""
    rarity: float = 0.0
    """See `rarity`."""

    @classmethod
    def of(cls, tied: float, rarity: float) -> Self:
        # Corrected moments can take a correlation past ±1, where it still has to vary.
        return cls(lambda _, cov: correlation(cov, most=2.0)[:, None], tied=tied, rarity=rarity)

    def scale(self, estimate: Estimate) -> Scale:
        assert estimate.labels is not None
        return fishers_scale(self.tied * estimate.labels.typical.item())

    def in_units(self, estimate: Estimate) -> Estimate:
        labels = estimate.labels
        assert labels is not None
        # A missed row of a rare class also adds to the variance that r is divided by. And the
        # influences of three labels or fewer are lopsided by chance, which tells nothing of r.
        changes = labels.changes / np.sqrt(1 + self.rarity)
        skewed = 1 / (1 + (MISSED_ERRORS * self.rarity) ** _SKEW_FADES)
        estimate = replace(estimate, labels=replace(labels, changes=changes, skewed=skewed))
        scale, r = self.scale(estimate), between(estimate.value, -1, 1)
        z, slope, (labelled, *rest) = scale.link(r), scale.slope(r), estimate.components
        # The labelled units are few, so their jackknife is of z itself.
        without = scale.link(between(r - labelled.influence, -1, 1))
        labelled = replace(labelled, influence=(z - without) * slope)
        return replace(estimate, value=z * slope, components=(labelled, *rest), unit=1 / slope)


def rarity(labels: Floats, weight: Floats) -> float:
    """The share by which one more label of a rare class would raise the labels' variance.

    It is their squared skewness over their number: near 1/k for a class with k labels, and near 0
    for even classes. A long tail of continuous labels does not count.
    """
    if not (ties := tied(labels)):
        return 0.0
    centre, scale = centre_and_scale(labels)
    shares, own = weight / weight.sum(), (labels - centre) / scale
    own -= shares @ own
    skewness = shares @ own**3 / (shares @ own**2 + _NO_VARIANCE) ** 1.5
    return float(ties * skewness**2 / len(labels))


def rough_correlation(i: int = 0, j: int = 1, given: int | None = None) -> Statistic:
    """A correlation or a partial one, as a ratio, where the variances are only roughly known."""

    def parts(cov: Floats) -> tuple[Floats, Floats]:
        if given is not None:
            cov = cov * cov[:, [[given]], [[given]]] - cov[:, :, [given]] * cov[:, [given]]
        return cov[:, i, j], np.sqrt(
            np.maximum(cov[:, i, i], 1e-60) * np.maximum(cov[:, j, j], 1e-60)
        )

    return Statistic(
        lambda _, cov: np.divide(*parts(cov))[:, None], denominator=lambda cov, _: parts(cov)[1]
    )


def means(moments: Moments) -> Statistic:
    return Statistic(lambda mean, _: mean, np.diag(moments.scale), moments.centre)


def attainable(first: Inference, second: Inference) -> tuple[float, float]:
    """Fréchet's bounds on the correlation of two 0/1 columns whose shares have these intervals."""
    shares = [[one.conf_low, one.conf_high] for one in (first, second)]
    (a, b), (c, d) = special.logit(np.clip(shares, 1e-15, 1 - 1e-15))
    return -float(np.exp(-max(a + c, -b - d, 0) / 2)), float(np.exp(-max(a - d, c - b, 0) / 2))


def constant(moments: Moments) -> list[int]:
    """The columns that have no spread."""
    return [j for j, x in enumerate(moments.whole[1][0].diagonal().tolist()) if x <= _NO_VARIANCE]


def from_fisher(r: float, error: float, asked: Hypothesis) -> Inference:
    """The normal interval and test of `r`, from the standard error of its Fisher's z."""
    estimate = Estimate.of(fisher(np.array([r])), Component(np.array([[min(error, 1e9)]]), np.inf))
    found = infer(estimate, asked, CORRELATION)[0]._replace(estimate=r)
    return found if np.isfinite(error) else found._replace(std_error=None)


def textbook(r: float, n: int, asked: Hypothesis, variance: float = 1.0) -> Inference:
    """Fisher's interval for normal rows, with the exact t test of zero or else his z test."""
    found = from_fisher(r, np.sqrt(variance / (n - 3)) if n > 3 else np.inf, asked)
    if asked.null != 0:
        return found
    t = r * np.sqrt((n - 2) / (1 - r**2)) if abs(r) < 1 else r * np.inf
    return found._replace(statistic=t, df=n - 2, p_value=tail(t, n - 2, asked.alternative))


def perfect(r: float, values: Floats, units: int, asked: Hypothesis) -> Inference | None:
    """Classes that match in every one of some units do not rule out a few mismatches.

    Their count is Poisson's. None unless `r` is ±1 and these `values` of one column have ties.
    """
    if abs(r) < _PERFECT or not (ties := tied(values)):
        return None
    shares = np.unique(values, return_counts=True)[1] / len(values)
    sign, sides = float(np.sign(r)), 2 if asked.alternative == "two-sided" else 1
    if asked.alternative == ("less" if sign > 0 else "greater"):
        return Inference(sign, 0.0, -1.0, 1.0, p_value=1.0)
    expected = units * (1 - shares @ shares) / ties  # mismatches, for each 1 − |r|
    least = max(1 + float(np.log((1 - asked.level) / sides) / expected), -1.0)
    low, high = sorted([sign, sign * least])
    p = sides * float(np.exp(-expected * (1 - sign * (asked.null or 0))))
    return Inference(sign, 0.0, low, high, p_value=min(p, 1.0))


def exact_spearman(x: Floats, y: Floats, alternative: str) -> float:
    """The p-value of a rank correlation among all orders of a few rows."""
    products = np.array(list(itertools.permutations(midranks(x)))) @ midranks(y)
    tails = {"less": np.mean(products <= products[0]), "greater": np.mean(products >= products[0])}
    return float(tails.get(alternative, min(2 * min(tails.values()), 1)))


def disattenuated(
    rho: Inference,
    accuracies: list[tuple[float, float]],
    *,
    level: float,
    alternative: str,
    null: float,
) -> Inference:
    """`rho` over the product of published correlations with gold, each with its sample size.

    The interval is that of the ratio of their Fisher-z confidence distributions, cut to [−1, 1].
    Each q is known to be positive, so its distribution is cut at zero.
    """
    quantiles = (np.arange(400) + 0.5) / 400
    product = np.ones(1)
    for q, n in accuracies:
        spread = 1 / np.sqrt(n - 3)
        negative = special.ndtr(-fisher(q) / spread)
        drawn = np.tanh(fisher(q) + spread * special.ndtri(negative + (1 - negative) * quantiles))
        product = np.quantile(np.outer(product, drawn), quantiles)
    error = (rho.std_error or 0.0) / max(1 - rho.estimate**2, 1e-300) or 1e-300

    def below(r: Floats) -> Floats:
        z = (fisher(np.outer(r, product)) - fisher(rho.estimate)) / error
        return (special.ndtr(z) if rho.df is None else special.stdtr(rho.df, z)).mean(axis=1)

    beyond = (1 - level) / (2 if alternative == "two-sided" else 1)
    wanted, ends, step = np.array([beyond, 1 - beyond, 0.158655, 0.841345]), np.zeros(4), 0.5
    for _ in range(40):
        ends, step = ends + np.where(below(ends) < wanted, step, -step), step / 2
    ends = np.where(np.abs(ends) > 1 - 1e-11, np.sign(ends), ends)
    less = float(below(np.array([null]))[0])
    p = {"greater": less, "less": 1 - less, "two-sided": 2 * min(less, 1 - less)}[alternative]
    estimate = float(np.clip(rho.estimate / np.prod([q for q, _ in accuracies]), -1, 1))
    low = -1.0 if alternative == "less" else min(ends[0], estimate)
    high = 1.0 if alternative == "greater" else max(ends[1], estimate)
    return Inference(estimate, (ends[3] - ends[2]) / 2, low, high, p_value=p)
