"""Coding sheets, and joining labels to a study by a key."""

import json

import numpy as np
import pandas as pd
import pytest

import calibrant as cb

N = 200


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    text = ["=1+1", "+49 30", "-ish", "@you", "Zürich", "two\nlines", "plain", "http://a.b"]
    columns = {"id": [f"{i:03}" for i in range(N)], "text": text * (N // 8)}
    return pd.DataFrame(
        columns | {"score": rng.beta(0.5, 1.5, N), "v": rng.normal(size=N).round(2)}
    )


@pytest.fixture
def truth(table):
    return pd.Series(
        1.0 * (np.random.default_rng(1).random(N) < table["score"]).values, table["id"]
    )


def mean(study):
    row = study.mean("score")["mean"]
    return pytest.approx((row.estimate, row.conf_low, row.conf_high, row.n_gold), rel=1e-9)


def by_hand(drawn, truth, labelled=None):
    labelled = drawn["to_label"] if labelled is None else labelled
    columns = {"score": drawn["score"], "p": drawn["label_probability"]}
    columns["human"] = np.where(labelled, truth, np.nan)
    return cb.Study(columns, cb.Measured("score", gold="human", probability="p"))


def same(first, second):
    return mean(first).expected == mean(second)


def fill(path, truth, to, column="gold_label"):
    sheet = cb.read(path, verbatim="id")
    sheet.assign(**{column: truth[sheet["id"]].to_numpy()}).to_csv(to, index=False)
    return to


def labels_for(drawn, truth):
    ids = drawn.loc[drawn["to_label"], "id"]
    return pd.DataFrame({"id": ids, "human": truth[ids].to_numpy()})


@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
@pytest.mark.parametrize("gold", [None, "human"])
def test_a_blind_sheet_brings_its_chances_to_a_fresh_study(table, truth, tmp_path, ending, gold):
    def study():
        return cb.Study(table, cb.Measured("score", gold=gold))

    path = tmp_path / f"sheet{ending}"
    drawn = study().to_label(40, strategy="uncertainty", rng=1, out=path, key="id")
    sheet = cb.read(path)
    assert list(sheet.columns) == ["id", "text", "v", gold or "gold_label", "draw_code"]
    assert not sheet["id"].is_monotonic_increasing
    filled = fill(path, truth, tmp_path / "filled.csv", gold or "gold_label")
    assert same(study().with_labels(filled, key="id"), by_hand(drawn, truth))


def test_a_sheet_keeps_its_chances_when_its_header_is_retyped_or_says_so(table, truth, tmp_path):
    drawn = cb.Study(table).to_label(
        40, strategy="uncertainty", score="score", rng=1, out=tmp_path / "s.csv", key="id"
    )
    sheet = cb.read(fill(tmp_path / "s.csv", truth, tmp_path / "f.csv"))
    study = cb.Study(table, cb.Measured("score"))
    retyped = sheet.rename(columns=lambda name: name.replace("_", " ").title())
    assert same(study.with_labels(retyped, key="id"), by_hand(drawn, truth))
    notes = study.with_labels(sheet.drop(columns="draw_code"), key="id").mean("score").notes
    assert any("has lost its column 'draw_code'" in note for note in notes)


def test_equal_chances_look_different_on_the_sheet(table, tmp_path):
    cb.Study(table).to_label(40, rng=1, out=tmp_path / "s.csv", key="id", show="text")
    sheet = cb.read(tmp_path / "s.csv")
    assert list(sheet.columns) == ["id", "text", "gold_label", "draw_code"]
    assert sheet["draw_code"].str[1:4].nunique() > 35


def test_formulas_stay_text_and_keys_that_look_like_them_come_back(table, truth, tmp_path):
    openpyxl = pytest.importorskip("openpyxl")
    table = table.assign(id="=" + table["id"]).rename(columns={"v": "=v"})
    study, truth = cb.Study(table, cb.Measured("score")), truth.set_axis(table["id"])
    for name in ("s.xlsx", "s.csv"):
        drawn = study.to_label(80, rng=1, out=tmp_path / name, key="id")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "s.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}
    assert {"=1+1", "+49 30", "-ish", "@you", "=v"} <= {cell.value for cell in cells}
    sheet = pd.read_csv(tmp_path / "s.csv")
    assert {"'=1+1", "'+49 30", "'-ish", "'@you"} <= set(sheet["text"])
    assert sheet["'=v"].min() < 0
    sheet["gold_label"] = truth[sheet["id"].str[1:]].to_numpy()
    fresh = cb.Study(table, cb.Measured("score"))
    assert same(fresh.with_labels(sheet, key="id"), by_hand(drawn, truth))


def test_a_sheet_is_refused_where_it_would_lose_or_tell_something(table, tmp_path):
    study, path = cb.Study(table, cb.Measured("score")), tmp_path / "s.csv"
    for options, words in [
        ({"key": "text"}, "does not tell the table's rows apart: row 1 has '=1"),
        ({"key": "id", "show": ["text", "score"]}, "'score' cannot be on the sheet"),
        ({"key": "id", "out": tmp_path / "s.txt"}, "must end in"),
        ({"key": "id", "out": tmp_path / "no" / "s.csv"}, "no folder"),
    ]:
        with pytest.raises(cb.CalibrantError, match=words):
            study.to_label(20, **{"out": path} | options)
    assert not list(tmp_path.iterdir())
    path.write_text("a week of coding")
    with pytest.raises(cb.CalibrantError, match="exists"):
        study.to_label(20, out=path, key="id")
    assert path.read_text() == "a week of coding"


def test_no_way_from_a_draw_to_its_labels_drops_the_chances(table, truth):
    def study(data=table):
        return cb.Study(data, cb.Measured("score"))

    first = study()
    drawn = first.to_label(40, strategy="uncertainty", rng=1)
    first.to_label(40, strategy="stratified", rng=2)
    bare = labels_for(drawn, truth)
    filled = drawn.assign(human=np.where(drawn["to_label"], truth, np.nan))
    for found in (
        first.with_labels(bare, key="id"),
        study(drawn).with_labels(bare, key="id"),
        study().with_labels(filled, key="id"),
        study().with_labels(filled[filled["to_label"]], key="id"),
        study().with_labels(filled[:100], key="id").with_labels(filled[100:], key="id"),
        cb.Study(filled, cb.Measured("score", gold="human")),
    ):
        assert same(found, by_hand(drawn, truth))
    other = first.with_labels(truth[::4].rename("human").reset_index(), key="id")
    assert any("not those of the rows that to_label" in note for note in other.mean("score").notes)


def test_two_rounds_combine(table, truth, tmp_path):
    study = cb.Study(table, cb.Measured("score", gold="human"))
    first = study.to_label(30, strategy="stratified", rng=1)
    once = study.with_labels(labels_for(first, truth), key="id")
    second = once.to_label(30, strategy="uncertainty", rng=1, out=tmp_path / "2.csv", key="id")
    expected = by_hand(second, truth, first["to_label"] | second["to_label"])
    filled = fill(tmp_path / "2.csv", truth, tmp_path / "f.csv", "human")
    assert same(once.with_labels(filled, key="id"), expected)
    reopened = cb.Study(second, cb.Measured("score", gold="human"))
    assert same(reopened.with_labels(filled, key="id"), expected)
    assert once.mean("score")["mean"].n_gold == 30
    for stale in (table, first):
        with pytest.raises(cb.CalibrantError, match="later round"):
            cb.Study(stale, cb.Measured("score", gold="human")).with_labels(filled, key="id")


def test_two_rounds_may_come_back_together(table, truth):
    first = cb.Study(table, cb.Measured("score")).to_label(30, strategy="uncertainty", rng=1)
    study = cb.Study(first, cb.Measured("score"))
    second = study.to_label(30, strategy="stratified", rng=2)
    labels = pd.concat([labels_for(first, truth), labels_for(second, truth)])
    expected = by_hand(second, truth, first["to_label"] | second["to_label"])
    assert same(study.with_labels(labels, key="id"), expected)


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("001,1\n999,0\n2,1", "not in the table: '999' at line 3; '2' at line 4"),
        ("001,1\n002,0\n001,1", "repeated in l.csv: '001' at line 2 and line 4"),
        ("001,1\n,0\n002,1", "have no 'id': line 3"),
        ("001,1\n000,0", "conflict with earlier ones: '000' at line 3 has '0', but 'human' is '1'"),
        ("001,\n002,", "no labels in l.csv"),
    ],
)
def test_a_faulty_sheet_is_refused_by_row(table, tmp_path, lines, words):
    table["human"] = [1.0] + [np.nan] * (N - 1)
    (tmp_path / "l.csv").write_text(f"id,human\n{lines}\n")
    with pytest.raises(cb.CalibrantError, match=words):
        cb.Study(table, cb.Measured("score", gold="human")).with_labels(
            tmp_path / "l.csv", key="id"
        )


def test_other_refusals(table, truth, tmp_path):
    study = cb.Study(table, cb.Measured("score"))
    for labels, key, words in [
        ({"text": ["plain"], "human": [1]}, "text", "'plain' at row 1 matches 25 rows"),
        ({"row": ["001"], "human": [1]}, "id", "no key column 'id'"),
        ({"id": ["001"], "a": [1], "b": [1]}, "id", "not clear which of 'a' and 'b'"),
        (table, "id", "no labels in the table of labels that the study lacks"),
    ]:
        with pytest.raises(cb.CalibrantError, match=words):
            study.with_labels(labels, key=key)
    study.to_label(20, rng=1, out=tmp_path / "s.csv", key="id")
    sheet = cb.read(fill(tmp_path / "s.csv", truth, tmp_path / "f.csv"))
    with pytest.raises(cb.CalibrantError, match="sorted apart"):
        study.with_labels(sheet.assign(id=sorted(sheet["id"])), key="id")
    worded = sheet.assign(gold_label=[*sheet["gold_label"][:-1], "unsure"])
    with pytest.raises(cb.CalibrantError, match=r"labelled at line \d+ of the table of"):
        study.with_labels(worded, key="id").mean("score")


def test_earlier_labels_are_kept_and_may_be_repeated_in_any_spelling(table, truth):
    words = np.where(truth == 1, "yes", "no")
    table["human"] = np.where(np.arange(N) < 20, words, None)
    before = table.copy()
    labels = pd.DataFrame({"ID ": table["id"], "Human": np.char.upper(words)})[10:50]
    labels.loc[[10, 49], "Human"] = None
    study = cb.Study(table, cb.Measured("score", gold="human", positive="yes"))
    result = study.with_labels(labels, key="id").mean("score")
    assert result.row("mean", "gold").estimate == pytest.approx(truth[:49].mean())
    assert any("1 row of the table of labels came back without" in note for note in result.notes)
    assert study.mean("score")["mean"].n_gold == 20 and table.equals(before)


@pytest.mark.parametrize(
    "keys",
    [
        {"id": np.arange(N) + 2**60},
        {"id": np.arange(N) * 1.0},
        {"id": [f"1.{i}" for i in range(N - 1)] + ["last"]},
        {"id": pd.date_range("2024-01-01", periods=N)},
        {"night": np.arange(N) // 10, "epoch": list("abcdefghij") * (N // 10)},
    ],
    ids=["long", "float", "dotted", "date", "two"],
)
@pytest.mark.parametrize("ending", [".csv", ".xlsx"])
def test_keys_of_every_kind_come_back(table, tmp_path, keys, ending):
    table = table.drop(columns="id").assign(**keys)
    path = tmp_path / f"s{ending}"
    drawn = cb.Study(table).to_label(30, rng=5, out=path, key=list(keys), show="v")
    sheet = cb.read(path, verbatim=list(keys))
    sheet.assign(gold_label=sheet["v"]).to_csv(tmp_path / "f.csv", index=False)
    study = cb.Study(table, cb.Measured("score")).with_labels(tmp_path / "f.csv", key=list(keys))
    found = study.to_label(1)["gold_label"]
    assert found.equals(table["v"].where(drawn["to_label"]))


def test_streamed_and_dask_tables_stay_streamed(table, truth, tmp_path):
    dask = pytest.importorskip("dask.dataframe")
    labels = truth[::3].rename("human").reset_index()
    table["human"] = np.where(np.arange(N) % 20 == 0, truth, np.nan)

    def result(data, labels=labels):
        study = cb.Study(data, cb.Measured("score", gold="human")).with_labels(labels, key="id")
        return study.correlate("score", "v")

    parts = dask.from_pandas(table, npartitions=4)
    parts.to_parquet(tmp_path / "parts", write_index=False)
    for data in (parts, tmp_path / "parts"):
        found = result(data)
        assert found["r"].estimate == pytest.approx(result(table)["r"].estimate, rel=1e-9)
        assert found["r"].n_gold == 73 and not any("memory" in note for note in found.notes)
        with pytest.raises(cb.CalibrantError, match="'200' at row 1"):
            result(data, {"id": ["200"], "human": [1]})


def test_two_rounds_on_the_command_line(command, table, truth, tmp_path):
    table.to_csv("t.csv", index=False)
    flags = ("--score", "score", "--key", "id", "--strategy", "uncertainty", "--rng", 1)
    first = command("label", "t.csv", 30, *flags, "--out", "1.xlsx")
    assert "--gold gold_label --labels 1.xlsx --key id" in first.out
    assert command("label", "t.csv", 30, *flags, "--out", "1.xlsx").status == 2
    fill("1.xlsx", truth, "1f.csv")
    second = command("label", "1-table.csv", 20, *flags, "--labels", "1f.csv", "--json")
    assert json.loads(second.out)["shown"] == ["id", "text", "v"]
    fill("to-label.csv", truth, "2f.csv")
    joining = ("--gold", "gold_label", "--labels", "2f.csv", "--key", "id")
    row = json.loads(command("mean", "to-label-table.csv", "score", *joining, "--json").out)[
        "rows"
    ][0]
    drawn = cb.read("to-label-table.csv")
    expected = by_hand(drawn, truth, drawn["to_label"] | drawn["gold_label"].notna())
    assert (row["estimate"], row["conf_low"], row["conf_high"], row["n_gold"]) == mean(expected)
    command("label", "to-label-table.csv", "--score", "score", *joining, "--table", "all.csv")
    assert same(cb.Study("all.csv", cb.Measured("score", gold="gold_label")), expected)


def test_the_command_numbers_rows_without_a_key_and_needs_to_know_the_score(command, table):
    table.to_csv("t.csv", index=False)
    assert "--score" in command("label", "t.csv", 30).err
    assert "Give N" in command("label", "t.csv", "--score", "score").err
    assert "--key row_number" in command("label", "t.csv", 30, "--show", "text,v").out
    assert list(cb.read("to-label.csv").columns[:3]) == ["row_number", "text", "v"]
    assert cb.read("to-label-table.csv")["row_number"].tolist() == list(range(1, N + 1))
