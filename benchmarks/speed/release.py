"""The analyses of these benchmarks beside another checkout of calibrant, in turns.

python -m benchmarks.speed.release PATH [WORD ...]

Each version runs in a process of its own. Words choose the analyses that have one in their name.
"""

import argparse
import functools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from benchmarks.runner import print_table

_TURN, _ENOUGH = 0.015, 5.0  # seconds of a turn, and of all of one version's
_FEWEST_TURNS, _MOST_TURNS = 5, 71


def names() -> list[str]:
    from benchmarks.speed._analyses import ANALYSES

    return list(ANALYSES)


@functools.lru_cache(maxsize=1)
def prepared(name: str, folder: Path) -> Callable[[], object]:
    from benchmarks.speed._analyses import ANALYSES

    return ANALYSES[name](Path(tempfile.mkdtemp(dir=folder)))


def turn(name: str, folder: Path) -> float:
    """The least CPU time of as many calls as fit in a turn, and at least one."""
    call, times = prepared(name, folder), []
    while sum(times) < _TURN:
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def prefer(checkout: Path) -> None:
    sys.path.insert(0, str(checkout / "src"))


def lines(other: Path, words: Sequence[str], folder: Path) -> Iterator[dict]:
    process = functools.partial(ProcessPoolExecutor, 1, get_context("spawn"), prefer)
    with process((Path(__file__).parents[2],)) as ours, process((other,)) as theirs:
        for name in ours.submit(names).result():
            if words and not any(word in name for word in words):
                continue
            turns: list[list[float]] = []
            for _ in range(_MOST_TURNS):
                turns.append([one.submit(turn, name, folder).result() for one in (ours, theirs)])
                if len(turns) >= _FEWEST_TURNS and sum(map(min, turns)) > _ENOUGH:
                    break
            new, old = map(median, zip(*turns, strict=True))
            ratio = median(own / other for own, other in turns)  # a pair shares the machine's load
            yield {"analysis": name, "ms": 1e3 * new, "other, ms": 1e3 * old, "ratio": ratio}


def compare(path: Path, words: Sequence[str]) -> None:
    if not (path / "src" / "calibrant").is_dir():
        raise SystemExit(f"{path} is no checkout of calibrant: it has no src/calibrant.")
    with tempfile.TemporaryDirectory() as folder:
        print_table("CPU time beside another checkout", lines(path.resolve(), words, Path(folder)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("path", type=Path, help="the root of the other checkout")
    parser.add_argument("words", nargs="*")
    compare(**vars(parser.parse_args()))
