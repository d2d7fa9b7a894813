"""Work on several cores at once, with its results in order."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

MOST_HUNGRY = 4
"""The threads to use at most, where each holds tens of megabytes."""


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_order(work: Callable[[T], R], items: Sequence[T], workers: int) -> Iterator[R]:
    """Like `map`. The work keeps the caller's `numpy.errstate`."""
    if workers == 1 or len(items) == 1:
        yield from map(work, items)
        return
    # A pool of its own for each job shares nothing with other threads, or with a forked parent.
    pool = ThreadPoolExecutor(workers)

    def start(item: T) -> Future[R]:
        return pool.submit(copy_context().run, work, item)

    try:
        ahead = 4 * workers
        pending = [*map(start, items[:ahead])]
        for item in items[ahead:]:
            yield pending.pop(0).result()
            pending.append(start(item))
        yield from (future.result() for future in pending)
        pool.shutdown()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
