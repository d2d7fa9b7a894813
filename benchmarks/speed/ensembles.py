"""An ensemble of the paper's size, beside the paper's own procedure, and one of many rows."""

import numpy as np

import calibrant as cb
from benchmarks.runner import print_table
from benchmarks.speed.timing import megabytes, seconds


def scores(n: int, m: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    gold, common, noise = rng.normal(size=(3, n))
    members = {f"m{j}": gold + common + rng.normal(size=n) for j in range(m)}
    return {"gold": gold, "y": gold + noise} | members


def plain_numpy(table: dict[str, np.ndarray], draws: int) -> float:
    """The p-value alone, as the paper describes it: a full basis, and every coordinate drawn."""
    rng = np.random.default_rng(0)
    unit = np.column_stack([column for name, column in table.items() if name != "y"])
    unit -= unit.mean(axis=0)
    unit /= np.linalg.norm(unit, axis=0)
    basis = np.linalg.qr(np.column_stack([np.ones(len(unit)), unit[:, 0]]), mode="complete")[0]
    errors = (basis.T @ unit[:, 1:])[2:]
    radii, spread, as_tight = np.linalg.norm(errors, axis=0), errors.var(axis=1).sum(), 0
    for _ in range(draws):
        z = rng.standard_normal(errors.shape)
        as_tight += (z * (radii / np.linalg.norm(z, axis=0))).var(axis=1).sum() <= spread
    return (as_tight + 1) / (draws + 1)


def analyse(table: dict[str, np.ndarray]) -> cb.Result:
    return cb.Study(table).ensemble("m*", gold="gold", outcome="y", n_resamples=999, rng=0)


def main() -> None:
    paper, long = scores(500, 500), scores(100_000, 50)
    ours = seconds(lambda: analyse(paper), 3)
    plain = seconds(lambda: plain_numpy(paper, 999), 1, warm=False)
    print_table(
        "Ensemble of 500 members on 500 rows, 999 draws",
        [{"seconds": ours, "target": "under 10", "plain NumPy": plain, "ratio": ours / plain}],
    )
    print_table(
        "Ensemble of 50 members on 100,000 rows, 999 draws",
        [
            {
                "MB": round(megabytes(lambda: analyse(long))),
                "target": "under 1,000",
                "seconds": seconds(lambda: analyse(long), 1, warm=False),
            }
        ],
    )
