import numpy as np
import pandas as pd
import pytest

import calibrant as cb

PLAN = """
title = "A trial"

[sample]
n = 120

[data]
file = "table.csv"

[[measured]]
column = "score"
gold = "gold"

[[hypothesis]]
name = "main"
test = "correlate"
x = "score"
y = "x"
alternative = "greater"
alpha = 0.04

[[hypothesis]]
name = "arms"
test = "compare"
x = "noise"
by = "arm"
"""


@pytest.fixture
def table():
    rng = np.random.default_rng(1)
    x, noise, error = rng.normal(size=(3, 120)).round(4)
    truth = (x + rng.normal(size=120)).round(4)
    return pd.DataFrame(
        {
            "x": x,
            "noise": noise,
            "score": (truth + 0.5 * error).round(4),
            "gold": np.where(np.arange(120) < 48, truth, np.nan),
            "arm": ["a", "b"] * 60,
            "site": ["north", "south", "west"] * 40,
            "won": (truth > 0).astype(int),
        }
    )


@pytest.fixture
def folder(tmp_path, monkeypatch, table):
    """The working folder, with `table.csv` and `plan.toml`."""
    monkeypatch.chdir(tmp_path)
    table.to_csv("table.csv", index=False)
    (tmp_path / "plan.toml").write_text(PLAN)
    return tmp_path


@pytest.fixture
def study(folder):
    """A study of `table.csv` that keeps `l.jsonl`."""
    return cb.Study("table.csv", cb.Measured("score", gold="gold"), ledger="l.jsonl")


@pytest.fixture
def edit(folder):
    """Replace some text in the plan."""

    def replace(old, new, name="plan.toml"):
        text = (folder / name).read_text()
        assert old in text
        (folder / name).write_text(text.replace(old, new, 1))

    return replace
