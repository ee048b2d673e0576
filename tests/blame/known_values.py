"""Blame on real git, with values that are looked up and plain halving in place of runs and their statistics."""

from dataclasses import dataclass, field
from itertools import pairwise
from types import SimpleNamespace

from trainbisect.blame.culprits import Blame
from trainbisect.history.git.commits import GitHistory
from trainbisect.search.types import MetricResult, Step
from trainbisect.values.budget import Budget
from trainbisect.values.measurement import Measurement, observed
from trainbisect.values.metric import Direction, Metric
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import Verdict

_LOSS = Metric("loss", direction=Direction.LOWER_IS_BETTER)
_ONE_ENVIRONMENT = SimpleNamespace(choice=SimpleNamespace(environment=SimpleNamespace(key="")))


@dataclass
class KnownValues:
    """Stands in for both the experiment and the bisector."""

    history: GitHistory
    values: dict  # by hash
    budget: Budget = field(default_factory=Budget)
    measurements: list = field(default_factory=list)
    observer = Observer()
    selector = SimpleNamespace(side=lambda revision: _ONE_ENVIRONMENT)

    @property
    def experiment(self):
        return self

    def changes(self, good, bad):
        revisions = self.history.between(good, bad)
        return Blame(self, revisions).changes(self.locate(revisions, _LOSS), _LOSS)

    def measure(self, revision):
        self.budget.spend()
        self.measurements.append(Measurement(revision.id, "", observed({"loss": self.values[revision.id]})))

    measure_afresh = measure

    def is_fresh(self, measurement):
        return True

    def locate(self, revisions, metric):
        values = [self.values[revision.id] for revision in revisions]
        while True:
            measured = {each.revision for each in self.measurements}
            known = [at for at, revision in enumerate(revisions) if revision.id in measured]
            spans = [(low, high) for low, high in pairwise(known) if values[low] != values[high]]
            wanted = [at for at in (0, len(values) - 1, *(sum(span) // 2 for span in spans)) if at not in known]
            if not wanted:
                steps = tuple(Step((high,), values[low], values[high], 1.0, True) for low, high in spans)
                return MetricResult(Verdict.FOUND if steps else Verdict.NO_CHANGE, steps, noise=0.0)
            self.measure(revisions[wanted[0]])
