"""Compares the profiled runs of two revisions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from trainbisect.base.formatting import counted
from trainbisect.diagnose.profile.counts import count_difference, wait_differences
from trainbisect.diagnose.profile.flame import flame_graph
from trainbisect.diagnose.profile.hotspots import Located, Steps, hotspots, step_hotspots
from trainbisect.diagnose.profile.narrowing import Limits, Place, SideCosts, narrowest
from trainbisect.diagnose.profile.stacks import Frame
from trainbisect.diagnose.profile.timed_run import UNSTEADY_STEPS, Moment, TimedRun
from trainbisect.values.records.explanation import Aspect, Difference
from trainbisect.values.records.profile import FlameNode, Hotspot

_LEAST_MS_IN_A_RUN = 30.0  # a collection of garbage or a read from disk can take this long
_LEAST_SHARE_OF_LARGEST = 0.1
_LEAST_FACTOR_OF_AN_IMPORT = 3.0


@dataclass(frozen=True)
class TimeProfiles:
    good: list[TimedRun] = field(default_factory=list)
    bad: list[TimedRun] = field(default_factory=list)

    @property
    def runs(self) -> list[TimedRun]:
        return [*self.good, *self.bad]

    @property
    def last_step(self) -> int:
        """The last that every run reached. Later ones may have other batches, so they are not compared."""
        return min(len(run.steps) for run in self.runs)

    @property
    def is_whole(self) -> bool:
        return not any(run.was_ended for run in self.runs)

    def ends(self) -> tuple[list[Moment], list[Moment]]:
        """Each run, at the last moment that all of them reached."""
        last = 0 if self.is_whole else self.last_step
        good, bad = ([run.steps[last - 1] if last else run.end for run in side] for side in (self.good, self.bad))
        return good, bad

    def hotspots(self) -> list[Located[Hotspot]]:
        """Ranked by what each costs in the part of the run that was watched.

        A wait is named only where no work accounts for it. Work in a thread counts only if a main thread felt it.
        """
        felt = self._with_each(TimedRun.in_foreground)._hotspots()
        work = self._with_each(TimedRun.without_waits)._hotspots()
        ways = {each.is_growth for each in felt}
        return [each for each in work if not each.is_in_background or each.is_growth in ways] or felt

    def _with_each(self, change: Callable[[TimedRun], TimedRun]) -> "TimeProfiles":
        return TimeProfiles(list(map(change, self.good)), list(map(change, self.bad)))

    def _hotspots(self) -> list[Located[Hotspot]]:
        sample = max(run.sample_ms for run in self.runs)
        limits = Limits(sample=sample / max(1, self._steady_steps), drifts=True)
        found = step_hotspots(self._steady(), limits, self._steps())
        in_steps = {frame.key for each in found for frame in each.frames}
        for runs in self._outside_steps():
            places = narrowest(runs, Limits(amount=_LEAST_MS_IN_A_RUN, sample=sample, drifts=True))
            # The first step is among these, and repeats what the later ones show.
            places = [place for place in places if place.function not in in_steps and _outweighs_import_noise(place)]
            found += [replace(each, found=replace(each.found, per="run")) for each in hotspots(runs, places, Steps())]

        def cost(each: Located[Hotspot]) -> float:
            return abs(each.found.bad_ms - each.found.good_ms) * (self.last_step if each.found.per == "step" else 1)

        least = _LEAST_SHARE_OF_LARGEST * max(map(cost, found), default=0)
        return sorted(
            (each for each in found if each.found.per == "step" or cost(each) >= least), key=cost, reverse=True
        )

    def differences(self) -> Iterator[Difference]:
        yield from wait_differences(self._steps())
        (old, *_), (new, *_) = self.ends()
        if old.graphs or new.graphs:
            yield from count_difference(Aspect.COMPILATION, "Graphs from torch.compile", old.graphs, new.graphs)
            yield from count_difference(Aspect.COMPILATION, "Graph breaks", old.graph_breaks, new.graph_breaks)
            yield from count_difference(Aspect.COMPILATION, "Recompilations", old.recompilations, new.recompilations)
        if self.is_whole:
            yield from count_difference(Aspect.CALLS, "Training steps", len(self.good[0].steps), len(self.bad[0].steps))

    def flame_graphs(self) -> Iterator[FlameNode]:
        if (steps := self._steps()).has_kernels:
            yield flame_graph("GPU kernels, for each step", steps.runs(lambda step: step.kernels))
        if (steady := self._steady()).good:
            yield flame_graph("Time, for each step", steady)
        imports, rest = self._outside_steps()
        sides = (zip(*pair, strict=True) for pair in ((imports.good, rest.good), (imports.bad, rest.bad)))
        whole = SideCosts(*([{**one, **other} for one, other in side] for side in sides))
        if any((*whole.good, *whole.bad)):
            yield flame_graph("Time outside the steady steps" if steady.good else "Time, for the whole run", whole)

    def watched(self) -> str:
        steps = f" up to step {self.last_step}" if self.last_step else ""
        if not (self._steady().good or all(run.sample_ms for run in self.runs)):
            return ""
        return f"the time of {counted(len(self.good), 'run')} of each side{steps}"

    def not_watched(self) -> Iterator[str]:
        yield from dict.fromkeys(fault for run in self.runs for fault in run.faults)
        if not self.is_whole:
            yield f"what the workload does after step {self.last_step}" if self.last_step else "the end of a long run"
        if not (self._steps().good or any(fault.startswith("operators") for run in self.runs for fault in run.faults)):
            yield "operators and kernels (it takes two training steps)"

    @property
    def _steady_steps(self) -> int:
        return max(0, self.last_step - UNSTEADY_STEPS) if all(run.stretches for run in self.runs) else 0

    def _steps(self) -> Steps:
        sides = ([step for run in side for step in run.operators] for side in (self.good, self.bad))
        return Steps(*sides) if all(run.operators for run in self.runs) else Steps()

    def _steady(self) -> SideCosts:
        if not self._steady_steps:
            return self._steps().runs(lambda step: step.host)
        return SideCosts(*([run.steady(self.last_step) for run in side] for side in (self.good, self.bad)))

    def _outside_steps(self) -> list[SideCosts]:
        sampled = (self.good, self.bad) if all(run.stretches for run in self.runs) else ((), ())
        good, bad = ([run.outside_steps(self.is_whole) for run in side] for side in sampled)
        return [SideCosts([each[part] for each in good], [each[part] for each in bad]) for part in (0, 1)]


def _outweighs_import_noise(place: Place) -> bool:
    """A library's import is the same work on both sides, unless it is new or brings in far more. Its time wavers."""
    less, more = sorted([place.before, place.after])
    return not Frame(*place.function).is_import or more >= _LEAST_FACTOR_OF_AN_IMPORT * less
