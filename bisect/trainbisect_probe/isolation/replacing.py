"""Replaces a built-in function with one that other code cannot tell from it."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

_ABILITIES = (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids)


class _Replacement:
    """No function, since a class that holds one would pass it `self`."""

    def __init__(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        self._real, self._around = getattr(owner, name), around
        functools.update_wrapper(self, self._real, updated=())
        self.__module__, self.__qualname__ = owner.__name__, name

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._around(self._real, *arguments, **options)

    def __reduce__(self) -> str:
        return self.__qualname__


def replace_function(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Send calls through `around(real, ...)`. The owner is a module or a class, and need not have that name."""
    real = getattr(owner, name, None)
    if real is None:
        return
    replacement = _Replacement(owner, name, around)
    if isinstance(real, type):  # code may use it in an annotation, as in `safe_open | None`
        setattr(owner, name, type(name, (), {"__new__": lambda _, *words, **options: replacement(*words, **options)}))
        return
    is_method = isinstance(owner, type) and not isinstance(vars(owner).get(name), staticmethod)
    setattr(owner, name, (lambda *words, **options: replacement(*words, **options)) if is_method else replacement)
    for functions in _ABILITIES:
        if real in functions:
            functions.add(replacement)
    # Up to Python 3.10 pathlib keeps its own copies, and a .pth file may have imported it by now.
    accessor = getattr(sys.modules.get("pathlib"), "_NormalAccessor", object)
    for key in [key for key, value in vars(accessor).items() if value is real]:
        setattr(accessor, key, replacement)
