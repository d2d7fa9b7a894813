"""Write an invented study in which an LLM judge compares two systems, and favours the first shown.

The systems are truly level: people prefer each 40% of the time. The judge sees A first in three
rows of four, and people label 300 rows chosen at random.
"""

import argparse

import numpy as np
import pandas as pd

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("table")
arguments = parser.parse_args()

rng, n = np.random.default_rng(0), 3000
lead_of_a = rng.standard_normal(n)
a_first = rng.random(n) < 0.75
as_judged = lead_of_a + 0.4 * rng.standard_normal(n) + np.where(a_first, 0.45, -0.45)


def verdict(lead: np.ndarray) -> np.ndarray:
    return np.array(["B", "tie", "A"])[np.searchsorted([-0.2533, 0.2533], lead)]


pd.DataFrame(
    {
        "first": np.where(a_first, "A", "B"),
        "judge": verdict(as_judged),
        "human": np.where(rng.permutation(n) < 300, verdict(lead_of_a), ""),
    }
).to_csv(arguments.table, index=False)
