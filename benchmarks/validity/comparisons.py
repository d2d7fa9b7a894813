"""Corrected differences, slopes and F tests, beside the labels alone, the scores and ppi-python.

By default each estimate gets a balanced sample of the grid. For more of it:

    python -m benchmarks.validity.comparisons --cells grid --repetitions 2000
"""

import argparse
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

import calibrant as cb
from benchmarks.runner import SHARED, print_table
from benchmarks.validity.coverage import Coverage, Interval, coverage, intervals
from benchmarks.validity.real_tables import TABLES
from benchmarks.validity.worlds import DATA, INSTRUMENTS, LABELS, World, grid, latin_square

Columns = dict[str, np.ndarray]

_BASES = ("corrected", "gold", "naive")
_PEER_REPETITIONS = 200  # ppi-python is slow
_MOST_REJECTED = 0.07


def _slope(x: np.ndarray, y: np.ndarray) -> float:
    return np.cov(x, y)[0, 1] / np.var(x, ddof=1)


def _glm_slope(family: str) -> Callable[[Columns], float]:
    def slope(columns: Columns) -> float:
        import statsmodels.api as sm

        # The rows are pooled in narrow bins of the predictor, which leaves the fit as it is.
        link = {"binomial": sm.families.Binomial, "poisson": sm.families.Poisson}[family]()
        bins = np.unique(np.round(columns["v"] * 100), return_inverse=True)[1]
        size = np.bincount(bins)
        u, v = (np.bincount(bins, columns[name]) / size for name in "uv")
        return sm.GLM(u, sm.add_constant(v), link, var_weights=size).fit().params[1]

    return slope


@dataclass(frozen=True)
class Target:
    """An estimate: how it is asked for, and its value in a population."""

    title: str
    term: str
    call: Callable[[cb.Study], cb.Result]
    truth: Callable[[Columns], float]
    data: tuple[str, ...] = DATA
    peer: Callable[[Columns], Interval] | None = None


def _ppi(outcome: str, predictor: str) -> Callable[[Columns], Interval]:
    def interval(columns: Columns) -> Interval:
        from ppi_py import ppi_ols_ci

        seen = ~np.isnan(columns["gold"])
        x = np.column_stack([np.ones(len(seen)), columns[predictor]])
        y = columns[outcome]
        low, high = ppi_ols_ci(x[seen], columns["gold"][seen], y[seen], x[~seen], y[~seen], 0.05)
        return low[1], high[1]

    return interval


TARGETS = {
    "difference": Target(
        "Difference of two groups",
        "difference",
        lambda study: study.compare("score", by="half", levels=[1, 0]),
        lambda columns: _slope(1.0 * (columns["v"] > 0), columns["u"]),
        peer=_ppi("score", "half"),
    ),
    "outcome": Target(
        "Slope, outcome measured",
        "v",
        lambda study: study.regress("score ~ v"),
        lambda columns: _slope(columns["v"], columns["u"]),
        peer=_ppi("score", "v"),
    ),
    "predictor": Target(
        "Slope, predictor measured",
        "score",
        lambda study: study.regress("v ~ score"),
        lambda columns: _slope(columns["u"], columns["v"]),
    ),
    "logistic": Target(
        "Logistic slope, outcome measured",
        "v",
        lambda study: study.regress("score ~ v", family="binomial"),
        _glm_slope("binomial"),
        ("binary", "rare"),
    ),
    "poisson": Target(
        "Poisson slope, outcome measured",
        "v",
        lambda study: study.regress("score ~ v", family="poisson"),
        _glm_slope("poisson"),
        ("rating",),
    ),
}


def sample(data: tuple[str, ...], turn: int) -> Iterator[World]:
    """Each kind of data with 20 labels, and with more; instruments and designs take turns."""
    designs = list(itertools.product((False, True), repeat=2))
    for cell, (shape, n_gold) in enumerate(itertools.product(data, LABELS)):
        instrument = INSTRUMENTS[(cell + cell // 3 + turn) % 3]
        if len(data) < 3 or n_gold in (20, LABELS[1 + (cell // 3 + turn) % 2]):
            yield World(shape, instrument, n_gold, *designs[(cell + turn) % 4])


def _draw(world: World, rng: np.random.Generator) -> Columns:
    columns = world.draw(rng)
    v = columns["v"]
    return columns | {"half": 1 * (v > 0), "third": np.searchsorted([-0.4307, 0.4307], v)}


def simulate(world: World, target: Target, repetitions: int, *, peer: bool = False) -> Coverage:
    rng, done = world.rng(), itertools.count()

    def once() -> dict[str, Interval]:
        columns = _draw(world, rng)
        found = intervals(target.call(world.study(columns)), target.term)
        if peer and target.peer and next(done) < _PEER_REPETITIONS:
            with np.errstate(all="ignore"):
                ends = target.peer(columns)
            found |= {"ppi": ends} if np.isfinite(ends).all() else {}
        return found

    return coverage(once, target.truth(world.population()), repetitions)


def _coverage_lines(worlds: Iterable[World], target: Target, repetitions: int) -> Iterator[dict]:
    for world in worlds:
        found = simulate(world, target, repetitions, peer=not (world.clusters or world.unequal))
        short = found.covered.get("corrected", 1) < world.least_coverage
        yield (
            world.describe()
            | {name: found.cell(name) for name in (*_BASES, *["ppi"] * bool(target.peer))}
            | {"refused": found.refused or None, "short of": "coverage" * short}
        )


def width_ratio(world: World, target: Target, repetitions: int) -> float:
    """The corrected interval's mean width over that of the classical call on the labelled rows."""
    rng = world.rng()

    def once() -> dict[str, Interval]:
        columns = _draw(world, rng)
        labelled = {name: column[~np.isnan(columns["gold"])] for name, column in columns.items()}
        classical = target.call(cb.Study(labelled | {"score": labelled["gold"]}))
        corrected = target.call(world.study(columns))
        return intervals(classical, target.term) | intervals(corrected, target.term)

    width = coverage(once, 0, repetitions).width
    return width["corrected"] / width["observed"]


def _width_lines(repetitions: int) -> Iterator[dict]:
    for target, n_gold in itertools.product(list(TARGETS.values())[:4], LABELS[:2]):
        world = World(target.data[0], "useless", n_gold)
        ratio = width_ratio(world, target, repetitions)
        yield {
            "estimate": target.title,
            "labels": n_gold,
            "width ratio": ratio,
            "at most": world.most_width,
            "short of": "width" * (ratio > world.most_width),
        }


def rejections(once: Callable[[], cb.Result], repetitions: int) -> dict[str, float]:
    """How often the whole-model test rejects on each basis, and how often it is refused."""
    tests, rejected = Counter(), Counter()
    for _ in range(repetitions):
        try:
            rows = [row for row in once().rows if row.term == "(model)"]
        except cb.CalibrantError:
            continue
        tests.update(row.basis for row in rows)
        rejected.update(row.basis for row in rows if row.p_value <= 0.05)
    rates = {basis: rejected[basis] / max(tests[basis], 1) for basis in _BASES}
    return rates | {"refused": 1 - tests["corrected"] / repetitions or None}


def null_rejections(world: World, repetitions: int) -> dict[str, float]:
    rng = world.rng()
    return rejections(
        lambda: world.study(_draw(world, rng)).anova("score", between="third"), repetitions
    )


def _null_lines(worlds: Iterable[World], repetitions: int) -> Iterator[dict]:
    for world in worlds:
        found = null_rejections(replace(world, effect=0.0), repetitions)
        short = "size" * (found["corrected"] > _MOST_REJECTED)
        yield world.describe() | found | {"short of": short}


def groups_study(
    rng: np.random.Generator, groups: int, labels: int, *, effect: float, favour: float
) -> cb.Study:
    """200 rows a group. The first is truly `effect` higher, and scored `favour` higher still."""
    group = np.repeat(np.arange(groups), 200)
    truth = rng.standard_normal(len(group)) + effect * (group == 0)
    score = 0.8 * truth + 0.6 * rng.standard_normal(len(group)) + favour * (group == 0)
    gold = np.where(np.arange(len(group)) % 200 < labels, truth, np.nan)
    return cb.Study({"g": group, "score": score, "gold": gold}, cb.Measured("score", gold="gold"))


def group_rejections(groups: int, labels: int, effect: float, repetitions: int) -> dict[str, float]:
    rng = np.random.default_rng([groups, labels, effect > 0])
    return rejections(
        lambda: groups_study(rng, groups, labels, effect=effect, favour=0.5).anova(
            "score", between="g"
        ),
        repetitions,
    )


def effect_for(power: float, groups: int, labels: int) -> float:
    """The shift of one group at which the pooled F test of the labels has this power."""
    df = groups - 1, groups * (labels - 1)
    noncentrality = special.ncfdtrinc(*df, 1 - power, special.fdtri(*df, 0.95))
    return float(np.sqrt(noncentrality / (labels * (1 - 1 / groups))))


def _favoured_lines(repetitions: int) -> Iterator[dict]:
    for groups, labels in ((3, 10), (6, 10), (3, 25)):
        found = group_rejections(groups, labels, 0.0, repetitions)
        short = "size" * (found["corrected"] > _MOST_REJECTED)
        yield {"groups": groups, "labels a group": labels} | found | {"short of": short}


def _power_lines(repetitions: int) -> Iterator[dict]:
    for labels in (10, 25):
        effect = effect_for(0.25, 3, labels)
        found = group_rejections(3, labels, effect, repetitions)
        ratio = found["corrected"] / max(found["gold"], 1e-9)
        yield (
            {"labels a group": labels, "true shift": effect}
            | {basis: found[basis] for basis in _BASES[:2]}
            | {"ratio": ratio, "short of": "power" * (ratio < 1.5)}
        )


def _real_lines(repetitions: int) -> Iterator[dict]:
    for table in TABLES:
        rng, truth = np.random.default_rng(50), _slope(table.columns["v"], table.columns["gold"])
        found = coverage(
            lambda t=table, r=rng: intervals(t.draw(50, r).regress("score ~ v"), "v"),
            truth,
            repetitions,
        )
        yield (
            {"table": table.file.partition("/")[0], "predictor": table.outcome}
            | {name: found.cell(name) for name in _BASES}
            | {
                "refused": found.refused or None,
                "short of": "coverage" * (found.covered.get("corrected", 1) < 0.93),
            }
        )


def main(repetitions: int, cells: str = "sample", only: Iterable[str] = ()) -> None:
    def worlds(data: tuple[str, ...], turn: int) -> list[World]:
        larger = {"grid": grid, "latin": latin_square}.get(cells)
        return list(larger(data) if larger else sample(data, turn))

    tables = {
        name: (
            f"{target.title}: coverage / mean width",
            _coverage_lines(
                worlds(target.data, turn) + [World("lognormal")] * (name == "difference"),
                target,
                repetitions,
            ),
        )
        for turn, (name, target) in enumerate(TARGETS.items())
    }
    tables |= {
        "null": (
            "F test of three equal groups: share rejected",
            _null_lines(worlds(DATA, 3), repetitions),
        ),
        "favoured": ("F test, one group favoured: share rejected", _favoured_lines(repetitions)),
        "power": ("F test of a true difference: power", _power_lines(repetitions)),
        "width": ("A useless instrument", _width_lines(max(repetitions // 2, 1))),
    }
    if SHARED.is_dir():
        tables["real"] = "Slopes on real tables, 50 labels", _real_lines(repetitions)
    for name in only or tables:
        print_table(*tables[name])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="the tables to print; by default all")
    parser.add_argument("--cells", choices=("sample", "latin", "grid"), default="sample")
    parser.add_argument("--repetitions", type=int, default=2000)
    main(**vars(parser.parse_args()))
