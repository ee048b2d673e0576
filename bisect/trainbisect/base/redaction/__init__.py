"""Keeps credentials out of everything that is stored or shown.

A secret is known by its spelling, or by its value. Hiding one keeps the number of lines.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence

from trainbisect.base.redaction.addresses import IN_QUERY, user_infos
from trainbisect.base.redaction.joining import Joined
from trainbisect.base.redaction.known import in_environment, known_values, places_of
from trainbisect.base.redaction.known import secrets_of as secrets_of
from trainbisect.base.redaction.names import is_generated, is_plainly_secret, looks_random, names_a_secret
from trainbisect.base.redaction.spellings import Announced, announced_secrets, issued_tokens

MASK = "***"
# In these a value without quotes is an expression. Any other file is taken for settings, or a shell script.
_CODE = (".py", ".pyi", ".pyx", ".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".go", ".java", ".js", ".rs", ".ts")

_Edit = tuple[int, int, str]  # a stretch of text, and what takes its place
_Counts = Callable[[str, Announced], bool]  # whether what a name announces in this text is to be hidden


def redact(text: str, command: Sequence[str] = ()) -> str:
    """`command` is one whose secrets the text may repeat. This process's own command line always counts as one."""
    return _edited(text, _edits(text, command, lambda *_: True))


def redact_source(text: str, command: Sequence[str] = (), path: str | None = None) -> str:
    """For a project's files and commit messages, where `token = tokens[0]` is no secret. With no path it is code."""
    return _edited(text, _edits(text, command, _rule_for(path)))


def secrets_in_source(text: str, path: str) -> set[str]:
    """What `redact_source` takes out, line by line."""
    lines = (line for start, end, _ in _edits(text, (), _rule_for(path)) for line in text[start:end].split("\n"))
    return {line.strip() for line in lines} - {"", MASK}


def redact_diff(diff: str, path: str, command: Sequence[str] = ()) -> str:
    """Each line's sign is set aside, since it would pass for a part of a name or a value."""
    lines = [(line[:1], line[1:]) for line in diff.split("\n")]
    hidden = redact_source("\n".join(rest for _, rest in lines), command, path).split("\n")
    return "\n".join(sign + rest for (sign, _), rest in zip(lines, hidden, strict=True))


def patch_has_secrets(patch: str) -> bool:
    files = re.findall(r'(?m)^diff --git .*?([^/\n"]*)"?\n(?:(?!diff |@@).*\n)*((?:[-+ @\\].*\n)*)', patch)
    return any(redact_diff(hunks, name) != hunks for name, hunks in files)


def command_text(words: Sequence[str]) -> str:
    """The command without its secrets, quoted for a shell."""
    hidden = redact("\0".join(["", *words]), words).split("\0")[1:]
    return " ".join(word if _needs_no_quotes(word.replace(MASK, "x")) else shlex.quote(word) for word in hidden)


def has_credentials(text: str) -> bool:
    """Whether an address, or a list of requirements, holds any."""
    return any(_certain(text, in_environment()))


def without_credentials(url: str) -> str:
    """An address that can name a repository or an index: it has no secrets, and no stars in their place."""
    return IN_QUERY.sub("", _edited(url, ((start, end, "") for start, end, _ in user_infos(url))))


def _needs_no_quotes(word: str) -> bool:
    return shlex.quote(word) == word


def _rule_for(path: str | None) -> _Counts:
    return _is_secret_in_code if path is None or path.endswith(_CODE) else _is_secret_setting


def _is_secret_in_code(text: str, found: Announced) -> bool:
    value, is_quoted = text[found.start : found.end], text[found.start - 1 : found.start] in ("'", '"')
    is_bare_key = is_generated(value) and re.fullmatch(r"[\w+/=-]+", value) is not None  # as in a comment
    return (is_quoted or is_bare_key) and _is_secret_setting(text, found)


def _is_secret_setting(text: str, found: Announced) -> bool:
    value = text[found.start : found.end]
    is_key = looks_random(value) if names_a_secret(found.name) else is_generated(value)
    return is_key or is_plainly_secret(found.name, value)


def _edits(text: str, command: Sequence[str], counts: _Counts) -> Iterator[_Edit]:
    def found_in(text: str) -> Iterator[_Edit]:
        yield from _certain(text, values)
        yield from ((each.start, each.end, MASK) for each in announced_secrets(text) if counts(text, each))

    values, joined = known_values(command), Joined(text)
    yield from found_in(text)
    if joined.text != text:
        yield from ((*joined.in_original(start, end), new) for start, end, new in found_in(joined.text) if start < end)


def _certain(text: str, values: frozenset[str]) -> Iterator[_Edit]:
    yield from ((start, end, "") for start, end, _ in user_infos(text))
    yield from ((*found.span(2), MASK) for found in IN_QUERY.finditer(text))
    yield from ((start, end, MASK) for start, end in (*issued_tokens(text), *places_of(values, text)))


def _edited(text: str, edits: Iterable[_Edit]) -> str:
    """Every edit was found in the same text, so that hiding one secret cannot disguise another that overlaps it."""
    pieces, done = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= done:
            pieces += [text[done:start], replacement]
        further_lines = text[max(start, done) : end].split("\n")[1:]
        pieces += [f"\n{replacement if line else ''}" for line in further_lines]
        done = max(done, end)
    return "".join([*pieces, text[done:]])
