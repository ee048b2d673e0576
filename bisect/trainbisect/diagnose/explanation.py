"""Decides which looks an explanation takes, and in which order: first those that bear on what has changed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from trainbisect.diagnose.behaviour.runs import compare_behaviour
from trainbisect.diagnose.counts import with_counts
from trainbisect.diagnose.incidents import one_sided
from trainbisect.diagnose.moves import Moves
from trainbisect.diagnose.not_finite import with_origin
from trainbisect.diagnose.profile.edits import Edits
from trainbisect.diagnose.profile.memory_runs import with_allocations
from trainbisect.diagnose.profile.time_runs import with_hotspots
from trainbisect.diagnose.watching import NotWatched, Watching
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.values.metric import is_number
from trainbisect.values.records.explanation import Aspect, Explanation
from trainbisect.values.records.profile import Incident, IncidentKind

_APART = "The two sides ran in different environments, so a difference may come from a dependency."
_VALUES, _COSTS, _OUTPUT, _ORIGIN = "values", "time and memory", "errors and warnings", "each operator's result"
_MOST_OPERATORS = 10**6  # of a script that may never end. Its NaN was seen in a run of a few steps


def explain_in_full(experiment: Experiment, good: Iterator[Side], bad: Iterator[Side], profile: bool) -> Explanation:
    """Each side runs in the first of its environments that can start it."""
    looks = _Looks(Watching(experiment), Pair(next(good), next(bad)))
    if experiment.workload.counting:
        return looks.only_counts(experiment.workload.wanted)
    looks.behaviour(good, bad)
    with experiment.budget.until_interrupted():
        if (is_new := looks.has_new_nan) is not None:
            looks.take(_ORIGIN, partial(with_origin, is_new=is_new, most_operators=_MOST_OPERATORS))
        if profile and not any(each.aspect is Aspect.ERROR for each in looks.found.differences):
            looks.counts()
            looks.take(_COSTS, partial(with_hotspots, then_memory=True))
            return looks.found
    found = looks.found
    return replace(found, not_watched=(*found.not_watched, _COSTS), interrupted=experiment.budget.interrupted)


def explain_culprit(watching: Watching, pair: Pair, moves: Moves) -> Explanation | None:
    """None where there is no model to watch and no cost to profile, unless a cause was seen all the same."""
    experiment = watching.experiment
    if experiment.workload.counting:
        found = _Looks(watching, pair).only_counts(moves.counts)
        said = {note for run in experiment.measurements for note in run.notes}
        return replace(found, notes=tuple(note for note in found.notes if note not in said))
    looks = _Looks(watching, pair, moves.causes)
    has_torch = all("torch" in side.choice.environment.packages for side in pair)
    if moves.is_about_compiling:
        looks.plain()
    if has_torch and (is_new := moves.has_new_nan) is not None:
        looks.take(_ORIGIN, partial(with_origin, is_new=is_new))
    if moves.memory:
        looks.take("memory", partial(with_allocations, devices=_devices(experiment, moves), ways=moves.memory))
    if moves.counts:
        looks.counts(moves.counts)
    if moves.time:
        looks.take("time", with_hotspots)
    if has_torch:
        looks.behaviour()
    if moves.time:
        looks.counts()
    if looks.found.is_empty or (moves.has_failure and not any(run.failure for run in watching.runs)):
        looks.plain()
    return looks.found if has_torch or moves.time or moves.memory or not looks.found.is_empty else None


def _devices(experiment: Experiment, moves: Moves) -> list[str]:
    """The name that a script gives its own figure seldom says where the memory is."""
    if not any(run.device.startswith("cuda") for run in experiment.measurements):
        return ["host"]
    return ["gpu"] if moves.is_only_gpu_memory else ["host", "gpu"]


class _Looks:
    """A look is a few runs of both sides. Each tells the observer what is known by its end."""

    def __init__(
        self, watching: Watching, pair: Pair, causes: Callable[[Explanation], Explanation] = lambda found: found
    ) -> None:
        self._watching, self._pair, self._causes = watching, pair, causes
        self._taken: set[str] = set()
        self._one_sided: tuple[Incident, ...] = ()
        self._found = Explanation(
            pair.before.revision, pair.after.revision, watching.experiment.workload.description, ""
        )

    @property
    def found(self) -> Explanation:
        found = self._causes(self._found)
        # One watched run cannot time an operator, unless a profile bears it out.
        differences = (each for each in found.differences if each.aspect is not Aspect.TIME or found.hotspots)
        incidents = (*found.incidents, *self._one_sided)
        return replace(
            found,
            differences=tuple(sorted(differences, key=lambda each: list(Aspect).index(each.aspect))),
            incidents=tuple(sorted(incidents, key=lambda each: list(IncidentKind).index(each.kind))),
            notes=(*found.notes, _APART) if self._pair.is_apart else found.notes,
        )

    @property
    def has_new_nan(self) -> bool | None:
        """False where it is the good side that has a value which is not finite. None unless just one side has."""
        broken = {
            run.side == self._pair.after
            for run in self._watching.runs
            if not all(is_number(each.value) for each in run.measurement.metrics.values())
        }
        broken |= {each.good == "finite" for each in self._found.differences if each.aspect is Aspect.NOT_FINITE}
        return broken.pop() if len(broken) == 1 else None

    def take(self, subject: str, look: Callable[[Watching, Pair, Explanation], Explanation]) -> None:
        if subject in self._taken:
            return
        self._taken.add(subject)
        earlier = len(self._watching.runs)
        try:
            self._found = look(self._watching, self._pair, self._found)
        except NotWatched as why:
            del self._watching.runs[earlier:]  # what one side alone showed would look new
            self._found = replace(self._found, not_watched=(*self._found.not_watched, f"{subject} ({why})"))
        else:
            self._one_sided = self._incidents()
            self._watching.experiment.observer.explained(self.found)

    def plain(self) -> None:
        def look(watching: Watching, pair: Pair, so_far: Explanation) -> Explanation:
            for side in pair:
                watching.run(side, "watching the errors, warnings and graph breaks of", {})
            return so_far.with_watched("errors, warnings and graph breaks")

        self.take(_OUTPUT, look)

    def behaviour(self, good: Iterator[Side] | None = None, bad: Iterator[Side] | None = None) -> None:
        """These are further environments, for a side that cannot start in its first."""

        def look(watching: Watching, pair: Pair, so_far: Explanation) -> Explanation:
            self._pair, found = compare_behaviour(watching, pair, so_far, (good or (), bad or ()))
            return found

        self.take(_VALUES, look)

    def counts(self, first: tuple[str, ...] = ()) -> None:
        """Unless some are asked for, only where a model was seen to run."""
        if first or self._found.operators or self._watching.experiment.workload.counting:
            self.take("counts", partial(with_counts, first=first))

    def only_counts(self, first: tuple[str, ...]) -> Explanation:
        """Each count has its line, so a warning has nothing to add."""
        self.counts(first)
        found = self.found
        incidents = tuple(each for each in found.incidents if each.kind is not IncidentKind.WARNING)
        return replace(found, incidents=incidents, not_watched=(*found.not_watched, "values and times"))

    def _incidents(self) -> tuple[Incident, ...]:
        """A side that failed may not have come as far as the other, so only its error is compared."""
        runs = [[run for run in self._watching.runs if run.side == side] for side in self._pair]
        has_failed = any(run.failure for side in runs for run in side)
        good, bad = (
            [each for run in side for each in run.incidents if each.found.kind is IncidentKind.ERROR or not has_failed]
            for side in runs
        )
        found = one_sided(good, bad)
        history, (before, after) = self._watching.experiment.history, self._pair
        return Edits(history, before.revision, after.revision, found).linked(found)
