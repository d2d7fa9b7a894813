"""`calibrant.read` beside `pandas.read_csv`, on clean files of a million rows."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import calibrant as cb
from benchmarks.runner import print_table
from benchmarks.speed.timing import seconds

ROWS = 1_000_000


def tables() -> Iterator[tuple[str, pd.DataFrame, dict]]:
    rng = np.random.default_rng(0)
    score = rng.normal(5, 2, ROWS).round(3)
    numbers = pd.DataFrame(
        {
            "age": rng.integers(18, 80, ROWS),
            "score": score,
            "gold": np.where(rng.random(ROWS) < 0.01, score.round(1), np.nan),
            "outcome": rng.normal(60, 10, ROWS).round(1),
        }
    )
    study = numbers.assign(
        participant=[f"P{number:07}" for number in range(ROWS)],
        site=rng.choice(["Zürich", "Málaga", "Leeds"], ROWS),
    )
    yield "numbers", numbers, {}
    yield "numbers, identifiers and labels", study, {}
    yield "the same as R writes it, with quotes and NA", study, {"quoting": 2, "na_rep": "NA"}


def lines(folder: Path) -> Iterator[dict]:
    for name, table, style in tables():
        path = folder / "table.csv"
        path.write_bytes(table.to_csv(index=False, **style).replace('"NA"', "NA").encode())
        pd.testing.assert_frame_equal(cb.read(path), pd.read_csv(path))
        turns = [
            [seconds(partial(read, path), 1, warm=False) for read in (cb.read, pd.read_csv)]
            for _ in range(25)
        ]
        ours, theirs = np.min(turns, axis=0).tolist()
        yield {
            "columns": name,
            "calibrant, s": ours,
            "pandas, s": theirs,
            "ratio": ours / theirs,
            "target": "at most 1.5",
        }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_table(f"Reading a CSV file of {ROWS:,} rows", lines(Path(folder)))
