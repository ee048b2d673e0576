"""Redirects the paths that well-known libraries hand to their compiled code."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.isolation.replacing import replace_function

# The module, the function, and the position and name of the path among its arguments.
_READS = (
    ("safetensors", "safe_open", 0, "filename"),
    ("tokenizers", "Tokenizer.from_file", 0, "path"),
    ("tokenizers.models", "Model.save", 1, "folder"),
    ("pyarrow", "memory_map", 0, "path"),
)
_WRITES = (
    ("torch.serialization", "_open_zipfile_writer", 0, "name_or_buffer"),
    ("safetensors.torch", "serialize_file", 1, "filename"),
    ("safetensors.numpy", "serialize_file", 1, "filename"),
    ("tokenizers", "Tokenizer.save", 1, "path"),
)
_EDITS = (("sqlite3", "connect", 0, "database"), ("sqlite3.dbapi2", "connect", 0, "database"))


def redirect_libraries(
    to_read: Callable[[Any], Any], to_write: Callable[[Any], Any], to_edit: Callable[[Any], Any]
) -> None:
    """Each of the three gives the place to use for a path."""
    for table, place_of in ((_READS, to_read), (_WRITES, to_write), (_EDITS, to_edit)):
        for module, function, position, name in table:
            once_imported(module, functools.partial(_redirect_argument, place_of, module, function, position, name))


def _redirect_argument(place_of: Any, module: str, function: str, position: int, name: str, _defined: object) -> None:
    def call(real: Any, *arguments: Any, **options: Any) -> Any:
        if name in options:
            options[name] = place_of(options[name])
        moved = [place_of(each) if at == position else each for at, each in enumerate(arguments)]
        return real(*moved, **options)

    *classes, attribute = function.split(".")
    with contextlib.suppress(AttributeError, TypeError):  # another version may lack it, or forbid the change
        replace_function(functools.reduce(getattr, classes, sys.modules[module]), attribute, call)
