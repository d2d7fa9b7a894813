"""How loops are compiled. Each releases the interpreter's lock, so plain threads run them at once.

Numba's own thread pools are not used: some abort when two threads enter them, or after a fork.
Importing this module imports numba, so it is left to work that repays it.
"""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder can hold the cache
        return numba.njit(**options)(function)


def reordering_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that may add up in any order."""
    return kernel(function, fastmath={"reassoc", "contract"})
