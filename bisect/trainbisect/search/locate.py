"""Find where one metric changed."""

import math
from collections.abc import Callable, Sequence

from trainbisect.search.terms import Finding, Measure, Progress, Reading, Settings, Step
from trainbisect.values.metric import Failure
from trainbisect.values.verdict import Verdict


def locate(
    length: int,
    measure: Measure,
    settings: Settings,
    known: Sequence[Reading] = (),
    prior: Sequence[float] | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> Finding:
    """Search positions 0..length for one clear change."""
    values = {reading.position: reading.value for reading in known}
    for end in (0, length):
        if end not in values:
            values[end] = measure(end).value
    good, bad = values[0], values[length]
    if isinstance(good, Failure) or isinstance(bad, Failure):
        return Finding(Verdict.INCONCLUSIVE, reason="an end of the range cannot be measured")
    if math.isclose(good, bad, rel_tol=0.3 if settings.noisy else 1e-5):
        return Finding(Verdict.NO_CHANGE, ruled_out=0.3 if settings.noisy else 0.0)
    low, high = 0, length
    while untried := [position for position in range(low + 1, high) if position not in values]:
        if on_progress:
            on_progress(Progress("narrowing down", high - low, (high - low).bit_length()))
        position = untried[len(untried) // 2]
        value = values[position] = measure(position).value
        if not isinstance(value, Failure):
            low, high = (position, high) if abs(value - good) < abs(value - bad) else (low, position)
    step = Step(tuple(range(low + 1, high + 1)), good, bad, settings.confidence, settled=True, share=1.0)
    return Finding(Verdict.FOUND if high - low == 1 else Verdict.INCONCLUSIVE, (step,))
