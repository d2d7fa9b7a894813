"""The bootstrap and permutation tests against their peers, and each kernel against the floor."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import stats

import calibrant as cb
from benchmarks.runner import print_table
from benchmarks.speed.timing import megabytes, seconds
from calibrant.core.resampling import kernels, streams
from calibrant.core.resampling.running import threads

RESAMPLES = 9999
_FEW = 999  # resamples of a slow peer whose time is proportional to their number
_BOOT = {"method": "bootstrap", "n_resamples": RESAMPLES, "rng": 1}
_PERMUTE = {"method": "permutation", "n_resamples": RESAMPLES, "rng": 1}


def main() -> None:
    rng = np.random.default_rng(0)
    jobs = (_against_foostrap, _against_scipy, _permutations, _corrected)
    title = f"Resampling: {RESAMPLES:,} resamples on {threads()} threads"
    print_table(title, (line for job in jobs for line in job(rng)))
    print("\nA peer marked * ran fewer resamples, and its time was scaled up.")
    print_table("Kernels on one thread, 100,000 rows", _kernels(rng))


def _line(job: str, ours: Callable[[], object], peer: str, theirs: float, target: str) -> dict:
    own = seconds(ours, 3)
    return {
        "job": job,
        "seconds": own,
        "MB": round(megabytes(ours)),
        "peer": peer,
        "its seconds": theirs,
        "ratio": f"{theirs / own:.1f}",
        "target": target,
    }


def _once(call: Callable[[], object]) -> float:
    return seconds(call, 1, warm=False)


def _pair(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray, cb.Study]:
    x = rng.standard_normal(n)
    y = x + rng.standard_normal(n)
    return x, y, cb.Study({"x": x, "y": y})


def _against_foostrap(rng: np.random.Generator) -> Iterator[dict]:
    from foostrap import foostrap

    x, y, study = _pair(rng, 100_000)
    for name, data, ours in (
        ("mean", x, lambda: study.mean("x", **_BOOT)),
        ("pearson", np.column_stack([x, y]), lambda: study.correlate("x", "y", **_BOOT)),
    ):
        foostrap(data[:200], statistic=name, boot_samples=99)
        theirs = _once(lambda: foostrap(data, statistic=name, boot_samples=RESAMPLES))  # noqa: B023
        yield _line(f"BCa, {name}, 100,000 rows", ours, "foostrap", theirs, "2, under 400 MB")


def _against_scipy(rng: np.random.Generator) -> Iterator[dict]:
    x, y, study = _pair(rng, 10_000)

    def pearson(x: np.ndarray, y: np.ndarray, axis: int) -> np.ndarray:
        x, y = x - x.mean(axis, keepdims=True), y - y.mean(axis, keepdims=True)
        return np.vecdot(x, y) / np.sqrt(np.vecdot(x, x) * np.vecdot(y, y))

    # Small batches keep SciPy in the cache, which makes it faster than its default does.
    how = {"n_resamples": RESAMPLES, "batch": 100, "rng": rng}
    theirs = _once(lambda: stats.bootstrap((x,), np.mean, **how))
    yield _line("BCa, mean, 10,000 rows", lambda: study.mean("x", **_BOOT), "SciPy", theirs, "20")
    theirs = _once(lambda: stats.bootstrap((x, y), pearson, paired=True, **how))
    job = "BCa, pearson, 10,000 rows"
    yield _line(job, lambda: study.correlate("x", "y", **_BOOT), "SciPy", theirs, "20")


def _permutations(rng: np.random.Generator) -> Iterator[dict]:
    from statsmodels.formula.api import ols
    from statsmodels.stats.anova import anova_lm

    x = rng.standard_normal(10_000)
    groups = cb.Study({"x": x, "arm": np.repeat(["a", "b"], 5_000)})

    def difference(a: np.ndarray, b: np.ndarray, axis: int) -> np.ndarray:
        return a.mean(axis) - b.mean(axis)

    how = {"n_resamples": RESAMPLES, "batch": 100, "rng": rng}
    theirs = _once(lambda: stats.permutation_test((x[:5_000], x[5_000:]), difference, **how))
    job = "permutation, 5,000 + 5,000 rows"
    yield _line(job, lambda: groups.compare("x", by="arm", **_PERMUTE), "SciPy", theirs, "10")

    rows = np.arange(300)
    table = pd.DataFrame({"x": x[:300], "a": rows % 2, "b": rows // 2 % 3})

    def refit() -> object:
        shuffled = table.assign(x=rng.permutation(table["x"]))
        return anova_lm(ols("x ~ C(a, Sum) * C(b, Sum)", shuffled).fit(), typ=3)

    theirs, study = seconds(refit, 50) * RESAMPLES, cb.Study(table)
    yield _line(
        "permutation ANOVA, 2×3, 300 rows",
        lambda: study.anova("x", between=["a", "b"], **_PERMUTE),
        "statsmodels*",
        theirs,
        "100",
    )


def _corrected(rng: np.random.Generator) -> Iterator[dict]:
    from ppi_py import ppboot

    truth, score, _ = _pair(rng, 10_000)
    gold = np.where(np.arange(10_000) < 500, truth, np.nan)
    study = cb.Study({"score": score, "gold": gold}, cb.Measured("score", gold="gold"))

    def theirs(function: Callable) -> float:
        samples = truth[:500], score[:500], score[500:]
        few = seconds(lambda: ppboot(function, *samples, n_resamples=_FEW), 2, warm=False)
        return few * (RESAMPLES + 50) / (_FEW + 50)  # it draws 50 more to tune itself

    for name, function, ours, target in (
        ("mean", np.mean, lambda: study.mean("score", **_BOOT), "5"),
        ("median", np.median, lambda: study.estimate(np.median, "score", **_BOOT), "5"),
        ("numpy.std", np.std, lambda: study.estimate(np.std, "score", **_BOOT), ""),
    ):
        job = f"corrected {name}, 10,000 rows, 500 labels"
        yield _line(job, ours, "ppboot*", theirs(function), target)


def _kernels(rng: np.random.Generator) -> Iterator[dict]:
    """The floor is the plainest loop: one hashed word, one index and one gather for each draw."""
    import numba

    n, b = 100 * streams.TILE, 64
    x, tally = rng.standard_normal((5, n)), np.empty((b, n), np.int32)
    keys = streams.words(streams.root(0), b)[0]
    plan = streams.words(keys, 100), rng.multinomial(n, np.full(100, 0.01), b)
    unit, weight, other = np.arange(n, dtype=np.uint32), np.ones(n), rng.permutation(n)
    ranks, hashed = (np.arange(n) + 1, unit, other.astype(np.uint32)), kernels._hash

    fours = np.ascontiguousarray(x[:4].T)

    @numba.njit
    def floor(x: np.ndarray, draws: int) -> float:
        key, total, half = np.uint64(1), 0.0, np.uint64(32)
        for _ in range(draws):
            key += streams.STEP
            total += x[((hashed(key) >> half) * np.uint64(len(x))) >> half]
        return total

    calls = {
        "floor: a draw and its gather": lambda: floor(x[0], n * b),
        "sum of one column": lambda: kernels.sums_of_one(*plan, x[0], np.zeros((b, 1))),
        "sums for a correlation": lambda: kernels.sums(*plan, x, np.zeros((b, 5))),
        "counts": lambda: kernels.counts(*plan, tally, 0, n),
        "median, given counts": lambda: kernels.middles(tally, unit, weight, 0.0),
        "Spearman, given counts": lambda: kernels.rank_products(tally, unit, weight, *ranks),
        "a whole permutation": lambda: kernels.orders(keys, n, n - 1),
        "two equal groups' sums and squares": lambda: kernels.half_sums(keys, x[:2], n // 2),
        "the same by shuffling": lambda: kernels.group_sums(keys, fours, np.array([n // 2])),
    }
    least = None
    for name, call in calls.items():
        each = seconds(call) / (n * b) * 1e9
        least = least or each
        yield {"kernel": name, "ns a row": f"{each:.2f}", "of the floor": f"{each / least:.2f}"}
