"""From the steps that a search found to its verdict."""

from collections.abc import Sequence
from dataclasses import replace

from trainbisect.search.types import MetricResult, Step
from trainbisect.values.records.search import Verdict


def conclude(steps: Sequence[Step], stopped: str) -> MetricResult:
    """`stopped` is why the search ended early, if it did."""
    steps = _joined_slopes(sorted(steps, key=lambda step: step.suspects[0]))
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


def combined(results: Sequence[MetricResult]) -> MetricResult:
    """One verdict from the search of a metric's values, which comes first, and those of its failures."""
    steps = tuple(sorted((step for each in results for step in each.steps), key=lambda step: step.suspects[0]))
    notes = [note for each in results for note in each.notes]
    doubts = [each for each in results if each.verdict is Verdict.INCONCLUSIVE]
    if steps:  # a stray failure takes nothing from a change that was proved
        notes += [each.reason for each in doubts if not each.steps]
        doubts = [each for each in doubts if each.steps]
    verdict = Verdict.INCONCLUSIVE if doubts else Verdict.FOUND if steps else Verdict.NO_CHANGE
    reason = "; ".join(dict.fromkeys(each.reason for each in doubts))
    ruled_out = results[0].ruled_out if verdict is results[0].verdict else None
    return MetricResult(verdict, steps, ruled_out, results[0].noise, reason, tuple(notes))


def _joined_slopes(steps: Sequence[Step]) -> list[Step]:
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
