"""A corrected correlation against `numpy.corrcoef`, and the cost of starting up."""

import subprocess
import sys
from functools import partial

import numpy as np

import calibrant as cb
from benchmarks.runner import print_table
from benchmarks.speed.timing import megabytes, seconds


def _table(n: int, n_gold: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    u, own, noise = rng.standard_normal((3, n))
    gold = np.where(rng.permutation(n) < n_gold, u, np.nan)
    return {"score": 0.8 * u + 0.6 * noise, "v": 0.4 * u + 0.92 * own, "gold": gold}


def _correlate(table: dict[str, np.ndarray]) -> cb.Result:
    return cb.Study(table, cb.Measured("score", gold="gold")).correlate("score", "v")


def _line(n: int, n_gold: int) -> dict[str, object]:
    table = _table(n, n_gold)
    ours = seconds(partial(_correlate, table))
    peer = seconds(partial(np.corrcoef, table["score"], table["v"]))
    return {
        "rows": f"{n:,}",
        "labels": f"{n_gold:,}",
        "calibrant, ms": f"{ours * 1e3:.1f}",
        "numpy.corrcoef, ms": f"{peer * 1e3:.2f}",
        "ratio": f"{ours / peer:.1f}",
        "target": {500: "under 20 ms", 10**6: "ratio at most 25"}.get(n, "linear"),
        "MB": f"{megabytes(partial(_correlate, table)):.1f}",
    }


def main() -> None:
    sizes = [(500, 50), (10**6, 10**4), (3 * 10**6, 10**4), (10**7, 10**4)]
    print_table("A corrected correlation, with the making of its Study", (_line(*s) for s in sizes))
    commands = {"python": ["-c", "pass"], "calibrant --help": ["-m", "calibrant", "--help"]}
    run = partial(subprocess.run, check=True, capture_output=True)
    print_table(
        "Starting up",
        (
            {"command": name, "seconds": seconds(partial(run, [sys.executable, *arguments]))}
            for name, arguments in commands.items()
        ),
    )
