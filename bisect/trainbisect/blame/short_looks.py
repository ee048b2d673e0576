"""In what do the two ends of a range plainly differ, after one run of each and a few more? This only steers."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate

from trainbisect.blame.bisector import Bisector
from trainbisect.blame.improvements import needs_a_whole_run_to_rank
from trainbisect.blame.lapses import lapsed_metrics
from trainbisect.experiment.ends import Ends, metrics_at
from trainbisect.search.ends import run_the_ends
from trainbisect.search.equality import same
from trainbisect.search.glance import glance
from trainbisect.search.pair_test import PairAnswer
from trainbisect.search.thresholds import DEFAULT_MIN_EFFECT, MOST_RUNS_OF_A_GLANCE, PLAIN_CHANGE
from trainbisect.values.change import ChangeKind, change_kind, same_way
from trainbisect.values.measurement import (
    ALWAYS_MEASURED,
    MEAN_LOSS,
    PROCESS_TOLERANCE,
    SAMPLE_RATE,
    STEP_SECONDS,
    STEPS_TRAINED,
    WALL_SECONDS,
    Measurement,
)
from trainbisect.values.metric import Metric, is_speed, is_varying_cost
from trainbisect.values.progress import Phase
from trainbisect.values.quantity import is_loss
from trainbisect.values.revision import Revision
from trainbisect.workloads.logs.splits import is_held_out

_STEPS_TO_SPARE = 2  # after the first at which the losses part


class ShortLook:
    def __init__(
        self, bisector: Bisector, revisions: tuple[Revision, Revision], ends: Ends, takes_speed_alone: bool = True
    ) -> None:
        """Without `takes_speed_alone`, runs are spent on a speed only beside another change."""
        self._bisector, self._experiment, self._revisions = bisector, bisector.experiment, revisions
        self._options, self.ends = bisector.options, ends
        self._asked = self._metrics(self._options.metrics or self._experiment.workload.wanted)
        self.steps, self._takes_speed_alone = self._experiment.steps or 0, takes_speed_alone
        self._is_short = self.steps > 0

    @cached_property
    def candidates(self) -> list[Metric]:
        names = metrics_at(self.ends)
        names = [name for name in names if name not in ALWAYS_MEASURED] or names
        return self._asked or [*self._metrics(names), *lapsed_metrics(self._experiment, self.ends, names)]

    @property
    def compares_like_with_like(self) -> bool:
        """False where one end is over by now and the other is not, and the user asked about their results."""
        return not self._asked or len({bool(end.stopped_after) for end in self.ends if not end.failure}) < 2

    @property
    def awaits_a_training_loss(self) -> bool:
        return all(is_loss(each.name) and not is_held_out(each.name) for each in self._asked)

    @property
    def seems_only_better(self) -> bool:
        """Whether every metric that plainly moved has improved, going by the first run of each end."""
        given = filter(self._is_given, [*self.candidates, *self._stand_ins(speeds=True)])
        moved = [each for each in given if not self._are_same(each, self._least(each))]
        if self._is_short and any(map(needs_a_whole_run_to_rank, moved)):
            return False
        good, bad = self.ends
        kinds = {change_kind(good.value(each.name), bad.value(each.name), each.direction) for each in moved}
        return kinds == {ChangeKind.IMPROVEMENT}

    def differing(self) -> list[Metric]:
        """Empty unless all the metrics that the user named are among them."""
        given = [each for each in self.candidates if self._is_given(each)]
        if any(end.failure for end in self.ends):
            return given[:1] or self._metrics([STEPS_TRAINED])  # each would find the same failure
        given.sort(key=lambda each: (_is_a_speed(each), bool(each.noisy)))
        if self._options.metrics:
            if len(given) < len(self._asked) or (_is_a_speed(given[0]) and not self._takes_speed_alone):
                return []
            is_plain = all(self._differs(each, self._least(each)) for each in given)
            return given if is_plain and not any(map(self._is_misleading, given)) else []
        found: list[Metric] = []
        for metric in given:
            if _is_a_speed(metric) and not (found or self._takes_speed_alone):
                break
            # Single runs often differ in a timing by chance, so beside a change it takes a larger sign to spend runs.
            sign = PROCESS_TOLERANCE if found and metric.noisy else 0.0
            if not (self._are_same(metric, sign) or self._is_misleading(metric)):
                found += [metric] if self._differs(metric, self._least(metric)) else []
        return found

    def speed_lasts_until(self, longer: Ends) -> bool:
        """Whether a speed differs in the same way in both lengths, as it seldom does by chance or by a slow warm-up."""
        for metric in filter(self._is_given, [*filter(_is_a_speed, self.candidates), *self._stand_ins(speeds=True)]):
            now, later = ((good.value(metric.name), bad.value(metric.name)) for good, bad in (self.ends, longer))
            if same_way(now, later) and not any(same(*each, self._least(metric)) for each in (now, later)):
                return True
        return False

    def stand_in(self) -> Metric | None:
        """What differs already, and may lead to the same culprit as the metrics that were asked for."""
        metrics = filter(self._is_given, self._stand_ins(self._takes_speed_alone))
        return next((each for each in metrics if self._differs(each, DEFAULT_MIN_EFFECT if each.noisy else 0.0)), None)

    def _stand_ins(self, speeds: bool) -> list[Metric]:
        names = [MEAN_LOSS] if any(not is_varying_cost(each) for each in self._asked) else []
        if speeds and any(_is_a_speed(each) and not self._is_given(each) for each in self._asked):
            names.append(SAMPLE_RATE if all(end.has(SAMPLE_RATE) for end in self.ends) else STEP_SECONDS)
        return list(map(self._experiment.metric, names))

    def steps_that_show(self, metrics: Sequence[Metric]) -> int:
        """Fewer than were made only for the loss, where that repeats exactly."""
        made, (good, bad) = self.steps, (accumulate(end.samples(MEAN_LOSS)) for end in self.ends)
        if [each.name for each in metrics] != [MEAN_LOSS] or self._bisector.runs_of(
            *self._revisions, metrics[0]
        ).is_noisy:
            return made
        if not self.ends[0].planned_steps and _printed_losses(self.ends[0]):  # which `misleads` must go on seeing
            return made
        least = self._least(metrics[0])
        parted = (step for step, sums in enumerate(zip(good, bad, strict=False), 1) if not same(*sums, 2 * least))
        return next(parted, made) + _STEPS_TO_SPARE

    def _differs(self, metric: Metric, size: float) -> bool:
        if self._are_same(metric, size):
            return False
        runs = self._bisector.runs_of(*self._revisions, metric)
        if run_the_ends(runs):
            return False
        seen = glance(runs, (0, 1), (size, -size), MOST_RUNS_OF_A_GLANCE, phase=Phase.COMPARING_ENDS)
        return seen.answer is PairAnswer.DIFFERENT

    def _is_misleading(self, metric: Metric) -> bool:
        return self.misleads(metric, *self.ends)

    def misleads(self, metric: Metric, before: Measurement, after: Measurement) -> bool:
        """Whether two short runs differ in this metric only by how the script reports its loss."""
        if not (self._is_short and all(run.has(metric.name) and run.has(MEAN_LOSS) for run in (before, after))):
            return False
        if before.metrics[metric.name].lines:  # a commit that logs at other steps moves the last value so far
            return not is_varying_cost(metric) and same(before.value(MEAN_LOSS), after.value(MEAN_LOSS))
        if metric.name != MEAN_LOSS or self._asked or before.planned_steps:  # a Trainer prints the probe's loss
            return False
        # A loop may pass `backward` another multiple of its loss, and make up for that elsewhere.
        if printed := _printed_losses(before) & _printed_losses(after):
            return all(same(before.value(name), after.value(name)) for name in printed)
        ratios = [
            new / old for old, new in zip(*(run.samples(MEAN_LOSS) for run in (before, after)), strict=False) if old
        ]
        return len(ratios) > 1 and all(same(ratios[0], each) for each in ratios)

    def _are_same(self, metric: Metric, size: float) -> bool:
        good, bad = (end.value(metric.name) for end in self.ends)
        return same(good, bad, size)

    def _least(self, metric: Metric) -> float:
        return self._options.min_effect or (DEFAULT_MIN_EFFECT if metric.noisy else PLAIN_CHANGE)

    def _is_given(self, metric: Metric) -> bool:
        """The time of a short run is mostly start-up, where a change may be nothing beside the whole."""
        is_start_up = self._is_short and metric.name == WALL_SECONDS
        return not is_start_up and all(end.failure or end.has(metric.name) for end in self.ends)

    def _metrics(self, names: Sequence[str]) -> list[Metric]:
        return [self._options.directed(self._experiment.metric(name)) for name in dict.fromkeys(names)]


def _is_a_speed(metric: Metric) -> bool:
    return is_speed(metric.name, metric.unit)


def _printed_losses(run: Measurement) -> set[str]:
    return {name for name in run.printed if is_loss(name)}
