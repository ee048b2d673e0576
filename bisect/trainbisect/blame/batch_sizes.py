"""Tells of a change in the batch size, which moves speed, memory and loss together."""

from collections.abc import Sequence

from trainbisect.values.measurement import BATCH_SIZE, Measurement
from trainbisect.values.revision import Revision


def batch_size_note(before: Revision, after: Revision, runs: Sequence[Measurement]) -> str:
    sizes = [
        sorted({run.facts[BATCH_SIZE] for run in runs if run.revision == side.id and BATCH_SIZE in run.facts})
        for side in (before, after)
    ]
    if not all(sizes) or not set(sizes[0]).isdisjoint(sizes[1]):
        return ""
    old, new = (" or ".join(each) for each in sizes)
    return f"The batch size changed: a step has {old} samples at {before.label}, and {new} at {after.label}."
