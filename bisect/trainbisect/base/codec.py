"""Turns dataclasses into strict JSON data, and checked JSON or TOML data into dataclasses."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import datetime
from enum import Enum
from typing import Any, TypeVar

import msgspec

from trainbisect.base.errors import CorruptError

T = TypeVar("T")


def encode(value: object) -> Any:
    """JSON has no NaN or infinity, so those become the strings "nan", "inf" and "-inf".

    msgspec's own encoder would write them as null, and leaves out the defaults of a dataclass that it has decoded.
    """
    if is_dataclass(value):
        return {each.name: encode(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if isinstance(value, Enum | datetime):
        return value.value if isinstance(value, Enum) else value.isoformat()
    return str(float(value)) if isinstance(value, float) and not math.isfinite(value) else value


def decode(kind: type[T], data: object) -> T:
    """A missing field takes its default and an unknown one is ignored, so adding a field needs no new version."""
    try:
        return msgspec.convert(data, kind, strict=False)  # which reads "nan" where a number belongs
    except msgspec.ValidationError as error:
        raise CorruptError(f"a value is missing or wrong ({error})") from error
