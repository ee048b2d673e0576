"""Finds out with quick warm runs where an exact metric changes. The search that gives the verdict then runs cold."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from trainbisect.blame.readings import Readings
from trainbisect.search.equality import same
from trainbisect.search.parallel.search import ParallelSearch, Request
from trainbisect.search.types import Prior, Reading, Settings
from trainbisect.values.metric import Value


class _GiveUp(Exception):
    """A warm run gave another value than a cold one, or the budget cannot pay for the check."""


@dataclass
class WarmSearch(Readings):
    """The first run of a revision is warm. Any further one confirms it, and so is cold."""

    timeout: float  # of a warm run
    _cold: dict[int, Value] = field(default_factory=dict)  # by position
    _warm: dict[int, Value] = field(default_factory=dict)

    def run(self, settings: Settings, prior: Prior) -> None:
        known, end = self.known(), len(self.revisions) - 1
        self._cold = {reading.position: reading.value for reading in known}
        with suppress(_GiveUp):
            if settings.noisy is None:  # this shows early whether warm and cold agree, and whether the value repeats
                self._measure([(self.experiment.executor.lead.id, end)], warm_at={end})
            ParallelSearch(end, self, replace(settings, noisy=False), known, prior).locate()

    def measure(self, requests: Sequence[Request]) -> list[Reading]:
        readings = self._measure(requests, {at for _, at in requests} - self._cold.keys() - self._warm.keys())
        # A value that no cold run has given yet may come from the warm start itself.
        new = [n for n, each in enumerate(readings) if not any(same(each.value, cold) for cold in self._cold.values())]
        for n, reading in zip(new, self._measure([requests[n] for n in new], warm_at=()), strict=True):
            readings[n] = reading
        return readings

    def _measure(self, requests: Sequence[Request], warm_at: Collection[int]) -> list[Reading]:
        if len(requests) > self.experiment.budget.left:
            raise _GiveUp
        asked = [
            replace(self.run_request(worker, at), warm_timeout=self.timeout if at in warm_at else None)
            for worker, at in requests
        ]
        readings = []
        for (_, at), run in zip(requests, self.experiment.measure_at_once(asked), strict=True):
            readings.append(Reading.of(run, self.metric.name, at))
            (self._warm if run.warm else self._cold)[at] = readings[-1].value
            if at in self._warm and at in self._cold and not same(self._warm[at], self._cold[at]):
                self.experiment.observer.say(f"{self.metric.name} differs between a warm and a cold run; going on cold")
                raise _GiveUp
        return readings
