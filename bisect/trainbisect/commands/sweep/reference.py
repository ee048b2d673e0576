"""Times each revision of a sweep in turns with one reference, so that a plot shows the code and not the host."""

import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from trainbisect.base.errors import SetupError
from trainbisect.executors.worker import Worker
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.experiment.selector import Side
from trainbisect.experiment.turns import Pairing, PairPlan
from trainbisect.runner.turns import CannotTakeTurns
from trainbisect.store.asv.writer import StoredSpeeds, conditions_of
from trainbisect.values.measurement import Machine, Measurement
from trainbisect.values.results import BesideReference
from trainbisect.values.revision import Revision

_PRECISION = 0.006  # the standard error of a point, so that ten of them lie within 3%
_LEAST_PAIRS, _MOST_PAIRS = 3, 16
_MOST_SECONDS = 120  # after which no further pair is begun. A long training gives a precise ratio in one
_RECENT = 5  # results among which a reference is chosen, where they name none

_Speeds = Mapping[str, tuple[float, float]]  # of one pair, by metric: the revision's and the reference's


@dataclass(frozen=True)
class _Reference:
    side: Side
    alone: Measurement
    levels: Mapping[str, float]  # its stored speeds


@dataclass
class References:
    """For one configuration. Each machine's series has a reference of its own."""

    experiment: Experiment
    experiment_at: Callable[[Revision], Experiment]  # with the dependencies of that revision's time
    _chosen: dict[Machine, _Reference | None] = field(default_factory=dict)

    def levelled(
        self,
        revision: Revision,
        alone: Measurement,
        worker: Worker,
        stored: Callable[[], Sequence[StoredSpeeds]],
        names: Sequence[str],
    ) -> tuple[Measurement, BesideReference | None]:
        """The run with these speeds on the level of the stored ones, or as it is in a series that never had a pair."""
        experiment = self.experiment
        if not (names and worker.takes_turns):
            return alone, None
        side, raw = experiment.selector.side(revision), {name: alone.metrics[name].value for name in names}
        if worker.machine not in self._chosen:
            earlier, found = stored(), None
            if experiment.turns.plan([alone], experiment.workload) or any(each.conditions.beside for each in earlier):
                found = self._stored_reference(earlier, names, worker) or _Reference(side, alone, raw)
            self._chosen.setdefault(worker.machine, found)
        if (reference := self._chosen[worker.machine]) is None:
            return alone, None
        pairs = []
        if reference.side != side:
            plan = experiment.turns.plan([alone, reference.alone], experiment.workload)
            pairs = self._pairs(side, reference.side, plan, worker) if plan else []
            pairs = pairs or [self._in_a_row(raw, reference, worker)]
        speeds = {name: tuple(pair[name] for pair in pairs) for name in names if name in reference.levels}
        levelled = {
            name: alone.metrics[name].scaled_to(reference.levels[name] * math.exp(statistics.fmean(_logs(each) or [0])))
            for name, each in speeds.items()
        }
        beside = BesideReference(reference.side.revision.id, raw, speeds)
        return replace(alone, metrics={**alone.metrics, **levelled}), beside

    def _stored_reference(
        self, stored: Sequence[StoredSpeeds], names: Sequence[str], worker: Worker
    ) -> _Reference | None:
        """It must run with the libraries and the data of its stored result. Otherwise their change would cancel out."""
        candidates = list(_candidates([each for each in stored if each.values.keys() >= set(names)], names[0]))
        for is_of_its_time in (False, True):
            for candidate in candidates:
                with suppress(SetupError):  # such as a commit that a shallow clone lacks
                    revision = self.experiment.history.resolve(candidate.revision.id)
                    experiment = self.experiment_at(revision) if is_of_its_time else self.experiment
                    run = experiment.measure_on_worker(RunRequest(worker, revision))
                    now = conditions_of(run, experiment.selector.environment_of(revision), worker.machine)
                    if set(run.paced) >= set(names) and now.software == candidate.conditions.software:
                        return _Reference(experiment.selector.side(revision), run, candidate.values)
        if candidates:
            self.experiment.observer.say("no stored revision runs as it did then, so the speeds begin on a new level")
        return None

    def _pairs(self, own: Side, reference: Side, plan: PairPlan, worker: Worker) -> list[_Speeds]:
        pairs: list[_Speeds] = []
        deadline = time.monotonic() + _MOST_SECONDS
        while not (pairs and (_are_enough(pairs) or time.monotonic() > deadline)):
            order = -1 if len(pairs) % 2 else 1  # so that neither gains from its place
            first, second = (own, reference)[::order]
            request = RunRequest(worker, first.revision, first.choice, pairing=Pairing(second, plan))
            try:
                partner = self.experiment.measure_as_asked(request).partner
            except CannotTakeTurns as obstacle:
                self.experiment.turns.give_up(str(obstacle))
                break
            assert partner is not None
            pairs.append({name: (a, b) if order > 0 else (b, a) for name, (a, b) in partner.speeds.items()})
        return pairs

    def _in_a_row(self, raw: Mapping[str, float], reference: _Reference, worker: Worker) -> _Speeds:
        """Less precise than a pair. But a raw value among the others would show all that the host has changed since."""
        run = self.experiment.measure_on_worker(RunRequest(worker, reference.side.revision, reference.side.choice))
        beside = run if run.paced == reference.alone.paced else reference.alone
        return {name: (value, beside.metrics[name].value) for name, value in raw.items() if name in beside.paced}


def _candidates(stored: Sequence[StoredSpeeds], name: str) -> Iterator[StoredSpeeds]:
    """The latest result's reference, and then that result. Among raw results, a usual one keeps the series' level."""
    recent = sorted(stored, key=lambda each: each.revision.version or each.revision.date)[-_RECENT:]
    if levelled := [(each, each.conditions.beside) for each in recent if each.conditions.beside]:
        latest, beside = levelled[-1]
        yield from (each for each in stored if each.revision.id == beside.reference and each is not latest)
        yield latest
    elif recent:
        yield sorted(recent, key=lambda each: each.values[name])[len(recent) // 2]


def _are_enough(pairs: Sequence[_Speeds]) -> bool:
    logs = _logs([next(iter(pair.values())) for pair in pairs])
    # Two fewer, since the spread of so few is itself uncertain.
    is_precise = len(logs) >= _LEAST_PAIRS and statistics.stdev(logs) <= _PRECISION * math.sqrt(len(logs) - 2)
    return is_precise or len(logs) >= _MOST_PAIRS


def _logs(speeds: Sequence[tuple[float, float]]) -> list[float]:
    return [math.log(own / other) for own, other in speeds]
