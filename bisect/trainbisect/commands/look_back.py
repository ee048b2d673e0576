"""`find ..BAD`: goes back in growing strides, until the bad revision is worse than an earlier one."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.short_looks import ShortLook
from trainbisect.commands.find_in_range import find_in_range
from trainbisect.experiment.lengths import Lengths
from trainbisect.experiment.opening import open_experiment
from trainbisect.history.choice import open_history
from trainbisect.values.budget import Budget
from trainbisect.values.change import ChangeKind, change_kind
from trainbisect.values.options import FindRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import SearchRecord, Verdict
from trainbisect.values.revision import Revision

# After so many failures in a row, and from this far back, the workload is taken not to run on older revisions.
_MOST_FAILURES, _FAR_BACK = 3, 128


def look_back(request: FindRequest, budget: Budget, observer: Observer) -> SearchRecord:
    with closing(open_history(request.options)) as history:
        bad = history.resolve(request.bad)
        line = history.first_parents(bad)
        earlier = [(stride, history.resolve(line[-1 - stride])) for stride in _strides(len(line) - 1)]
    if not earlier:
        raise SetupError(f"there is nothing before {bad.label}", next_step="git fetch --unshallow, or a later revision")
    looks = _Looks(request, bad, budget, observer)
    record = improved = None
    with budget.until_interrupted():
        for stride, good in looks.worth_a_search(earlier):
            record = find_in_range(replace(request, good=good.id), budget.rest(), observer)
            note = f"It looked back {counted(stride, bad.noun)}, to {good.label} of {good.date:%Y-%m-%d}."
            if budget.interrupted or record.verdict is Verdict.INCONCLUSIVE or not _ends_no_worse(record):
                break
            if record.changes:
                improved, looks.passes_improvements = record, True
        else:
            note += f" None that it tried was better than {bad.label}." if improved else ""
            note += looks.why_no_further
    if record is None:  # interrupted before any range was known
        raise KeyboardInterrupt
    if improved and not record.changes and (budget.interrupted or record.verdict is Verdict.NO_CHANGE):
        record = improved
    return replace(record, notes=(note, *record.notes), hunk_runs=budget.used - len(record.measurements))


def _ends_no_worse(record: SearchRecord) -> bool:
    """Whether each metric that changed is better at the bad end. A regression that was mended since does not count."""
    for outcome in record.outcomes:
        if changes := [each for each in record.changes if each.metric == outcome.metric.name]:
            in_all = change_kind(changes[0].before, changes[-1].after, outcome.metric.direction)
            if in_all is not ChangeKind.IMPROVEMENT or all(each.kind is ChangeKind.CHANGE for each in changes):
                return False
    return True


def _strides(length: int) -> list[int]:
    return sorted({min(2**power, length) for power in range(length.bit_length() + 1)} - {0})


class _Looks:
    def __init__(self, request: FindRequest, bad: Revision, budget: Budget, observer: Observer) -> None:
        self._request, self._bad, self._budget, self._observer = request, bad, budget, observer
        self._errors: list[SetupError] = []  # since the last revision that ran
        self.passes_improvements = False  # once one has been found, only something worse is worth a search
        self._is_out_of_runs = False
        self._least_steps = 0  # that it takes to see the bad end fail

    def worth_a_search(self, earlier: list[tuple[int, Revision]]) -> Iterator[tuple[int, Revision]]:
        """Each that seems to differ. Then the oldest that runs, since a look can miss what a search finds."""
        oldest = offered = None
        for stride, revision in earlier:
            is_out_of_reach = len(self._errors) >= _MOST_FAILURES and stride > _FAR_BACK
            self._is_out_of_runs = bool(oldest) and self._budget.used > self._budget.limit / 2
            if is_out_of_reach or self._is_out_of_runs:
                break
            self._observer.say(f"looking back {counted(stride, self._bad.noun)}, at {revision.label}")
            try:
                differs = self._differs(revision)
            except SetupError as error:
                self._errors.append(error)
                continue
            oldest, self._errors = (stride, revision), []
            if differs:
                yield (offered := oldest)
        if oldest is None:
            raise self._errors[0]
        if oldest != offered:
            yield oldest

    @property
    def why_no_further(self) -> str:
        if self._errors:
            return f" Further back, {self._errors[0].cause}."
        return " To go further, raise --max-measurements." if self._is_out_of_runs else ""

    def _differs(self, old: Revision) -> bool:
        with open_experiment(self._request.options, self._budget.rest(), self._observer) as experiment:
            lengths = Lengths(experiment, old, self._bad, self._least_steps)
            try:
                ends = next(lengths.short(), None) or lengths.whole()
            except SetupError:
                failures = [run.failure for run in experiment.measurements]
                if len(failures) > 1 and all(each and each.is_evidence for each in failures):
                    self._least_steps = experiment.measurements[-1].failed_by_step or 0
                    return False  # it fails there too
                raise
            if failure := ends[0].failure:
                raise SetupError(f"the workload fails at {old.label}: {failure.text}", next_step="name a good end")
            look = ShortLook(Bisector(experiment, self._request.options.verdict), (old, self._bad), ends)
            if self.passes_improvements and look.seems_only_better:
                return False
            return bool(look.differing() or (experiment.steps and look.stand_in()))
