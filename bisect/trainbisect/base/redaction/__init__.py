"""Keeps credentials out of everything that is stored or shown.

A secret is known by its spelling. One that the environment or the command line holds is also known by its value, since
a script may print it with nothing around it.
"""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from urllib.parse import quote, unquote

from trainbisect.base.redaction.addresses import IN_QUERY, user_infos
from trainbisect.base.redaction.names import is_no_value, is_secret, looks_random
from trainbisect.base.redaction.spellings import announced_secrets, issued_tokens

MASK = "***"
# Shorter values would blank out parts of ordinary words. Those of a command are still hidden where they stand alone.
_SHORTEST_ANYWHERE = 8
_SHORTEST_ALONE = 4

_Edit = tuple[int, int, str]  # a stretch of text, and what takes its place
_given: list[tuple[str, ...]] = []  # not for each thread, since a call's workers are threads
_learned: set[str] = set()


def redact(text: str, command: Sequence[str] = ()) -> str:
    """`command` is one whose secrets the text may repeat. This process's own command line always counts as one."""
    announced = ((start, end, MASK) for start, end in announced_secrets(text))
    return _edited(text, [*_certain(text, _values(command)), *announced])


def redact_source(text: str, command: Sequence[str] = ()) -> str:
    """For a project's code and commit messages, where `token = tokens[0]` is no secret: names prove nothing there."""
    return _edited(text, _certain(text, _values(command)))


def command_text(words: Sequence[str]) -> str:
    """The command without its secrets, quoted for a shell."""
    hidden = redact("\0".join(["", *words]), words).split("\0")[1:]
    return " ".join(word if _needs_no_quotes(word.replace(MASK, "x")) else shlex.quote(word) for word in hidden)


@contextmanager
def secrets_of(words: Sequence[str]) -> Iterator[None]:
    """Meanwhile these count as this process's command line does. They are the arguments of a call from Python."""
    _given.append(tuple(words))
    try:
        yield
    finally:
        _given.remove(tuple(words))


def learn_variables(variables: Mapping[str, str]) -> None:
    """From now on the secrets among these are hidden by value, like those of this process's own environment."""
    _learned.update(_in_variables(tuple(variables.items())))


def has_credentials(text: str) -> bool:
    """Whether an address, or a list of requirements, holds any."""
    return any(_certain(text, _in_variables(tuple(os.environ.items()))))


def without_credentials(url: str) -> str:
    """An address that can name a repository or an index: it has no secrets, and no stars in their place."""
    return IN_QUERY.sub("", _edited(url, ((start, end, "") for start, end, _ in user_infos(url))))


def _needs_no_quotes(word: str) -> bool:
    return shlex.quote(word) == word


def _certain(text: str, values: Iterable[str]) -> Iterator[_Edit]:
    yield from ((start, end, "") for start, end, _ in user_infos(text))
    yield from ((*found.span(2), MASK) for found in IN_QUERY.finditer(text))
    yield from ((start, end, MASK) for start, end in issued_tokens(text))
    for value in values:
        if value in text:
            pattern = re.escape(value)
            if len(value) < _SHORTEST_ANYWHERE:
                pattern = rf"(?:(?<!\w)|(?<=\dm)|(?<=\\n)){pattern}(?!\w)"
            yield from ((*found.span(), MASK) for found in re.finditer(pattern, text))


def _edited(text: str, edits: Iterable[_Edit]) -> str:
    """Every edit was found in the same text, so that hiding one secret cannot disguise another that overlaps it."""
    pieces, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= done:
            pieces += [text[done:start], replacement]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _values(command: Sequence[str]) -> frozenset[str]:
    commands = (tuple(sys.argv), tuple(command), *_given)
    return _in_variables(tuple(os.environ.items())).union(_learned, *map(_in_command, commands))


@lru_cache(maxsize=1)
def _in_variables(variables: tuple[tuple[str, str], ...]) -> frozenset[str]:
    values = [value for name, value in variables if is_secret(name, value)]
    values += [password for _, value in variables for password in _in_addresses(value)]
    return _as_printed(value for value in values if len(value) >= _SHORTEST_ANYWHERE)


@lru_cache(maxsize=8)
def _in_command(words: tuple[str, ...]) -> frozenset[str]:
    text = "\0".join(["", *words])
    values = [text[start:end] for start, end in announced_secrets(text)]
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
