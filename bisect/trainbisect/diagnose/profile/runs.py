"""Profiles two revisions in turn, until it is clear what stands out. None of the runs is recorded."""

import statistics
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import quantities_text
from trainbisect.config.folders import cache_folder
from trainbisect.diagnose.profile.edits import Edits
from trainbisect.diagnose.profile.frames import FrameNames, RawFrame
from trainbisect.diagnose.profile.hotspots import Located, allocations
from trainbisect.diagnose.profile.narrowing import SideCosts
from trainbisect.diagnose.profile.stacks import Costs, Stack, summed
from trainbisect.diagnose.profile.timed_run import TimedRun
from trainbisect.diagnose.profile.timing import TimeProfiles
from trainbisect.environments.profilers import py_spy
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.records.explanation import Aspect, Difference, Explanation
from trainbisect.values.records.profile import Allocation, Hotspot

# A hotspot is believed after this many runs of each side, or after the fewer where its time changed by the factor.
_MOST_PAIRS, _FEWEST_PAIRS, _PLAIN_FACTOR = 4, 2, 4.0
_MOST_STEPS, _MOST_SECONDS = 2000, 300
_MOST_STEPS_FOR_MEMORY = 10  # the peak has come by the second, and a leak shows in the rest
# From these sizes, a change in the peak is more than the allocator's chance: as a share, and in bytes.
_PEAK_CHANGES = {"host": (0.05, 8 * 2**20), "gpu": (0.01, 2**20)}
_DEVICE_NAMES = {"host": "on the host", "gpu": "on the GPU"}


class _Failed(Exception):
    """A profiled run failed. The message says where and how."""


def with_profile(experiment: Experiment, pair: Pair, so_far: Explanation, expected: bool = False) -> Explanation:
    """`expected` says that a search has proved a change in time or memory, so one pair of runs must not miss it."""
    try:
        timing, hotspots = _timed(experiment, pair, expected)
        peaks = dict(_changed_peaks(timing, expected))
        allocated, faults = _allocated(experiment, pair, timing, peaks) if peaks else ([], [])
    except _Failed as why:
        return replace(so_far, not_watched=(*so_far.not_watched, f"time and memory ({why})"))
    edits = Edits(experiment.history, pair.before.revision, pair.after.revision, [*hotspots, *allocated])
    # A peak that no line accounts for may be the allocator's chance, unless the lines could not be watched.
    grown = [peaks[device] for device in peaks if faults or any(each.found.device == device for each in allocated)]
    return replace(
        so_far,
        watched="; ".join(
            filter(None, [so_far.watched, ", and ".join(filter(None, [timing.watched(), "peak memory"]))])
        ),
        differences=(*so_far.differences, *timing.differences(), *grown),
        hotspots=edits.linked(hotspots),
        allocations=edits.linked(allocated),
        flame_graphs=tuple(timing.flame_graphs()),
        not_watched=(*so_far.not_watched, *timing.not_watched(), *faults),
    )


def _timed(experiment: Experiment, pair: Pair, expected: bool) -> tuple[TimeProfiles, list[Located[Hotspot]]]:
    timing, steps = TimeProfiles(), _MOST_STEPS
    for pairs in range(1, _MOST_PAIRS + 1):
        # Each side goes first in turn, so that a machine that is slowing down does not pass for a hotspot.
        for side, runs in list(zip(pair, (timing.good, timing.bad), strict=True))[:: 1 if pairs % 2 else -1]:
            options = {"sampler": py_spy(), "most_steps": steps, "most_seconds": _MOST_SECONDS}
            with _observed(experiment, side, "timing", options) as (events, names):
                runs.append(run := TimedRun.read(events, names))
            steps = min(steps, len(run.steps)) if run.was_ended and run.steps else steps
        found = timing.hotspots()
        is_plain = all(_factor(each.found) >= _PLAIN_FACTOR or each.found.kernel for each in found)
        if is_plain and (pairs >= _FEWEST_PAIRS or not (found or expected)):
            break
    return timing, found


def _factor(hotspot: Hotspot) -> float:
    least, most = sorted((hotspot.good_ms, hotspot.bad_ms))
    return most / least if least else float("inf")


def _changed_peaks(timing: TimeProfiles, expected: bool) -> Iterator[tuple[str, Difference]]:
    for device, (share, amount) in _PEAK_CHANGES.items():
        peaks = [statistics.median(getattr(end, f"{device}_bytes") for end in side) for side in timing.ends()]
        if abs(peaks[1] - peaks[0]) > max(amount, 0 if expected else share * min(peaks)):
            good, bad = quantities_text("bytes", *peaks)
            yield (
                device,
                Difference(Aspect.MEMORY, f"Peak memory {_DEVICE_NAMES[device]} went from {good} to {bad}.", good, bad),
            )


def _allocated(
    experiment: Experiment, pair: Pair, timing: TimeProfiles, devices: Mapping[str, object]
) -> tuple[list[Located[Allocation]], list[str]]:
    """Tracking allocations slows a run, so it has runs of its own, and only where a peak has changed."""
    steps = _MOST_STEPS if timing.is_whole else min(timing.last_step or _MOST_STEPS, _MOST_STEPS_FOR_MEMORY)
    faults: dict[str, str] = {}
    sides: list[dict[str, Costs]] = []
    for side in pair:
        memray = ""
        try:
            memray = str(experiment.pool.memory_profiler(side.choice)) if "host" in devices else ""
        except SetupError as error:
            faults["host"] = error.cause
        if memray or "gpu" in devices:
            options = {"memray": memray, "gpu": "gpu" in devices, "most_steps": steps}
            with _observed(experiment, side, "memory", options) as (events, names):
                sides.append(_alive_at_peak(events, names))
            faults |= {each["device"]: each["error"] for each in events.of_kind("allocations_fault")}
    seen = [device for device in devices if len(sides) == len(pair) and all(device in side for side in sides)]
    found = [each for device in seen for each in allocations(SideCosts(*([side[device]] for side in sides)), device)]
    found.sort(key=lambda each: -abs(each.found.bad_bytes - each.found.good_bytes))
    unseen = [(_DEVICE_NAMES[each], faults.get(each, "the run gave no report")) for each in devices if each not in seen]
    return found, [f"the lines that allocate {where} ({why})" for where, why in unseen]


def _alive_at_peak(events: ProbeEvents, names: FrameNames) -> dict[str, Costs]:
    """By device, for the process that held the most there."""
    reports = sorted(events.of_kind("allocations"), key=lambda each: sum(size for size, _ in each["stacks"]))
    stacks = {each["device"]: decode(list[tuple[int, list[RawFrame]]], each["stacks"]) for each in reports}
    return {device: summed((Stack(names.frames(raw)), size) for size, raw in its) for device, its in stacks.items()}


@contextmanager
def _observed(
    experiment: Experiment, side: Side, what: str, options: Mapping[str, object]
) -> Iterator[tuple[ProbeEvents, FrameNames]]:
    experiment.observer.say(f"profiling the {'memory' if what == 'memory' else 'time'} of {side.revision.label}")
    workload = experiment.workload.in_full()
    with scratch_folder(cache_folder()) as folder:
        measurement, events = experiment.observe(
            side, {f"profile.{what}": {**options, "folder": str(folder)}}, workload
        )
        # The probe ends a run that has shown enough, and a benchmark then gives no answer.
        if measurement.failure and not events.of_kind("ended"):
            raise _Failed(f"a run at {side.revision.label} failed: {measurement.failure.text}")
        yield (
            events,
            FrameNames(experiment.source_of(side.revision), events, workload.working_folder or Path.cwd()),
        )
