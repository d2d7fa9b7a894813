"""Tables that the tests of comparisons and regression share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def from_r():
    return json.loads(Path(__file__).with_name("from_r.json").read_text())


@pytest.fixture
def table():
    """An unbalanced table. `score`, `yes_ai` and `b_ai` measure `y`, `yes` and `b`."""
    rng, n = np.random.default_rng(3), 240
    a = np.repeat(rng.choice(["p", "q"], n // 3, p=[0.4, 0.6]), 3)
    b = rng.choice(["k", "l", "m"], n, p=[0.25, 0.3, 0.45])
    x, z = rng.standard_normal((2, n))
    y = 0.6 * x + 0.7 * (a == "q") + 0.8 * (b == "m") + rng.standard_normal(n) * (1 + (b == "k"))
    score = y + 0.6 * rng.standard_normal(n) + 0.5 * (a == "p")
    made = pd.DataFrame(
        {"id": np.arange(n) // 3, "w": np.tile(["t1", "t2", "t3"], n // 3), "a": a, "b": b}
        | {"c": rng.choice(["on", "off"], n), "x": x, "z": z, "y": y, "score": score}
        | {"yes": 1 * (y > 0.5), "yes_ai": 1 * (score > 0.5), "count": rng.poisson(np.exp(x / 2))}
        | {"b_ai": np.where(rng.random(n) < 0.8, b, rng.choice(["k", "l", "m"], n))}
    )
    labelled = rng.random(n) < 0.45
    return made.assign(**{f"{name}_gold": made[name].where(labelled) for name in ("y", "yes", "b")})
