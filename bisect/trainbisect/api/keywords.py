"""Gives a function a keyword for each flag, and turns their values into what the command line's parser gives.

A message names a wrong argument's type and not its value, which may hold a secret.
"""

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypeVar

from trainbisect.base.errors import SetupError
from trainbisect.values.flags import (
    Amount,
    CommandWords,
    Count,
    ExistingFile,
    Flag,
    OutputFolder,
    Parameters,
    PathText,
    Share,
    Switch,
    Text,
)

T = TypeVar("T")
AnyPath = str | os.PathLike[str]
Word = AnyPath | float


def keywords_for(*flags: Flag) -> Callable[[Callable[..., T]], Callable[..., T]]:
    """Replaces a function's `**flags` with these keywords, which it then receives checked and with their defaults."""

    def decorate(function: Callable[..., T]) -> Callable[..., T]:
        own = inspect.signature(function)
        *positional, _ = own.parameters.values()
        signature = own.replace(parameters=[*positional, *map(_parameter, flags)])

        @functools.wraps(function)
        def checking(*args: object, **keywords: object) -> T:
            bound = signature.bind(*args, **keywords)
            bound.apply_defaults()
            checked = {flag.name: _checked(flag, bound.arguments[flag.name]) for flag in flags}
            return function(**bound.arguments | checked)

        vars(checking)["__signature__"] = signature  # which help() and notebooks show
        return checking

    return decorate


def _parameter(flag: Flag) -> inspect.Parameter:
    default = None if isinstance(flag, Parameters) else flag.default
    annotation, _ = _KINDS[type(flag)]
    if isinstance(flag, Text | PathText) and flag.takes_several:
        annotation = f"{annotation} | Sequence[{annotation}]"
    if flag.required:
        default = inspect.Parameter.empty
    elif default is None:
        annotation += " | None"
    return inspect.Parameter(flag.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _checked(flag: Flag, value: object) -> object:
    if value is None and flag.default in (None, ()):
        return flag.default
    _, read = _KINDS[type(flag)]
    return read(flag, value)


def _wrong(name: str, value: object, wanted: str) -> SetupError:
    given = "None" if value is None else f"a value of type {type(value).__name__}"
    return SetupError(f"{name}= cannot take {given}", next_step=wanted)


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong(name, value, "a string")  # as a number, the release 4.10 would be 4.1
    if "\0" in value:
        raise SetupError(f"{name}= holds a null character", next_step="remove it")
    return value


def texts(name: str, value: object) -> tuple[str, ...]:
    """One string is a list of one."""
    if value is None or isinstance(value, str):
        return () if value is None else (text(name, value),)
    if not isinstance(value, Sequence) or isinstance(value, bytes):
        raise _wrong(name, value, "a string, or a list of strings")
    return tuple(text(name, each) for each in value)


def revision_or_file(name: str, value: object) -> str:
    return _path(name, value) if isinstance(value, os.PathLike) else text(name, value)


def _path(name: str, value: object) -> str:
    """There is no shell to expand a ~."""
    if not isinstance(value, str | os.PathLike):
        raise _wrong(name, value, "a string or a Path")
    return os.path.expanduser(text(name, os.fspath(value)))


def _word(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()  # as trainbisect.toml spells it
    if not isinstance(value, str | os.PathLike | Real):
        raise _wrong(name, value, "a string, a path or a number in its place")
    return text(name, os.fspath(value) if isinstance(value, os.PathLike) else str(value))


def _as_list(value: object) -> Sequence[object]:
    return value if isinstance(value, list | tuple) else [value]


def _text(flag: Text, value: object) -> str | tuple[str, ...]:
    return texts(flag.name, value) if flag.takes_several else text(flag.name, value)


def _path_text(flag: PathText, value: object) -> str | tuple[str, ...]:
    return tuple(_path(flag.name, each) for each in _as_list(value)) if flag.takes_several else _path(flag.name, value)


def _file(flag: ExistingFile, value: object) -> Path:
    if not (path := Path(_path(flag.name, value))).exists() or path.is_dir():
        raise SetupError(f"{flag.name}= names {path}, which is no file", next_step="check the path")
    return path


def _folder(flag: OutputFolder, value: object) -> Path:
    if (path := Path(_path(flag.name, value))).exists() and not path.is_dir():
        raise SetupError(f"{flag.name}= names {path}, which is a file", next_step="name a folder")
    return path


def _params(flag: Parameters, value: object) -> tuple[str, ...]:
    """As --param takes them, where a name is repeated for each of its values."""
    name = flag.name
    if not isinstance(value, Mapping):
        raise _wrong(name, value, 'a dictionary, as in {"rank": 8}')
    choices = {key: _as_list(each) for key, each in value.items()}
    if empty := [key for key, values in choices.items() if not values]:
        raise SetupError(f"{name}= has no value for {empty[0]}", next_step="give one, or leave the name out")
    return tuple(f"{text(name, key)}={_word(name, each)}" for key, values in choices.items() for each in values)


def _command(flag: CommandWords, value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        advice = 'a list of words, as in ["python", "train.py"]; for a shell line, ["sh", "-c", LINE]'
        raise SetupError(f"{flag.name}= is one string, and no shell is there to split it", next_step=advice)
    if not isinstance(value, Sequence) or isinstance(value, bytes):
        raise _wrong(flag.name, value, 'a list of words, as in ["python", "train.py"]')
    return tuple(_word(flag.name, each) for each in value)


def _switch(flag: Switch, value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong(flag.name, value, "True or False")
    return value


def _count(flag: Count, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise _wrong(flag.name, value, "a whole number")
    if int(value) < flag.least:
        raise SetupError(f"{flag.name}={value} is too small", next_step=f"{flag.least} or more")
    return int(value)


def _number(flag: Amount, value: object) -> float:
    wanted = f"a number in the range {flag.bounds}"
    if isinstance(flag, Share):
        wanted += ', or a string with "%"'
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise _wrong(flag.name, value, wanted)
    try:
        return flag.read(str(value))
    except ValueError as error:
        raise SetupError(f"{flag.name}= is wrong: {error}", next_step=wanted) from None


# For each kind of flag: its keyword's annotation, and the function that checks and converts a value.
_KINDS: dict[type[Flag], tuple[str, Callable[[Any, object], object]]] = {
    Text: ("str", _text),
    PathText: ("AnyPath", _path_text),
    ExistingFile: ("AnyPath", _file),
    OutputFolder: ("AnyPath", _folder),
    Parameters: ("Mapping[str, Word | Sequence[Word]]", _params),
    CommandWords: ("Sequence[Word]", _command),
    Switch: ("bool", _switch),
    Count: ("int", _count),
    Amount: ("float", _number),
    Share: ("float | str", _number),
}
