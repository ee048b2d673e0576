"""Turns the value types into strict JSON and back, guided by their annotations."""

import dataclasses
import math
from collections.abc import Mapping
from datetime import datetime, timezone
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from trainbisect.store.json_files import CorruptError

T = TypeVar("T")


def encode(value: object) -> Any:
    if dataclasses.is_dataclass(value):
        fields = ((field, getattr(value, field.name)) for field in dataclasses.fields(value))
        return {field.name: encode(item) for field, item in fields if not (item is None and field.default is None)}
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime):
        return value.isoformat()
    if isinstance(value, Mapping):
        return {key: encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(float(value))
    return value


def decode(kind: type[T], data: object) -> T:
    """A missing field takes its default and an unknown one is ignored, so adding a field needs no new version."""
    try:
        return cast(T, _decode(kind, data))
    except (TypeError, ValueError, OverflowError) as error:
        raise CorruptError(f"not a valid {kind.__name__} ({error})") from error


@cache
def _field_types(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _decode(kind: Any, data: Any) -> Any:
    if kind in (str, int, bool, NoneType):
        return _expect(kind, data)
    if kind is float:
        return float(data if data in ("nan", "inf", "-inf") else _expect(int | float, data))
    if kind is datetime:
        date = datetime.fromisoformat(data)
        return date if date.tzinfo else date.replace(tzinfo=timezone.utc)
    if get_origin(kind) is not None:
        return _decode_generic(get_origin(kind), get_args(kind), data)
    if issubclass(kind, Enum):
        return kind(data)
    types = _field_types(kind)
    return kind(**{name: _decode(types[name], item) for name, item in _expect(dict, data).items() if name in types})


def _decode_generic(origin: Any, arguments: tuple[Any, ...], data: Any) -> Any:
    if origin in (Union, UnionType):
        for option in arguments[:-1]:
            try:
                return _decode(option, data)
            except (TypeError, ValueError):
                continue
        return _decode(arguments[-1], data)
    if issubclass(origin, Mapping):
        return {key: _decode(arguments[1], item) for key, item in _expect(dict, data).items()}
    items = _expect(list, data)
    kinds = arguments if origin is tuple and arguments[-1] is not ... else arguments[:1] * len(items)
    return tuple(_decode(kind, item) for kind, item in zip(kinds, items, strict=True))


def _expect(kind: Any, data: Any) -> Any:
    if not isinstance(data, kind):
        raise TypeError(f"unexpected {type(data).__name__}")
    return data
