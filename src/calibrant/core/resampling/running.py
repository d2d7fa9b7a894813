"""Running resamples in batches: in bounded memory, on every core, and open to Ctrl-C."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

import numpy as np

from calibrant.core.arrays import Floats
from calibrant.core.resampling import streams
from calibrant.core.resampling.streams import Keys
from calibrant.core.threads import cores, in_order
from calibrant.errors import CalibrantError
from calibrant.progress import Advance

LARGE = 3e7
"""The draws from which one job repays the loading of the kernels."""
MOST_KEPT = 50_000_000

_MANY_SMALL = 3e8  # the same, for small jobs together
_USUAL = 5_000  # a table that is large at this many resamples is large at fewer
_THREADED = 3e6  # draws that repay the starting of threads
_BATCH_DRAWS = 2**22
_BATCH_CELLS = 2**19
_drawn = 0.0


@dataclass(frozen=True)
class Job:
    """How many resamples to draw, from which seed, and whom to tell of each batch done."""

    n_resamples: int
    seed: int
    advance: Advance = lambda amount: None
    stream: int = 0
    """Jobs that share a seed and differ in this are independent."""


@dataclass(frozen=True)
class Batch:
    """Some consecutive resamples of a job."""

    start: int
    keys: Keys
    large: bool
    """Whether the job is large. Only this may choose between ways that give other answers."""
    kernels: ModuleType | None
    """The compiled loops, where they are worth loading."""

    def __len__(self) -> int:
        return len(self.keys)


def run(
    step: Callable[[Batch], Floats], job: Job, *, draws: int, cells: int, threaded: bool = True
) -> Floats:
    """The rows that `step` gives for each batch, in order.

    One resample costs `draws` random draws and holds `cells` numbers. The batches depend on
    nothing else, so the answer is the same on any number of threads.
    """
    total = job.n_resamples
    large = draws * max(total, _USUAL) >= LARGE
    kernels = _kernels(large, draws * total)
    size = min(max(_BATCH_DRAWS // (1 if large else 8) // draws, 16), max(_BATCH_CELLS // cells, 1))
    size = min(size, 4096 if threaded else 16)
    key = streams.words(streams.root(job.seed), job.stream + 1, job.stream)[0]

    def work(start: int) -> Floats:
        keys = streams.words(key, min(start + size, total), start)[0]
        with np.errstate(all="ignore"):  # a resample with no answer gives NaN, and is counted
            return step(Batch(start, keys, large, kernels))

    workers = threads() if threaded and draws * total >= _THREADED else 1
    out, done = np.empty(0), 0
    for rows in in_order(work, range(0, total, size), workers):
        if not done:
            require_room(total, rows[0].size)
            out = np.empty((total, *rows.shape[1:]))
        out[done : done + len(rows)] = rows
        done += len(rows)
        job.advance(len(rows))
    return out


def threads() -> int:
    """The cores that this process may use, or ``NUMBA_NUM_THREADS`` if that is set."""
    asked = os.environ.get("NUMBA_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else cores()


def _kernels(large: bool, draws: int) -> ModuleType | None:
    global _drawn
    _drawn += _MANY_SMALL if large else draws
    return loaded_kernels()


def loaded_kernels() -> ModuleType | None:
    """The compiled loops, if the work so far has repaid them."""
    return import_module("calibrant.core.resampling.kernels") if _drawn >= _MANY_SMALL else None


def require_room(n_resamples: int, width: int) -> None:
    """Refuse to keep more replicates than fit in memory."""
    if n_resamples * width > MOST_KEPT:
        raise CalibrantError(
            f"{n_resamples:,} resamples of {width:,} statistics pass the limit of {MOST_KEPT:,} "
            f"values. Set n_resamples to at most {MOST_KEPT // width:,}, or ask for fewer terms."
        )
