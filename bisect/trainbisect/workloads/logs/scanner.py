"""Finds the pairs of a name and a number in a stream of output."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from trainbisect.workloads.logs.names import LONGEST_NAME, is_address, is_duration, read_name
from trainbisect.workloads.logs.numbers import OPENING, Number, Unclear, read_number

# Output is scanned a window at a time, so neither a huge chunk nor an endless line is ever held whole.
_WINDOW = 1 << 16
# More than any name or number takes, so that a pair is never judged by a part of it.
_MARGIN = 1 << 12
# The Trainer pads its names and values into columns.
_PADDING = 80
_DEEPEST_NESTING = 8

_STYLE = re.compile(r"\x1b\[[0-9;:?]{0,64}[mKhl]|\x1b\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\)|\x1b\(B")
# A progress bar redraws itself by moving the cursor; what it writes then is as good as a new line.
_MOVEMENT = re.compile(r"\x1b\[[0-9;]{0,16}[A-Za-z]|[\r\x08]")
_EVENT = re.compile(
    rf"[:={{}}](?:(?<=:)(?P<url>//[^\s\"']{{0,2000}})"
    rf"|(?<=[:=])(?P<gap>[ \t\u00a0]{{0,{_PADDING}}}){OPENING}|(?<=[{{}}]))"
)
# Lines of a printed dictionary are indented, or start with a key or a bracket.
_OTHER_LINE = re.compile(r"\n[^\s\"'{}\]]")
# Seconds since 1970, from 2001 to 2096.
_UNIX_TIMES = (1e9, 4e9)


@dataclass(frozen=True)
class NamedNumber:
    name: str
    within: str  # the keys of the dictionaries around it, as "eval."
    text: str
    number: Number | Unclear


def find_named_numbers(chunks: Iterable[bytes]) -> Iterator[NamedNumber]:
    scanner = _Scanner()
    for text in _plain_text(chunks):
        yield from scanner.feed(text, _MARGIN)
    yield from scanner.feed("\n", 0)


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
                yield _MOVEMENT.sub("\n", text)
    yield _MOVEMENT.sub("\n", _STYLE.sub("", held + decoder.decode(b"", final=True)))


class _Scanner:
    def __init__(self) -> None:
        self._text = ""
        self._position = 0  # where the search goes on
        self._floor = 0  # the end of the last thing read, behind which no name reaches
        self._keys: list[str] = []

    def feed(self, more: str, margin: int) -> Iterator[NamedNumber]:
        text = self._text + more
        limit = len(text) - margin
        while (event := _EVENT.search(text, self._position)) and event.start() < limit:
            self._leave_dictionary(text, event.start())
            self._position = event.end()
            if event["gap"] is not None:
                if pair := self._pair(text, event):
                    yield pair
            elif event["url"] is None:
                self._nest(text, event)
            self._floor = self._position
        self._leave_dictionary(text, limit)
        self._position = max(self._position, limit)
        cut = max(self._position - _MARGIN, 0)
        self._text, self._position, self._floor = text[cut:], self._position - cut, max(self._floor - cut, 0)

    def _leave_dictionary(self, text: str, end: int) -> None:
        """Forget open braces at a line that belongs to no dictionary, since a log may never close them."""
        if self._keys and _OTHER_LINE.search(text, self._position, end + 1):
            self._keys.clear()

    def _before(self, text: str, end: int) -> str:
        before = text[max(self._floor, end - LONGEST_NAME - _PADDING) : end]
        return before.rpartition("\n")[2].rstrip()[-LONGEST_NAME:]

    def _nest(self, text: str, brace: re.Match[str]) -> None:
        if brace[0] == "}":
            del self._keys[-1:]
            return
        before = self._before(text, brace.start())
        named = read_name(before[:-1]) if before.endswith(('":', "':")) else None
        self._keys = [*self._keys, f"{named[0]}." if named else ""][-_DEEPEST_NESTING:]

    def _pair(self, text: str, event: re.Match[str]) -> NamedNumber | None:
        before = self._before(text, event.start())
        named = read_name(before)
        if named is None:
            return None
        name, lead = named
        number, end = read_number(text, event.end(), is_wrapped=event["wrapper"] is not None)
        self._position = end
        printed = text[event.end() : end]
        is_quoted = before.endswith(("'", '"'))
        if event[0] == ":" and not is_quoted and is_address(name, lead, printed, text[end : end + 2]):
            return None
        if isinstance(number, Number):
            number = _unless_a_moment(name, printed, number)
        if isinstance(number, Unclear) and not number.is_numeric:
            printed += re.split(r"[\s,\"'}]", text[end : end + 20])[0]
        return NamedNumber(name, "".join(self._keys) if is_quoted else "", printed, number)


def _unless_a_moment(name: str, printed: str, number: Number) -> Number | Unclear:
    if number.is_clock:
        verdict = is_duration(name, printed)
    else:
        verdict = not (_UNIX_TIMES[0] < number.value < _UNIX_TIMES[1] and name.lower().endswith(("time", "_at")))
    if verdict is None:
        return Unclear("could be a duration or the time of day: print seconds")
    return number if verdict else Unclear("is a point in time", is_numeric=False)
