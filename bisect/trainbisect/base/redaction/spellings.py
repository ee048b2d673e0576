"""Finds where a text spells a secret.

The words of a command are joined with NUL, which none of them can hold, so one reader serves commands and free text.
A log may be a megabyte on one line. So a pattern that can fail far from where it began has a bound, or cannot begin
again within what it has read.
"""

import base64
import binascii
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trainbisect.base.redaction.names import (
    KEYWORD,
    is_generated,
    is_no_value,
    is_plainly_secret,
    is_secret,
    looks_random,
    names_a_secret,
)

Span = tuple[int, int]


class Announced(NamedTuple):
    start: int
    end: int
    name: str = "password"  # where a program or a header says what it is


_ISSUED = re.compile(
    r"(?<![A-Za-z\d_-])"
    r"(?:(?:hf|api_org|gh[pousr]|npm|gsk|r8|[sr]k_live|[sr]k_test)_[A-Za-z\d]{16,}|(?:AKIA|ASIA)[A-Z\d]{16}\b"
    r"|(?:github_pat_|wandb_v1_|gl(?:pat|ptt|dt|rt)-|xox[abeprs]-|AIza|ya29\.|pypi-Ag|nvapi-|dckr_pat_)[\w-]{16,}"
    r"|sk-(?=[\w-]{0,40}[A-Z\d])[\w-]{20,}|dapi[\da-f]{32}|eyJ[\w-]{8,512}\.eyJ[\w.-]+)"
    r"|(?<=hooks\.slack\.com/services/)[\w/]+"
    r"|(?<=PRIVATE KEY-----)(?:\s|\\n)*[A-Za-z\d+/]{32}(?:[\w+/=\s]|\\n)*"
)
_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_LONGEST_NAME = 200
_QUOTE = r"\\{0,7}[\"']"  # with backslashes where it is inside another quotation
_ASSIGNS = re.compile(rf"(?P<closed>{_QUOTE}\]?)?[ \t]{{0,80}}(?:=(?!=)>?|(?P<colon>:)(?!:|//))[ \t]*")
# A space, a continued line, or the comma in a list of arguments as Python prints it.
_FOLLOWS = re.compile(rf"\0|(?:[ \t]|\\\n)+|{_QUOTE},\s{{0,80}}(?={_QUOTE})")
# Between the columns of a table: a border, a row of dots, or the spaces that align them.
_NEXT_CELL = re.compile(r"[ \t]{0,200}(?:[|│┃║]|\.{3,200}:?|-{3,200}|->)[ \t]{0,200}|[ \t]{2,200}|\t")
_CELL = re.compile(r"[^\s\0|│┃║]+(?: [^\s\0|│┃║]{1,80}){0,8}")
# Up to the next word, past what may stand between a name and its value, as in add_argument("--key", default="...").
_FILLER = r"(?:[^\w\n\0]|\b(?:str|bytes|Optional|None|type|[Ff]ield|default|value|or|[bfr])\b){0,200}"
_NEXT_WORD = re.compile(rf"{_FILLER}(?:\n{_FILLER})?(\w[\w+/=.-]{{0,8192}})")
_OPENS = re.compile(rf"[bfr]?({_QUOTE})")
_OPENED = re.compile(rf"(?:({_QUOTE})|\0)[+~]{{0,2}}\Z")  # Hydra puts + or ~ before a key
_SCRIPT_OPENED = re.compile(rf"(?:-[a-z]*c|--(?:command|cmd|wrap|run)|eval)(?:\0|[ =]{_QUOTE}|', ?{_QUOTE})\Z")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|digest|negotiate|api-?key) +(?=\S)")
_LONGEST_VALUE = 2**13
_BARE = re.compile(r"(?:\\ |[^\s\0])+")
_BARE_IN_DATA = re.compile(r"[^\s\0,}\]]+")
_BARE_IN_QUERY = re.compile(r"[^\s\0&'\")]+")
_REST_OF_WORD = re.compile(r"[^\0]*")
_REST_OF_LINE = re.compile(r"(?:(?! #)[^\r\n\0])*")
_LIST = re.compile(rf"\[ ?{_QUOTE}([^\]\n\0]{{1,1024}}?){_QUOTE} ?\]")
_OBJECT = re.compile(rf"\{{ ?{_QUOTE}")
_BEARER = re.compile(r"\b[Bb]earer +(?!(?:tokens?|auth[a-z]*|header|scheme)\b)([\w.~+/=-]{6,})")
_BASIC = re.compile(r"\bBasic +([A-Za-z\d+/]{6,}=*)")

_GAP = r"(?:[ \t\0]+|', ')"
_LATER = rf"\b[^\n;|&]{{0,300}}?{_GAP}"
# Programs that take a secret under a name that does not say so. Each pattern ends where the secret starts.
_PROGRAMS = (
    rf"\b(?:wandb|swanlab){_GAP}login(?:{_GAP}(?:--host{_GAP}|--)[^\s\0]{{1,200}}){{0,5}}{_GAP}(?!-)",
    rf"\b(?:docker|podman|registry|az|oc){_GAP}login{_LATER}-p{_GAP}",
    rf"\bsshpass{_GAP}-p{_GAP}?",
    rf"\bredis-cli{_LATER}-a{_GAP}",
    rf"\b(?:mysql|mysqldump|mariadb){_LATER}-p(?![\s\0])",
    rf"\blogin\((?:key=)?(?={_QUOTE})",
)
_USER_AND_PASSWORD = (rf"\bcurl{_LATER}-[a-zA-Z]{{0,5}}?[uU]{_GAP}?", rf"--(?:proxy-)?user(?:=|{_GAP})")


def issued_tokens(text: str) -> Iterator[Span]:
    """Those that their issuer's prefix gives away, whatever is around them."""
    return (token.span() for token in _ISSUED.finditer(text))


def announced_secrets(text: str) -> Iterator[Announced]:
    """Those that the words before them give away."""
    yield from _after_names(text)
    yield from (Announced(*span) for span in _in_headers_and_programs(text))


def _in_headers_and_programs(text: str) -> Iterator[Span]:
    yield from (token.span(1) for token in _BEARER.finditer(text))
    yield from (token.span(1) for token in _BASIC.finditer(text) if _is_user_and_password(token[1]))
    for start, end in _values_after(_PROGRAMS, text):
        if not is_no_value(text[start:end]):
            yield start, end
    for start, end in _values_after(_USER_AND_PASSWORD, text):
        user, colon, password = text[start:end].partition(":")
        if colon and not user.isdigit() and not is_no_value(password or user):  # 1000:1000 is a user and a group
            yield (end - len(password), end) if password else (start, start + len(user))


def _values_after(patterns: Iterable[str], text: str) -> Iterator[Span]:
    for pattern in map(re.compile, patterns):
        end = 0
        while found := pattern.search(text, end):
            start, end = _value(text, found.end(), _BARE)
            yield start, end


def _after_names(text: str) -> Iterator[Announced]:
    hidden_up_to = 0
    for found in _NAME.finditer(text):
        if found.start() >= hidden_up_to and KEYWORD.search(found[0]):
            name, end = found[0][-_LONGEST_NAME:], found.end()
            spans = (_secret_after(text, found), _in_next_cell(text, found), _key_nearby(text, name, end))
            for span in filter(None, spans):
                hidden_up_to = max(hidden_up_to, span[1])
                yield Announced(*span, name)


def _in_next_cell(text: str, found: re.Match[str]) -> Span | None:
    name, border = found[0][-_LONGEST_NAME:], _NEXT_CELL.match(text, found.end())
    if border is None or not _may_be_secret(name, text[border.end() : border.end() + 80]):
        return None
    start, end = _value(text, border.end(), _CELL)
    value = text[start:end]
    before = text[max(0, found.start() - 40) : found.start()].rstrip(" \t")
    is_row = before[-1:] in "\n|│┃║]:" or "...." in border[0]  # unlike `echo $PASSWORD | docker login`
    is_hidden = (is_row and is_plainly_secret(name, value)) or (
        is_secret(name, value) and looks_random(value.partition(" ")[0])
    )
    return (start, end) if is_hidden and not value.startswith(("-", "=", ":", ".")) else None


def _key_nearby(text: str, name: str, end: int) -> Span | None:
    """However the two are laid out, a key that is the next word after a secret's name is its value."""
    word = _NEXT_WORD.match(text, end) if names_a_secret(name) else None
    # With "=" inside, it is another name and its value.
    is_key = word and "=" not in word[1].rstrip("=") and is_generated(word[1]) and text[word.start(1) - 1] != "/"
    return word.span(1) if word and is_key else None


def _secret_after(text: str, found: re.Match[str]) -> Span | None:
    name, before = found[0][-_LONGEST_NAME:], text[max(0, found.start() - 40) : found.start()]
    assigns = _ASSIGNS.match(text, found.end())
    separator = assigns or _FOLLOWS.match(text, found.end())
    # Many names in a row can share the rest of a long word as their value, so a glance decides before it is read.
    if separator is None or not _may_be_secret(name, text[separator.end() : separator.end() + 80]):
        return None
    start, end = _assigned(text, assigns, before) if assigns else _value(text, separator.end(), _BARE)
    if scheme := _SCHEME.match(text, start, start + 40):
        start, end = scheme.end(), max(end, _value(text, scheme.end(), _BARE)[1] if end < scheme.end() else end)
    value = text[start:end]
    # After a bare word and a space comes prose, and after a switch the next flag.
    is_given = assigns or (not value.startswith("-") and (name.startswith("-") or before[-4:] in ("set ", "set\0")))
    return (start, end) if is_secret(name, value) and (is_given or looks_random(value)) else None


def _may_be_secret(name: str, following: str) -> bool:
    return is_secret(name, "a word") or is_secret(name, following.lstrip("\\'\""))


def _assigned(text: str, assigns: re.Match[str], before: str) -> Span:
    start = assigns.end()
    if strings := _LIST.match(text, start):
        return strings.span(1)
    if _OBJECT.match(text, start):  # its own keys will tell
        return start, start
    if assigns["closed"]:
        return _value(text, start, _BARE_IN_DATA)
    if before.endswith(("?", "&")):
        return _value(text, start, _BARE_IN_QUERY)
    if (opened := _OPENED.search(before)) and not _SCRIPT_OPENED.search(before):
        # The name starts a word, as in 'db.password=two words', so its value is all the rest of that word.
        if opened[1] is None:
            return _value(text, start, _REST_OF_WORD)
        if text.startswith(opened[1], start) or not _OPENS.match(text, start):
            return start, _closing(text, start, opened[1])
    is_yaml = (
        assigns["colon"]
        and before.rstrip(" \t-")[-1:] in ("", "\n")
        and not re.match(r"[-+\d.]+[ ,]", text[start : start + 30])
    )
    return _value(text, start, _REST_OF_LINE if is_yaml else _BARE)


def _value(text: str, start: int, unquoted: re.Pattern[str]) -> Span:
    if opens := _OPENS.match(text, start):
        return opens.end(), _closing(text, opens.end(), opens[1])
    if start and text[start - 1] == "\0":
        unquoted = _REST_OF_WORD
    value = unquoted.match(text, start, start + _LONGEST_VALUE)
    word = value[0] if value else ""
    return start, start + len(word if unquoted is _REST_OF_WORD else word.rstrip(" ,;)}]'\"\\"))


def _closing(text: str, start: int, quote: str) -> int:
    """Where a quotation ends. One that was cut short ends with its line."""
    inside = re.compile(rf"(?:'\"'\"'|'\\''|(?!{re.escape(quote)})(?:\\[^\n\0]|[^\n\0]))*")
    quoted = inside.match(text, start, start + _LONGEST_VALUE)
    return quoted.end() if quoted else start


def _is_user_and_password(encoded: str) -> bool:
    try:
        return re.fullmatch(rb"[ -~]*", decoded := base64.b64decode(encoded + "==")) is not None and b":" in decoded
    except binascii.Error:
        return False
