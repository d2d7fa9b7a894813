"""A progress bar for long work, shown only on a terminal and only once the work proves slow."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

Advance = Callable[[int], None]

_PATIENCE = 1.0  # seconds of work before a bar is worth its flicker
_showing = False  # work inside other work stays under the outer bar


@contextmanager
def progress(description: str, total: int | None) -> Iterator[Advance]:
    """Yield a function to call with each amount of work done."""
    global _showing
    if _showing or not (sys.stderr and sys.stderr.isatty()):
        yield lambda amount: None
        return
    started, done, bar = time.monotonic(), 0, None

    def advance(amount: int) -> None:
        nonlocal done, bar
        done += amount
        if bar is None and time.monotonic() - started > _PATIENCE:
            from rich.console import Console
            from rich.markup import escape
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True))
            bar.add_task(escape(description), total=total, completed=done)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    _showing = True
    try:
        with ExitStack() as stack:
            yield advance
    finally:
        _showing = False
