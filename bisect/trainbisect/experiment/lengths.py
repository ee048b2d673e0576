"""Runs the two ends of a range in growing lengths, so that a long training is run only as far as it must be."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from trainbisect.base.formatting import counted, duration_text, listed
from trainbisect.config.folders import journal_folder
from trainbisect.experiment.ends import Ends, metrics_at, require_one_to_work, run_ends
from trainbisect.experiment.experiment import Experiment
from trainbisect.runner.protection.isolation import allowed_by_variable
from trainbisect.values.measurement import ALWAYS_MEASURED, NONFINITE_LOSSES, STEP_SECONDS, STEPS_TRAINED, Measurement
from trainbisect.values.revision import Revision
from trainbisect_probe.steps.progress import LONG_SECONDS, LONG_STEPS

_LEAST_SECONDS = 2.0  # of training. Any less saves little beside the start-up
_FIRST_STEPS = 12  # the warm-up, and enough after it for a speed
_GROWTH = 4  # so that all the shorter runs of an end together take a third of the longest
_SHARE_WORTH_A_CUT = 0.6
_LARGEST_SHARE = _FIRST_STEPS / LONG_STEPS  # of the whole training, beyond which it is run whole
_NOT_SHORTENED = (
    "runs are whole, since one that was ended midway could leave your files under --allow-write half replaced; "
    "--stop-after-steps shortens them"
)


class Lengths:
    """The experiment stays at the length that was asked for last. A training that is not long is only run whole."""

    def __init__(self, experiment: Experiment, good: Revision, bad: Revision, least: int = 0) -> None:
        """`least` is the number of steps that it is known to take to see a difference."""
        self._least = least
        self._experiment, self._revisions = experiment, (good, bad)
        self._whole: Ends | None = None
        self._step_seconds = 0.0
        self._total = math.inf
        self._missing: list[str] = []

    def short(self) -> Iterator[Ends]:
        experiment = self._experiment
        experiment.plan(*self._revisions)
        if not (experiment.shortens and experiment.workload.may_be_shortened):
            return
        if _holds_files([*experiment.workload.real_writes(), *allowed_by_variable()]):
            experiment.observer.say(_NOT_SHORTENED)
            return
        if experiment.budget.left <= 2 * len(self._revisions):  # a pilot would only take a run from the whole ones
            return
        with experiment.piloting():
            pilots = run_ends(experiment, *self._revisions)
        if (long := next(filter(_is_long, experiment.measurements), None)) is None:
            self._whole = pilots[0], pilots[1]
            return
        self._step_seconds = long.metrics[STEP_SECONDS].value
        self._total = long.planned_steps or (math.inf if long.stopped_after else long.metrics[STEPS_TRAINED].value)
        steps = max(_FIRST_STEPS, self.fewest_steps, self._least, *map(_steps_to_a_fault, pilots))
        while self._is_worth_running(steps):
            ends = self.at(steps)
            if not any(run.stopped_after for run in experiment.measurements):
                experiment.steps, self._whole = None, ends
                return
            if any(run.failure and run.stopped_after for run in ends):  # perhaps only because it was cut short
                return
            self._tell_of_missing(ends[0])
            good, bad = map(_steps_to_a_fault, ends)
            enough = max(_FIRST_STEPS, bad) if bad and not good else steps
            yield self.at(enough) if self.is_much_shorter(enough) else ends
            steps *= _GROWTH

    def at(self, steps: int) -> Ends:
        of_all = f" of {self._total:,.0f}" if self._total < math.inf else ""
        self._experiment.observer.say(f"comparing the ends over the first {counted(steps, 'step')}{of_all}")
        self._cut_to(steps)
        good, bad = run_ends(self._experiment, *self._revisions)
        return good, bad

    @property
    def has_longer(self) -> bool:
        """Whether short runs of a greater length are to come."""
        return self._is_worth_running(_GROWTH * (self._experiment.steps or 0))

    def is_much_shorter(self, steps: int) -> bool:
        """Than the present runs: by enough to be worth running both ends again."""
        return steps <= _SHARE_WORTH_A_CUT * (self._experiment.steps or 0) and self._experiment.budget.left >= 2

    def _is_worth_running(self, steps: int) -> bool:
        return self.share_of(steps) <= _LARGEST_SHARE and self._experiment.budget.left >= 2 * len(self._revisions)

    def whole(self) -> Ends:
        """Call it after `short`."""
        if self._whole is None:
            if self._step_seconds:
                each = (
                    f", of about {duration_text(self._total * self._step_seconds)} each"
                    if self._total < math.inf
                    else ""
                )
                self._experiment.observer.say(f"going on with whole runs{each}")
                self._cut_to(None)
            good, bad = run_ends(self._experiment, *self._revisions)
            self._whole = good, bad
        require_one_to_work(self._whole)
        return self._whole

    def _tell_of_missing(self, run: Measurement) -> None:
        """A misspelt name would otherwise show only after a whole run."""
        missing = [name for name in self._experiment.workload.wanted if not (run.failure or run.has(name))]
        if missing and missing != self._missing:
            given = listed(
                [*run.printed, *(name for name in metrics_at([run]) if name not in ALWAYS_MEASURED)], most=12
            )
            self._experiment.observer.say(f"no {listed(missing)} was read so far, only {given}")
        self._missing = missing

    def _cut_to(self, steps: int | None) -> None:
        self._experiment.cut_to(steps)
        self._experiment.observer.watching(self._experiment.workload.wanted)

    @property
    def fewest_steps(self) -> int:
        """That are worth a run, as a round number."""
        return int(float(f"{math.ceil(_LEAST_SECONDS / self._step_seconds):.2g}"))

    def share_of(self, steps: int) -> float:
        """Of the whole training; 0 while its length is not known."""
        return steps / self._total


def _steps_to_a_fault(run: Measurement) -> int:
    """That it takes to see its crash, or its first loss that is not finite. 0 if it has neither."""
    return run.failed_by_step or int(min(run.samples(NONFINITE_LOSSES), default=-1) + 1)


def _holds_files(paths: Iterable[Path]) -> bool:
    theirs = (path for path in paths if path != journal_folder())
    return any(os.path.isfile(path) or any(names for _, _, names in os.walk(path)) for path in theirs)


def _is_long(run: Measurement) -> bool:
    """A pilot that was ended, or a whole run, as the journal may give."""
    if not run.has(STEP_SECONDS):
        return False
    steps = run.metrics[STEPS_TRAINED].value if run.has(STEPS_TRAINED) else 0
    seconds = min(run.seconds, steps * run.metrics[STEP_SECONDS].value)
    return bool(run.stopped_after) or (steps >= LONG_STEPS and seconds >= LONG_SECONDS)
