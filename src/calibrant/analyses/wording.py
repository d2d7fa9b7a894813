"""Sentences and charts that the analyses share."""

import math
from collections.abc import Sequence
from typing import Any

from calibrant.analyses.options import Options
from calibrant.result import Chart, Row
from calibrant.words import count, number, p_equals, percent

_LEAST_GAIN = 1.05


def with_interval(row: Row, level: float, digits: int = 3) -> str:
    """``0.412 (95% CI 0.301 to 0.523)``."""
    if row.estimate is None:
        return "unknown"
    value = number(row.estimate, digits)
    if row.conf_low is None or row.conf_high is None:
        return value
    low, high = number(row.conf_low, digits), number(row.conf_high, digits)
    return f"{value} ({percent(level)} CI {low} to {high})"


def correlations(corrected: Row, naive: Row, level: float) -> tuple[str, str]:
    """A correlation with its interval, and a naive one, to two decimals or three if small."""
    values = (corrected.estimate, corrected.conf_low, corrected.conf_high, naive.estimate)
    decimals = 3 if all(abs(value or 0) < 0.1 for value in values) else 2
    r, low, high, rho = (f"{value or 0:z.{decimals}f}" for value in values)
    known = corrected.estimate is not None
    return f"{r} ({percent(level)} CI {low} to {high})" if known else "unknown", rho


def df_text(df: float) -> str:
    return f"{df:.0f}" if df > 1e3 else f"{round(df, 1):g}"


def sentence(label: str, rows: Sequence[Row], options: Options, more: str = "") -> str:
    """One term, from its row on each basis. `more` follows its test."""
    best = rows[0]
    said = f"The corrected {label} is " if best.basis == "corrected" else f"The {label} is "
    said += with_interval(best, options.confidence_level)
    if best.p_value is not None:
        said += f", {p_equals(best.p_value)}"
    said += more
    if rows[-1].basis == "naive" and rows[-1].estimate is not None:
        said += f". Taken as truth, the scores give {number(rows[-1].estimate)}"
    return f"{said}."


def worth(rows: Sequence[Row]) -> str:
    """What the model bought, from how much narrower it made these terms' intervals."""
    if not (alone := {(row.term, row.group): _width(row) for row in rows if row.basis == "gold"}):
        return ""
    best = [row for row in rows if row.basis == "corrected" and _width(row) and row.n_gold]
    gains = sorted(
        (alone[key] / _width(row)) ** 2 for row in best if alone.get(key := (row.term, row.group))
    )
    by_group = {row.group: row for row in best}.values()
    labels, n = (sum(getattr(row, size) for row in by_group) for size in ("n_gold", "n"))
    if len({(row.n, row.n_gold) for row in best}) == 1:
        labels, n = best[0].n_gold, best[0].n
    if not gains or labels >= n:  # unit means may have several labels each
        return ""
    gain = (gains[len(gains) // 2] + gains[(len(gains) - 1) // 2]) / 2
    if gain < _LEAST_GAIN:
        return " The model bought nothing here: the labels alone are as precise."
    equal = min(labels * gain, n)
    equal = round(round(equal, 1 - math.floor(math.log10(equal))) if gain > 1.2 else equal)
    return f" With the model, these {count(labels, 'label')} are worth {min(equal, n):,}."


def _width(row: Row) -> float:
    """Of the interval, or of a one-sided one's closed side."""
    ends = (row.conf_low, row.estimate, row.conf_high)
    finite = [end for end in ends if end is not None and math.isfinite(end)]
    return max(finite) - min(finite) if finite and row.std_error is not None else 0.0


def forest(
    title: str, terms: Sequence[str], label: str, reference: Any, caption: str = ""
) -> Chart:
    data = {"terms": tuple(terms), "label": label, "reference": reference}
    return Chart("intervals.forest", title, caption, data)


def chance(probability: float) -> str:
    """``12%``, ``0.4%`` or ``under 0.1%``."""
    if probability < 0.001:
        return "under 0.1%"
    return f"{probability:.0%}" if probability >= 0.095 else f"{probability:.1%}"
