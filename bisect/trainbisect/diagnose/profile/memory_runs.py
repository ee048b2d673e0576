"""Finds the lines whose allocations are alive at the peak of each side. That slows a run, so it has runs of its own."""

from collections.abc import Collection

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.diagnose.profile.edits import Edits
from trainbisect.diagnose.profile.frames import FrameNames, RawFrame
from trainbisect.diagnose.profile.hotspots import allocations
from trainbisect.diagnose.profile.narrowing import SideCosts
from trainbisect.diagnose.profile.profiled import profiled
from trainbisect.diagnose.profile.stacks import Costs, Stack, summed
from trainbisect.diagnose.watching import Watching
from trainbisect.experiment.pairs import Pair
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.records.explanation import Explanation

DEVICE_NAMES = {"host": "on the host", "gpu": "on the GPU"}
LEAST_BYTES = {"host": 8 * 2**20, "gpu": 2**20}  # a smaller change in a peak may be the allocator's chance
# Before torch 2.0, the backward pass on a GPU cannot be kept in the thread that called it.
_FRAMELESS = "a thread with no Python frames, such as that of the backward pass"


def with_allocations(
    watching: Watching,
    pair: Pair,
    so_far: Explanation,
    devices: Collection[str],
    ways: Collection[int] = (1, -1),
    steps: int | None = None,
) -> Explanation:
    """A peak counts only if its change has a sign among `ways`.

    The runs are ended after `steps`. Otherwise they are as long as the search's, which showed the change.
    """
    experiment, faults, sides = watching.experiment, {}, []
    for side in pair:
        memray = ""
        try:
            memray = str(experiment.pool.memory_profiler(side.choice)) if "host" in devices else ""
        except SetupError as error:
            faults["host"] = error.cause
        if memray or "gpu" in devices:
            options = {"memray": memray, "gpu": "gpu" in devices, "most_steps": steps}
            with profiled(watching, side, "memory", options) as run:
                sides.append(alive_at_peak(run.events, run.names))
            faults |= {each["device"]: each["error"] for each in run.events.of_kind("allocations_fault")}
    seen = [device for device in devices if len(sides) == len(pair) and all(device in side for side in sides)]
    peaks = {device: SideCosts(*([side[device]] for side in sides)) for device in seen}
    moved = (device for device in seen if any(way * peaks[device].change > LEAST_BYTES[device] for way in ways))
    found = [each for device in moved for each in allocations(peaks[device], device)]
    found.sort(key=lambda each: -abs(each.found.bad_bytes - each.found.good_bytes))
    unseen = (
        f"the lines that allocate {DEVICE_NAMES[device]} ({faults.get(device, 'the run gave no report')})"
        for device in devices
        if device not in seen
    )
    edits = Edits(experiment.history, pair.before.revision, pair.after.revision, found)
    watched = "the memory at the peak" if seen else ""
    return so_far.with_watched(watched, allocations=edits.linked(found), not_watched=tuple(unseen))


def alive_at_peak(events: ProbeEvents, names: FrameNames) -> dict[str, Costs]:
    """By device, for the process that held the most there."""

    def stack(raw: list[RawFrame]) -> Stack:
        return Stack(names.frames(raw), operator="" if raw else _FRAMELESS)

    reports = sorted(events.of_kind("allocations"), key=lambda each: sum(size for size, _ in each["stacks"]))
    stacks = {each["device"]: decode(list[tuple[int, list[RawFrame]]], each["stacks"]) for each in reports}
    return {device: summed((stack(raw), size) for size, raw in its) for device, its in stacks.items()}
