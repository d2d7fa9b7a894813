import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """Two models' probabilities with ties, and columns for every option."""
    rng, n = np.random.default_rng(4), 240
    gold = 1 * (rng.random(n) < 0.35)
    signal = 1.4 * gold + rng.normal(size=n)
    stage = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    names = np.array(["wake", "light", "deep"])
    rating = rng.normal(3, 1, n)
    return pd.DataFrame(
        {
            "gold": gold,
            "score": np.round(1 / (1 + np.exp(1 - signal)), 2),
            "other": np.round(1 / (1 + np.exp(1 - signal - rng.normal(size=n))), 2),
            "stage": names[stage],
            "staged": names[np.where(rng.random(n) < 0.6, stage, rng.integers(3, size=n))],
            "rating": rating,
            "rated": np.round(0.5 + 0.7 * rating + rng.normal(0, 0.6, n), 1),
            "chance": rng.uniform(0.1, 1, n),
            "site": rng.choice(["north", "south"], n),
            "person": rng.integers(24, size=n),
        }
    )
