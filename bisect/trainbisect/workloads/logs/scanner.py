"""Finds the pairs of a name and a number in a stream of output."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from trainbisect.values.quantity import Quantity, meaning_of
from trainbisect.workloads.logs.lines import plain_lines
from trainbisect.workloads.logs.names import (
    LONGEST_NAME,
    is_address,
    is_duration,
    measured_sentence,
    read_name,
    unit_in,
)
from trainbisect.workloads.logs.numbers import OPENING, Number, Unclear, read_number
from trainbisect.workloads.logs.pairs import NamedNumber
from trainbisect.workloads.logs.roles import Roles
from trainbisect.workloads.logs.spaced import SpacedNumbers
from trainbisect.workloads.logs.splits import mark_splits
from trainbisect.workloads.logs.steps import step_in

# The Trainer pads its names and values into columns.
_PADDING = 80
_DEEPEST_NESTING = 8
_LONGEST_LINE_SHOWN = 160

# It starts with one class of characters, which lets the search skip the others at speed.
_EVENT = re.compile(
    rf"[:={{}} \t(\[|│┃](?:(?<=[{{}}])(?P<brace>)|(?<=:)(?P<url>//[^\s\"']{{0,2000}})"
    rf"|(?:(?<=[:=])(?P<gap>[ \t]{{0,{_PADDING}}})(?P<list>\[{{1,3}} ?(?=-?[0-9]{{1,20}}\.[0-9]))?"
    rf"|(?=[-+−~≈.0-9]|[Nn]a[Nn]|[Ii]nf|tensor\()){OPENING})"
)
_LIST_END = re.compile(r" ?\]{1,3}")
_ARROW = re.compile(r" ?(?:[-=]{1,3}>|→) ?(?=-?[0-9]{1,20}\.[0-9]|nan|inf)")
_AT_THE_START = re.compile(rf"(?=[0-9]){OPENING}")
_NO_LETTER = re.compile(r"[\W\d_]+")
_HAS_A_NUMBER = re.compile(r"[0-9{}]|(?i:nan|inf|none|null|n/a)")
# Lines of a printed dictionary are indented, or start with a key or a bracket.
_OTHER_LINE = re.compile(r"[^\s\"'{}\]]")
# One number with a decimal point shows that the commas in the others of its line group digits.
_DECIMAL_POINT = re.compile(r"[:= ]-?(?:0\.[0-9]{1,20}|[0-9]{1,20}\.(?:[0-9]{1,2}|[0-9]{4,20}))(?![0-9]|[.,:][0-9])")
# Seconds since 1970, from 2001 to 2096.
_UNIX_TIMES = (1e9, 4e9)


def find_named_numbers(chunks: Iterable[bytes]) -> Iterator[NamedNumber]:
    roles = Roles()
    keys: list[str] = []
    for line in plain_lines(chunks):
        if keys and _OTHER_LINE.match(line):  # a log may never close its braces
            keys.clear()
        pairs = _Line(line, keys).pairs() if _HAS_A_NUMBER.search(line) else []
        roles.assign(line, pairs)
        if pairs:
            mark_splits(line, pairs)
            _mark_line(line, pairs)
        yield from pairs


def _mark_line(line: str, pairs: list[NamedNumber]) -> None:
    step = step_in(line) if any(pair.is_loss for pair in pairs) else None
    checksum = position = 0
    for pair in pairs:
        checksum = zlib.crc32(_NO_LETTER.sub("", line[position : pair.start]).encode(), checksum)
        # So few bits that they cannot confirm a guess at a secret in the line.
        pair.wording, pair.step, position = checksum & 0xFFFF, step, pair.end


class _Line:
    def __init__(self, text: str, keys: list[str]) -> None:
        self._text = text
        self._keys = keys  # of the dictionaries that are open, which may go on in the next line
        self._spaced = SpacedNumbers(text)
        self._pairs: list[NamedNumber] = []
        self._commas_group = "," in text and _DECIMAL_POINT.search(text) is not None
        self._position = 0  # where the search goes on
        # No name reaches back past these.
        self._last_mark = self._last_pair = self._last_number = 0

    def pairs(self) -> list[NamedNumber]:
        if first := _AT_THE_START.match(self._text):
            self._read_spaced(first)
        while event := _EVENT.search(self._text, self._position):
            self._position = event.end()
            if event["gap"] is not None:
                self._read_marked(event)
            elif event["brace"] is not None:
                self._nest(event)
            elif not event["url"]:
                self._read_spaced(event)
                continue
            self._last_mark = self._last_pair = self._last_number = self._position
        return self._pairs

    def _before(self, floor: int, end: int) -> str:
        return self._text[max(floor, end - LONGEST_NAME - _PADDING) : end].rstrip()[-LONGEST_NAME:]

    def _nest(self, brace: re.Match[str]) -> None:
        if brace[0] == "}":
            del self._keys[-1:]
            return
        before = self._before(self._last_mark, brace.start())
        named = read_name(before[:-1]) if before.endswith(('":', "':")) else None
        self._keys.append(f"{named[0]}." if named else "")
        del self._keys[:-_DEEPEST_NESTING]

    def _number(self, event: re.Match[str]) -> tuple[Number | Unclear, int]:
        number, end = read_number(self._text, event.end(), event["wrapper"] is not None, self._commas_group)
        if event.groupdict().get("list"):
            closing = _LIST_END.match(self._text, end)
            return (number, closing.end()) if closing else (Unclear("is not a single number", is_numeric=False), end)
        # In "loss: 2.30 -> 0.43" the second is the result; in "epoch: 3 -> 0.43" it is of something else.
        if (arrow := _ARROW.match(self._text, end)) and "." in self._text[event.end() : end]:
            return read_number(self._text, arrow.end(), False, self._commas_group)
        return number, end

    def _read_marked(self, event: re.Match[str]) -> None:
        before = self._before(self._last_mark, event.start())
        named = read_name(before)
        if named is None:
            if event[0][-1] == " ":  # as in "step 10: 900 tok/s"
                self._read_spaced(event)
            return
        name, lead = named
        number, end = self._number(event)
        self._position = end
        is_quoted = before.endswith(("'", '"'))
        printed = self._text[event.end() : end]
        if event[0] == ":" and not is_quoted and is_address(name, lead, printed, self._text[end : end + 2]):
            return
        pair = NamedNumber(name, number, event.end(), end, is_marked=True)
        if is_quoted:
            pair.within = "".join(self._keys)
        elif "() " in name:
            pair.other_name = name.rpartition("() ")[2]
        # In "time 5 ms loss: 3", the "ms" belongs to the pair before.
        elif self._last_pair > self._last_mark and (own := read_name(self._before(self._last_pair, event.start()))):
            pair.name, pair.other_name = own[0], name
        elif not pair.is_measured and (sentence := measured_sentence(before)):
            pair.name, pair.other_name = sentence, name
        self._add(pair)

    def _read_spaced(self, event: re.Match[str]) -> None:
        number, end = self._number(event)
        before = self._before(self._last_number, min(event.start() + 1, event.end()))
        self._last_number = end
        if isinstance(number, Unclear) and not number.is_numeric:
            return
        pair = self._spaced.named(before, number, event.end(), end, self._pairs)
        if pair is not None:
            self._position = self._last_pair = end
            self._add(pair)

    def _add(self, pair: NamedNumber) -> None:
        line = self._text
        pair.text = line[pair.start : pair.end]
        if isinstance(pair.number, Number):
            pair.number = _unless_a_moment(pair.name, pair.text, _as_its_name_says(pair.name, pair.number))
        if isinstance(pair.number, Unclear) and not pair.number.is_numeric:
            pair.text += re.split(r"[\s,\"'}]", line[pair.end : pair.end + 20])[0]
        if len(line) <= _LONGEST_LINE_SHOWN:
            pair.line = line.strip()
        else:  # only the pair, since a cut elsewhere could leave a part of a credential that is no longer recognised
            start = line.rfind(pair.name, max(pair.start - LONGEST_NAME - _PADDING, 0), pair.start)
            pair.line = f"... {' '.join(line[start if start >= 0 else pair.start : pair.end].split())} ..."
        self._pairs.append(pair)


def _as_its_name_says(name: str, number: Number) -> Number:
    # "Accuracy: 98/100" is a share. In "epoch: 3/10" and "memory: 3/80", the second number is a limit.
    if number.out_of and number.value <= number.out_of and meaning_of(name).quantity is Quantity.SCORE:
        return number.as_share()
    if name.endswith((")", "]")) and not number.unit:
        return replace(number, unit=unit_in(name))
    return number


def _unless_a_moment(name: str, printed: str, number: Number) -> Number | Unclear:
    if number.is_clock:
        verdict = is_duration(name, printed)
    else:
        verdict = not (_UNIX_TIMES[0] < number.value < _UNIX_TIMES[1] and name.lower().endswith(("time", "_at")))
    if verdict is None:
        return Unclear("could be a duration or the time of day: print seconds")
    return number if verdict else Unclear("is a point in time", is_numeric=False)
