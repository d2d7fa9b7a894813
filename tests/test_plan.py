"""`plan`: the right sign, the width of the corrected interval, and the best split."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import calibrant as cb
from benchmarks.validity.planning import PLANS, planned_study
from calibrant.core.solving import first_within


def solved(term, **asked):
    return cb.plan(**asked)[term].estimate


def test_the_smallest_n_for_a_risk():
    def risk(n):
        rho = 0.57 * 0.497
        return stats.t.cdf(-rho * np.sqrt((n - 1) / (1 - rho**2)), n - 1)

    for target in (0.05, 0.001):
        result = cb.plan(q=0.57, r=-0.497, risk=target)
        n = result["n"].estimate
        assert risk(n) <= target < risk(n - 1)
        assert result["sign_risk"].estimate == pytest.approx(risk(n))
    assert solved("n", q=0.57, r=0.497) == solved("n", q=0.57, r=0.497, risk=0.05)
    assert solved("sign_risk", q=0.57, r=-0.497, n=14) == pytest.approx(0.1531, abs=5e-5)


def test_the_accuracy_for_a_risk():
    q = solved("q", n=60, r=0.4, risk=0.02)
    assert cb.sign_risk(60, q, 0.4, sampling="population") == pytest.approx(0.02, rel=1e-9)


def test_clusters_raise_the_rows_for_a_risk():
    plain, alike = solved("n", q=0.6, r=0.3), solved("n", q=0.6, r=0.3, cluster_size=5, icc=1)
    assert 5 * (plain - 1) < alike <= 5 * plain


@pytest.mark.parametrize("plan", PLANS, ids=str)
def test_a_study_of_the_planned_size_gets_the_planned_width(plan):
    width, rng = solved("width", **plan, n_gold=90), np.random.default_rng(3)
    n_gold = solved("n_gold", **plan, width=width)
    assert n_gold == 90
    rows = [planned_study(plan, n_gold, rng) for _ in range(24)]
    assert np.mean([row.conf_high - row.conf_low for row in rows]) == pytest.approx(width, rel=0.1)


def test_a_perfect_model_still_needs_labels_by_the_rule_of_three():
    """Three unseen errors in m labels move a share by 3/m, however many rows are scored."""
    assert solved("n_gold", q=1, proportion=0.5, n=10**9, width=0.02) == pytest.approx(300, abs=1)
    pairs = cb.plan(design="paired", proportion=0.7, q=1, n=10**9, n_gold=300)
    assert pairs["width"].estimate == pytest.approx(0.02, rel=0.01)
    assert "pairs scored" in pairs.verdict and "paired difference" in pairs.verdict


def test_each_of_the_four_is_solved_for():
    asked = {"design": "difference", "sd": 3, "q": 0.8, "n": 500, "n_gold": 80}
    width = solved("width", **asked)
    assert width == pytest.approx(3 * solved("width", **asked | {"sd": None}))
    for term in ("q", "n", "n_gold"):
        assert solved(term, **asked | {term: None}, width=width) == pytest.approx(asked[term])
    assert solved("width", **asked, confidence_level=0.8) < 0.7 * width


def test_the_best_split_beats_every_other():
    asked, budget = {"q": 0.8, "design": "mean"}, 300
    best = cb.plan(**asked, budget=budget, row_cost=0.1, label_cost=5)
    others = [
        solved("width", **asked, n_gold=m, n=int((budget - 5 * m) * 10 + 1e-9))
        for m in range(10, 59)
    ]
    assert best["width"].estimate == min(others)
    assert best["cost"].estimate <= budget + 1e-9


def test_a_large_budget_is_split_as_in_two_phase_sampling():
    q, row, label = 0.9, 0.2, 4.0
    best = cb.plan(q=q, design="mean", budget=1e7, row_cost=row, label_cost=label)
    share = np.sqrt((1 - q**2) / q**2 * row / label)
    assert best["n_gold"].estimate / best["n"].estimate == pytest.approx(share, rel=0.01)
    cost = (q * np.sqrt(row) + np.sqrt((1 - q**2) * label)) ** 2 / (row + label)
    assert best["saving"].estimate == pytest.approx(1 - cost, abs=1e-3)


def test_the_cheapest_split_for_a_width():
    asked = {"q": 0.8, "r": 0.3, "row_cost": 0.5, "label_cost": 6}
    found = cb.plan(**asked, width=0.2)
    assert found["width"].estimate <= 0.2
    assert solved("width", **asked, budget=0.99 * found["cost"].estimate) > 0.2
    assert solved("n", **asked, width=0.2, n=400) == 400


def test_a_poor_model_is_not_worth_using():
    result = cb.plan(q=0.3, design="mean", budget=2000, row_cost=2, label_cost=5)
    assert "not worth using" in result.verdict
    assert (result["n"].estimate, result["n_gold"].estimate) == (285, 285)
    assert result["saving"].estimate == 0


def test_type_s_and_m_grow_as_power_falls():
    weak, strong = (cb.plan(q=0.7, r=0.1, n=n, n_gold=n // 5) for n in (150, 15_000))
    assert weak["power"].estimate == pytest.approx(
        cb.power(effect=0.1, n=150, n_gold=30, q=0.7, design="correlation"), abs=0.02
    )
    assert weak["type_s"].estimate > 0.03 and weak["type_m"].estimate > 3
    assert strong["type_s"].estimate < 1e-9
    assert strong["type_m"].estimate == pytest.approx(1, abs=1e-3)
    assert "power" not in cb.plan(q=0.7, design="mean", n=150, n_gold=30)
    assert "power" in cb.plan(q=0.7, design="mean", n=150, n_gold=30, effect=0.2)


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({}, "Give r"),
        ({"r": 0.3}, "Give q"),
        ({"q": 0.5, "r": 0}, "the best is 0.5"),
        ({"n": 10, "r": 0.2}, r"perfect model, is 0\.278.*n = 68"),
        ({"q": 0.8, "r": 0.4, "n": 100, "width": 0.1}, r"every row labelled, is 0\.33"),
        ({"q": 0.5, "r": 0.4, "n_gold": 20, "width": 0.1}, "however many rows"),
        ({"r": 0.4, "n": 50, "n_gold": 20, "width": 0.1}, "perfect model"),
        ({"q": 0.8, "r": 0.4, "width": 0.1}, "three of"),
        ({"q": 0.8, "r": 0.4, "n": 50, "risk": 0.1}, "risk has no effect"),
        ({"q": 0.8, "r": 0.4, "n": 50, "sd": 2}, "sd has no effect"),
        ({"q": 0.8, "r": 0.4, "n": 50, "n_gold": 60}, "only n = 50"),
        ({"q": 0.8, "r": 0.4, "n": 50, "n_gold": 6}, "at least 10"),
        ({"q": 0.8, "r": 0.4, "n": 50, "width": 1, "cluster_size": 10, "icc": 0.2}, "5 clusters"),
        ({"q": 0.8, "r": 0.4, "cluster_size": 10}, "both cluster_size and icc"),
        ({"q": 0.8, "r": 0.4, "budget": 100}, "row_cost and label_cost"),
        ({"q": 0.8, "r": 0.4, "budget": 20, "row_cost": 1, "label_cost": 5}, "too small.* cost 60"),
        ({"q": 0.8, "r": 0.4, "budget": 200, "row_cost": 0, "label_cost": 5}, "Give n"),
        ({"q": 1.2, "r": 0.4}, "q must be"),
        ({"q": 0.8, "r": 0.4, "n": 50.5}, "whole number"),
    ],
)
def test_refusals(asked, words):
    with pytest.raises(cb.CalibrantError, match=words):
        cb.plan(**asked)


sizes = st.floats(0.5, 11).map(lambda x: int(10**x))
amounts = st.floats(-4, 6).map(lambda x: 10**x)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.sampled_from(
        [{"r": 0.3}, {"r": -0.999}, {"r": 0}, {"proportion": 0.001, "effect": 0.01}]
        + [{"design": name, "effect": 0.2} for name in ("mean", "difference", "paired")]
        + [{"design": "paired", "proportion": 0.9, "sd": 0.2}]
    ),
    st.sampled_from([0, 0.01, 0.7, 1]),
    st.sampled_from(
        [{}, *({"cluster_size": 7.5, "icc": 0.4, "whole_clusters": x} for x in (0, 1))]
    ),
    st.one_of(
        st.just({}),
        st.fixed_dictionaries({"n": sizes}),
        st.fixed_dictionaries({"n": sizes, "width": amounts}),
        st.fixed_dictionaries({"n": sizes, "n_gold": sizes}),
        st.fixed_dictionaries({"n_gold": sizes, "width": amounts}),
        st.fixed_dictionaries({"row_cost": amounts, "label_cost": amounts, "budget": amounts}),
        st.fixed_dictionaries(
            {"row_cost": amounts, "label_cost": amounts, "width": amounts}, optional={"n": sizes}
        ),
    ),
)
def test_any_question_gets_finite_numbers_or_a_refusal(design, q, clusters, question):
    try:
        result = cb.plan(q=q, **design, **clusters, **question)
    except cb.CalibrantError:
        return
    assert np.isfinite([row.estimate for row in result.rows]).all()
    assert np.isfinite(result.tables["curve"].to_numpy(dtype=float)).all()
    assert "width" not in question or result["width"].estimate <= question["width"] * (1 + 1e-9)


@pytest.mark.parametrize(
    ("asked", "point"),
    [
        ({"q": 0.5, "r": 0.3}, ("n", "sign_risk")),
        ({"n": 200, "r": 0.3}, ("q", "sign_risk")),
        ({"q": 0.8, "r": 0.3, "n": 500, "width": 0.3}, ("n_gold", "width")),
        ({"q": 0.8, "r": 0.3, "budget": 900, "row_cost": 1, "label_cost": 9}, ("n_gold", "width")),
    ],
)
def test_the_plot_marks_the_plan(asked, point):
    result = cb.plan(**asked)
    ax = result.plot(Figure().add_subplot())
    marks = [line.get_xydata().tolist() for line in ax.lines if line.get_marker() == "o"]
    assert marks == [[[result[term].estimate for term in point]]]


def test_the_command(command):
    done = command("plan", "--q", 0.8, "--r", -0.4, "--n", 600, "--width", 0.25, "--json")
    assert json.loads(done.out) == cb.plan(q=0.8, r=-0.4, n=600, width=0.25).to_dict()
    assert command("plan", "--q", 0.8).status == 2


@pytest.mark.parametrize(
    "width",
    [
        lambda k: k ** (-0.5),
        lambda k: (1 / k + 0.0001) ** 0.5,
        lambda k: 1 / (k // 37 + 1) ** 3,
        lambda k: math.inf if k < 900 else 1 / math.log(k),
    ],
)
def test_secants_find_the_size_that_counting_finds(width):
    for most in (2.0, 0.3, 0.12, 0.0101, 1e-3, 1e-9):
        counted = next((k for k in range(3, 20_001) if width(k) <= most), None)
        assert first_within(width, most, 3, 20_000) == counted


def test_the_curve_of_a_useless_model_is_at_the_budget_that_labels_alone_need():
    result = cb.plan(
        q=0.2, design="mean", cluster_size=10, icc=0.3, width=0.4, row_cost=1, label_cost=2
    )
    assert result["width"].basis == "gold"
    assert result.tables["curve"]["gold"].tolist()[0] == pytest.approx(result["width"].estimate)
