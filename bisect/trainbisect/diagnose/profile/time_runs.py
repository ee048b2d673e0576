"""Profiles the time of two revisions in turn, until it is clear what stands out."""

import statistics
import time
from collections.abc import Iterator

from trainbisect.base.formatting import quantities_text
from trainbisect.diagnose.profile.edits import Edits
from trainbisect.diagnose.profile.hotspots import Located
from trainbisect.diagnose.profile.memory_runs import DEVICE_NAMES, LEAST_BYTES, with_allocations
from trainbisect.diagnose.profile.profiled import profiled
from trainbisect.diagnose.profile.timed_run import TimedRun
from trainbisect.diagnose.profile.timing import TimeProfiles
from trainbisect.diagnose.watching import NotWatched, Watching
from trainbisect.environments.profilers import py_spy
from trainbisect.experiment.pairs import Pair
from trainbisect.values.records.explanation import Aspect, Difference, Explanation
from trainbisect.values.records.profile import Hotspot

# A hotspot is believed after this many runs of each side, or after the fewer where its time changed by the factor.
_MOST_PAIRS, _FEWEST_PAIRS, _PLAIN_FACTOR = 4, 2, 4.0
_MOST_STEPS, _MOST_SECONDS = 2000, 300
_PAIRS_TO_SPARE = 2  # a further pair needs time for so many, so that the looks that follow get some
_MOST_STEPS_FOR_MEMORY = 10  # the peak has come by the second, and a leak shows in the rest
_LEAST_SHARES = {"host": 0.05, "gpu": 0.01}  # of a peak, for a change that no search has proved


def with_hotspots(watching: Watching, pair: Pair, so_far: Explanation, then_memory: bool = False) -> Explanation:
    """`then_memory` is for two revisions of which nothing is known. Otherwise a search has proved a change in time."""
    timing, hotspots = _timed(watching, pair, is_expected=not then_memory)
    edits = Edits(watching.experiment.history, pair.before.revision, pair.after.revision, hotspots)
    found = so_far.with_watched(
        ", and ".join(filter(None, [timing.watched(), "peak memory" if then_memory else ""])),
        differences=tuple(timing.differences()),
        hotspots=edits.linked(hotspots),
        flame_graphs=tuple(timing.flame_graphs()),
        not_watched=tuple(timing.not_watched()),
    )
    return _with_peaks(watching, pair, found, timing) if then_memory else found


def _timed(watching: Watching, pair: Pair, is_expected: bool) -> tuple[TimeProfiles, list[Located[Hotspot]]]:
    timing, steps = TimeProfiles(), _MOST_STEPS
    # One pair must fit, with its start-up and the reading of its profiles.
    seconds = min(_MOST_SECONDS, watching.seconds_left / (_PAIRS_TO_SPARE * len(pair)))
    for pairs in range(1, _MOST_PAIRS + 1):
        began = time.monotonic()
        # Each side goes first in turn, so that a machine that is slowing down does not pass for a hotspot.
        for side, runs in list(zip(pair, (timing.good, timing.bad), strict=True))[:: 1 if pairs % 2 else -1]:
            options = {"sampler": py_spy(), "most_steps": steps, "most_seconds": seconds}
            with profiled(watching, side, "timing", options) as watched:
                runs.append(run := TimedRun.read(watched.events, watched.names))
            steps = min(steps, len(run.steps)) if run.was_ended and run.steps else steps
        found = timing.hotspots()
        is_plain = all(_factor(each.found) >= _PLAIN_FACTOR or each.found.kernel for each in found)
        is_late = watching.seconds_left < _PAIRS_TO_SPARE * (time.monotonic() - began)
        if is_late or (is_plain and (pairs >= _FEWEST_PAIRS or not (found or is_expected))):
            break
    return timing, found


def _factor(hotspot: Hotspot) -> float:
    least, most = sorted((hotspot.good_ms, hotspot.bad_ms))
    return most / least if least else float("inf")


def _with_peaks(watching: Watching, pair: Pair, so_far: Explanation, timing: TimeProfiles) -> Explanation:
    if not (peaks := dict(_changed_peaks(timing))):
        return so_far
    watching.experiment.observer.explained(so_far)
    steps = None if timing.is_whole else min(timing.last_step or _MOST_STEPS, _MOST_STEPS_FOR_MEMORY)
    try:
        found = with_allocations(watching, pair, so_far, peaks, steps=steps)
    except NotWatched as why:
        found = so_far.with_watched("", not_watched=(f"the lines that allocate ({why})",))
    # A peak that no line accounts for may be the allocator's chance, unless the lines could not be watched.
    is_unseen, devices = found.not_watched != so_far.not_watched, {each.device for each in found.allocations}
    return found.with_watched("", differences=tuple(peaks[each] for each in peaks if is_unseen or each in devices))


def _changed_peaks(timing: TimeProfiles) -> Iterator[tuple[str, Difference]]:
    for device, share in _LEAST_SHARES.items():
        peaks = [statistics.median(getattr(end, f"{device}_bytes") for end in side) for side in timing.ends()]
        if abs(peaks[1] - peaks[0]) > max(LEAST_BYTES[device], share * min(peaks)):
            good, bad = quantities_text("bytes", *peaks)
            summary = f"Peak memory {DEVICE_NAMES[device]} went from {good} to {bad}."
            yield device, Difference(Aspect.MEMORY, summary, good, bad)
