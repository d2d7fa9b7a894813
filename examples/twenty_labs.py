"""Twenty labs ask whether coffee causes dementia. It does not, and only a lucky lab publishes."""

import numpy as np

import calibrant as cb

LABS, PEOPLE, WORLDS = 20, 200, 200
rng = np.random.default_rng(20)


def world():
    """Each lab's test, as a registry of all twenty would hold them."""
    cups = {f"cups_{lab}": rng.poisson(2, PEOPLE) for lab in range(1, LABS + 1)}
    decline = {f"decline_{lab}": rng.normal(size=PEOPLE) for lab in range(1, LABS + 1)}
    study = cb.Study(cups | decline)
    for x, y in zip(cups, decline, strict=True):
        study.correlate(x, y)
    return study.tests()


def published(registry):
    return [(lab, row) for lab, row in enumerate(registry.rows, 1) if row.p_unadjusted <= 0.05]


worlds = [world() for _ in range(WORLDS)]
registry = next(registry for registry in worlds if len(published(registry)) == 1)
((lab, row),) = published(registry)
print(f"The journal has lab {lab} alone: r = {row.estimate:.2f}, p = {row.p_unadjusted:.3f}.")
print(f"The registry has all: {registry.verdict}")

misled = sum(bool(published(registry)) for registry in worlds)
still = sum(any(row.p_value <= 0.05 for row in registry.rows) for registry in worlds)
print(f"In {WORLDS} such worlds the journal finds an effect in {misled}, the registry in {still}.")
