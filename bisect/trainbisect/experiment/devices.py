"""What a report says about the devices of its runs."""

from collections import Counter
from collections.abc import Sequence

from trainbisect.base.formatting import listed
from trainbisect.values.measurement import Measurement

_MIXED = "mixed"


def device_of(runs: Sequence[Measurement]) -> str | None:
    devices = {run.device for run in runs if run.device}
    return _MIXED if len(devices) > 1 else next(iter(devices), None)


def device_notes(runs: Sequence[Measurement], is_noisy: bool) -> list[str]:
    """`is_noisy` is for a verdict that noise has a part in."""
    notes = []
    if device_of(runs) == _MIXED:
        counts = Counter(run.device for run in runs if run.device)
        where = listed(f"{count} on {device}" for device, count in counts.most_common())
        notes.append(f"The runs did not all compute on one device ({where}), which may be the change that was seen.")
    alone = [run for run in runs if not run.timing_group.crowded]
    for text, count in Counter(text for run in alone for text in run.disturbances).items() if is_noisy else ():
        notes.append(f"In {count} of {len(alone)} runs {text}, which adds noise to timings and holds up a verdict.")
    return notes
