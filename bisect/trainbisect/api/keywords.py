"""Turns keyword arguments into the values that the command line's parser gives, so that both are checked alike.

A message names a wrong argument's type and not its value, which may hold a secret.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from trainbisect.base.errors import SetupError
from trainbisect.commands.requests.numbers import LEAST_COUNTS, RANGES

Reader = Callable[[str, object], object]


def flags_from(keywords: Mapping[str, object], **readers: Reader) -> dict[str, Any]:
    """`readers` are for the keywords that one function reads in its own way. None stands for a flag left out."""
    known = _READERS | readers
    flags = {name: known[name](name, value) for name, value in keywords.items()}
    return flags | {"param": flags.pop("params")}


def words_in(flags: Mapping[str, Any]) -> Iterator[str]:
    """All the text that was given, in which to look for secrets."""
    for value in flags.values():
        yield from (word for word in (value if isinstance(value, tuple) else [value]) if isinstance(word, str))


def _wrong(name: str, value: object, wanted: str) -> SetupError:
    given = "None" if value is None else f"a value of type {type(value).__name__}"
    return SetupError(f"{name}= cannot take {given}", next_step=wanted)


def _optional(reader: Reader) -> Reader:
    return lambda name, value: None if value is None else reader(name, value)


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise _wrong(name, value, "a string")  # as a number, the release 4.10 would be 4.1
    if "\0" in value:
        raise SetupError(f"{name}= holds a null character", next_step="remove it")
    return value


def _path(name: str, value: object) -> str:
    """There is no shell to expand a ~."""
    if not isinstance(value, str | os.PathLike):
        raise _wrong(name, value, "a string or a Path")
    return os.path.expanduser(_text(name, os.fspath(value)))


def _paths(name: str, value: object) -> tuple[str, ...]:
    several = value if isinstance(value, list | tuple) else () if value is None else [value]
    return tuple(_path(name, each) for each in several)


def _file(name: str, value: object) -> Path:
    if not (path := Path(_path(name, value))).exists() or path.is_dir():
        raise SetupError(f"{name}= names {path}, which is no file", next_step="check the path")
    return path


def folder(name: str, value: object) -> Path:
    if (path := Path(_path(name, value))).exists() and not path.is_dir():
        raise SetupError(f"{name}= names {path}, which is a file", next_step="name a folder")
    return path


def texts(name: str, value: object) -> tuple[str, ...]:
    """One string is a list of one."""
    if value is None or isinstance(value, str):
        return () if value is None else (_text(name, value),)
    if not isinstance(value, Sequence) or isinstance(value, bytes):
        raise _wrong(name, value, "a string, or a list of strings")
    return tuple(_text(name, each) for each in value)


def _word(name: str, value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()  # as trainbisect.toml spells it
    if not isinstance(value, str | os.PathLike | Real):
        raise _wrong(name, value, "a string, a path or a number in its place")
    return _text(name, os.fspath(value) if isinstance(value, os.PathLike) else str(value))


def _command(name: str, value: object) -> tuple[str, ...]:
    if value is None:
        return ()
    if isinstance(value, str):
        advice = 'a list of words, as in ["python", "train.py"]; for a shell line, ["sh", "-c", LINE]'
        raise SetupError(f"{name}= is one string, and no shell is there to split it", next_step=advice)
    if not isinstance(value, Sequence) or isinstance(value, bytes):
        raise _wrong(name, value, 'a list of words, as in ["python", "train.py"]')
    return tuple(_word(name, each) for each in value)


def _params(name: str, value: object) -> tuple[str, ...]:
    """As --param takes them, where a name is repeated for each of its values."""
    if value is None:
        return ()
    if not isinstance(value, Mapping):
        raise _wrong(name, value, 'a dictionary, as in {"rank": 8}')
    choices = {key: each if isinstance(each, list | tuple) else [each] for key, each in value.items()}
    if empty := [key for key, values in choices.items() if not values]:
        raise SetupError(f"{name}= has no value for {empty[0]}", next_step="give one, or leave the name out")
    return tuple(f"{_text(name, key)}={_word(name, each)}" for key, values in choices.items() for each in values)


def _revision_or_file(name: str, value: object) -> str:
    return _path(name, value) if isinstance(value, os.PathLike) else _text(name, value)


def _switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise _wrong(name, value, "True or False")
    return value


def _count(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise _wrong(name, value, "a whole number")
    if int(value) < LEAST_COUNTS[name]:
        raise SetupError(f"{name}={value} is too small", next_step=f"{LEAST_COUNTS[name]} or more")
    return int(value)


def _number(name: str, value: object) -> float:
    numbers = RANGES[name]
    wanted = f"a number in the range {numbers}" + ', or a string with "%"' * numbers.percent
    if isinstance(value, bool) or not isinstance(value, str | Real):
        raise _wrong(name, value, wanted)
    try:
        return numbers.read(str(value))
    except ValueError as error:
        raise SetupError(f"{name}= is wrong: {error}", next_step=wanted) from None


def _each(reader: Reader, *names: str) -> dict[str, Reader]:
    return dict.fromkeys(names, reader)


_READERS: dict[str, Reader] = {
    **_each(_text, "base", "head"),
    **_each(_revision_or_file, "good", "bad"),
    **_each(_optional(_text), "ends", "package", "bench", "asv", "index_url", "ray"),
    **_each(_optional(_text), "device", "precision", "size", "model", "runtime"),
    **_each(_optional(_path), "repo", "good_env", "bad_env", "python", "metrics_file"),
    **_each(texts, "ranges", "metrics", "pattern", "requirements"),
    **_each(_switch, "allow_output_dir", "allow_trackers", "cold", "fresh", "higher_is_better", "lower_is_better"),
    **_each(_switch, "hunks", "explain", "profile", "traces", "find", "save", "progress", "offline"),
    **_each(_optional(_count), *LEAST_COUNTS),
    **_each(_optional(_number), *RANGES),
    "confidence": _number,
    **_each(_count, "max_searches", "max_hunk_runs"),
    "allow_write": _paths,
    "command": _command,
    "params": _params,
    "data": _optional(_file),
    "results": _optional(folder),
}
