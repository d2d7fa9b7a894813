"""The ensemble against the paper's own procedure, brute force, and simulation."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import calibrant as cb
from calibrant.core import ensemble as core
from calibrant.render import page
from calibrant.result import about

NAMES = ["a_1", "a_2", "a_3", "b_1", "b_2", "b_3"]


def judges(n=80, seed=0, shared=0.6, family=0.7):
    rng = np.random.default_rng(seed)
    gold, common, a, b, noise = rng.normal(size=(5, n))
    table = {"human": gold, "y": 0.5 * gold + noise, "site": np.arange(n) // 4}
    for j, name in enumerate(NAMES):
        error = shared * common + family * (a if j < 3 else b) + (0.4 + j / 5) * rng.normal(size=n)
        table[name] = j + (j + 1) * (gold + error)
    return pd.DataFrame(table)


def run(table, *measured, columns=NAMES, cluster=None, **options):
    options = {"gold": "human", "rng": 0, "n_resamples": 199} | options
    return cb.Study(table, *measured, cluster=cluster).ensemble(columns, **options)


def values(result):
    frame = result.to_frame()
    return frame[["estimate", "std_error", "conf_low", "conf_high", "p_value"]].to_numpy(float)


def by_the_paper(table):
    """Section 6.3: rotate so that the constant and the gold are the first two axes."""
    unit = table[["human", *NAMES]] - table[["human", *NAMES]].mean()
    unit = (unit / np.linalg.norm(unit, axis=0)).to_numpy()
    basis = np.linalg.qr(np.column_stack([np.ones(len(unit)), unit[:, 0]]), mode="complete")[0]
    return unit[:, 0] @ unit[:, 1:], (basis.T @ unit[:, 1:])[2:].T


def test_it_follows_the_papers_procedure():
    table = judges()
    q, x = by_the_paper(table)
    result = run(table, groups=["a", "b"])
    members = result.tables["members"]
    spread = np.trace(np.cov(x.T))
    assert members["q"].to_numpy() == pytest.approx(q)
    assert result["q"].estimate == pytest.approx(q.mean())
    assert result["spread"].estimate == pytest.approx(spread)
    assert result["coverage"].estimate == pytest.approx(spread / np.mean(1 - q**2))
    assert result["min_correlation"].estimate == pytest.approx(table[NAMES].corr().min().min())

    axes = np.linalg.svd(x - x.mean(axis=0))[2][:2]
    points = members[["axis_1", "axis_2"]].to_numpy()
    assert np.abs(points) == pytest.approx(np.abs(x @ axes.T))
    assert (np.hypot(*points.T) <= np.sqrt(1 - q**2)).all()

    inside = [np.trace(np.cov(part.T)) for part in (x[:3], x[3:])]
    assert result.tables["groups"]["spread"].to_numpy() == pytest.approx(inside)
    assert result["spread_within"].estimate == pytest.approx(2 * sum(inside) / 5)
    assert result["spread_between"].estimate == pytest.approx(spread - 2 * sum(inside) / 5)
    assert "6 of the 6 members lie nearest their own group" in result.verdict


def test_averaging_matches_the_actual_average():
    table = judges()
    q, x = by_the_paper(table)
    result = run(table)
    actual = table["human"].corr(pd.Series(stats.zscore(table[NAMES].to_numpy()).mean(axis=1)))
    assert result["q_average"].estimate == pytest.approx(actual)
    assert result.tables["averaging"]["q"].iloc[[0, -1]].tolist() == pytest.approx(
        [q.mean(), actual]
    )
    kept = np.square(x.mean(axis=0)).sum() / np.square(x).sum(axis=1).mean()
    assert result["effective_members"].estimate == pytest.approx(1 / kept)


def test_the_ceiling_is_the_accuracy_of_gold_plus_shared_error():
    rng = np.random.default_rng(1)
    gold, common = rng.normal(size=(2, 20_000))
    table = {"human": gold} | {name: gold + common + rng.normal(size=20_000) for name in NAMES}
    result = run(table)
    assert result["q_ceiling"].estimate == pytest.approx(0.5**0.5, abs=0.01)
    assert result["shared_error"].estimate == pytest.approx(0.5, abs=0.01)
    assert result["effective_members"].estimate == pytest.approx(6 / 3.5, abs=0.03)
    independent = result.tables["averaging"]["q_if_independent"].iloc[-1]
    assert independent == pytest.approx((1 + 2 / 6) ** -0.5, abs=0.01)


@pytest.mark.parametrize("clustered", [False, True])
def test_the_jackknife_equals_refitting(clustered, monkeypatch):
    monkeypatch.setattr(core, "_CELLS", 50)
    table, rng = judges(40), np.random.default_rng(0)
    scores, gold, weight = table[NAMES].to_numpy(), table["human"].to_numpy(), 1 + rng.random(40)
    unit = np.unique(
        rng.integers(12, size=40) if clustered else np.arange(40), return_inverse=True
    )[1]
    found = core.Sphere.of(scores, gold, weight).jackknife(unit if clustered else None)
    for g in range(unit.max() + 1):
        kept = unit != g
        cov = np.cov(np.column_stack([gold, scores])[kept].T, aweights=weight[kept])
        r = cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov)))
        expected = r[0, 1:].mean(), np.square(r[0, 1:]).mean(), (r[1:, 1:].sum() - 6) / 30
        assert [part[g] for part in found[1:]] == pytest.approx(expected)


def uniform_sums(radii, dimension, draws, rng):
    """Section 6.4, literally."""
    z = rng.normal(size=(draws, len(radii), dimension))
    points = z * (radii / np.linalg.norm(z, axis=2))[..., None]
    return np.square(points.sum(axis=1)).sum(axis=1)


@pytest.mark.parametrize("dimension", [3, 20])
def test_the_shortcuts_draw_what_the_paper_draws(dimension):
    rng, radii = np.random.default_rng(0), np.array([0.3, 0.6, 0.7, 0.8, 0.95])
    literal = uniform_sums(radii, dimension, 20_000, rng)
    for share in (0.05, 0.5, 0.9):
        gram = np.full((5, 5), (np.quantile(literal, 1 - share) - radii @ radii) / 20)
        np.fill_diagonal(gram, radii**2)
        assert core.uniform_p_value(gram, dimension, 20_000, rng) == pytest.approx(share, abs=0.015)
    grams = np.array([core.uniform_gram(radii, dimension, rng) for _ in range(2000)])
    assert np.diag(grams[0]) == pytest.approx(radii**2)
    assert stats.ks_2samp(grams.sum(axis=(1, 2)), literal).pvalue > 0.001


def test_independent_members_cover_the_sphere():
    from benchmarks.validity.ensembles import on_the_sphere

    rng = np.random.default_rng(0)
    results = [
        run(on_the_sphere(40, 6, rng), columns="m*", gold="gold", rng=rng) for _ in range(400)
    ]
    assert np.mean([result["coverage"].estimate for result in results]) == pytest.approx(
        1, abs=0.01
    )
    assert np.mean([result["spread"].p_value <= 0.05 for result in results]) <= 0.07


def test_a_shared_error_is_found():
    result = run(judges(), n_resamples=999)
    assert result["spread"].p_value == 0.001
    assert result["coverage"].conf_high < 1
    assert "err alike" in result.verdict
    assert run(judges(), n_resamples=0)["spread"].p_value is None


def test_outcome():
    table = judges().assign(a_1=lambda t: t["a_1"] - 3 * t["y"])
    result = run(table, outcome="y")
    naive = table[NAMES].corrwith(table["y"])
    assert result.tables["members"]["r"].to_numpy() == pytest.approx(naive.to_numpy())
    assert result["mean_r"].estimate == pytest.approx(naive.mean())
    assert result["wrong_sign"].estimate == 1
    assert result["r"].basis == "corrected"
    assert result["r"].estimate == pytest.approx(table["human"].corr(table["y"]))


def test_mostly_blank_gold():
    table = judges(400)
    table.loc[50:, "human"] = np.nan
    result, alone = run(table, outcome="y"), run(table[:50])
    for term in ("q", "spread", "coverage", "q_average"):
        assert result[term].estimate == pytest.approx(alone[term].estimate)
        assert (result[term].basis, result[term].n_gold) == ("gold", 50)
    assert result["min_correlation"].n == result["mean_r"].n == 400
    assert "rest on the 50 labelled rows of 400" in " ".join(result.notes)
    table["average"] = stats.zscore(table[NAMES].to_numpy()).mean(axis=1)
    direct = cb.Study(table, cb.Measured("average", gold="human")).correlate("average", "y")
    assert result["r"].conf_low == pytest.approx(direct["r"].conf_low)


def test_chances_of_labelling_weigh_like_repeated_rows():
    table = judges().assign(chance=[0.5, 0.25] * 40)
    weighted = run(table, cb.Measured("a_2", gold="human", probability="chance"))
    repeated = run(pd.concat([table, table[1::2]]))
    for term in ("q", "spread", "shared_error"):
        assert weighted[term].estimate == pytest.approx(repeated[term].estimate)
    drawn = run(table.rename(columns={"chance": "label_probability"}))
    assert values(drawn) == pytest.approx(values(weighted), nan_ok=True)


def test_copies_of_rows_in_a_cluster_add_no_certainty():
    table = judges(60, shared=0.2, family=0).assign(site=np.arange(60))
    once = run(table, cluster="site")
    assert values(run(pd.concat([table] * 5), cluster="site"))[:, :4] == pytest.approx(
        values(once)[:, :4], nan_ok=True
    )
    sphere = core.Sphere.of(np.tile(table[NAMES], (5, 1)), np.tile(table["human"], 5))
    assert sphere.dimension(np.tile(np.arange(60), 5)) == pytest.approx(58, rel=0.2)


def test_classes_and_several_coders():
    table = judges(120)
    said = (table[["human", *NAMES]] > table[["human", *NAMES]].median()).astype(int)
    words = said.replace({0: "no", 1: "yes"})
    as_words = run(words, cb.Measured("a_1", gold="human", positive="yes"))
    assert values(as_words) == pytest.approx(values(run(said)), nan_ok=True)
    table = table.assign(first=table["human"] + table["y"], second=table["human"] - table["y"])
    coded = run(table, gold=["first", "second"])
    assert values(coded) == pytest.approx(values(run(table)), nan_ok=True)


def test_order_and_units_change_nothing():
    table, options = judges(shared=0.1, family=0), {"outcome": "y", "cluster": "site"}
    other = table.sample(frac=1, random_state=0)
    other = other.assign(
        a_1=other["a_1"] * 1e200, b_2=other["b_2"] + 1e6, human=other["human"] / 1e200
    )
    changed = run(other, columns=NAMES[::-1], **options)
    assert values(changed) == pytest.approx(values(run(table, **options)), nan_ok=True)


def test_band():
    table = judges()
    q = by_the_paper(table)[0]
    low = np.sort(q)[2]
    result = run(table, band=(low, 1), groups=["a", "b"])
    kept = [name for name, own in zip(NAMES, q, strict=True) if own >= low]
    assert result.tables["members"]["member"].tolist() == kept
    assert len(result.tables["outside_band"]) == 2
    assert result["spread"].estimate == pytest.approx(run(table, columns=kept)["spread"].estimate)


@pytest.mark.parametrize(
    "groups",
    [
        ["a", "b"],
        list("aaabbb"),
        np.array(list("aaabbb")),
        {"a": NAMES[:3], "b": NAMES[3:]},
        {"a": "a_*", "b": "b_?"},
        {"a_*": "a", "b_*": "b"},
        dict(zip(NAMES, "aaabbb", strict=True)),
        pd.Series(list("aaabbb"), index=NAMES),
        pd.Series(list("aaabbb")),
    ],
)
def test_ways_of_giving_groups(groups):
    assert run(judges(), groups=groups).tables["members"]["group"].tolist() == list("aaabbb")


def test_a_longer_piece_keeps_its_members():
    names = ["vgg_1", "vgg_2", "vgg_bn_1", "vgg_bn_2", "vgg_bn_3", "vgg_3"]
    table = judges().rename(columns=dict(zip(NAMES, names, strict=True)))
    result = run(table, columns="vgg*", groups=["vgg", "vgg_bn"])
    assert result.tables["members"]["group"].tolist() == [name[:-2] for name in names]


def test_a_pattern_leaves_out_the_other_roles():
    result = run(judges(), columns="*", outcome="y", cluster="site")
    assert result.tables["members"]["member"].tolist() == NAMES


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(**dict.fromkeys(NAMES, t["a_1"])),
        lambda t: t.assign(a_1=t["human"]),
        lambda t: t.assign(a_1=(t.index == 3) * 1.0),
        lambda t: t.assign(human=(t.index == 3) * 1.0),
        lambda t: t.assign(**{b: -t[a] for a, b in zip(NAMES[:3], NAMES[3:], strict=True)}),
    ],
    ids=["copies", "one perfect", "rare score", "rare gold", "opposites"],
)
def test_degenerate_members_give_finite_numbers(change):
    result = run(change(judges()), groups=list("aabbbc"))
    assert all(np.isfinite(row.estimate) for row in result.rows)
    assert np.isfinite(result.tables["members"][["q", "axis_1", "axis_2"]]).all(axis=None)
    assert "nan" not in str(result)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"band": (0.99, 1)}, "holds no member.*three"),
        ({}, {"band": (0.9, 0.1)}, "lowest and the highest"),
        ({}, {"band": 0.5}, "lowest and the highest"),
        ({}, {"columns": NAMES[:2]}, "three members.*'a_1' and 'a_2'"),
        ({}, {"columns": "c_*"}, r"No column matches 'c_\*'"),
        ({}, {"columns": [*NAMES, "human"]}, "'human' cannot be a member"),
        ({}, {"outcome": "human"}, "both the gold and the outcome"),
        ({}, {"groups": ["a"]}, "No group takes 'b_1'"),
        ({}, {"groups": ["a", "b", "zebra"]}, "'zebra'"),
        ({}, {"groups": ["a", "b", "1"]}, "'a_1' falls in the groups"),
        ({"b_2": 3.0}, {}, "'b_2' is constant"),
        ({"human": 3.0}, {}, "'human' is constant"),
        ({"y": 3.0}, {"outcome": "y"}, "'y' is constant"),
        ({"b_2": lambda t: t["b_2"].mask(t.index == 6)}, {}, "different rows.*'b_2'.*row 7"),
        ({"human": lambda t: t["human"].mask(t.index > 8)}, {}, "Too few labels"),
        ({name: lambda t: t["human"] for name in NAMES}, {}, "matches the gold perfectly"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(cb.CalibrantError, match=message):
        run(judges().assign(**change), **options)


def test_rows_that_nobody_scored_count_only_in_the_corrected_r():
    table = judges()
    table.loc[70:, NAMES] = np.nan
    result = run(table, outcome="y")
    assert "Left out of the sphere 10 rows that no member scored." in result.notes
    scored = run(table[:70], outcome="y")
    assert values(result)[:-3] == pytest.approx(values(scored)[:-3], nan_ok=True)
    assert result["r"].estimate == pytest.approx(table["human"].corr(table["y"]))


def test_charts():
    result = run(judges(), groups=["_x"] * 3 + ["<b>$y$"] * 3, outcome="y")
    ax = result.plot(Figure().add_subplot())
    assert [words.get_text() for words in ax.get_legend().get_texts()] == [
        "<b>$y$",
        "_x",
        "uniform",
    ]
    radius = ax.patches[0].get_radius()
    assert radius == pytest.approx(np.sqrt(1 - result.tables["members"]["q"].min() ** 2))
    assert sum(len(line.get_xdata()) for line in ax.lines) == 12
    assert all(np.hypot(*line.get_data()).max() <= radius for line in ax.lines)
    html = page.page(result)
    assert html.count("<svg") >= len(about(result).charts) == 4
    assert "<b>$y$" not in html


def test_command(command):
    judges().to_csv("judges.csv", index=False)
    flags = "--gold human --outcome y --groups a,b --band 0.1 1 --rng 0 --n-resamples 199 --json"
    done = command("ensemble", "judges.csv", "a_*", "b_1,b_2,b_3", *flags.split())
    expected = run(judges(), outcome="y", groups=["a", "b"])
    found = [row["estimate"] for row in json.loads(done.out)["rows"]]
    assert found == pytest.approx([row.estimate for row in expected.rows])
    for flags in ([], ["--gold", "human", "--also", "y"], ["--gold", "human", "--check"]):
        assert command("ensemble", "judges.csv", "?_?", *flags).status == 2


def test_the_judges_of_hanna(shared):
    study = cb.Study(shared / "data" / "hanna_stories" / "stories.csv")
    result = study.ensemble(
        "coherence_*_p?", gold="coherence_human", outcome="human_written", rng=0
    )
    members = result.tables["members"].set_index("member")
    assert len(members) == 20
    published = members.loc["coherence_chatgpt_p1", ["q", "r"]].tolist()
    assert published == pytest.approx([0.5595, 0.8179], abs=1e-4)
    assert result["r"].estimate == pytest.approx(0.5377, abs=1e-4)
