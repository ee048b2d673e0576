"""From the steps that a search found to the changes that are reported, with the checks that come before blame."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from trainbisect.base.formatting import counted
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.hidden_steps import HiddenSteps, Unchecked
from trainbisect.blame.lines import PlacedChange, SearchedLine
from trainbisect.blame.merges import MergeStep
from trainbisect.blame.packages import packages_note
from trainbisect.blame.reverts import in_force
from trainbisect.experiment.pairs import Pair, aligned, as_measured, is_aligned, is_confounded
from trainbisect.search.types import MetricResult, Step
from trainbisect.values.change import change_kind, same_way
from trainbisect.values.metric import Metric
from trainbisect.values.records.search import Change, Verdict
from trainbisect.values.revision import Revision

_MOST_PIECES = 6  # of a branch that are searched one by one; each costs a comparison of its ends


class Blame:
    def __init__(self, bisector: Bisector, revisions: Sequence[Revision]) -> None:
        self._bisector, self._revisions = bisector, revisions
        self._experiment, self._history = bisector.experiment, bisector.experiment.history
        # Each revision of the range or of a searched branch, with its place. A branch lies just before its merge.
        self.places = {revision.id: (float(place), revision) for place, revision in enumerate(revisions)}

    def changes(self, result: MetricResult, metric: Metric) -> list[Change]:
        """Those in force at the bad end, given the search of the whole range."""
        line = SearchedLine(self._revisions, metric, result.noise, (self._revisions[0],))
        return [each.change for each in self._along(line, result.steps)]

    def _along(self, line: SearchedLine, steps: Sequence[Step]) -> list[PlacedChange]:
        hidden = HiddenSteps(self._bisector, line, steps)
        found: list[PlacedChange] = []
        waiting = list(steps)
        while waiting:
            waiting.sort(key=lambda step: step.suspects)
            for each in self._at(line, waiting.pop(0), found):
                try:
                    waiting += [*hidden.after(each), *hidden.before(each)] if each.change.culprit else []
                except Unchecked as doubt:
                    found.append(each.among([*each.change.suspects, *doubt.suspects], str(doubt)))
                else:
                    found.append(each)
        # Where the ends differ and yet every change seems undone, one was undone only in part.
        return in_force(self._history, line, found) or found

    def _at(self, line: SearchedLine, step: Step, others: Sequence[PlacedChange]) -> list[PlacedChange]:
        metric, parent = line.metric, line.revisions[step.suspects[0] - 1]
        suspects = tuple(line.revisions[position] for position in step.suspects)
        suspects = suspects[line.inherited(self._history, suspects) :]
        if not suspects:
            return []
        kind = change_kind(step.before, step.after, metric.direction)
        change = Change(metric.name, kind, *step.values, None, suspects, step.confidence, step.share, step.gradual)
        if step.likeliest is not None and (likeliest := line.revisions[step.likeliest]) in suspects:
            change = replace(change, likeliest=likeliest)
        if step.failures:
            note = "Only some runs fail: {} before this change, and {} after it.".format(*step.failures)
            change = replace(change, failures=step.failures, notes=(note,))
        if step.settled and not step.gradual and len(step.suspects) == 1:
            change = self._despite_environments(replace(change, culprit=suspects[0]), parent, suspects[0], metric)
        found = PlacedChange(change, step.suspects[-1], parent)
        if change.culprit is None or len(change.culprit.parents) < 2:
            return [found]
        earlier = in_force(self._history, line, [each for each in others if each.position < found.position])
        return self._within_merge(line, found, earlier)

    def _despite_environments(self, change: Change, parent: Revision, culprit: Revision, metric: Metric) -> Change:
        own = as_measured(self._experiment, parent, culprit)

        def with_packages(found: Change, pair: Pair) -> Change:
            notes = [packages_note(self._bisector, pair, metric, found.values)] if pair.is_apart else []
            return replace(found, notes=(*found.notes, *notes))

        if is_aligned(self._experiment, own):
            return with_packages(change, own)
        moved = own.differences
        self._experiment.observer.say(f"the environment changes at {culprit.label} ({moved}); trying both sides in one")

        def judged(pair: Pair) -> Change | None:
            result = self._bisector.compare(pair, metric)
            if result.verdict is Verdict.NO_CHANGE:
                note = (
                    f"The dependencies made this change, not the code: {moved}. "
                    f"In one environment, {parent.label} and {culprit.label} agree."
                )
                return replace(change, culprit=None, notes=(*change.notes, note))
            if result.verdict is Verdict.FOUND and same_way(result.steps[0].values, change.values):
                note = (
                    f"The environment also changes here ({moved}). The values shown were measured in one environment."
                )
                before, after = result.steps[0].values
                return with_packages(replace(change, before=before, after=after, notes=(*change.notes, note)), pair)
            return None

        if settled := aligned(self._experiment, own, judged)[1]:
            return settled
        note = f"The environment also changes here ({moved}), and the two sides could not be compared in one."
        if is_confounded(self._experiment, own):
            return replace(change, culprit=None, notes=(*change.notes, note))
        note += " The cause may be in the dependencies that this revision asks for."
        return replace(change, notes=(*change.notes, note))

    def _within_merge(
        self, line: SearchedLine, found: PlacedChange, earlier: Sequence[PlacedChange]
    ) -> list[PlacedChange]:
        trunk, merge = found.edit
        whole = self._history.merged_by(merge)
        if len(whole) < 2:
            return [found]
        self._place(whole, merge)
        # A branch that merges the main line brings in commits that the trunk has. Only their sum matters.
        own = 1 + line.inherited(self._history, whole[1:])
        revisions = [whole[0], *whole[max(1, own - 1) :]]
        branch = replace(line, revisions=revisions, bases=(*line.bases, trunk))
        if own < len(whole):
            news = f"{merge.label} is a merge; searching the {counted(len(whole) - own, 'commit')} of its branch"
            self._experiment.observer.say(news)
        merged = MergeStep(self._experiment, branch, found, whole[own:], earlier)
        result = self._bisector.locate(revisions, line.metric)
        inherited = [step.values for step in result.steps if own > 1 and step.suspects == (1,)]
        explained = merged.explained_by(self._along(branch, result.steps), inherited)
        if explained is None and result.verdict is not Verdict.INCONCLUSIVE and (steps := self._in_pieces(branch)):
            explained = merged.explained_by(self._along(branch, steps), inherited)
        return [merged.unexplained(result)] if explained is None else explained

    def _in_pieces(self, branch: SearchedLine) -> list[Step]:
        """The steps between a branch's own merges, since what those bring in can cancel a step or drown it."""
        revisions = branch.revisions
        merges = [at for at, revision in enumerate(revisions) if at and len(revision.parents) > 1]
        bounds = pairwise([0, *merges, len(revisions)]) if merges else ()
        pieces = [(low, high) for low, high in bounds if high - low > 1][-_MOST_PIECES:]
        return [
            step.moved_by(low)
            for low, high in pieces
            for step in self._bisector.locate(revisions[low:high], branch.metric).steps
        ]

    def _place(self, branch: Sequence[Revision], merge: Revision) -> None:
        end = self.places[merge.id][0]
        start = max((place for place, _ in self.places.values() if place < end), default=0.0)
        for index, revision in enumerate(branch):
            self.places.setdefault(revision.id, (start + (end - start) * index / len(branch), revision))
