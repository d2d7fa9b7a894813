"""The plot of the cells' means, which compare, anova and posthoc share."""

from collections.abc import Mapping

from scipy import special

from calibrant.analyses.options import Options
from calibrant.core.estimands.means import Means
from calibrant.core.inference.rules import Uncertainty
from calibrant.data.groups import Factors
from calibrant.result import Chart
from calibrant.words import percent


def means_charts(
    means: Mapping[str, Means], factors: Factors, outcomes: tuple[str, ...], options: Options
) -> tuple[Chart, ...]:
    """For each outcome, the cells' means: side by side, or as lines where factors cross."""
    charts, level = [], options.each_look.confidence_level
    for j, outcome in enumerate(outcomes):
        found = {basis: _intervals(of, j, factors.size, level) for basis, of in means.items()}
        crossed = len(factors.names) > 1
        charts.append(
            Chart(
                "means.interaction" if crossed else "means.groups",
                f"Mean {outcome} in each {'cell' if crossed else 'group'}",
                f"Bars are {percent(options.confidence_level)} intervals of each mean on its own. "
                + (
                    "Lines that are not parallel show an interaction."
                    if crossed
                    else "Two that overlap may still differ."
                ),
                {"means": found, "levels": dict(factors.levels), "outcome": outcome},
            )
        )
    return tuple(charts)


def _intervals(means: Means, outcome: int, size: int, level: float) -> list[tuple[float, float]]:
    """Each cell's mean, and the reach of its interval."""
    estimate, first = means.estimate, outcome * len(means.counts)
    spread = Uncertainty.of(estimate)
    reach = special.stdtrit(spread.df, (1 + level) / 2) * spread.error * estimate.unit
    return list(zip(estimate.values.tolist(), reach.tolist(), strict=True))[first : first + size]
