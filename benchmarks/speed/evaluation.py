"""`evaluate` beside scikit-learn's curves and rapidstats' bootstrap."""

import numpy as np
import rapidstats
from sklearn import metrics

import calibrant as cb
from benchmarks.runner import print_table
from benchmarks.speed.timing import seconds


def table(n: int) -> dict[str, np.ndarray]:
    """Probabilities that are all different, with 30% positives."""
    rng = np.random.default_rng(0)
    gold = (rng.random(n) < 0.3).astype(np.int64)
    return {"gold": gold, "score": 1 / (1 + np.exp(1 - rng.normal(size=n) - gold))}


def line(task: str, peer: str, ours: float, theirs: float, target: int) -> dict:
    return {
        "task": task,
        "peer": peer,
        "calibrant (s)": ours,
        "peer (s)": theirs,
        "times as fast": f"{theirs / ours:.1f}",
        "target": target,
    }


def curves() -> dict:
    data = table(10_000_000)
    calls = (
        metrics.roc_curve,
        metrics.roc_auc_score,
        metrics.precision_recall_curve,
        metrics.average_precision_score,
    )
    ours = seconds(lambda: cb.Study(data).evaluate("score", gold="gold", n_resamples=0), 1)
    theirs = sum(seconds(lambda f=f: f(data["gold"], data["score"]), 1, warm=False) for f in calls)
    return line("curves and areas, 10 million rows", "scikit-learn", ours, theirs, 5)


def bootstrap() -> tuple[dict, list[dict]]:
    """The same percentile interval from both. Ours resamples every other measure too."""
    data, found = table(100_000), {}

    def ours():
        options = {"gold": "gold", "n_resamples": 2000, "interval": "percentile", "rng": 0}
        row = cb.Study(data).evaluate("score", **options)["auc"]
        found["calibrant"] = row.conf_low, row.conf_high

    def theirs():
        sampler = rapidstats.Bootstrap(iterations=2000, seed=0)
        found["rapidstats"] = sampler.roc_auc(data["gold"], data["score"])[::2]

    times = seconds(ours, 3), seconds(theirs, 1, warm=False)
    ends = [{"from": name, "interval": f"{a:.5f} to {b:.5f}"} for name, (a, b) in found.items()]
    return line("2,000 bootstrap AUCs, 100,000 rows", "rapidstats", *times, 20), ends


def main() -> None:
    resampling, ends = bootstrap()
    print_table("Evaluating a classifier", [curves(), resampling])
    print_table("The bootstrap intervals of that AUC", ends)
