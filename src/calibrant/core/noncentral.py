"""The interval of a standardised effect, from the noncentral t distribution."""

import math

from scipy import special

_LARGEST_T = 1e3  # beyond it SciPy's search is slow, and the approximation good to three digits


def noncentrality_interval(
    t: float, df: float, *, level: float, alternative: str
) -> tuple[float, float]:
    """The noncentralities with which an observed `t` is compatible."""
    beyond = (1 - level) / (2 if alternative == "two-sided" else 1)
    low = -math.inf if alternative == "less" else -_upper(-t, df, beyond)
    return low, math.inf if alternative == "greater" else _upper(t, df, beyond)


def _upper(t: float, df: float, beyond: float) -> float:
    if abs(t) < _LARGEST_T and math.isfinite(end := float(special.nctdtrinc(df, beyond, t))):
        return end
    deviation = math.sqrt(special.chdtri(df, beyond if t > 0 else 1 - beyond) / df)
    return t + math.copysign(math.hypot(t * (deviation - 1), special.ndtri(beyond)), 0.5 - beyond)
