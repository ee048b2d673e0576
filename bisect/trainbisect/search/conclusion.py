"""From the steps that a search found to its verdict."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.search.types import MetricResult, Step
from trainbisect.values.records.search import Verdict


def conclude(steps: Sequence[Step], stopped: str) -> MetricResult:
    """`stopped` is why the search ended early, if it did."""
    reasons = [stopped] if stopped else []
    for step in steps:
        if step.gradual:
            reasons.append(f"the metric changes gradually over {len(step.suspects)} revisions, not at one of them")
        elif step.settled and len(step.suspects) > 1:
            reasons.append(f"revisions that cannot be measured hide the culprit among {len(step.suspects)} suspects")
        elif not step.settled and not stopped:
            reasons.append("a change could not be confirmed")
    if reasons:
        return MetricResult(Verdict.INCONCLUSIVE, tuple(steps), reason="; ".join(dict.fromkeys(reasons)))
    return MetricResult(Verdict.FOUND if steps else Verdict.NO_CHANGE, tuple(steps))


def joined_slopes(steps: Sequence[Step]) -> list[Step]:
    """Pieces of slope with no step between them are one slope."""
    joined: list[Step] = []
    for step in steps:
        if joined and joined[-1].gradual and step.gradual:
            first = joined.pop()
            suspects = tuple(range(first.suspects[0], step.suspects[-1] + 1))
            confidence = min(first.confidence, step.confidence)
            joined.append(replace(first, suspects=suspects, after=step.after, confidence=confidence))
        else:
            joined.append(step)
    return joined
