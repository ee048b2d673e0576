"""Reads what the probe says of one run of an asv benchmark."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from trainbisect.base.codec import decode
from trainbisect.base.formatting import listed
from trainbisect.base.spelling import nearest_name
from trainbisect.values.metric import Failure, FailureKind

_MOST_VALUES_SHOWN = 8


@dataclass(frozen=True)
class SuiteAnswer:
    """Values of parameters are as asv stores them: `'cpu'`, with its quotes."""

    samples: tuple[float, ...] = ()
    unit: str = ""
    params: tuple[tuple[str, str, bool], ...] = ()  # each name, its value, and whether that was asked for
    choices: tuple[tuple[str, tuple[str, ...]], ...] = ()
    missing: bool = False
    skipped: bool = False
    unknown: str | None = None  # the parameter that the benchmark lacks, or lacks with that value
    timed_out: bool = False
    limit: float = 0.0  # in seconds

    @staticmethod
    def read(path: Path) -> "SuiteAnswer":
        try:
            return decode(SuiteAnswer, json.loads(path.read_text(encoding="utf-8")))
        except (OSError, ValueError):
            return SuiteAnswer()

    def failure(self, name: str, asked: Mapping[str, str], nearest: Sequence[str]) -> Failure | None:
        """`nearest` are the suite's names that are most like this one."""
        if self.missing:
            others = f"; the nearest are {listed(nearest, most=5)}" * bool(nearest)
            advice = f"--asv {nearest[0]}" if nearest else "check the name with `asv check`"
            return Failure.unavailable(f"the asv suite has no benchmark named {name!r}{others}", advice)
        if self.unknown is not None:
            return self._unknown(name, self.unknown, asked)
        if self.skipped:
            where = ", ".join(f"{param}={plain(value)}" for param, value, _ in self.params)
            others = "; ".join(f"{param}: {_values(values)}" for param, values in self.choices if values[1:])
            advice = "revisions at which it runs" + f", or other values with --param ({others})" * bool(others)
            return Failure.unavailable(f"the asv suite skips {name}" + f" with {where}" * bool(where), advice)
        if self.timed_out:
            # Not a TIMEOUT, whose advice is to raise --timeout.
            return Failure(FailureKind.KILLED, f"still running after {self.limit:g} s, the benchmark's own timeout")
        return None if self.samples else Failure(FailureKind.CRASH, "it ended before the benchmark was done")

    def _unknown(self, name: str, param: str, asked: Mapping[str, str]) -> Failure:
        choices = dict(self.choices)
        if param not in choices:
            known = f"; it has {listed(choices)}" * bool(choices)
            advice = f"--param {nearest_name(param, list(choices))}=VALUE" if choices else "leave it out"
            return Failure.unavailable(f"{name} has no parameter {param!r}{known}", advice)
        value = f" {plain(asked[param])}" if param in asked else " of that value"
        advice = f"one of {_values(choices[param])}, or by position: --param {shlex.quote(f'{param}=#1')}"
        return Failure.unavailable(f"{name} has no {param}{value}", advice if choices[param] else "other revisions")

    def notes(self, picked: Sequence[str]) -> tuple[str, ...]:
        """On the parameters whose values the user did not choose."""
        choices = dict(self.choices)
        return tuple(
            f"Only {name}={plain(value)} was measured, of {_values(choices[name])}. "
            f"Choose another with --param {name}=VALUE."
            for name, value, was_asked in self.params
            if choices[name][1:] and (name in picked or not was_asked)
        )


def plain(value: str) -> str:
    """As the site shows it: a string has no quotes."""
    return value[1:-1] if re.fullmatch(r"'.*'|\".*\"", value) else value


def _values(values: Sequence[str]) -> str:
    return listed((re.sub(r" at 0x[0-9a-f]+", "", plain(value))[:80] for value in values), most=_MOST_VALUES_SHOWN)
