"""A value that is printed with few digits is not exact, however often it repeats."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from trainbisect.base.formatting import listed, percent
from trainbisect.search.thresholds import FINEST_ROUNDING
from trainbisect.values.change import Outcome
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import is_number
from trainbisect.values.records.comparison import Comparison
from trainbisect.values.records.search import MetricOutcome, Verdict


def rounded_comparisons(comparisons: Sequence[Comparison], runs: Sequence[Measurement]) -> tuple[list[Comparison], str]:
    """Each with an interval that allows for the rounding, and a note on those where it could hide a regression."""
    widened, hiding = [], {}
    for each in comparisons:
        share = rounding_of(each.metric.name, runs)
        if each.change is None or each.interval != (each.change, each.change) or each.outcome is Outcome.UNCLEAR:
            widened.append(each)
            continue
        slack = share * abs(1 + each.change)  # the share is of the ratio between the two values
        widened.append(replace(each, interval=(each.change - slack, each.change + slack)))
        if each.outcome is Outcome.SAME and each.metric.tolerance is not None and share > each.metric.tolerance:
            hiding[each.metric.name] = share
    return widened, _note(hiding)


def rounded_outcomes(outcomes: Sequence[MetricOutcome], runs: Sequence[Measurement]) -> tuple[list[MetricOutcome], str]:
    """Each with no more ruled out than its digits can show, and a note on those."""
    same = [each for each in outcomes if each.verdict is Verdict.NO_CHANGE and not each.noise]
    hiding = {
        each.metric.name: share
        for each in same
        if (share := rounding_of(each.metric.name, runs)) > (each.ruled_out or 0)
    }
    told = {
        each.metric.name: hiding[each.metric.name] for each in same if each.metric.name in hiding and not each.is_aside
    }
    return [replace(each, ruled_out=hiding.get(each.metric.name, each.ruled_out)) for each in outcomes], _note(told)


def rounding_of(metric: str, runs: Sequence[Measurement]) -> float:
    """The relative change that can hide behind the last printed digit. 0 where that is too small to matter."""
    shares = [
        each.resolution / abs(each.value)
        for each in (run.metrics[metric] for run in runs if run.has(metric))
        if each.resolution is not None and is_number(each.value) and each.value
        if each.resolution != 1 or each.unit  # a bare whole number is a count
    ]
    # Python drops trailing zeros, so the longest value shows how many digits there are.
    return share if (share := min(shares, default=0.0)) > FINEST_ROUNDING else 0.0


def _note(hiding: Mapping[str, float]) -> str:
    sizes = listed((f"{percent(share)} in {name}" for name, share in hiding.items()), most=3)
    return sizes and f"The script prints too few digits to show a change of less than {sizes}."
