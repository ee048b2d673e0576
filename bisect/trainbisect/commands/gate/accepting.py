"""Changes that are intended, as --accept or a commit's trailer says."""

import math
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.base.spelling import nearest_name
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.working_files import is_under
from trainbisect.values.change import Outcome
from trainbisect.values.measurement import NONFINITE_LOSSES, STEPS_TRAINED
from trainbisect.values.metric import Metric, is_number
from trainbisect.values.records.comparison import Comparison
from trainbisect.values.revision import Revision


class Acceptance:
    """Made once the ends have run."""

    def __init__(
        self, experiment: Experiment, base: Revision, head: Revision, given: Sequence[str], metrics: Sequence[Metric]
    ) -> None:
        self._experiment, self._metrics = experiment, {metric.name: metric for metric in metrics}
        trailers = experiment.history.accepted(base, head)
        self._by = {name: f"commit {commit.label}" for name, commit in trailers.items()} | dict.fromkeys(
            given, "--accept"
        )
        changed = experiment.working_files.changed
        if NONFINITE_LOSSES in given:
            raise SetupError("a loss that is not finite cannot be accepted", next_step=f"leave out {NONFINITE_LOSSES}")
        self._by.pop(NONFINITE_LOSSES, None)
        self.accepts_fewer_steps = STEPS_TRAINED in self._by
        paths = {name: posixpath.normpath(name) for name in self._by if name not in (*self._metrics, STEPS_TRAINED)}
        self.files = [path for path in paths.values() if any(is_under(name, [path]) for name in changed)]
        self._unknown = [name for name, path in paths.items() if path not in self.files]
        for name in (each for each in given if each in self._unknown):
            raise SetupError(
                f"--accept {name} names no metric of this comparison, and no file that the head edits",
                next_step=f"--accept {nearest_name(name, [*self._metrics, *changed])}",
            )

    @property
    def to_judge(self) -> list[Metric]:
        """An accepted metric is only shown, so that no runs go on it and its change ends nobody else's."""
        return [replace(each, tolerance=None) if name in self._by else each for name, each in self._metrics.items()]

    def applied(self, comparison: Comparison) -> Comparison:
        """A crash or a NaN is never accepted, nor is a doubt about one."""
        name, runs = comparison.metric.name, self._experiment.measurements
        if name not in self._by:
            return comparison
        comparison = replace(comparison, metric=self._metrics[name])
        is_sound = all(
            not run.failure and (not run.has(name) or math.isfinite(run.metrics[name].value)) for run in runs
        )
        is_open = comparison.outcome is Outcome.UNCLEAR and is_sound and is_number(comparison.head)
        if is_open and comparison.change == 0:
            return replace(comparison, outcome=Outcome.SAME, reason="", for_noise=False)
        if is_open or (comparison.outcome in (Outcome.WORSE, Outcome.CHANGED) and is_sound):
            return replace(comparison, outcome=Outcome.ACCEPTED, reason="", for_noise=False)
        return comparison

    def notes(self) -> Iterator[str]:
        for name, who in self._by.items():
            if name in self._unknown:
                yield f"{name}, which {who} accepts, is no metric of this comparison and no file that the head edits."
            else:
                yield f"A change in {name} is intended, as {who} says."
