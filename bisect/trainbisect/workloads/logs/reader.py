"""The metrics in a command's output."""

import itertools
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from trainbisect.workloads.logs.names import short_name
from trainbisect.workloads.logs.numbers import Number, Unclear
from trainbisect.workloads.logs.scanner import NamedNumber, find_named_numbers

# A script that dumps its configuration prints a few hundred names. Past this, the longest unseen are forgotten.
MOST_NAMES = 5_000
# The latest values of each name. A long training run logs a few thousand.
LONGEST_SERIES = 10_000
# Over all names: about 30 MB.
_MOST_VALUES = 1_000_000


@dataclass(frozen=True)
class Printed:
    metrics: dict[str, float]  # the last value of each name
    series: dict[str, tuple[float, ...]]  # the values in order, back to the last that was unclear or in another unit
    ambiguous: dict[str, str]  # why a name's last value was not read; such a name is not among the metrics
    resolution: dict[str, float]  # the unit of the last digit printed; none for NaN and infinity
    units: dict[str, str] = field(default_factory=dict)  # as printed after the last value, which is not converted
    # Second names among the metrics: "loss" for "final loss" or {"eval": {"loss": ...}}, where it can mean no other.
    aliases: dict[str, str] = field(default_factory=dict)
    lines: dict[str, str] = field(default_factory=dict, compare=False)  # where each last value was printed


@dataclass
class _Track:
    last: NamedNumber
    values: deque[float]


def read_metrics(chunks: Iterable[bytes]) -> Printed:
    """Read output that is cut into chunks anywhere, in bounded memory."""
    tracks: OrderedDict[str, _Track] = OrderedDict()
    longest = LONGEST_SERIES
    for count, pair in enumerate(find_named_numbers(chunks), 1):
        name = pair.within + pair.name
        track = tracks.get(name)
        if track is None:
            if isinstance(pair.number, Unclear) and not pair.number.is_numeric:
                continue
            track = tracks[name] = _Track(pair, deque(maxlen=longest))
            if len(tracks) > MOST_NAMES:
                tracks.popitem(last=False)
        tracks.move_to_end(name)
        _record(track, pair)
        if count % (_MOST_VALUES // 10) == 0 and sum(len(one.values) for one in tracks.values()) > _MOST_VALUES:
            longest = _MOST_VALUES // len(tracks)
            for one in tracks.values():
                one.values = deque(one.values, maxlen=longest)
    return _summary(tracks)


def _record(track: _Track, pair: NamedNumber) -> None:
    before, now = track.last.number, pair.number
    if not (isinstance(before, Number) and isinstance(now, Number)) or (now.resolution and now.unit != before.unit):
        track.values.clear()
    if isinstance(now, Number):
        track.values.append(now.value)
    track.last = pair


def _summary(tracks: dict[str, _Track]) -> Printed:
    printed = Printed({}, {}, {}, {})
    meanings: dict[str, list[str]] = {}
    for name, track in tracks.items():
        _enter(printed, name, track)
        for short in {short_name(track.last.name), track.last.name}:
            if short and short not in tracks:
                meanings.setdefault(short, []).append(name)
    for short, names in sorted(meanings.items()):
        if len(names) == 1:
            _enter(printed, short, tracks[names[0]])
            printed.aliases[short] = names[0]
        else:
            choices = " or ".join(f'"{name}"' for name in itertools.islice(names, 5))
            printed.ambiguous[short] = f'"{short}" could be {choices}: give the whole name'
    return printed


def _enter(printed: Printed, name: str, track: _Track) -> None:
    number = track.last.number
    if isinstance(number, Unclear):
        printed.ambiguous[name] = f'{name} was printed as "{track.last.text}", which {number.reason}'
        return
    printed.metrics[name] = number.value
    printed.series[name] = tuple(track.values)
    if number.resolution is not None:
        printed.resolution[name] = number.resolution
    if number.unit:
        printed.units[name] = number.unit
