"""The door of every public function: an argument of the wrong type gets a clear refusal."""

import functools
import inspect
import math
import os
import reprlib
from collections.abc import Callable, Container, Iterable, Mapping
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

from calibrant.errors import CalibrantError

P = ParamSpec("P")
R = TypeVar("R")

_SWITCHES = (bool, bool | None)
_WORDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    NoneType: "None",
    os.PathLike: "a path",
    Callable: "a function",
    Mapping: "a dict",
}


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Make a function refuse an argument that its annotation rules out.

    The function has the first word, as it can say more of what it wants. Only a switch is checked
    beforehand, since any value would pass for true or false.
    """
    signature = inspect.signature(function)
    switches = {x for x, one in signature.parameters.items() if one.annotation in _SWITCHES}
    placed = (one for one in signature.parameters.values() if one.kind is not one.KEYWORD_ONLY)
    before_switches = next((j for j, one in enumerate(placed) if one.name in switches), math.inf)

    def require(args: tuple[Any, ...], kwargs: dict[str, Any], names: Container[str]) -> None:
        for name, value in signature.bind(*args, **kwargs).arguments.items():
            parameter = signature.parameters[name]
            kind = parameter.annotation
            if name not in names:
                continue
            for one in value if parameter.kind is parameter.VAR_POSITIONAL else [value]:
                if not _fits(one, kind):
                    raise CalibrantError(
                        f"{name} must be {_named(kind)}, not {shown(one)}."
                    ) from None

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        if len(args) > before_switches or not switches.isdisjoint(kwargs):
            require(args, kwargs, switches)
        try:
            return function(*args, **kwargs)
        except CalibrantError:
            raise
        except (TypeError, ValueError, AttributeError, LookupError):
            require(args, kwargs, signature.parameters)
            raise

    return call


def shown(value: Any) -> str:
    """An argument, short enough for a message."""
    array = hasattr(value, "__array__") and hasattr(value, "__len__")
    return f"a {type(value).__name__}" if array else reprlib.repr(value)


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is Literal:
        return isinstance(value, str | int) and value in parts
    if kind is bool:
        return isinstance(value, Integral) or (type(value).__name__, getattr(value, "ndim", 1)) == (
            "bool",
            0,
        )
    if kind in (int, float):
        return isinstance(value, Integral if kind is int else Real)
    if not isinstance(origin, type) or origin in (Any, inspect.Parameter.empty):
        return True
    if not isinstance(value, origin):
        return False
    if len(parts) == 1 and isinstance(value, Iterable):
        return not isinstance(value, bytes) and all(_fits(item, parts[0]) for item in value)
    return True


def _named(kind: Any) -> str:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(dict.fromkeys(_named(part) for part in parts if part is not NoneType))
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin in _WORDS:
        return _WORDS[origin]
    if issubclass(origin, Iterable):
        return {str: "a list of names", float: "a list of numbers"}.get(
            parts[0] if parts else object, "a list"
        )
    return f"a {origin.__name__}"
