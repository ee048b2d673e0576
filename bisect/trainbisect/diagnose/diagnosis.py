"""After the verdict: which lines of each culprit made its change, and how its behaviour differs from its parent's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from trainbisect.base.errors import SetupError
from trainbisect.blame.bisector import Bisector
from trainbisect.diagnose.behaviour.runs import explain_sides
from trainbisect.diagnose.hunks.narrowing import with_hunks
from trainbisect.experiment.pairs import Side, sides_of
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.search import Change, MetricOutcome
from trainbisect.values.revision import Revision


@dataclass
class Diagnosis:
    bisector: Bisector
    line: Sequence[Revision]
    revisions: Mapping[str, Revision]  # by id: the line's, and those of merged branches that were searched
    hunks: bool
    explain: bool
    may_trace: bool
    _explained: dict[str, Explanation] = field(default_factory=dict)

    def added_to(self, change: Change, outcome: MetricOutcome) -> Change:
        """Whatever goes wrong here costs a note, never the verdict that may have taken hours."""
        culprit = change.culprit
        if culprit is None or not (self.hunks or self.explain):
            return change
        try:
            sides = sides_of(self.bisector.experiment, self._parent(culprit), culprit)
            if self.hunks:
                change = with_hunks(self.bisector, change, outcome, sides, self.may_trace)
            return replace(change, explanation=self._explanation(sides)) if self.explain else change
        except Exception as error:
            why = error.cause if isinstance(error, SetupError) else f"{type(error).__name__}: {error}"
            return replace(change, notes=(*change.notes, f"The change could not be looked into further: {why}."))

    def _explanation(self, sides: tuple[Side, Side]) -> Explanation:
        parent, culprit = sides
        if culprit.revision.id not in self._explained:
            explanation = explain_sides(self.bisector.experiment, iter([parent]), iter([culprit]))
            self._explained[culprit.revision.id] = explanation
        return self._explained[culprit.revision.id]

    def _parent(self, culprit: Revision) -> Revision:
        if culprit in self.line[1:]:
            return self.line[self.line.index(culprit) - 1]
        return self.revisions[culprit.parents[0]]  # a merged branch is searched along first parents
