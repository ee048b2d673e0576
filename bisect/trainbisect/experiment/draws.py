"""Whether two revisions draw other random numbers, and runs of both with other seeds than the script's own."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.runner.warm.interpreter import CannotStartWarm
from trainbisect.values.launch import WarmStart
from trainbisect.values.measurement import Measurement


def other_draws(experiment: Experiment, pair: Pair) -> list[str]:
    """The names of the checksums that differ between the sides, and not between two runs of one."""
    sides = [[run.draws for run in experiment.measurements if _shows_draws(run, side)] for side in pair]
    names = {name for runs in sides for draws in runs for name in draws} if all(sides) else set()
    seen = {name: [{draws.get(name) for draws in runs} for runs in sides] for name in sorted(names)}
    return [name for name, (good, bad) in seen.items() if len(good) == len(bad) == 1 and good != bad]


def _shows_draws(run: Measurement, side: Side) -> bool:
    """A pair that takes turns may be ended sooner than the other runs."""
    return run.revision == side.revision.id and bool(run.draws) and not (run.failure or run.partner)


@dataclass
class SeedPairs:
    """Both runs of a pair get the same shift, so that the draws which they share cancel out."""

    experiment: Experiment
    pair: Pair
    warm: WarmStart | None = None
    made: list[tuple[Measurement, Measurement]] = field(default_factory=list)

    def __iter__(self) -> Iterator[tuple[Measurement, Measurement]]:
        """Those that were made for another metric, and then new ones while the budget lasts."""
        budget = self.experiment.budget
        for number in itertools.count():
            if number == len(self.made) and budget.left >= len(self.pair):
                with budget.until_interrupted():
                    self.made.append((self._run(self.pair.before), self._run(self.pair.after)))
            if number == len(self.made):
                return
            yield self.made[number]

    def _run(self, side: Side) -> Measurement:
        """It is another workload's run, so it joins neither the journal nor the experiment's measurements."""
        experiment, worker = self.experiment, self.experiment.executor.lead
        workload = experiment.workload.with_shifted_seeds(len(self.made) + 1)

        def run() -> Measurement:
            spec = experiment.spec(RunRequest(worker, side.revision, warm=self.warm), side.choice, workload)
            with suppress(CannotStartWarm):
                if self.warm and not (warm := worker.measure(spec, experiment.pool)).failure:
                    return warm
            return worker.measure(replace(spec, warm=None), experiment.pool)

        experiment.observer.measuring(side.revision)
        return experiment.recorder.add_aside(side.revision, experiment.executor.at_once([run])[0])
