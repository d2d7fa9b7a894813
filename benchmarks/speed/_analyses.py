"""What `release` times. Each entry is given an empty folder, and prepares a call.

They use only the public interface that every version has.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import calibrant as cb
from benchmarks.speed import ensembles, ledger, planning, streaming
from benchmarks.speed.comparisons import FORMULA, classified, scored

Call = Callable[[], object]
Entry = Callable[[Path], Call]
SCORE = cb.Measured("score", gold="gold")
BOOTSTRAP = {"method": "bootstrap", "n_resamples": 9999, "rng": 1}
PERMUTATION = {"method": "permutation", "n_resamples": 9999, "rng": 1}


def table(n: int, n_gold: int = 0) -> pd.DataFrame:
    rows = np.arange(n)
    groups = {"a": np.array(["p", "q"])[rows % 2], "b": np.array(["k", "l", "m"])[rows % 3]}
    return pd.DataFrame(scored(n, n_gold) | groups)


def on(n: int, n_gold: int, verb: str, *columns: Any, **options: Any) -> Entry:
    """A verb on a new study of so many rows, which is corrected if some are labelled."""

    def prepare(_: Path) -> Call:
        data, measured = table(n, n_gold), [SCORE] if n_gold else []
        return lambda: getattr(cb.Study(data, *measured), verb)(*columns, **options)

    return prepare


def logistic(_: Path) -> Call:
    data = pd.DataFrame(classified(10**6, 1000))
    return lambda: cb.Study(data, SCORE).regress(FORMULA, family="binomial")


def evaluating(n: int, **options: Any) -> Entry:
    def prepare(_: Path) -> Call:
        score, noise = np.random.default_rng(0).random((2, n))
        data = {"score": score, "gold": (noise < score) * 1}
        return lambda: cb.Study(data).evaluate("score", gold="gold", **options)

    return prepare


def asking(call: Call, _: Path) -> Call:
    return call


def checking(verb: str, *columns: str, **options: Any) -> Entry:
    def prepare(_: Path) -> Call:
        study = cb.Study(table(10_000, 300), SCORE)
        return partial(study.check, getattr(study, verb)(*columns, **options), n_resamples=40)

    return prepare


def appending(folder: Path) -> Call:
    data, path = table(500, 50), folder / "study.jsonl"
    return lambda: cb.Study(data, SCORE, ledger=path).correlate("score", "x0")


def reporting(folder: Path) -> Call:
    data, path = ledger.recorded(folder, 12)
    return lambda: cb.Study(data, ledger=path).report(folder / "report.html")


def reading(folder: Path) -> Call:
    table(10**6, 10**4)[["score", "gold", "x0", "b"]].round(3).to_csv(folder / "a.csv", index=False)
    return partial(cb.read, folder / "a.csv")


def streamed(folder: Path) -> Call:
    streaming.write_file(folder / "part.parquet", 20_000_000, 0.001, 0)
    return partial(streaming.regress, folder)


CLASSICAL, POOLED, FACTORS = {"errors": "classical"}, {"equal_var": True}, {"between": ["a", "b"]}
ANALYSES: dict[str, Entry] = {
    "corrected correlate, 500 rows": on(500, 50, "correlate", "score", "x4"),
    "corrected correlate, 1M rows": on(10**6, 10**4, "correlate", "score", "x4"),
    "corrected regress, 1M rows": on(10**6, 1000, "regress", FORMULA),
    "corrected logistic, 1M rows": logistic,
    "regress, 500 rows": on(500, 0, "regress", "score ~ x0"),
    "regress, 500 rows, classical": on(500, 0, "regress", "score ~ x0", **CLASSICAL),
    "regress, 500 rows, five predictors": on(500, 0, "regress", FORMULA),
    "regress, 500 rows, factors": on(500, 0, "regress", "score ~ x0 * a + b"),
    "compare, 500 rows": on(500, 0, "compare", "score", by="a"),
    "anova, 500 rows": on(500, 0, "anova", "score", **FACTORS),
    "anova, 500 rows, pooled": on(500, 0, "anova", "score", **FACTORS, **POOLED),
    "posthoc, 500 rows": on(500, 0, "posthoc", "score", by="b"),
    "evaluate, 10M rows": evaluating(10**7, n_resamples=0),
    "evaluate, 2,000 resamples": evaluating(10**5, n_resamples=2000, interval="percentile", rng=0),
    "BCa, mean, 100,000 rows": on(10**5, 0, "mean", "x0", **BOOTSTRAP),
    "BCa, pearson, 100,000 rows": on(10**5, 0, "correlate", "x0", "x1", **BOOTSTRAP),
    "permutation of two groups": on(10**4, 0, "compare", "x0", by="a", **PERMUTATION),
    "permutation anova": on(300, 0, "anova", "x0", **FACTORS, **PERMUTATION),
    "permutation anova, pooled": on(300, 0, "anova", "x0", **FACTORS, **PERMUTATION, **POOLED),
    "corrected bootstrap, mean": on(10**4, 500, "mean", "score", **BOOTSTRAP),
    "corrected bootstrap, median": on(10**4, 500, "estimate", np.median, "score", **BOOTSTRAP),
    "corrected bootstrap, std": on(10**4, 500, "estimate", np.std, "score", **BOOTSTRAP),
    **{name: partial(asking, call) for name, call in planning.QUESTIONS.items()},
    "check, correlate": checking("correlate", "score", "x4"),
    "check, regress": checking("regress", "x4 ~ score + b"),
    "check, Spearman": checking("correlate", "score", "x4", kind="spearman", rng=1),
    "ledger, open, correlate and append": appending,
    "report of 12 results": reporting,
    "ensemble of 500": lambda _: partial(ensembles.analyse, ensembles.scores(500, 500)),
    "read a CSV file": reading,
    "streamed regress, 20M rows": streamed,
}
