"""Names a number that no `:` or `=` marks: `loss 4.44`, `lookup took 0.43 ms`, `1200 tok/s`.

Most such numbers in a log are parts of sentences. One counts only where its name, its unit or its line shows it to be
a metric.
"""

import functools
import re
from functools import cached_property

from trainbisect.values.quantity import meaning_of
from trainbisect.values.units import read_unit
from trainbisect.workloads.logs.bars import bar_rate, bar_title
from trainbisect.workloads.logs.names import COUNTER, LONGEST_NAME, rate_name, read_name
from trainbisect.workloads.logs.numbers import Number, Unclear
from trainbisect.workloads.logs.pairs import NamedNumber, Role

_COUNTED_LINE = re.compile(rf"(?i)(?<![a-z]){COUNTER}[ :=#\[]{{0,12}}[0-9]")
_LINK = re.compile(r"(?i)(?:(?:and|the|an?) )*(.*?)( (?:is|was|of|reached))?")
# What ends in one of these is no name.
_NO_NAME = re.compile(
    rf"(?i)(?:.* )?(?:{COUNTER}|to|from|by|in|on|at|for|with|of|and|or|the|an?|than|about|over|under|after|every|is|are"
    r"|was|reached|best|rank|gpu|cpu|cuda|device|worker|process|node|layer|fold|trial|run|shard|chunk|attempt|checkpoint"
    r"|code|status)"
)
_UNJUDGED = re.compile(r"(?i)(?:.*[ _/])?(?:lr|learning[ _]rate|g?norm)")
_QUALIFIER = re.compile(r"(?i).* (?:per \w+|scale|match|rate|score|value|avg|mean|used|usage|allocated|taken)|.*[)\]]")
_WHICH_VALUE = re.compile(r"(?i)\b(?:best|min|max|lowest|highest|initial|baseline|target|mean|avg|average) $")
_ERROR_CODE = re.compile(r"(?i)(?:.* )?err(?:or)?")
_AN_EVENT = re.compile(r"(?i)\b(?:sav(?:ing|ed)|resum(?:ing|ed)|restor(?:ing|ed)|new best|expected|previous)\b")
_WAITING = re.compile(r"(?i)\b(?:wait|sleep|retry)")

_TOOK = re.compile(r"(?i)(?:^|(.*) )(?:took|takes)(?: about)?")
_DONE_IN = re.compile(r"(?i)((?=.*\b(?:[a-z]{2,20}ed|done|complete|built|ran)\b).*) in")
_TENSOR = re.compile(r" tensor\(\[{0,3}$")
_WIDEST_FIELD = 40
_FIELD_START = re.compile(r"[,;|:\]\t>]|\. | - |  ")
_FIELD_END = re.compile(r"\.? {0,80}(?:$|[,;|)\]\t(±]|\+/?-|- )|\.? {2}|\. ")
_NEXT_PAIR = re.compile(r" [^\W\d][\w/@.-]{0,40}(?: [\w/@]{1,20})?[ :=]{1,8}(?:[-+.]?[0-9]|nan|inf)")
_SPREAD_PER = re.compile(r" (?:±|\+/?-) [0-9.]{1,20} ?\w{1,8} per (\w{1,12})")  # as timeit prints
_FIRST_CELL = re.compile(r" {0,80}[|│┃] {0,80}([^\W\d][^|│┃]{0,120})[|│┃]")
_LAST_CELL = re.compile(r" {0,80}[|│┃] {0,80}$")


class SpacedNumbers:
    """Those of one line, which are given to `named` from left to right."""

    def __init__(self, line: str) -> None:
        self._line = line
        self._unnamed: set[str] = set()

    @cached_property
    def _is_counted(self) -> bool:
        return _COUNTED_LINE.search(self._line) is not None

    @cached_property
    def _bar(self) -> str | None:
        return bar_title(self._line)

    def named(
        self, before: str, number: Number | Unclear, start: int, end: int, earlier: list[NamedNumber]
    ) -> NamedNumber | None:
        """`before` is the text since the last number, and `earlier` the line's pairs so far."""
        unit = number.unit if isinstance(number, Number) else ""
        if name := self._cell_name(before, start, end) or self._duration_name(unit, start):
            return NamedNumber(name, number, start, end)
        if before and self._line[start - 1] in " \t" and (found := _name_before(before)):
            follows_a_pair = bool(earlier) and start - earlier[-1].end < _WIDEST_FIELD
            role = self._role(*found, unit, self._line[start:end], end, follows_a_pair)
            if role is not None:
                return NamedNumber(found[0], number, start, end, Role.MENTION if _AN_EVENT.search(before) else role)
        if (
            before
            and _TENSOR.search(self._line, max(0, start - _WIDEST_FIELD), start)
            and (found := _name_before(before))
        ):
            return NamedNumber(found[0], number, start, end)  # no sentence holds a tensor
        if unit and isinstance(number, Number):
            return self._by_unit(before, number, start, end, earlier)
        return None

    def _cell_name(self, before: str, start: int, end: int) -> str | None:
        """In a table of two columns, such as Lightning's of the test metrics."""
        if not (before.endswith(("|", "│", "┃")) and _LAST_CELL.match(self._line, end)):
            return None
        cell = _FIRST_CELL.match(self._line)
        if cell is None or self._line[cell.end() : start].strip():
            return None
        name = cell[1].strip()
        return name if read_name(name) == (name, "") else None

    def _duration_name(self, unit: str, start: int) -> str | None:
        if not (unit and read_unit(unit).is_time):
            return None
        field = _FIELD_START.split(self._line[max(start - LONGEST_NAME, 0) : start].rstrip())[-1]
        words = " ".join(word for word in field.split() if not word[0].isdigit())
        if took := _TOOK.fullmatch(words):
            named = read_name(took[1] or "")
            return named[0] if named and named[0].lower() not in ("it", "this", "that") else "time"
        if (done := _DONE_IN.fullmatch(words)) and not _WAITING.search(words) and (named := read_name(done[1])):
            return f"{named[0]} time"
        return None

    def _role(self, name: str, is_a_field: bool, unit: str, text: str, end: int, follows_a_pair: bool) -> Role | None:
        ends_its_field = _FIELD_END.match(self._line, end) or _NEXT_PAIR.match(self._line, end)
        is_count = text.isdigit()
        if _names_a_measurement(name):
            return None if is_count and (not ends_its_field or _ERROR_CODE.fullmatch(name)) else Role.METRIC
        if not (is_a_field and ends_its_field) or name.count(" ") > 1 or _WAITING.search(name):
            return None
        if is_count and "ing " in name:  # "loading part 3"
            return None
        has_a_unit = unit not in ("", "B", "h") and meaning_of(name, unit).quantity  # not "Llama 7B"
        if follows_a_pair or self._is_counted or has_a_unit or "_" in name:
            return Role.METRIC
        # `print("entropy", 1.2)` looks just like a package with its version.
        return Role.MENTION if not is_count and self._line.split() == [name, text] else None

    def _by_unit(
        self, before: str, number: Number, start: int, end: int, earlier: list[NamedNumber]
    ) -> NamedNumber | None:
        unit = read_unit(number.unit)
        if not (unit.is_rate or unit.is_time) or before.endswith(("±", "+-", "+/-")):
            return None
        if unit.per and self._bar is not None:
            return bar_rate(self._bar, number, start, end)
        if unit.is_rate:
            name = rate_name(number.unit)
        elif unit.per:
            name = "time/" + number.unit.partition("/")[2]
        elif spread := _SPREAD_PER.match(self._line, end):
            name = f"time/{spread[1]}"
        elif self._is_counted and self._bar is None and not re.search(r"\w$", before) and not _has_a_time(earlier):
            name = "time"
        else:
            return None
        # A second one in the line is a running mean.
        if name in self._unnamed:
            return None
        self._unnamed.add(name)
        return NamedNumber(name, number, start, end)


def _has_a_time(pairs: list[NamedNumber]) -> bool:
    return any(pair.name.lower() == "time" for pair in pairs[-20:])


@functools.lru_cache(maxsize=1024)
def _name_before(before: str) -> tuple[str, bool] | None:
    """The name, and whether it is all that its field holds before the number."""
    named = read_name(before)
    if named is None:
        return None
    link = _LINK.fullmatch(named[0])
    if link is None or (_NO_NAME.fullmatch(link[1]) and " per " not in link[1]):
        return None
    # "best val_loss" is not the last val_loss.
    which = _WHICH_VALUE.search(named[1])
    return (which[0] if which else "") + link[1], not (link[2] or re.search(r"[^\W\d] $", named[1]))


@functools.lru_cache(maxsize=1024)
def _names_a_measurement(name: str) -> bool:
    """By its last word, since "loss went up 3" is a sentence."""
    head = name if _QUALIFIER.fullmatch(name) else name.rpartition(" ")[2]
    return bool(meaning_of(head).quantity or _UNJUDGED.fullmatch(name))
