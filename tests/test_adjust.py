import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import calibrant as cb

METHODS = ["bonferroni", "holm", "fdr_bh", "fdr_by"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1, 2, 7, 500])
def test_equals_statsmodels(method, size):
    rng = np.random.default_rng(size)
    uniform = rng.random(size)
    for p in (uniform, uniform**20, uniform.round(1), uniform * 1e-160):
        expected = multipletests(p, method=method)[1]
        np.testing.assert_allclose(cb.adjust(p, method), expected, rtol=1e-12, atol=0)
        equal = np.full(size, 0.003)
        np.testing.assert_allclose(cb.adjust(p, method, weights=equal), expected, rtol=1e-12)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_value_is_outside_the_family(method, missing):
    got = cb.adjust([0.01, missing, 0.04, 0.03], method, weights=[2, 50, 1, 1])
    assert np.isnan(got[1])
    assert list(np.delete(got, 1)) == list(cb.adjust([0.01, 0.04, 0.03], method, weights=[2, 1, 1]))


def test_unequal_shares_give_each_test_its_own_threshold():
    shares = np.array([0.025, 0.0125, 0.0125])
    np.testing.assert_allclose(cb.adjust(shares, "bonferroni", weights=shares), 0.05)


def rejected(p, weights, method, alpha):
    """The procedures as their authors state them, one threshold at a time."""
    size = len(p)
    if method == "holm":
        left = set(range(size))
        while passed := {i for i in left if p[i] <= alpha * weights[i] / weights[[*left]].sum()}:
            left -= passed
        return np.array([i not in left for i in range(size)])
    if method == "fdr_by":
        alpha /= sum(1 / k for k in range(1, size + 1))
    step = alpha * weights / weights.sum()
    return p <= step * max(k for k in range(size + 1) if (p <= k * step).sum() >= k)


@pytest.mark.parametrize("method", METHODS[1:])
def test_weighted_methods_follow_their_definitions(method):
    rng = np.random.default_rng(0)
    for _ in range(200):
        p, weights, alpha = rng.random(6) ** 4, rng.exponential(size=6), rng.uniform(0.01, 0.3)
        got = cb.adjust(p, method, weights=weights) <= alpha
        assert list(got) == list(rejected(p, weights, method, alpha))


@pytest.mark.parametrize("method", METHODS)
def test_a_test_without_a_share_is_never_rejected(method):
    assert cb.adjust([0.0, 0.01], method, weights=[0, 1])[0] == 1


def test_shapes_are_kept_and_the_input_is_left_alone():
    p = np.array([[0.01, 0.02], [0.03, 0.04]])
    assert cb.adjust(p, "bonferroni").tolist() == [[0.04, 0.08], [0.12, 0.16]]
    assert p[0, 0] == 0.01
    assert cb.adjust([]).shape == (0,)
    assert np.isnan(cb.adjust([None, None])).all()
    assert list(cb.adjust(pd.Series([0.04, 0.01], index=[7, 3], dtype="Float64"))) == [0.04, 0.02]


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (([0.1, 1.2],), {}, "Value 2 of p_values is 1.2"),
        (([-0.1],), {}, "between 0 and 1"),
        ((["<.001"],), {}, "list of numbers"),
        (({"a": 0.1},), {}, "not a dict"),
        (([0.1], "bh"), {}, "'fdr_bh'"),
        (([0.1, 0.2],), {"weights": [1]}, "one weight for each"),
        (([0.1, 0.2],), {"weights": [1, -1]}, "Value 2 of weights"),
        (([0.1, 0.2],), {"weights": [1, None]}, "Value 2 of weights"),
        (([0.1, 0.2],), {"weights": [0, 0]}, "all 0"),
    ],
)
def test_refusals(arguments, options, words):
    with pytest.raises(cb.CalibrantError, match=words):
        cb.adjust(*arguments, **options)
