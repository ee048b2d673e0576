"""Find where one metric changed: look at the ends, then choose the search that suits what they show."""

from collections.abc import Callable, Sequence

from trainbisect.search.conclusion import combined
from trainbisect.search.equality import same
from trainbisect.search.exact import ComesAndGoes, DoesNotRepeat, ExactSearch
from trainbisect.search.failure_rate import FailureRateSearch
from trainbisect.search.noisy.steps import search_noisy
from trainbisect.search.runs import Runs, SearchStopped
from trainbisect.search.types import Measure, MetricResult, Prior, Reading, Settings
from trainbisect.values.metric import FINITE, Failure, Value, finite, is_broken, is_number, kind_of
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import Verdict

_TRIES_OF_AN_END = 3  # before its error, or its NaN, is taken to be what it always gives


def locate(
    length: int,
    measure: Measure,
    settings: Settings,
    known: Sequence[Reading] = (),
    prior: Prior = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> MetricResult:
    """Search positions 0..length. The same seed and readings always lead to the same requests and the same result.

    `known` readings cost no budget.
    """
    if length < 1:
        raise ValueError("a search needs two revisions")
    runs = Runs(length, measure, settings, known, prior, on_progress)
    try:
        good, bad = _end_value(runs, 0, settings), _end_value(runs, length, settings)
        if isinstance(good, Failure) and isinstance(bad, Failure):  # a last chance, since nothing else can be done
            good, bad = (_end_value(runs, end, settings, 2 * _TRIES_OF_AN_END) for end in (0, length))
        if reason := _why_unusable(good, bad):
            return MetricResult(Verdict.INCONCLUSIVE, reason=reason)
    except SearchStopped as stop:
        return MetricResult(Verdict.INCONCLUSIVE, reason=str(stop))

    kinds = {kind_of(good), kind_of(bad)}
    runs.counts = lambda value: not isinstance(value, Failure) or kind_of(value) in kinds
    try:
        return combined([_by_value(runs, settings, kinds), *_by_failure_rate(runs, settings, kinds)])
    except ComesAndGoes:
        runs.lost_bets += _has_drawn(runs)
    rates = _by_failure_rate(runs, settings, {FINITE})
    if all(finite(runs.all_at(end)) for end in (0, runs.length)):
        runs.counts = is_number
        rates.insert(0, _by_value(runs, settings, {FINITE}))
    return combined(rates or [MetricResult(Verdict.INCONCLUSIVE, reason="the result comes and goes")])


def _by_value(runs: Runs, settings: Settings, kinds: set[str]) -> MetricResult:
    """`kinds` are those of the two ends."""
    try:
        if settings.noisy is False or (settings.noisy is None and _seems_exact(runs)):
            return ExactSearch(runs, settings, by_kind=False).run()
    except DoesNotRepeat:
        runs.lost_bets += _has_drawn(runs)
    except SearchStopped as stop:
        return MetricResult(Verdict.INCONCLUSIVE, reason=str(stop))
    return search_noisy(runs, settings) if kinds == {FINITE} else ExactSearch(runs, settings, by_kind=True).run()


def _by_failure_rate(runs: Runs, settings: Settings, searched: set[str]) -> list[MetricResult]:
    """A search for each further way in which an end has failed."""
    seen = {kind_of(value): value for end in (0, runs.length) for value in runs.all_at(end) if is_broken(value)}
    if not finite(reading.value for reading in runs.readings):
        return []
    return [FailureRateSearch(runs, settings.confidence, seen[kind]).run() for kind in seen if kind not in searched]


def _has_drawn(runs: Runs) -> bool:
    return any(reading.drawn_between for reading in runs.readings)


def _end_value(runs: Runs, end: int, settings: Settings, tries: int = _TRIES_OF_AN_END) -> Value:
    """A number if the end ever gives one, since anything else may be chance."""
    while True:
        values = runs.all_at(end)
        if numbers := finite(values):
            return numbers[0]
        if values:
            last = values[-1]
            certain = not last.is_evidence if isinstance(last, Failure) else settings.noisy is False
            if certain or len(values) >= tries:
                return next((value for value in values if not isinstance(value, Failure)), last)
        _measure_end(runs, end)


def _why_unusable(good: Value, bad: Value) -> str:
    if isinstance(good, Failure) and isinstance(bad, Failure):
        errors = " and ".join(dict.fromkeys([good.signature, bad.signature]))
        return f"both ends of the range fail: {errors}"
    for name, value in (("good", good), ("bad", bad)):
        if isinstance(value, Failure) and not value.is_evidence:
            return f"the {name} end of the range cannot be measured: {value.signature}"
    return ""


def _seems_exact(runs: Runs) -> bool:
    """One repeat is enough to begin with, because drawn runs must bear out whatever follows from it."""
    ends = [end for end in (runs.length, 0) if finite(runs.all_at(end))]
    while ends and all(len(finite(runs.all_at(end))) < 2 for end in ends) and not runs.is_broken(ends[0]):
        _measure_end(runs, ends[0])
    return all(same(finite(runs.all_at(end))[0], other) for end in ends for other in finite(runs.all_at(end)))


def _measure_end(runs: Runs, end: int) -> None:
    runs.take(end, Progress(Phase.COMPARING_ENDS, runs.length, runs.length.bit_length() + 4))
