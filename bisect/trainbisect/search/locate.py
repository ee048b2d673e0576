"""Find where one metric changed: look at the ends, then choose the search that suits what they show."""

from collections.abc import Callable, Sequence

from trainbisect.search.equality import last_digit, same
from trainbisect.search.exact import DoesNotRepeat, ExactSearch
from trainbisect.search.noisy.steps import search_noisy
from trainbisect.search.runs import Runs, SearchStopped
from trainbisect.search.types import Measure, MetricResult, Prior, Reading, Settings
from trainbisect.values.metric import FINITE, Failure, Value, finite, kind_of
from trainbisect.values.progress import Phase, Progress
from trainbisect.values.records.search import Verdict

_TRIES_OF_AN_END = 3  # before its error, or its NaN, is taken to be what it always gives
_COARSE = 0.01  # a value rounded to more than this share of itself can repeat in spite of noise


def locate(
    length: int,
    measure: Measure,
    settings: Settings,
    known: Sequence[Reading] = (),
    prior: Prior = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> MetricResult:
    """Search positions 0..length. The same readings always lead to the same requests and the same result.

    `known` readings cost no budget.
    """
    if length < 1:
        raise ValueError("a search needs two revisions")
    runs = Runs(length, measure, settings.max_measurements, known, prior, on_progress)
    try:
        good, bad = _end_value(runs, 0, settings), _end_value(runs, length, settings)
        if reason := _why_unusable(good, bad):
            return MetricResult(Verdict.INCONCLUSIVE, reason=reason)
        exact = settings.noisy is False or (settings.noisy is None and _seems_exact(runs, good, bad))
    except SearchStopped as stop:
        return MetricResult(Verdict.INCONCLUSIVE, reason=str(stop))

    kinds = {kind_of(good), kind_of(bad)}
    runs.counts = lambda value: not isinstance(value, Failure) or kind_of(value) in kinds
    if exact:
        try:
            return ExactSearch(runs, settings, by_kind=False).run()
        except DoesNotRepeat:
            pass
    return search_noisy(runs, settings) if kinds == {FINITE} else ExactSearch(runs, settings, by_kind=True).run()


def _end_value(runs: Runs, end: int, settings: Settings) -> Value:
    """A number if the end ever gives one, since anything else may be chance."""
    while True:
        values = runs.all_at(end)
        if numbers := finite(values):
            return numbers[0]
        if values:
            last = values[-1]
            certain = not last.is_evidence if isinstance(last, Failure) else settings.noisy is False
            if certain or len(values) >= _TRIES_OF_AN_END:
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


def _seems_exact(runs: Runs, good: Value, bad: Value) -> bool:
    """One repeat is enough to begin with, because whatever is found is measured again before it is believed."""
    ends = {end: value for end, value in ((runs.length, bad), (0, good)) if kind_of(value) == FINITE}
    wanted = dict.fromkeys(list(ends)[:1], 2)
    if ends and same(good, bad):
        # Nothing will be found, so nothing will be measured again.
        number = finite([good])[0]
        wanted = dict.fromkeys(ends, 3 if last_digit([number]) > _COARSE * abs(number) else 2)
    while all(same(value, other) for end, value in ends.items() for other in finite(runs.all_at(end))):
        lacking = [end for end, count in wanted.items() if len(finite(runs.all_at(end))) < count]
        if not lacking or runs.is_broken(lacking[0]):
            return True
        _measure_end(runs, lacking[0])
    return False


def _measure_end(runs: Runs, end: int) -> None:
    runs.take(end, Progress(Phase.COMPARING_ENDS, runs.length, runs.length.bit_length() + 4))
