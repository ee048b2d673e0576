"""From py-spy's events to the stretches of time that each stack ran."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from trainbisect.config.installed import PROBE
from trainbisect.diagnose.profile.frames import IMPORTING, FrameNames, RawFrame
from trainbisect.diagnose.profile.stacks import Costs, Stack, summed
from trainbisect.diagnose.profile.trace_file import TraceEvent


class StackStretch(NamedTuple):
    start: float  # in seconds, by the probe's clock
    end: float
    stack: Stack


def stretches_of(
    events: Sequence[TraceEvent], began: float, processes: Collection[int], names: FrameNames
) -> list[StackStretch]:
    stacks: dict[tuple[RawFrame, ...], Stack | None] = {}
    found = []
    for process, start, end, raw in _unchanged(events):
        if raw not in stacks:
            stacks[raw] = _stack(raw, names)
        if (stack := stacks[raw]) and process in processes:
            found.append(StackStretch(began + start / 1e6, began + end / 1e6, stack))
    return found


def costs_between(stretches: Sequence[StackStretch], start: float, end: float, steps: int = 1) -> Costs:
    lengths = ((each.stack, min(each.end, end) - max(each.start, start)) for each in stretches)
    return summed((stack, length * 1000 / steps) for stack, length in lengths if length > 0)


def _unchanged(events: Sequence[TraceEvent]) -> Iterator[tuple[int | str, float, float, tuple[RawFrame, ...]]]:
    """py-spy tells how each sample differs from the last with its thread id, which a forked process shares.

    It does not tell when a thread ends, so the last stack of each is left out.
    """
    open_frames: dict[int | str, list[RawFrame]] = defaultdict(list)
    last: dict[tuple[int | str, str], tuple[float, tuple[RawFrame, ...]]] = {}
    for (process, thread, time), sample in groupby(events, lambda each: (each.pid, each.tid, each.ts)):
        frames = open_frames[thread]
        for event in sample:
            if event.ph == "B" and event.args:
                frames.append((event.args.filename, event.name, event.args.line))
            else:
                del frames[-1:]
        if label := next((name for file, name, _ in frames if not file and name.startswith("thread")), None):
            if (process, label) in last:
                yield process, last[process, label][0], time, last[process, label][1]
            last[process, label] = time, tuple(frame for frame in frames if frame[0])


def _stack(raw: tuple[RawFrame, ...], names: FrameNames) -> Stack | None:
    if any(file.startswith(f"{PROBE}/profile/") for file, _, _ in raw):
        return None
    stack = Stack(names.frames(raw), importing=any(file.startswith(IMPORTING) for file, _, _ in raw))
    return stack if stack.places and not (stack.is_waiting and stack.is_in_background) else None
