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
    record = None
    for good in looks.worth_a_search(earlier):
        record = find_in_range(replace(request, good=good.id), budget.rest(), observer)
        if record.verdict is not Verdict.NO_CHANGE:
            break
    assert record is not None
    assert looks.oldest is not None
    stride, oldest = looks.oldest
    note = f"It looked back {counted(stride, bad.noun)}, to {oldest.label} of {oldest.date:%Y-%m-%d}."
    note += looks.why_no_further
    return replace(record, notes=(note, *record.notes), hunk_runs=budget.used - len(record.measurements))


def _strides(length: int) -> list[int]:
    return sorted({min(2**power, length) for power in range(length.bit_length() + 1)} - {0})


class _Looks:
    def __init__(self, request: FindRequest, bad: Revision, budget: Budget, observer: Observer) -> None:
        self._request, self._bad, self._budget, self._observer = request, bad, budget, observer
        self._errors: list[SetupError] = []  # since the last revision that ran
        self.oldest: tuple[int, Revision] | None = None  # that ran, and how far back it lies
        self._least_steps = 0  # that it takes to see the bad end fail

    def worth_a_search(self, earlier: list[tuple[int, Revision]]) -> Iterator[Revision]:
        """Each that seems to differ, unless the bad end is only better. Then the nearest of those, if there is one.

        Last comes the oldest that runs, since a look can miss what a search finds.
        """
        offered = improved = None
        for stride, revision in earlier:
            is_out_of_reach = len(self._errors) >= _MOST_FAILURES and stride > _FAR_BACK
            if is_out_of_reach or (self.oldest and self._budget.used > self._budget.limit / 2):
                break
            self._observer.say(f"looking back {counted(stride, self._bad.noun)}, at {revision.label}")
            try:
                is_worse, is_better = self._worse_and_better(revision)
            except SetupError as error:
                self._errors.append(error)
                continue
            self.oldest, self._errors = (stride, revision), []
            if is_worse:
                yield (offered := revision)
            elif is_better:
                improved = improved or revision
        if self.oldest is None:
            raise self._errors[0]
        if improved:
            yield improved
        if self.oldest[1] not in (offered, improved):
            yield self.oldest[1]

    @property
    def why_no_further(self) -> str:
        return f" Further back, {self._errors[0].cause}." if self._errors else ""

    def _worse_and_better(self, old: Revision) -> tuple[bool, bool]:
        """Whether the bad end seems so in any metric, beside this revision."""
        with open_experiment(self._request.options, self._budget.rest(), self._observer) as experiment:
            lengths = Lengths(experiment, old, self._bad, self._least_steps)
            try:
                ends = next(lengths.short(), None) or lengths.whole()
            except SetupError:
                failures = [run.failure for run in experiment.measurements]
                if len(failures) > 1 and all(each and each.is_evidence for each in failures):
                    self._least_steps = experiment.measurements[-1].failed_by_step or 0
                    return False, False  # it fails there too
                raise
            if failure := ends[0].failure:
                raise SetupError(f"the workload fails at {old.label}: {failure.text}", next_step="name a good end")
            look = ShortLook(Bisector(experiment, self._request.options.verdict), (old, self._bad), ends)
            is_worse = look.differing_for_the_worse() or (experiment.steps and look.stand_in())
            return bool(is_worse), bool(look.seem_better)
