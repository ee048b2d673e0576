"""The options that the measuring commands share."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, get_type_hints

from trainbisect.base.errors import SetupError
from trainbisect.values.metric import Direction
from trainbisect.values.options import PARAMS_WITH_FLAGS, Options


def options_from(flags: Mapping[str, Any]) -> Options:
    """Sorts a command's flags by subject. Those that it does not have keep their defaults."""
    higher, lower = flags.get("higher_is_better"), flags.get("lower_is_better")
    if higher and lower:
        raise SetupError("--higher-is-better and --lower-is-better contradict each other", next_step="keep one")
    direction = Direction.HIGHER_IS_BETTER if higher else Direction.LOWER_IS_BETTER if lower else None
    params = {name: flags[name] for name in PARAMS_WITH_FLAGS if flags.get(name)}
    for name, value in map(split_param, flags.get("param") or ()):
        if params.setdefault(name, value) != value:
            raise SetupError(f"{name} is given as both {params[name]} and {value}", next_step="keep one")
    given = {**flags, "direction": direction, "params": params}

    def group(kind: Any) -> Any:
        return kind(**{each.name: given[each.name] for each in fields(kind) if each.name in given})

    return Options(*map(group, get_type_hints(Options).values()))


def split_param(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise SetupError(f"--param {text!r} is not a name with its value", next_step="--param NAME=VALUE, as in rank=8")
    return name.strip(), value.strip()


def split_range(text: str) -> tuple[str, str]:
    good, dots, bad = text.partition("..")
    if not (good and dots and bad) or bad.startswith(".") or ".." in bad:
        raise SetupError(f"{text!r} is not a range", next_step="GOOD..BAD, such as 4.24.0..4.27.4 or v1.0..main")
    return good, bad
