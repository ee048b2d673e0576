"""Turns dataclasses into strict JSON data, and checked JSON or TOML data into dataclasses."""

import math
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from trainbisect.base.errors import CorruptError

T = TypeVar("T")


def encode(value: object) -> Any:
    """JSON has no NaN or infinity, so those become the strings "nan", "inf" and "-inf"."""
    return _strict(msgspec.to_builtins(value, builtin_types=[datetime], enc_hook=float))  # the hook is for NumPy


def decode(kind: type[T], data: object) -> T:
    """A missing field takes its default and an unknown one is ignored, so adding a field needs no new version."""
    try:
        return msgspec.convert(data, kind, strict=False)  # which reads "nan" where a number belongs
    except msgspec.ValidationError as error:
        raise CorruptError(f"not a valid {kind.__name__} ({error})") from error


def _strict(data: object) -> object:
    if isinstance(data, dict):
        return {key: _strict(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_strict(item) for item in data]
    if isinstance(data, datetime):
        return data.isoformat()
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data
