"""Puts the probe's code around a library's functions and methods, and around a script's overrides of them."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterable
from typing import Any, Callable

# A copy that a library makes of a wrapper keeps this mark, since it copies the function's attributes too.
_MARK = "_trainbisect_around"


def wrap(owners: Iterable[Any], name: str, around: Callable[..., Any]) -> None:
    """Send calls through `around(method, self, ...)`, in each of these classes that defines the method itself."""
    for owner in filter(None, owners):
        method = vars(owner).get(name)
        if callable(method) and around not in getattr(method, _MARK, ()):
            setattr(owner, name, _wrapper(method, around))


def wrap_function(module: dict[str, Any], name: str, around: Callable[..., Any]) -> None:
    """Send calls through `around(function, ...)`, also in the modules that have imported the function by name.

    In a process that was forked warm, every library has done its imports before the probe starts.
    """
    function = module.get(name)
    if not callable(function):
        return
    wrapper = _wrapper(function, around)
    for other in list(sys.modules.values()):
        with contextlib.suppress(AttributeError):
            defined = object.__getattribute__(other, "__dict__")  # not `vars`, which makes a lazy module load
            if defined.get(name) is function:
                defined[name] = wrapper


def with_subclasses(owner: Any) -> list[Any]:
    return [owner, *(each for child in owner.__subclasses__() for each in with_subclasses(child))] if owner else []


def _wrapper(method: Callable[..., Any], around: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(method, *args, **kwargs)

    setattr(wrapper, _MARK, (*getattr(method, _MARK, ()), around))
    return wrapper
