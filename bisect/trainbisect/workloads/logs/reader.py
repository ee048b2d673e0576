"""The metrics in a command's output."""

import itertools
import re
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from trainbisect.values.measurement import Observation
from trainbisect.values.metric import is_speed
from trainbisect.values.units import convert
from trainbisect.workloads.logs.names import short_name
from trainbisect.workloads.logs.numbers import Unclear
from trainbisect.workloads.logs.pairs import NamedNumber, Role
from trainbisect.workloads.logs.scanner import find_named_numbers
from trainbisect.workloads.logs.splits import TRAIN, split_of

# A script that dumps its configuration prints a few hundred names. Past this, the longest unseen are forgotten.
MOST_NAMES = 5_000
# The latest values of each name. A long training run logs a few thousand.
LONGEST_SERIES = 10_000
# Over all names: about 30 MB.
_MOST_VALUES = 1_000_000
_BEFORE_TRAINING = re.compile(r"(?i)(?:initial|starting|baseline) ")


@dataclass(frozen=True)
class Printed:
    """What was read from a run's output or files."""

    metrics: dict[str, Observation] = field(default_factory=dict)  # the last value of each name
    # Every value of each metric in the last one's unit, back to a value that cannot be put in it.
    series: dict[str, tuple[float, ...]] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)  # why a name's last value was not read

    def mark_second_name(self, name: str, whole_name: str) -> None:
        """Judging both "loss" and the "final loss" that it stands for would make two findings of one change."""
        if name in self.metrics:
            is_result = whole_name in self.metrics and not self.metrics[whole_name].by_name_only
            self.amend(name, by_name_only=True, whole_name=whole_name, printed=is_result)

    def amend(self, name: str, **changes: Any) -> None:
        self.metrics[name] = replace(self.metrics[name], **changes)


@dataclass
class _Track:
    last: NamedNumber
    values: deque[float]
    role: Role
    unit: str = ""  # of the values
    by_split: dict[str, "_Track"] = field(default_factory=dict)  # once the name has been printed for several


def read_metrics(chunks: Iterable[bytes]) -> Printed:
    """Read output that is cut into chunks anywhere, in bounded memory."""
    tracks: OrderedDict[str, _Track] = OrderedDict()
    longest = LONGEST_SERIES
    for count, pair in enumerate(find_named_numbers(chunks), 1):
        name = pair.within + pair.name
        track = tracks.get(name)
        # `val_loss=0.3` in a checkpoint's path does not displace the metric of that name.
        if track is not None and pair.role < min(track.role, Role.SETTING):
            continue
        if track is None or track.role < min(pair.role, Role.SETTING):
            if isinstance(pair.number, Unclear) and not pair.number.is_numeric:
                continue
            track = tracks[name] = _Track(pair, deque(maxlen=longest), pair.role)
            if len(tracks) > MOST_NAMES:
                tracks.popitem(last=False)
        tracks.move_to_end(name)
        _record_by_split(track, pair)
        _record(track, pair)
        if name.startswith(("final ", "Final ")):
            _end_series(tracks.get(name.partition(" ")[2]), pair)
        if count % (_MOST_VALUES // 10) == 0 and sum(len(one.values) for one in tracks.values()) > _MOST_VALUES:
            longest = _MOST_VALUES // len(tracks)
            for one in tracks.values():
                for part in (one, *one.by_split.values()):
                    part.values = deque(part.values, maxlen=longest)
    return _summary(tracks)


def _record(track: _Track, pair: NamedNumber) -> None:
    number = pair.number
    changes = track.role is Role.SETTING and number != track.last.number
    track.role = Role.METRIC if changes else max(track.role, pair.role)
    track.last = pair
    if isinstance(number, Unclear):
        track.values.clear()
        return
    value: float | None = number.value
    if number.resolution and number.unit != track.unit:
        value = convert(number.value, number.unit, track.unit) if track.values else None
    if value is None:
        track.values.clear()
        track.unit, value = number.unit, number.value
    track.values.append(value)


def _record_by_split(track: _Track, pair: NamedNumber) -> None:
    if not track.by_split and (pair.split == track.last.split or split_of(pair.split) == split_of(track.last.split)):
        return
    if not track.by_split:
        track.by_split[split_of(track.last.split)] = replace(track, values=track.values.copy(), by_split={})
    if (split := split_of(pair.split)) not in track.by_split:
        track.by_split[split] = _Track(pair, deque(maxlen=track.values.maxlen), pair.role)
    _record(track.by_split[split], pair)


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
    unit = number.unit if number.resolution else track.unit
    printed.metrics[name] = Observation(number.value, unit, number.resolution, origin=track.last.line, printed=True)
    printed.series[name] = _series(track, unit)


def _series(track: _Track, unit: str) -> tuple[float, ...]:
    if unit == track.unit:
        return tuple(track.values)
    return tuple(value for each in track.values if (value := convert(each, track.unit, unit)) is not None)
