"""The secrets that are known by their value, since a script may print one with nothing around it.

They come from this process's environment and command line, and from what it learns during a call. They are never
stored. Such a value is hidden everywhere, so a wrong guess would blank out a metric's name or a commit's id.
"""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from urllib.parse import quote, unquote

from trainbisect.base.redaction.addresses import IN_QUERY, user_infos
from trainbisect.base.redaction.joining import Joined
from trainbisect.base.redaction.names import is_generated, is_no_value, is_secret, looks_random, names_a_secret
from trainbisect.base.redaction.spellings import Span, announced_secrets, issued_tokens

# Shorter values would blank out parts of ordinary words. Those of a command are still hidden where they stand alone.
_SHORTEST_ANYWHERE = 8
_SHORTEST_ALONE = 4
_PIECE = re.compile(rf"[A-Za-z\d]{{{_SHORTEST_ANYWHERE},}}")
_COMMIT_ID = re.compile(r"[\da-f]{40}")

# Not for each thread, since a call's workers are threads.
_given: list[tuple[str, ...]] = []
_learned: set[str] = set()


@contextmanager
def secrets_of(words: Sequence[str]) -> Iterator[None]:
    """Around a call from Python, whose arguments count as a command line does. What it learns ends with it."""
    _given.append(tuple(words))
    try:
        yield
    finally:
        _given.remove(tuple(words))
        _learned.clear()


def learn_variables(variables: Mapping[str, str]) -> None:
    """Those of a run, or of a .env file."""
    values = [value for name, value in variables.items() if is_secret(name, value) and _is_sure(name, value)]
    _learn([*values, *(password for value in variables.values() for password in _in_addresses(value))])


def learn_from(text: str) -> None:
    """The keys that a log or a file gives away. An ordinary word is not taken for one, even after "password"."""
    lines = Joined(text).text.split("\n")
    # Most of a log holds nothing like a key, and this runs after every run. A name may be in the line before.
    likely = [*(looks_random(f" {line}") for line in lines), False]
    text = "\n".join(line if likely[at] or likely[at + 1] else "" for at, line in enumerate(lines))
    named = ((name, text[start:end]) for start, end, name in announced_secrets(text))
    values = [value for name, value in named if _is_sure(name, value) and len(value.split()) == 1]
    values += [line for start, end in issued_tokens(text) for line in re.split(r"\s|\\n", text[start:end])]
    _learn(filter(looks_random, [*values, *_in_addresses(text)]))


def known_values(command: Sequence[str]) -> frozenset[str]:
    commands = (tuple(sys.argv), tuple(command), *_given)
    return in_environment().union(_learned, *map(_in_command, commands))


def in_environment() -> frozenset[str]:
    return _in_variables(tuple(os.environ.items()))


def places_of(values: frozenset[str], text: str) -> Iterator[Span]:
    """Also of any piece of a key, since a line may be wrapped or cut short anywhere."""
    for value in values:
        if value in text:
            pattern = re.escape(value)
            if len(value) < _SHORTEST_ANYWHERE:
                pattern = rf"(?:(?<!\w)|(?<=\\n)){pattern}(?!\w)"
            yield from (found.span() for found in re.finditer(pattern, text))
    if keys := _keys_among(values):
        yield from (piece.span() for piece in _PIECE.finditer(text) if piece[0] in keys)


@lru_cache(maxsize=8)
def _keys_among(values: frozenset[str]) -> str:
    return " ".join(run for value in values for run in _PIECE.findall(value) if is_generated(run))


def _is_sure(name: str, value: str) -> bool:
    return names_a_secret(name) or (is_generated(value) and not _COMMIT_ID.fullmatch(value))


def _learn(values: Iterable[str]) -> None:
    _learned.update(_as_printed(value for value in values if len(value) >= _SHORTEST_ANYWHERE))


@lru_cache(maxsize=1)
def _in_variables(variables: tuple[tuple[str, str], ...]) -> frozenset[str]:
    values = [value for name, value in variables if is_secret(name, value)]
    values += [password for _, value in variables for password in _in_addresses(value)]
    return _as_printed(value for value in values if len(value) >= _SHORTEST_ANYWHERE)


@lru_cache(maxsize=8)
def _in_command(words: tuple[str, ...]) -> frozenset[str]:
    text = "\0".join(["", *words])
    values = [text[start:end] for start, end, _ in announced_secrets(text)]
    # Where a value ends is partly a guess, as in token=abc,lr=3.
    pieces = [piece for value in values for piece in re.split(r"[\s,;&:=]", value) if looks_random(piece)]
    pieces += [re.split(r"[,;&]", value)[0] for value in values]
    pieces += [item for value in values for item in re.split(r"""\\?["'], ?\\?["']""", value)]  # of a list
    return _as_printed(each for each in (*values, *pieces, *_in_addresses(text)) if len(each) >= _SHORTEST_ALONE)


def _in_addresses(text: str) -> Iterator[str]:
    for _, _, user_info in user_infos(text):
        user, _, password = user_info.partition(":")
        yield from filter(looks_random, [user])
        yield from () if is_no_value(password) else [password]
    yield from filter(looks_random, (found[2] for found in IN_QUERY.finditer(text)))


def _as_printed(values: Iterable[str]) -> frozenset[str]:
    """Each value as it is, and as a shell, Python, JSON or an address escapes or unescapes it."""
    forms = set()
    for value in values:
        plain = re.sub(r"\\(\W)", r"\1", value)
        forms |= {value, plain, unquote(value), quote(value, safe="", errors="replace")}
        forms |= {repr(value)[1:-1], json.dumps(value)[1:-1], value.replace("'", "'\"'\"'")}
    return frozenset(form for form in forms if len(form) >= _SHORTEST_ALONE)
