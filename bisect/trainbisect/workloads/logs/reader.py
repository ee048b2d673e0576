"""The metrics in a command's output."""

import itertools
import re
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from trainbisect.values.measurement import Observation, PrintedLine
from trainbisect.values.metric import is_speed
from trainbisect.values.quantity import is_loss
from trainbisect.workloads.logs.names import short_name
from trainbisect.workloads.logs.numbers import Number, Unclear
from trainbisect.workloads.logs.pairs import NamedNumber, Role
from trainbisect.workloads.logs.scanner import find_named_numbers
from trainbisect.workloads.logs.series import PrintedSeries
from trainbisect.workloads.logs.splits import TRAIN, is_held_out, split_of
from trainbisect.workloads.logs.steps import StepCount, place_of

MOST_NAMES = 5_000
_MOST_MENTIONS = 5_000  # a printed configuration may name every class. Past this, the oldest of those are forgotten
_MOST_KINDS_OF_LINE = 8  # for each name; the latest are kept
_BEFORE_TRAINING = re.compile(r"(?i)(?:initial|starting|baseline) ")


class TooManyNames(Exception):
    pass


@dataclass(frozen=True)
class Printed:
    """What was read from a run's output or files."""

    metrics: dict[str, Observation] = field(default_factory=dict)
    series: dict[str, PrintedSeries] = field(default_factory=dict)  # of each of the metrics
    unread: dict[str, str] = field(default_factory=dict)  # why a name's last value was not read
    steps: StepCount = field(default_factory=StepCount)

    @property
    def losses(self) -> dict[str, PrintedSeries]:
        """Each once, under its own name."""
        own = (name for name, each in self.metrics.items() if not each.by_name_only)
        return {name: self.series[name] for name in own if is_loss(name) and name in self.series}

    def mark_second_name(self, name: str, whole_name: str) -> None:
        """Judging both "loss" and the "final loss" that it stands for would make two findings of one change."""
        if name in self.metrics:
            is_result = whole_name in self.metrics and not self.metrics[whole_name].by_name_only
            self.amend(name, by_name_only=True, whole_name=whole_name, printed=is_result)

    def amend(self, name: str, **changes: Any) -> None:
        self.metrics[name] = replace(self.metrics[name], **changes)


@dataclass
class _Lines:
    """Those that give a name after the same words."""

    first: NamedNumber
    last: NamedNumber
    count: int = 0
    values: PrintedSeries = field(default_factory=PrintedSeries)
    steps: StepCount = field(default_factory=StepCount)


@dataclass
class _Track:
    last: NamedNumber
    role: Role
    values: PrintedSeries = field(default_factory=PrintedSeries)
    # Kept apart, so that a step's time is not mixed with a total on a later line.
    by_wording: dict[int, _Lines] = field(default_factory=dict)
    by_split: dict[str, "_Track"] = field(default_factory=dict)  # once the name has been printed for several

    def value_of(self, lines: _Lines, latest: Number) -> float:
        # A progress bar ends with the rate of the whole.
        return lines.values.value(lines.last.name, latest) if self.role is Role.METRIC else latest.value


def read_metrics(chunks: Iterable[bytes]) -> Printed:
    """Read output that is cut into chunks anywhere, in bounded memory. Raises TooManyNames."""
    tracks: OrderedDict[str, _Track] = OrderedDict()
    mentions: dict[str, None] = {}
    for pair in find_named_numbers(chunks):
        name = pair.within + pair.name
        track = tracks.get(name)
        # `val_loss=0.3` in a checkpoint's path does not displace the metric of that name.
        if track is not None and pair.role < min(track.role, Role.SETTING):
            continue
        if track is None or track.role < min(pair.role, Role.SETTING):
            if isinstance(pair.number, Unclear) and not pair.number.is_numeric:
                continue
            track = tracks[name] = _Track(pair, pair.role)
            mentions.pop(name, None)
            if pair.role is Role.MENTION:
                mentions[name] = None
            if len(mentions) > _MOST_MENTIONS:
                del mentions[oldest := next(iter(mentions))], tracks[oldest]
            if len(tracks) - len(mentions) > MOST_NAMES:
                raise TooManyNames
        tracks.move_to_end(name)
        _record_by_split(track, pair)
        _record(track, pair)
        if name.startswith(("final ", "Final ")):
            _end_series(tracks.get(name.partition(" ")[2]), pair)
    # The commonest kind of line, since another may say at which step the loss was best.
    counted = (lines for track in tracks.values() for lines in track.by_wording.values() if lines.steps.steps)
    commonest = max(counted, key=lambda lines: lines.count, default=None)
    return replace(_summary(tracks), steps=commonest.steps if commonest else StepCount())


def _record(track: _Track, pair: NamedNumber) -> None:
    number = pair.number
    changes = track.role is Role.SETTING and number != track.last.number
    track.role = Role.METRIC if changes else max(track.role, pair.role)
    track.last = pair
    lines = track.by_wording.pop(pair.wording, None) or _Lines(pair, pair)
    track.by_wording[pair.wording] = lines
    lines.last, lines.count = pair, lines.count + 1
    if len(track.by_wording) > _MOST_KINDS_OF_LINE:
        del track.by_wording[next(iter(track.by_wording))]
    if pair.step is not None and pair.is_loss and not is_held_out(f"{pair.split} {pair.name}"):
        lines.steps.add(pair.step)
    for series in (track.values, lines.values):
        if isinstance(number, Unclear):
            series.restart()
        else:
            series.add(number, pair.step)


def _record_by_split(track: _Track, pair: NamedNumber) -> None:
    if not track.by_split and (pair.split == track.last.split or split_of(pair.split) == split_of(track.last.split)):
        return
    if not track.by_split:
        first = deepcopy(track)
        track.by_split[split_of(track.last.split)] = first
    _record(track.by_split.setdefault(split_of(pair.split), _Track(pair, pair.role)), pair)


def _with_split(name: str, track: _Track) -> str:
    return f"{track.last.split or TRAIN} {name}"


def _end_series(track: _Track | None, final: NamedNumber) -> None:
    """After lines of "loss 4.4", "final loss: 1.2" is the last loss."""
    if track is not None and not track.last.is_marked and final.role is Role.METRIC:
        _record(track, final)


def _summary(tracks: dict[str, _Track]) -> Printed:
    printed = Printed()
    meanings: dict[str, list[str]] = {}
    for name, track in tracks.items():
        _enter(printed, name, track)
        _enter_splits(printed, name, tracks)
        other = track.last.other_name
        for short in {short_name(track.last.name), track.last.name, other, other and short_name(other)}:
            if short and short not in tracks:
                meanings.setdefault(short, []).append(name)
    for name in _incidental(printed, tracks):
        printed.amend(name, by_name_only=True, printed=False)
    for short, names in sorted(meanings.items()):
        meant = _only_meaning(names, tracks)
        if meant and _BEFORE_TRAINING.match(meant) and not _BEFORE_TRAINING.match(short):
            printed.unread[short] = f'"{short}" was read only as "{meant}": give that name, if you mean it'
        elif meant:
            _enter(printed, short, tracks[meant])
            printed.mark_second_name(short, meant)
        else:
            choices = " or ".join(f'"{name}"' for name in itertools.islice(names, 5))
            printed.unread[short] = f'"{short}" could be {choices}: give the whole name'
    return printed


def _enter_splits(printed: Printed, name: str, tracks: dict[str, _Track]) -> None:
    """Where one name is printed for the training and for the validation, each is a metric of its own."""
    track = tracks[name]
    parts = {_with_split(name, part): part for part in track.by_split.values()}
    if parts and track.role is Role.METRIC and not parts.keys() & tracks.keys():
        for whole, part in parts.items():
            _enter(printed, whole, part)
        printed.mark_second_name(name, _with_split(name, track))
    elif track.last.split and name in printed.metrics:
        printed.amend(name, whole_name=_with_split(name, track))


def _incidental(printed: Printed, tracks: dict[str, _Track]) -> list[str]:
    """The names that are no result of the run, such as settings."""
    roles = {name: tracks[name].role for name in printed.metrics if name in tracks}
    has_a_speed = any(
        role is Role.METRIC and is_speed(name, printed.metrics[name].unit) for name, role in roles.items()
    )
    judged = (Role.METRIC,) if has_a_speed else (Role.METRIC, Role.PROGRESS)
    return [name for name, role in roles.items() if role not in judged]


def _only_meaning(names: list[str], tracks: dict[str, _Track]) -> str | None:
    """Which of these names, in the order of their last values, a shorter one stands for."""
    sure = [name for name in names if tracks[name].last.is_marked or tracks[name].role is Role.METRIC] or names
    marked = [name for name in sure if tracks[name].last.is_marked]
    # "final loss: 1" after lines of "train loss 2" is the loss, but "initial loss: 9" before them is not.
    return sure[-1] if len(sure) == 1 or marked == sure[-1:] else None


def _enter(printed: Printed, name: str, track: _Track) -> None:
    number = track.last.number
    if isinstance(number, Unclear):
        printed.unread[name] = f'{name} was printed as "{track.last.text}", which {number.reason}'
        return
    latest = track.by_wording[track.last.wording]
    unit, value = number.unit if number.resolution else track.values.unit, track.value_of(latest, number)
    origin = track.last.line
    if value != number.value and number.resolution:
        origin = f"{latest.count:,} lines such as: {origin}"
    kinds = tuple(_kinds_of_line(track, unit))
    printed.metrics[name] = Observation(value, unit, number.resolution, origin=origin, printed=True, lines=kinds)
    printed.series[name] = track.values


def _kinds_of_line(track: _Track, unit: str) -> Iterator[PrintedLine]:
    for wording, lines in track.by_wording.items():
        if isinstance(latest := lines.last.number, Number):
            own = replace(latest, value=track.value_of(lines, latest))
            if number := own if own.unit == unit or not own.resolution else own.in_unit(unit):
                places = place_of(lines.first.line), place_of(lines.last.line)
                yield PrintedLine(wording, lines.count, number.value, *places)
