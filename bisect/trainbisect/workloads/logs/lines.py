"""Turns a stream of output into lines of plain text."""

import codecs
import re
from collections.abc import Iterable, Iterator

# Output is taken a window at a time, so neither a huge chunk nor an endless line is ever held whole.
_WINDOW = 1 << 15
# More than any escape sequence, name or number takes.
_MARGIN = 1 << 12

_STYLE = re.compile(r"\x1b\[[0-9;:?]{0,64}[mKhl]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b\(B")
# A progress bar redraws itself by moving the cursor; what it writes then is as good as a new line.
_MOVEMENT = re.compile(r"\x1b\[[0-9;]{0,16}[A-Za-z]|[\r\x08]")
_FIXED_SPACE = re.compile(r"\u00a0(?!(?<=[0-9].)[0-9])")  # between digits, it groups them
# Places where a cut parts no number from its name or its unit, the surest first.
_BETWEEN_PAIRS = (re.compile(r"""[;|]|,(?= ?["'])|, """), re.compile(r"[0-9] (?=\w{1,40}[:= ]{1,3}[-0-9])"))


def plain_lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """An endless line comes in pieces, each of which but the first is indented."""
    rest = ""
    for text in _plain_text(chunks):
        *lines, rest = (rest + text).split("\n")
        yield from lines
        if len(rest) > _WINDOW:
            cut = _place_to_cut(rest)
            yield rest[:cut]
            rest = " " + rest[cut:]
    yield rest


def _place_to_cut(line: str) -> int:
    start = len(line) - _MARGIN
    return next((match.end() for pattern in _BETWEEN_PAIRS if (match := pattern.search(line, start))), start)


def _plain_text(chunks: Iterable[bytes]) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    held = ""
    for chunk in chunks:
        for start in range(0, len(chunk), _WINDOW):
            # Without its zero bytes, UTF-16 reads as ASCII.
            held += decoder.decode(chunk[start : start + _WINDOW].replace(b"\0", b""))
            if len(held) >= _WINDOW:
                text = _STYLE.sub("", held)
                escape = text.rfind("\x1b", -_MARGIN)  # which may be cut short
                text, held = (text, "") if escape < 0 else (text[:escape], text[escape:])
                yield _with_plain_spacing(text)
    yield _with_plain_spacing(_STYLE.sub("", held + decoder.decode(b"", final=True)))


def _with_plain_spacing(text: str) -> str:
    return _FIXED_SPACE.sub(" ", _MOVEMENT.sub("\n", text.replace("\r\n", "\n")))
