"""Charts and sentences that bootstrap and permutation results share."""

from collections.abc import Sequence

from calibrant.analyses.options import Options
from calibrant.analyses.wording import with_interval
from calibrant.core.arrays import Floats
from calibrant.core.resampling.permutation import Test
from calibrant.result import Chart, Row
from calibrant.words import number, p_equals

_MOST_HISTOGRAMS = 4


def histogram(row: Row, replicates: Floats, label: str, null: float | None) -> Chart:
    """The bootstrap distribution of a row's estimate."""
    data = {
        "values": replicates,
        "observed": row.estimate,
        "label": label,
        "ends": (row.conf_low, row.conf_high),
        "null": null,
    }
    caption = f"The {label} in each resample. Those inside the interval are darker."
    return Chart("resampling.bootstrap", "Bootstrap distribution", caption, data)


def null_histogram(test: Test, label: str, alternative: str, method: str = "Permutation") -> Chart:
    """A statistic's distribution where the null hypothesis holds."""
    counted = "rearrangement" if method == "Permutation" else "resample"
    data = {"test": test, "alternative": alternative, "label": label, "counted": f"{counted}s"}
    caption = f"Each {counted} gives one value. Those at least as extreme as the observed are red."
    return Chart("resampling.null", f"{method} distribution", caption, data)


def shown(histograms: Sequence[Chart], others: Sequence[Chart]) -> tuple[Chart, ...]:
    """The first few histograms, and then the other charts."""
    return (*histograms[:_MOST_HISTOGRAMS], *others)


def forest(rows: Sequence[Row], label: str, reference: float | None) -> tuple[Chart, ...]:
    """A chart of the rows' intervals, where there are several to compare."""
    data = {"terms": tuple({row.term: 0 for row in rows}), "label": label, "reference": reference}
    return (Chart("intervals.forest", "Estimates and their intervals", data=data),) * (
        len(rows) > 1
    )


def seed_clause(options: Options) -> str:
    return f"rng={options.seed} repeats it."


def verdict(label: str, rows: Sequence[Row], options: Options, null: float | None = None) -> str:
    """A sentence on one term, from its row on each basis."""
    best = rows[0]
    corrected = "corrected " if best.basis == "corrected" else ""
    said = f"The {corrected}{label} is {with_interval(best, options.confidence_level)}"
    if best.p_value is not None:
        said += f"; against {null:g}, " if null else ", "
        said += p_equals(best.p_value)
    if rows[-1].basis == "naive" and rows[-1].estimate is not None:
        said += f". Taken as truth, the scores give {number(rows[-1].estimate)}"
    return f"{said}."
