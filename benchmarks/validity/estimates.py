"""Corrected means and correlations, beside the labels alone, the scores alone and ppi-python."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.runner import print_table
from benchmarks.validity.coverage import Coverage, Interval, coverage, intervals
from benchmarks.validity.worlds import LABELS, World, grid


def simulate(world: World, term: str, repetitions: int, *, peer: bool = False) -> Coverage:
    """The coverage of the `mean` of the gold, or of its correlation `r` with the outcome."""
    everyone = world.population()
    truth = (
        everyone["u"].mean() if term == "mean" else np.corrcoef(everyone["u"], everyone["v"])[0, 1]
    )
    return coverage(partial(_once, world, term, world.rng(), peer), truth, repetitions)


def _once(world: World, term: str, rng: np.random.Generator, peer: bool) -> dict[str, Interval]:
    columns = world.draw(rng)
    study = world.study(columns)
    found = intervals(
        study.mean("score") if term == "mean" else study.correlate("score", "v"), term
    )
    if peer:
        from ppi_py import ppi_mean_ci

        seen = ~np.isnan(columns["gold"])
        with np.errstate(all="ignore"):
            ends = ppi_mean_ci(
                columns["gold"][seen], columns["score"][seen], columns["score"][~seen], alpha=0.05
            )
        if np.isfinite(ends).all():
            found["ppi"] = tuple(np.ravel(ends))
    return found


def _lines(worlds: list[World], term: str, repetitions: int) -> Iterator[dict[str, object]]:
    for world in worlds:
        simple = not (world.clusters or world.unequal)
        found = simulate(world, term, repetitions, peer=simple and term == "mean")
        ratio = found.width["corrected"] / found.width["gold"]
        short = ["coverage"] * (found.covered["corrected"] < world.least_coverage)
        short += ["width"] * (simple and world.instrument == "useless" and ratio > world.most_width)
        names = ["corrected", "gold", "naive", *(["ppi"] if term == "mean" else [])]
        yield (
            world.describe()
            | {name: found.cell(name) for name in names}
            | {
                "width ratio": ratio,
                "refused": found.refused or None,
                "short of": " and ".join(short),
            }
        )


def main(repetitions: int) -> None:
    lognormal = [World("lognormal", n_gold=n_gold) for n_gold in LABELS]
    for term, title in (("mean", "Means"), ("r", "Correlations")):
        print_table(
            f"{title}: coverage / mean width", _lines([*grid(), *lognormal], term, repetitions)
        )
