"""How often each permutation design rejects a true null hypothesis at the 5% level."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

import calibrant as cb
from benchmarks.runner import print_table

RESAMPLES = 199  # a 5% test is then exact, in one tail or two
MOST = 0.06

Columns = dict[str, np.ndarray]
Draw = Callable[[np.random.Generator], Columns]


@dataclass(frozen=True)
class Design:
    """`terms` have no effect. With `family`, to reject any of them counts as one rejection."""

    name: str
    draw: Draw
    verb: str
    arguments: tuple
    options: dict = field(default_factory=dict)
    terms: tuple[str, ...] = ("difference",)
    cluster: str | None = None
    family: bool = False


def _skewed(rng: np.random.Generator, n: int) -> np.ndarray:
    return (rng.gamma(4, size=n) - 4) / 2


def _groups(sizes: list[int], spreads: float | list[float] = 1.0, last: float = 0.0) -> Draw:
    """Skewed groups with one spread, or normal ones with their own; the last is `last` higher."""
    g = np.repeat(np.arange(len(sizes)), sizes)

    def draw(rng: np.random.Generator) -> Columns:
        same = isinstance(spreads, float)
        y = _skewed(rng, len(g)) if same else rng.standard_normal(len(g)) * np.take(spreads, g)
        return {"g": g, "y": y + last * (g == g[-1])}

    return draw


def _pairs(rng: np.random.Generator) -> Columns:
    own = 3 * rng.standard_normal(15)
    return {"x": own + _skewed(rng, 15), "y": own + _skewed(rng, 15), "v": _skewed(rng, 15)}


def _factorial(spread: float = 1.0) -> Draw:
    """An unbalanced 2×3 in which `a` has an effect of three standard deviations."""
    cell = np.repeat(np.arange(6), [5, 8, 6, 10, 7, 12])
    a, b = np.divmod(cell, 3)

    def draw(rng: np.random.Generator) -> Columns:
        y = 3 * a + _skewed(rng, len(a)) * np.where(a, 1, spread)
        return {"a": a, "b": b, "y": y, "z": y / 2 + _skewed(rng, len(a))}

    return draw


def _repeated(rng: np.random.Generator) -> Columns:
    """Twelve subjects in groups of 5 and 7, each in 2×3 conditions; `a` has a large effect."""
    s, a, b = np.unravel_index(np.arange(72), (12, 2, 3))
    y = 2 * rng.standard_normal(12)[s] + 3 * a + _skewed(rng, 72)
    return {"s": s, "a": a, "b": b, "g": 1 * (s < 5), "y": y}


def _clusters(rng: np.random.Generator) -> Columns:
    """Twenty clusters of 2 to 12 rows. `g` is theirs, and the effect of `w` differs among them."""
    c = np.repeat(np.arange(20), rng.integers(2, 13, 20))
    w, (level, slope, own) = np.arange(len(c)) % 2, rng.standard_normal((3, 20))[:, c]
    y = level + slope * (w - 0.5) + _skewed(rng, len(c))
    return {"c": c, "g": 1 * (c < 8), "w": w, "y": y, "x": own + _skewed(rng, len(c))}


def _predictors(rng: np.random.Generator) -> Columns:
    """`z` has a large effect on each outcome, and correlates 0.6 with `x`, which has none."""
    z, own, noise = rng.standard_normal((3, 60))
    x = 0.6 * z + 0.8 * own
    return {
        "x": x,
        "z": z,
        "y": 3 * z + _skewed(rng, 60),
        "fan": 3 * z + noise * (0.3 + np.abs(x)),
        "yes": 1.0 * (z + rng.logistic(size=60) > 0),
        "count": rng.poisson(np.exp(0.5 + 0.7 * z)),
    }


def designs() -> Iterator[Design]:
    by, y = {"by": "g"}, ("y",)
    yield Design("two means", _groups([8, 20]), "compare", y, by | {"equal_var": True})
    yield Design(
        "two means, the smaller group thrice as wide", _groups([15, 30], [3, 1]), "compare", y, by
    )
    yield Design("two medians", _groups([9, 20]), "compare", y, by | {"statistic": "median"})
    yield Design("paired sign flips", _pairs, "compare", ("x", "y"))
    yield Design("Pearson", _pairs, "correlate", ("x", "v"), terms=("r",))
    yield Design("Spearman", _pairs, "correlate", ("x", "v"), {"kind": "spearman"}, ("r",))
    yield Design("one-way", _groups([5, 8, 12]), "anova", y, {"between": "g"}, ("g",))
    two, rest = {"between": ["a", "b"]}, ("b", "a:b")
    yield Design("2×3, a large", _factorial(), "anova", y, two, rest)
    yield Design(
        "2×3, a large, unequal spreads", _factorial(2), "anova", y, two | {"equal_var": False}, rest
    )
    yield Design("MANOVA, a large", _factorial(), "anova", (["y", "z"],), two, rest)
    mixed = {"between": "g", "within": ["a", "b"], "subject": "s"}
    yield Design("mixed, a large", _repeated, "anova", y, mixed, ("g", "b", "g:a", "a:b"))
    within = {"within": "b", "subject": "s"}
    yield Design("repeated measures", _repeated, "anova", y, within, ("b",))
    yield Design("whole clusters", _clusters, "compare", y, by, cluster="c")
    yield Design("groups within clusters", _clusters, "compare", y, {"by": "w"}, cluster="c")
    yield Design("correlation in clusters", _clusters, "correlate", ("x", "y"), {}, ("r",), "c")
    three = ("0 - 1", "0 - 2", "1 - 2")
    yield Design("max-T, 3 groups", _groups([6, 9, 12]), "posthoc", y, by, three, family=True)
    yield Design(
        "max-T, a 4th far off", _groups([6, 9, 12, 8], last=4), "posthoc", y, by, three, family=True
    )
    yield Design(
        "max-T, paired", _repeated, "posthoc", y, {"by": "b", "subject": "s"}, three, family=True
    )
    for name, outcome, options in (
        ("slope", "y", {}),
        ("slope, fanning errors", "fan", {"errors": "robust"}),
        ("logistic", "yes", {"family": "binomial"}),
        ("Poisson", "count", {"family": "poisson"}),
    ):
        yield Design(
            f"{name}, z large", _predictors, "regress", (f"{outcome} ~ x + z",), options, ("x",)
        )


def rejections(design: Design, repetitions: int) -> dict[str, float]:
    """The share of studies in which each term, or any of a family, is rejected."""
    rng, found = np.random.default_rng(zlib.crc32(design.name.encode())), []
    for _ in range(repetitions):
        analyse = getattr(cb.Study(design.draw(rng), cluster=design.cluster), design.verb)
        result = analyse(
            *design.arguments,
            **design.options,
            method="permutation",
            n_resamples=RESAMPLES,
            rng=rng,
        )
        found.append([result[term].p_value <= 0.05 + 1e-12 for term in design.terms])
    if design.family:
        return {"any null pair": float(np.mean(np.any(found, axis=1)))}
    return dict(zip(design.terms, np.mean(found, axis=0).tolist(), strict=True))


def main(repetitions: int) -> None:
    lines = (
        {"design": design.name, "term": term, "rejected": rate, "": "over" * (rate > MOST)}
        for design in designs()
        for term, rate in rejections(design, repetitions).items()
    )
    print_table(f"True nulls rejected at 5%: {repetitions:,} studies a design", lines)
