"""The sphere of score vectors that share one accuracy, and the chance of a wrong sign on it.

Centred unit vectors whose correlation with the gold is q form an (n−3)-sphere of radius
√(1−q²) (Whitehill and Ramakrishnan, 2019).
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from calibrant.core.arrays import Floats

_BATCH = 2_048


def unit(vector: Floats) -> Floats:
    """Centre the last axis and bring it to length 1."""
    centred = vector - vector.mean(axis=-1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=-1, keepdims=True)


def sample(gold: Floats, q: ArrayLike, size: int, rng: np.random.Generator) -> Floats:
    """`size` score vectors drawn uniformly from those whose correlation with `gold` is `q`."""
    axis, accuracy = unit(gold), np.asarray(q, dtype=np.float64)[..., None]
    noise = rng.standard_normal((size, len(gold)))
    error = unit(noise - np.outer(noise @ axis, axis))
    return accuracy * axis + np.sqrt(1 - accuracy**2) * error


def bounds(rho: float, *accuracies: float) -> tuple[float, float]:
    """The range of the true correlation, given the naive one and each instrument's accuracy.

    With one instrument this is Glass and Collins's qρ ± √((1−q²)(1−ρ²)). Correlations are cosines
    of angles on a sphere, where no side of a polygon is longer than the others together.
    """
    angles = np.arccos([rho, *accuracies])
    low, high = angles[0], angles[0]
    for angle in angles[1:]:
        nearest = max(low - angle, angle - high, 0.0)
        turn = np.clip(np.pi - angle, low, high) + angle
        low, high = nearest, min(turn, 2 * np.pi - turn)
    return float(np.cos(high)), float(np.cos(low))


def link(q: ArrayLike, rho: float, r: ArrayLike) -> Floats:
    """The error link e at which a true correlation `r` shows as `rho`."""
    q, r = np.asarray(q), np.asarray(r)
    return (rho - q * r) / np.sqrt((1 - q**2) * (1 - r**2))


def fixed_risk(n: Floats, q: Floats, r: Floats) -> Floats:
    """The chance of a wrong sign where the accuracy is exactly `q`, which may be negative."""
    signal, room = (q * r) ** 2, (1 - q**2) * (1 - r**2)
    reached = np.where(signal > room, 1.0, signal / np.where(room > 0, room, 1))
    beyond = np.where(n > 3, special.betaincc(0.5, np.maximum(n - 3, 1e-300) / 2, reached), 1.0)
    risk = np.where(signal > room, 0.0, beyond / 2)
    return np.where(q < 0, 1 - risk, risk)


def population_risk(n: Floats, q: Floats, r: Floats) -> Floats:
    """The chance that a new sample's naive correlation has the other sign than the population's."""
    rho = np.abs(q * r)
    with np.errstate(divide="ignore"):
        return special.stdtr(n - 1, -rho * np.sqrt((n - 1) / (1 - rho**2)))


def averaged_risk(n: Floats, q: Floats, r: Floats, *, soper: bool) -> Floats:
    """`fixed_risk` averaged over the accuracy met in a sample, by Fisher's or Soper's density."""
    risk = fixed_risk(n, q, r).ravel()
    varies = np.flatnonzero((q < 1) & (r != 0))
    for start in range(0, len(varies), _BATCH):
        rows = varies[start : start + _BATCH]
        risk[rows] = _average(*(x.ravel()[rows, None] for x in (n, q, r)), soper=soper)
    return risk.reshape(n.shape)


def soper_shapes(n: Floats, q: Floats) -> tuple[Floats, Floats]:
    """m1 + 1 and m2 + 1 of Soper's density, which is proportional to (1−x)^m1 (1+x)^m2."""
    k = q**2 * (1 - q**2)
    mean = np.sqrt(np.maximum(q**2 - k / n - k * (1 + 5 * q**2) / (2 * n**2), 0))
    spread = (1 - q**2) / np.sqrt(n) * (1 + (1 + 5.5 * q**2) / (2 * n))
    size = ((1 - mean**2) / spread**2 - 1) / 2
    return size * (1 - mean), size * (1 + mean)


def _average(n: Floats, q: Floats, r: Floats, *, soper: bool) -> Floats:
    """Integrate over z = atanh(accuracy), in pieces between the integrand's kinks and peaks.

    The risk is 1 below −edge and 0 above edge. The density peaks at atanh q; the integrand of a
    very small risk peaks lower, where the accuracy is as low as is needed to turn the sign.
    """
    edge = np.arccosh(1 / np.maximum(np.abs(r), 1e-300))
    peak, lower = np.arctanh(q), np.arctanh(q * (1 - r**2) / (1 - (q * r) ** 2))
    reach = 12 / np.sqrt(n) + 80 / n
    if soper:
        reach = reach + 40 / soper_shapes(n, q)[0]
    knots = np.hstack([-edge, edge, 0 * n, peak, lower, lower + reach, peak - reach])
    knots = np.hstack([knots, lower - reach, peak + reach])
    knots = np.sort(np.clip(knots, lower - reach, peak + reach), axis=1)
    nodes, weights = special.roots_legendre(48)
    # The cosine map gathers nodes at the ends, where the risk has square-root singularities.
    along, stretch = (1 - np.cos(np.pi * (nodes + 1) / 2)) / 2, np.sin(np.pi * (nodes + 1) / 2)
    widths = np.diff(knots)[:, :, None]
    z = (knots[:, :-1, None] + widths * along).reshape(len(n), -1)
    log_density = _soper(z, n, q) if soper else _fisher(z, n, q)
    mass = (widths * weights * stretch).reshape(len(n), -1)
    mass *= np.exp(log_density - log_density.max(axis=1, keepdims=True))
    return (mass * fixed_risk(n, np.tanh(z), r)).sum(axis=1) / mass.sum(axis=1)


def _fisher(z: Floats, n: Floats, q: Floats) -> Floats:
    """The log density of atanh of a sample correlation, up to a constant."""
    series = special.hyp2f1(0.5, 0.5, n - 0.5, (1 + q * np.tanh(z)) / 2)
    return _log_cosh(z) / 2 - (n - 1.5) * _log_cosh(z - np.arctanh(q)) + np.log(series)


def _soper(z: Floats, n: Floats, q: Floats) -> Floats:
    below, above = soper_shapes(n, q)
    return -below * np.logaddexp(0, 2 * z) - above * np.logaddexp(0, -2 * z)


def _log_cosh(z: Floats) -> Floats:
    return np.logaddexp(z, -z) - np.log(2)
