"""Whether the results that repro.sh printed show the change that the search found."""

import math
import re
import statistics
from collections.abc import Sequence

from trainbisect.values.change import sign_of, size_of
from trainbisect.values.metric import Failure, FailureKind, Value, is_number
from trainbisect.values.records.reproduction import SIDES
from trainbisect.values.records.search import Change
from trainbisect.values.units import convert

_RESULT = re.compile(r"(good|bad) \(.*?\): (?:(failed: .*)|no .*|.* = (\S+) ?(\S*))")
_LEAST_SHARE = 0.5  # of the search's step. Its own way of timing differs a little, but chance gives no step this large
_WORDS_COMPARED = 6  # of an error


def shows_the_change(printed: Sequence[str], change: Change, unit: str) -> bool:
    results = [found for found in map(_RESULT.fullmatch, printed) if found]
    good, bad = ([_value(each, unit) for each in results if each[1] == side] for side in SIDES)
    if not (good and bad):
        return False
    if change.failures:  # only some runs fail
        broken = change.after if not is_number(change.after) else change.before
        before, after = (sum(_is_like(value, broken) for value in side) for side in (good, bad))
        return after > before if change.failures[1].rate > change.failures[0].rate else after < before
    if not all(
        _is_like(value, expected) for side, expected in zip((good, bad), change.values, strict=True) for value in side
    ):
        return False
    if not (is_number(change.before) and is_number(change.after)):
        return True
    first, second = (statistics.median(value for value in side if isinstance(value, float)) for side in (good, bad))
    if sign_of(first, second) != sign_of(*change.values):
        return False
    if math.isfinite(size := size_of(*change.values)):
        return size_of(first, second) >= _LEAST_SHARE * size
    return abs(second - first) >= _LEAST_SHARE * abs(change.after - change.before)


def _value(result: re.Match[str], unit: str) -> float | str:
    """A number in that unit; or the words of a failure, which are empty for a run that only lacked the metric."""
    if result[3] is None:
        return result[2] or ""
    converted = convert(float(result[3]), result[4], unit) if result[4] and unit else None
    return float(result[3]) if converted is None else converted


def _is_like(value: float | str, expected: Value) -> bool:
    if not isinstance(expected, Failure):
        return isinstance(value, float) and math.isfinite(value) == math.isfinite(expected)
    if isinstance(value, float) or not expected.is_evidence:
        return value == ""
    if expected.kind is FailureKind.KILLED:
        return value.startswith(("failed: killed", "failed: exit status"))
    # A signature has N for each number and PATH for each path, which may differ here.
    words = [word for word in re.findall(r"[A-Za-z]{2,}", expected.signature) if word != "PATH"]
    return bool(value) and all(word in value for word in words[:_WORDS_COMPARED])
