"""Finds out with quick warm runs where an exact metric changes. Cold runs must bear out both sides of it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from trainbisect.blame.readings import Readings
from trainbisect.blame.shortcuts.warm_runs import GoCold
from trainbisect.search.equality import same
from trainbisect.search.parallel.preview import Preview
from trainbisect.search.parallel.search import ParallelSearch, Request
from trainbisect.search.types import Prior, Reading, Settings
from trainbisect.values.measurement import WarmStart
from trainbisect.values.metric import Value
from trainbisect.values.progress import Phase, Progress


@dataclass
class ExactWarmSearch(Readings):
    """The first run of a revision is warm, and the next cold. Drawn runs are warm; both their sides then run cold."""

    start: WarmStart
    _cold: dict[int, Value] = field(default_factory=dict)  # by position
    _warm: dict[int, Value] = field(default_factory=dict)
    _drawn: set[int] = field(default_factory=set)

    def run(self, settings: Settings, prior: Prior) -> None:
        """Raises GoCold. Otherwise the runs that it leaves in the experiment are all that a verdict needs."""
        known, end = self.for_cold_search(), len(self.revisions) - 1
        self._cold = {reading.position: reading.value for reading in known}
        if settings.noisy is None and settings.max_measurements:  # this shows early whether the value repeats
            self.tell(Preview(end, settings, known, prior).progress)
            self._measure([Request(self.experiment.executor.lead.id, end)], warm_at={end})
        ParallelSearch(end, self, replace(settings, noisy=False), known, prior).locate()
        unchecked, workers = sorted(self._drawn - self._cold.keys()), self.workers(timed=False)
        for start in range(0, len(unchecked), len(workers)):
            self.tell(Progress(Phase.CHECKING_COLD, 1, len(unchecked) - start))
            self._measure([Request(*each) for each in zip(workers, unchecked[start:], strict=False)], warm_at=())

    def measure(self, requests: Sequence[Request]) -> list[Reading]:
        positions = {request.position for request in requests}
        if drawn := {request.drawn_against for request in requests if request.drawn_against is not None}:
            self._drawn |= positions | drawn
            return self._measure(requests, positions)
        readings = self._measure(requests, positions - self._cold.keys() - self._warm.keys())
        # A value that no cold run has given yet may come from the warm start itself.
        new = [n for n, each in enumerate(readings) if not any(same(each.value, cold) for cold in self._cold.values())]
        for n, reading in zip(new, self._measure([requests[n] for n in new], warm_at=()), strict=True):
            readings[n] = reading
        return readings

    def _measure(self, requests: Sequence[Request], warm_at: Collection[int]) -> list[Reading]:
        if len(requests) > self.experiment.budget.left:
            raise GoCold
        asked = [self.run_request(each, self.start if each.position in warm_at else None) for each in requests]
        readings = []
        for request, run in zip(requests, self.experiment.measure_at_once(asked), strict=True):
            at = request.position
            readings.append(self.reading(run, request))
            if run.warm and not same(self._warm.get(at, readings[-1].value), readings[-1].value):
                raise GoCold  # it does not repeat
            (self._warm if run.warm else self._cold)[at] = readings[-1].value
            if at in self._warm and at in self._cold and not same(self._warm[at], self._cold[at]):
                raise GoCold(f"{self.metric.name} differs between a warm and a cold run")
        return readings
