"""Applies redaction to every text of a record, so that a new field or a new report cannot forget it."""

import shlex
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import cache, partial
from typing import Any, TypeVar

from trainbisect.base.redaction import command_text, redact, redact_diff, redact_source
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.records.profile import Hunk
from trainbisect.values.records.reproduction import Reproduction
from trainbisect.values.records.search import Reversal

T = TypeVar("T")

# These are looked up or applied, so they must stay exact. A patch is shown and stored as `shareable_patch`.
_EXACT = frozenset(
    {"id", "parents", "revision", "environment", "key", "drawn_against", "timing_group", "inputs", "log", "patch"}
    | {"metric", "benchmark", "params", "machine", "metrics"}
)
_SOURCE = frozenset({"subject", "author", "path", "code"})
_COMMANDS = frozenset({"workload", "command", "next_command"})


def redacted(record: T, command: Sequence[str] = ()) -> T:
    """`command` is as in `redact`."""
    text_of = cache(partial(_text_of, command))

    def walk(field: str, value: Any) -> Any:
        if field in _EXACT:
            return value
        if isinstance(value, str):
            return text_of(field, value)
        if isinstance(value, Mapping):
            return {key: walk(field, item) for key, item in value.items()}
        if isinstance(value, tuple):
            return tuple(walk(field, item) for item in value)
        if isinstance(value, Hunk):
            return replace(value, path=text_of("path", value.path), diff=redact_diff(value.diff, value.path, command))
        if not is_dataclass(value) or isinstance(value, type):
            return value
        new = {each.name: walk(each.name, getattr(value, each.name)) for each in fields(value) if each.init}
        # A signature has N for each number, so a secret in it may no longer match its value.
        if isinstance(value, Failure) and new["message"] != value.message:
            new["signature"] = new["message"]
        if isinstance(value, Measurement):
            new["metrics"] = {
                name: replace(each, unit=text_of("unit", each.unit), origin=text_of("origin", each.origin))
                for name, each in value.metrics.items()
            }
        return replace(value, **new)

    hidden: T = walk("", record)
    return hidden


def _text_of(command: Sequence[str], field: str, text: str) -> str:
    if field in _COMMANDS and (words := words_of(text)):
        hidden = command_text(words)
        # A benchmark's description is no command, and must not gain quotes.
        text = text if words_of(hidden) == words else hidden
        return redact_source(text, command)
    return redact_source(text, command) if field in _SOURCE else redact(text, command)


def without_output(record: T) -> T:
    """What is saved or published keeps each error, and no other output: any line may hold a secret that is unknown."""

    def lessened(value: Any) -> Any:
        if isinstance(value, Failure) and value.kind is not FailureKind.NO_METRIC:  # whose detail is our own words
            return replace(value, detail="")
        if isinstance(value, Measurement):
            return replace(value.without_origins(), unread={})
        return replace(value, patch=value.shareable_patch or "") if isinstance(value, Reversal) else value

    return with_each_part(record, lessened)


def without_logs(record: T) -> T:
    """For a file that others get: a log's path names a folder of this machine."""
    return with_each_part(
        record, lambda part: replace(part, log=None) if isinstance(part, Failure | Reproduction) else part
    )


def with_each_part(record: T, change: Callable[[Any], Any], kept: Container[str] = ()) -> T:
    """Changes every value in its tuples and dataclasses, the innermost first, but for the fields that are `kept`."""

    def walk(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(walk, value))
        if is_dataclass(value) and not isinstance(value, type):
            names = (each.name for each in fields(value) if each.init and each.name not in kept)
            value = replace(value, **{name: walk(getattr(value, name)) for name in names})
        return change(value)

    changed: T = walk(record)
    return changed


def words_of(command: str) -> list[str]:
    """The words of a command in a record. Empty if it is not one."""
    try:
        return [] if "\0" in command else shlex.split(command)
    except ValueError:
        return []
