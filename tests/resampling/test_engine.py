"""The draws, the two paths that make them, and the running of batches."""

import itertools
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import calibrant as cb
from calibrant.core.resampling import running, streams
from calibrant.core.resampling.bootstrap import Units, bootstrap
from calibrant.core.resampling.groups import dealt
from calibrant.core.resampling.permutation import Assignment, Within, standardised
from calibrant.core.resampling.running import Batch, Job


@pytest.fixture(scope="module")
def study():
    rng, rows = np.random.default_rng(0), np.arange(2600)
    x = rng.standard_normal(len(rows))
    columns = {"x": x, "y": (x + rng.standard_normal(len(x))).round(1), "score": x.round()}
    columns |= {"gold": np.where(rows % 20 == 0, x, np.nan), "p": 0.04 + rows % 3 / 100}
    columns |= {"arm": rows % 2, "dose": rows // 2 % 2, "subject": rows // 4}
    columns["rare"] = 1 * (rows % 4 == 0)  # even groups of a large job are drawn another way
    return cb.Study(columns, cb.Measured("score", gold="gold", probability="p"))


BOOT = {"method": "bootstrap", "n_resamples": 99, "rng": 5}
PERMUTE = BOOT | {"method": "permutation"}
CALLS = {
    "mean": lambda s: s.mean("x", **BOOT),
    "pearson": lambda s: s.correlate("score", "y", **BOOT),
    "spearman": lambda s: s.correlate("score", "y", kind="spearman", **BOOT),
    "tied ranks": lambda s: s.correlate("y", "dose", kind="spearman", **BOOT),
    "median": lambda s: s.estimate(np.median, "score", **BOOT),
    "function": lambda s: s.estimate(np.std, "x", interval="bc", **BOOT),
    "groups": lambda s: s.compare("x", by="rare", **PERMUTE),
    "medians": lambda s: s.compare("y", by="arm", statistic="median", **PERMUTE),
    "within": lambda s: s.anova("x", within=["arm", "dose"], subject="subject", **PERMUTE),
}


def numbers(row):
    return [value for value in vars(row).values() if isinstance(value, float)]


@pytest.mark.parametrize("name", CALLS)
def test_numpy_and_the_kernels_give_one_answer(study, name, monkeypatch):
    monkeypatch.setattr(running, "_drawn", -np.inf)
    plain = CALLS[name](study)
    monkeypatch.setattr(running, "_drawn", np.inf)
    assert CALLS[name](study).rows == plain.rows
    monkeypatch.setattr(running, "LARGE", 0)  # sums now round in another order
    for fused, row in zip(CALLS[name](study).rows, plain.rows, strict=True):
        assert numbers(fused) == pytest.approx(numbers(row), rel=1e-9)


@pytest.mark.parametrize("width", [1, 5, 20])
def test_the_sums_of_dealt_groups_are_those_of_their_rows(width):
    from calibrant.core.resampling import kernels

    scheme = Assignment(np.random.default_rng(0).normal(size=(width, 90)), np.array([20, 45, 25]))
    keys = streams.words(streams.root(1), 30)[0]
    rows = scheme.columns[:, streams.orders(keys, 90, 90)].transpose(1, 0, 2)
    plain, compiled = (scheme.random(Batch(0, keys, False, own)) for own in (None, kernels))
    np.testing.assert_allclose(plain, np.add.reduceat(rows, [0, 20, 65], axis=2), atol=1e-12)
    np.testing.assert_array_equal(compiled, plain)


@pytest.mark.parametrize("n", [2_500, 400_000])
@pytest.mark.parametrize("share", [0.01, 0.45, 0.8, 0.99])
def test_rounding_hides_no_tie_among_dealt_classes(n, share):
    rng = np.random.default_rng(0)
    y, group = (rng.random(n) < 0.02) * 1.0, (rng.random(n) < share) * 1
    values, _, tolerance = standardised(y)
    units, t = Units.of([group, y], group, None), lambda spread: spread.t([0], [1])
    (test,) = dealt(values[None], units, t, Job(199, 1), pooled=False, tolerance=tolerance)
    tied = test.extreme("greater") & test.extreme("less")
    np.testing.assert_array_equal(tied, np.isclose(test.null, test.observed, rtol=1e-6, atol=1e-6))


def test_the_order_of_equal_rows_with_unequal_weights_is_of_no_account():
    rng = np.random.default_rng(0)
    table = {"x": rng.integers(3, size=200), "y": rng.integers(3, size=200)}
    table["w"] = rng.uniform(0.2, 3, 200)
    first, second = (
        cb.Study({name: x[::step] for name, x in table.items()}, weights="w").correlate(
            "x", "y", kind="spearman", **BOOT
        )["r"]
        for step in (1, -1)
    )
    assert numbers(first) == pytest.approx(numbers(second), rel=1e-9)


def test_a_large_permutation_of_even_groups_agrees_with_the_t_test(study):
    permuted = study.compare("x", by="arm", method="permutation", n_resamples=99_999, rng=1)
    expected = study.compare("x", by="arm")["difference"].p_value
    assert permuted["difference"].p_value == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("method", ["bootstrap", "permutation"])
def test_the_answer_is_the_same_on_any_number_of_threads(study, method, monkeypatch):
    def rows(_=None):
        return study.compare("x", by="arm", method=method, n_resamples=12_000, rng=1).rows

    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    alone = rows()
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    with ThreadPoolExecutor(2) as callers:
        assert list(callers.map(rows, range(2))) == [alone, alone]


def test_counts_are_multinomial_within_each_stratum():
    units = Units(np.arange(2507), np.array([7, 2500]))
    counts = bootstrap(
        lambda draws: draws.counts, units, Job(1500, 3), cells=2507, jackknife=False
    ).resampled
    assert (counts[:, :7].sum(axis=1) == 7).all()
    assert (counts[:, 7:].sum(axis=1) == 2500).all()
    assert 0.001 < stats.chisquare(counts[:, 7:].sum(axis=0)).pvalue < 0.999
    assert counts[:, 7:].var() == pytest.approx(1, abs=0.005)
    # A tile's share of the draws must vary as that of any other set of units does.
    assert counts[:, 7:1031].sum(axis=1).var() == pytest.approx(1024 * (1 - 1024 / 2500), rel=0.12)


def test_random_rearrangements_are_uniform():
    scheme = Assignment(np.array([[1.0, 10, 100, 1000]]), np.ones(4, int))
    codes = running.run(
        lambda batch: scheme.random(batch)[:, 0] @ np.arange(4), Job(24_000, 0), draws=4, cells=4
    )
    counts = np.unique(codes, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 0.001


def test_numbered_rearrangements_are_each_visited_once():
    scheme = Within(2, (2, 3))
    places = scheme.numbered(np.arange(scheme.count))
    assert len(np.unique(places, axis=0)) == scheme.count == 144
    assert (np.sort(places, axis=2) == np.arange(12).reshape(2, 6)).all()
    groups = Assignment(2.0 ** np.arange(5)[None], np.array([2, 1, 2]))
    expected = {(a + b, c, d + e) for a, b, c, d, e in itertools.permutations([1, 2, 4, 8, 16])}
    assert sorted(map(tuple, groups.numbered(np.arange(30))[:, 0])) == sorted(expected)


def test_an_interrupt_stops_the_remaining_batches(monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "2")
    started = []

    def interrupt(amount):
        raise KeyboardInterrupt

    def step(batch):
        started.append(batch.start)
        return np.zeros((len(batch), 1))

    with pytest.raises(KeyboardInterrupt):
        running.run(step, Job(1_000_000, 0, interrupt), draws=10**6, cells=1)
    assert len(started) <= 8


def test_too_many_replicates_to_keep_are_refused():
    with pytest.raises(cb.CalibrantError, match="at most 5,000,000"):
        running.run(lambda batch: np.zeros((len(batch), 10)), Job(10**7, 0), draws=1, cells=1)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_small_job_loads_no_numba_and_a_large_one_survives_a_fork():
    script = """
import os, sys, numpy as np, calibrant as cb
x = np.arange(4000.0)
cb.Study({"x": x[:200]}).mean("x", method="bootstrap")
assert "numba" not in sys.modules
large = lambda: cb.Study({"x": x}).mean("x", method="bootstrap", rng=1).rows
before = large()
assert "numba" in sys.modules
if not os.fork():
    os._exit(large() != before)
sys.exit(os.wait()[1])
"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment, timeout=300)


def test_kernels_compile_where_no_cache_can_be_written():
    from calibrant.core import compiling

    homeless = {}
    exec("def double(x): return 2 * x", homeless)  # numba finds no folder for it
    assert compiling.kernel(homeless["double"])(4) == 8


@pytest.mark.parametrize(("n", "m"), [(7, 3), (6, 4), (64, 32), (130, 55)])
def test_coin_tosses_choose_each_half_equally_often(n, m):
    from calibrant.core.resampling import kernels

    keys = streams.words(streams.root(n), 20_000)[0]
    chosen = kernels.half_sums(keys, np.eye(n), m)[:, :, 0]
    assert (chosen.sum(axis=1) == m).all()
    together = np.full((n, n), m * (m - 1) / (n * (n - 1)))
    np.fill_diagonal(together, m / n)
    np.testing.assert_allclose(chosen.T @ chosen / len(keys), together, atol=0.018)
    if n < 10:
        counts = np.unique(chosen, axis=0, return_counts=True)[1]
        assert len(counts) == math.comb(n, m)
        assert stats.chisquare(counts).pvalue > 0.001
