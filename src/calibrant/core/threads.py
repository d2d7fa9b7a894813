"""Work on several cores at once, with its results in order."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(work: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    """Like `map`."""
    if workers == 1 or len(items) == 1:
        yield from map(work, items)
        return
    # A pool of its own for each job shares nothing with other threads, or with a forked parent.
    pool = ThreadPoolExecutor(workers)
    try:
        ahead = 4 * workers
        pending = [pool.submit(work, item) for item in items[:ahead]]
        for item in items[ahead:]:
            yield pending.pop(0).result()
            pending.append(pool.submit(work, item))
        yield from (future.result() for future in pending)
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
