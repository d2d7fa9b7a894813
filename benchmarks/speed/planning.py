"""`power` and `plan` within a second once imported, and `check` on 10,000 rows within 30."""

from functools import partial

import numpy as np

import calibrant as cb
from benchmarks.runner import print_table
from benchmarks.speed.timing import seconds
from benchmarks.validity.worlds import World

_COSTS = {"row_cost": 0.1, "label_cost": 5}
QUESTIONS = {
    "power, n of a t test": lambda: cb.power(effect=0.01, power=0.9),
    "power, n of a correlation": lambda: cb.power(effect=0.01, power=0.9, design="correlation"),
    "power, effect of a correlation": lambda: cb.power(n=50, power=0.9, design="correlation"),
    "power, n of a corrected ANOVA": lambda: cb.power(
        effect=0.2, power=0.8, design="anova", groups=4, q=0.8, n_gold=40
    ),
    "plan, n for a risk": lambda: cb.plan(q=0.57, r=0.1),
    "plan, labels for a width": lambda: cb.plan(q=0.8, r=0.4, n=10**6, width=0.02),
    "plan, cheapest split with clusters": lambda: cb.plan(
        q=0.8, r=0.4, width=0.02, cluster_size=10, icc=0.3, **_COSTS
    ),
}


def main() -> None:
    world = World(n=10_000, n_gold=300)
    study = world.study(world.draw(world.rng()) | {"group": np.arange(world.n) % 3})
    checks = {
        "check, correlate": study.correlate("score", "v"),
        "check, regress": study.regress("v ~ score + C(group)"),
        "check, Spearman by the bootstrap": study.correlate("score", "v", kind="spearman", rng=1),
    }
    lines = [(name, seconds(call, 3), 1) for name, call in QUESTIONS.items()]
    lines += [
        (name, seconds(partial(study.check, result), 1, warm=False), 30)
        for name, result in checks.items()
    ]
    print_table(
        "Planning and checking",
        ({"call": name, "seconds": taken, "target": f"≤ {most}"} for name, taken, most in lines),
    )
