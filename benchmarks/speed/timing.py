"""Measuring one call."""

import time
import tracemalloc
from collections.abc import Callable


def seconds(call: Callable[[], object], repeats: int = 5, *, warm: bool = True) -> float:
    """The shortest of several runs, after one that is not timed."""
    if warm:
        call()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def megabytes(call: Callable[[], object]) -> float:
    """The most memory that Python and NumPy hold for a call, beyond what they held before."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
