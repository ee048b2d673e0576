"""Turns the values of flags, by their names, into the dataclasses of values/options.py."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_type_hints

from trainbisect.base.errors import SetupError
from trainbisect.values.metric import Direction
from trainbisect.values.options import PARAMS_WITH_FLAGS, Options

T = TypeVar("T")


def filled(kind: type[T], flags: Mapping[str, Any], **further: object) -> T:
    """A dataclass whose fields take the values of the same names. The other fields keep their defaults."""
    given = {**flags, **further}
    return kind(**{name: given[name] for name in get_type_hints(kind) if name in given})


def options_from(flags: Mapping[str, Any]) -> Options:
    higher, lower = flags.get("higher_is_better"), flags.get("lower_is_better")
    if higher and lower:
        raise SetupError("--higher-is-better and --lower-is-better contradict each other", next_step="keep one")
    direction = Direction.HIGHER_IS_BETTER if higher else Direction.LOWER_IS_BETTER if lower else None
    params = {name: flags[name] for name in PARAMS_WITH_FLAGS if flags.get(name)}
    for name, value in map(split_param, flags.get("params") or ()):
        if params.setdefault(name, value) != value:
            raise SetupError(f"{name} is given as both {params[name]} and {value}", next_step="keep one")
    groups = get_type_hints(Options).values()
    return Options(*(filled(kind, flags, direction=direction, params=params) for kind in groups))


def split_param(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise SetupError(f"--param {text!r} is not a name with its value", next_step="--param NAME=VALUE, as in rank=8")
    return name.strip(), value.strip()


def split_range(text: str, needs_good: bool = True) -> tuple[str, str]:
    good, dots, bad = text.partition("..")
    if not ((good or not needs_good) and dots and bad) or bad.startswith(".") or ".." in bad:
        raise SetupError(f"{text!r} is not a range", next_step="GOOD..BAD, such as 4.24.0..4.27.4 or v1.0..main")
    return good, bad
