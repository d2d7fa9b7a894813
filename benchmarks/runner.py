"""Finding the benchmarks of a package, and printing their tables."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

SHARED = Path(__file__).resolve().parents[2] / "shared"
"""Real tables, where they lie beside the repository."""


def benchmarks(package: str, names: Sequence[str]) -> dict[str, Callable[..., Any]]:
    """The `main` of each named module of a package, or of all that have one."""
    found = [item.name for item in pkgutil.iter_modules(importlib.import_module(package).__path__)]
    if unknown := set(names) - set(found):
        raise SystemExit(f"No benchmark is called {', '.join(sorted(unknown))}.")
    wanted = names or [name for name in found if not name.startswith("_")]
    modules = {name: importlib.import_module(f"{package}.{name}") for name in wanted}
    return {name: module.main for name, module in modules.items() if hasattr(module, "main")}


def print_table(title: str, lines: Iterable[Mapping[str, Any]]) -> None:
    """Print a Markdown table, each line as soon as it is known."""
    print(f"\n### {title}\n")
    for position, line in enumerate(lines):
        if position == 0:
            print(f"| {' | '.join(line)} |\n|{'---|' * len(line)}")
        print(f"| {' | '.join(map(_cell, line.values()))} |", flush=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if value != value else f"{value:.3f}"
    return "" if value is None else str(value)
