"""Pearson correlations."""

import numpy as np
import pytest
from scipy import stats

import calibrant as cb
from benchmarks.validity import audit as simulations
from benchmarks.validity import rare_classes
from benchmarks.validity.real_tables import TABLES
from benchmarks.validity.targets import TARGETS, simulate
from benchmarks.validity.worlds import World
from calibrant.core.estimands.correlation import rarity


def draw(data="normal", seed=0, **settings):
    return World(data, **settings).draw(np.random.default_rng(seed))


def correlate(table, **options):
    return cb.Study(table, cb.Measured("score", gold="gold", **options)).correlate("score", "v")


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
@pytest.mark.parametrize("n", [4, 30, 5_000])
def test_ordinary_columns_agree_with_scipy(n, alternative):
    table = draw(n=n, effect=0.1)
    row = cb.Study(table).correlate("u", "v", alternative=alternative, errors="classical")["r"]
    expected = stats.pearsonr(table["u"], table["v"], alternative=alternative)
    assert (row.estimate, row.p_value) == pytest.approx(tuple(expected), rel=1e-9)
    assert (row.conf_low, row.conf_high) == pytest.approx(expected.confidence_interval(), rel=1e-9)


def test_the_default_error_is_the_jackknife_of_fishers_z():
    table = draw(n=30, n_gold=30)
    rows = np.array([table["u"], table["v"]])
    z = np.arctanh([np.corrcoef(np.delete(rows, i, axis=1))[0, 1] for i in range(30)])
    r = np.corrcoef(rows)[0, 1]
    error = np.sqrt(np.square(z - np.arctanh(r)).sum() * 29 / 30) * (1 - r**2)
    assert cb.Study(table).correlate("u", "v")["r"].std_error == pytest.approx(error)


def test_gold_and_naive_rows_are_the_plain_call_on_those_rows():
    table = draw()
    table["score"][::7] = np.nan
    result = correlate(table)
    for basis, column in (("gold", "gold"), ("naive", "score")):
        plain, row = cb.Study(table).correlate(column, "v")["r"], result.row("r", basis)
        assert (row.conf_low, row.conf_high) == pytest.approx((plain.conf_low, plain.conf_high))
        assert row.n == np.isfinite(table[column]).sum()


@pytest.mark.parametrize("both", [False, True])
def test_corrected_estimate_follows_its_definition(both):
    table = draw()
    seen = ~np.isnan(table["gold"])
    table["guess"] = table["v"] + np.random.default_rng(1).normal(size=600) * both
    table["v_gold"] = np.where(seen | (np.arange(600) < 9), table["v"], np.nan)
    z = np.column_stack([np.ones(600), table["score"], table["guess"]])
    y = np.column_stack([table["u"], table["v"]])[seen]
    slopes = np.linalg.lstsq(z[seen], y)[0]
    cov = np.cov((z @ slopes).T, ddof=0) + np.cov((y - z[seen] @ slopes).T, ddof=0)
    declared = [cb.Measured("score", gold="gold"), *[cb.Measured("guess", gold="v_gold")] * both]
    result = cb.Study(table, *declared).correlate("guess", "score")
    assert result["r"].estimate == pytest.approx(cov[0, 1] / np.sqrt(cov[0, 0] * cov[1, 1]))
    assert any("unused" in note for note in result.notes) == both


def test_a_published_q_divides_and_says_what_it_assumes():
    table = draw()
    exact, unsure = (
        cb.Study(table, cb.Measured("score", q=0.8, q_n=q_n)).correlate("score", "v")
        for q_n in (10**15, 20)
    )
    naive = exact.row("r", "naive")
    assert exact["r"].estimate == pytest.approx(naive.estimate / 0.8)
    assert exact["r"].conf_low == pytest.approx(naive.conf_low / 0.8)
    assert unsure["r"].conf_high > exact["r"].conf_high + 0.05
    assert "assumes" in unsure.notes[0]
    with pytest.raises(cb.CalibrantError, match="needs gold labels"):
        cb.Study(table, cb.Measured("score", q=0.8, q_n=50)).mean("score")


def test_a_published_q_never_gives_more_than_one():
    result = cb.Study(draw(), cb.Measured("score", q=0.2, q_n=50)).correlate("score", "v")
    assert result["r"].estimate == result["r"].conf_high == 1
    assert "no correlation can be" in result.notes[-1]


def test_labels_that_miss_a_rare_class_leave_the_correlation_unknown():
    table = draw("rare", n_gold=20)
    result = correlate(table | {"gold": table["gold"] * 0})
    row = result["r"]
    assert (row.estimate, row.conf_low, row.conf_high) == (None, -1, 1)
    assert "Label more rows" in result.notes[-1]


@pytest.mark.parametrize("column", ["score", "v", "gold"])
def test_a_constant_column_is_refused(column):
    table = draw()
    table[column] = table[column] * 0 + 0.1 * np.arange(1, 601) / np.arange(1, 601)
    with pytest.raises(cb.CalibrantError, match=f"'{column}' is constant"):
        correlate(table)


def test_a_column_with_no_scores_is_refused():
    with pytest.raises(cb.CalibrantError, match="No row has a value"):
        correlate(draw() | {"score": np.full(600, np.nan)})


def test_labels_chosen_by_score_are_refused_unless_their_chances_are_given():
    table = draw()
    for chosen in (table["score"] > 1.2, np.abs(table["score"]) > 1.6):
        table["gold"] = np.where(chosen, table["u"], np.nan)
        with pytest.raises(cb.CalibrantError, match="not a random sample"):
            correlate(table)
    assert not correlate(table, probability="probability").notes
    assert not any(correlate(draw(seed=seed, n_gold=100)).notes for seed in range(60))


def test_the_correction_is_much_narrower_than_the_labels_alone():
    found = simulate(World("normal", "strong", 50), TARGETS["r"], 400)
    assert found.covered["corrected"] >= 0.93
    assert found.width["corrected"] <= 0.78 * found.width["gold"]


@pytest.mark.parametrize(
    "world",
    [
        World("binary", "linked", 20),
        World("rare", "linked", 50),
        World("skewed", "linked", 50, True, True),
    ],
    ids=lambda world: world.data,
)
def test_intervals_cover(world):
    found = simulate(world, TARGETS["r"], 400, compared=0)
    assert found.covered["corrected"] >= world.least_coverage
    assert not found.refused


def test_a_useless_model_costs_little():
    found = simulate(World("normal", "useless", 20), TARGETS["r"], 400)
    assert found.width["corrected"] <= 1.15 * found.width["gold"]


def test_intervals_from_a_published_q_cover():
    assert simulations.published(40, 300).covered["corrected"] >= 0.93


def test_other_scores_help_when_good_and_cost_little_when_useless():
    names = ("no other score", "19 useless", "4 as good")
    alone, useless, good = (simulations.panel(name, "r", World(n_gold=30), 200) for name in names)
    assert useless.width["corrected"] <= 1.1 * alone.width["corrected"]
    assert good.width["corrected"] <= 0.85 * alone.width["corrected"]
    assert min(useless.covered["corrected"], good.covered["corrected"]) >= 0.925


def test_intervals_cover_on_rated_stories(shared):
    found = TABLES[1].simulate("r", 50, 300)
    assert found.covered["corrected"] >= 0.93
    assert found.covered["naive"] == 0


@pytest.mark.parametrize("r", [0.9, 0.99, 0.999])
def test_a_strong_correlation_keeps_a_narrow_interval(r):
    world = World("normal", "strong", 60, effect=r, q=0.9)
    found = simulate(world, TARGETS["r"], 60)
    assert found.covered["corrected"] >= 0.87  # 0.95, less three standard errors
    assert found.width["corrected"] <= 1.3 * found.width["gold"]


def matching_classes(n_gold=50, share=0.5, other=0.47):
    """Labels that all match the other column, which some of the unlabelled rows do not."""
    rng = np.random.default_rng(3)
    trait = rng.random(1000)
    truth, v = trait < share, trait < other
    labelled = np.isin(np.arange(1000), rng.choice(np.flatnonzero(truth == v), n_gold, False))
    table = {
        "s": 1.0 * (truth ^ (rng.random(1000) < 0.1)),
        "v": 1.0 * v,
        "gold": np.where(labelled, truth, np.nan),
    }
    return cb.Study(table, cb.Measured("s", gold="gold"))


@pytest.mark.parametrize("options", [{}, {"method": "bootstrap"}, {"kind": "spearman"}])
def test_labels_that_all_match_the_other_column_leave_room_for_errors(options):
    row = matching_classes().correlate("s", "v", **options)["r"]
    # Clopper and Pearson allow 7.1% of mismatches, and so a correlation of 0.86.
    assert 0.8 < row.conf_low < 0.9 and row.conf_high == 1


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("mismatches", [0, 1, 2, 5])
def test_classes_that_nearly_always_match_have_about_the_binomial_interval(mismatches, sign):
    a = np.arange(100) % 2
    b = np.where(np.arange(100) < mismatches, 1 - a, a)
    row = cb.Study({"a": a, "b": sign * b}).correlate("a", "b")["r"]
    exact = stats.binomtest(mismatches, 100).proportion_ci()
    low, high = sorted([sign * row.conf_low, sign * row.conf_high])
    assert 0.9 < (1 - low) / (2 * exact.high) < 2
    assert high == pytest.approx(1 - 2 * exact.low, abs=0.01)
    assert row.p_value < 0.001


def test_a_rare_column_cannot_correlate_beyond_its_share():
    rng = np.random.default_rng(0)
    trait = rng.random(2000)
    truth, rare = trait < 0.5, trait < 0.06
    gold = np.where(rng.permutation(2000) < 60, truth, np.nan)
    table = {"s": 1.0 * (truth ^ (rng.random(2000) < 0.1)), "rare": 1.0 * rare, "gold": gold}
    study = cb.Study(table, cb.Measured("s", gold="gold"))
    p, q = study.mean("rare")["mean"].conf_high, study.mean("s")["mean"].conf_low
    assert study.correlate("s", "rare")["r"].conf_high == pytest.approx(
        np.sqrt(p * (1 - q) / (q * (1 - p))), rel=0.05
    )
    assert study.correlate("s", "rare", null=0.34)["r"].conf_high == 0.34


def test_the_bound_holds_where_no_label_bears_on_a_share():
    rng = np.random.default_rng(0)
    truth = rng.random(400) < 0.3
    table = {
        "s": 1.0 * truth,
        "v": 1.0 * (truth & (rng.random(400) < 0.5)),
        "gold": np.where(rng.permutation(400) < 150, truth, np.nan),
        "site": np.arange(400) % 20,
    }
    row = cb.Study(table, cb.Measured("s", gold="gold"), cluster="site").correlate("s", "v")["r"]
    assert row.conf_low < np.corrcoef(truth, table["v"])[0, 1] < row.conf_high < 0.8


@pytest.mark.parametrize("rare", [1, 3, 10, 50])
def test_rarity_is_the_squared_skewness_over_the_labels(rare):
    labels = 1e6 + (np.arange(100) < rare)
    assert rarity(labels, np.ones(100)) == pytest.approx(stats.skew(labels) ** 2 / 100, rel=0.02)
    assert rarity(np.random.default_rng(0).lognormal(size=100), np.ones(100)) == 0


@pytest.mark.parametrize(
    "world", ["rare_class_with_false_alarms_at_one_end", "rare_class_that_is_missed_at_one_end"]
)
def test_a_rare_class_with_linked_errors_is_covered_without_much_waste(world):
    covered, width, least = rare_classes.simulate(world, 50, 400)
    assert covered >= 0.93
    assert width < 1.5 * least


@pytest.mark.parametrize("unit", [1e-300, 1e307])
def test_a_corrected_interval_is_the_same_at_the_ends_of_the_range_of_floats(unit):
    x, error, noise = np.random.default_rng(0).normal(size=(3, 60))
    gold = np.where(np.arange(60) % 2, x + noise, np.nan)

    def interval(scale):
        table = {"score": (x + noise + error / 3) * scale, "gold": gold * scale, "x": x}
        row = cb.Study(table, cb.Measured("score", gold="gold")).correlate("score", "x")["r"]
        return row.conf_low, row.conf_high

    assert interval(unit) == pytest.approx(interval(1.0), rel=1e-6)
