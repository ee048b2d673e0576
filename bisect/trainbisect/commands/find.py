"""`find`: which change in a range moved the metric?"""

import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone

from trainbisect.base.redaction import redact
from trainbisect.blame.bisector import Bisector
from trainbisect.blame.culprits import Blame
from trainbisect.blame.doubts import in_doubt, spoiled_by_nan
from trainbisect.blame.screening import screen
from trainbisect.commands.next_search import UNKNOWN_REPOSITORY, weightiest
from trainbisect.config.machine import this_machine
from trainbisect.diagnose.diagnosis import Diagnosis
from trainbisect.experiment.ends import measure_ends, metrics_at
from trainbisect.experiment.opening import open_experiment
from trainbisect.experiment.working_tree import held_files
from trainbisect.history.index.releases import ReleaseHistory
from trainbisect.search.types import Settings, Step
from trainbisect.values.metric import Direction, Metric
from trainbisect.values.options import Target
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import Change, MetricOutcome, SearchRecord, Verdict
from trainbisect.values.revision import History, Revision
from trainbisect.workloads.benchmarks.benchmark import Benchmark


@dataclass(frozen=True)
class FindRequest:
    good: str
    bad: str
    target: Target
    metrics: tuple[str, ...] = ()  # every metric that differs, if empty
    direction: Direction | None = None
    settings: Settings = field(default_factory=Settings)
    hunks: bool = False
    explain: bool = True  # on suite benchmarks

    @property
    def command(self) -> str:
        options = judging_options(self.metrics, self.direction, self.settings)
        if self.hunks:
            options.append("--hunks")
        ends = [] if self.target.good_env else [f"{self.good}..{self.bad}"]
        return redact(shlex.join(["trainbisect", "find", *ends, *self.target.arguments(*options)]))


def judging_options(metrics: Sequence[str], direction: Direction | None, settings: Settings) -> list[str]:
    """The flags that decide a verdict, for the command that repeats it."""
    options = [word for metric in metrics for word in ("--metric", metric)]
    if direction is not None:
        options.append(f"--{direction.value}-is-better")
    if settings.confidence != Settings.confidence:
        options += ["--confidence", str(settings.confidence)]
    if settings.min_effect is not None:
        options += ["--min-effect", f"{settings.min_effect * 100:g}%"]
    return options


def find(request: FindRequest, observer: Observer, fresh: bool = False) -> SearchRecord:
    started = time.monotonic()
    with open_experiment(request.target, request.metrics, observer, fresh) as experiment:
        history, workload = experiment.history, experiment.workload
        line = history.between(request.good, request.bad)
        noun = line[-1].noun
        observer.say(f"{len(line) - 1} {noun}{'s' * (len(line) > 2)} after {line[0].label}, up to {line[-1].label}")
        ends = measure_ends(experiment, line[0], line[-1], request.metrics)
        bisector = Bisector(experiment, request.settings)
        metrics = [workload.metric(name) for name in dict.fromkeys(request.metrics or metrics_at(ends))]
        if request.direction is not None:
            named = bool(request.metrics)
            metrics = [
                replace(each, direction=request.direction) if named or each.direction is Direction.UNKNOWN else each
                for each in metrics
            ]
        passed_over: list[MetricOutcome] = []
        if not request.metrics:
            metrics, passed_over = screen(bisector, line, ends, metrics)
        blame = Blame(bisector, line)
        searches = [_search(bisector, blame, line, metric) for metric in metrics]
        outcomes = [outcome for outcome, _, _ in searches]
        changes = [change for _, found, _ in searches for change in found]
        changes.sort(key=lambda change: blame.places[change.suspects[0].id][0] if change.suspects else 0.0)
        measurements, reused = list(experiment.measurements), experiment.reused
        notes = [note for each in measurements for note in each.notes] + [n for _, _, more in searches for n in more]
        held = held_files(experiment, line[0], line[-1])
        outcomes, passed_over = (
            [in_doubt(each, held or spoiled_by_nan(ends, each.metric.name)) for each in group]
            for group in (outcomes, passed_over)
        )
        notes += [f"{held[0].upper()}{held[1:]}."] if held and changes else []
        next_command = _into_commits(request, history, line, changes)
        if next_command and f"--repo {UNKNOWN_REPOSITORY}" in next_command:
            notes.append(f"The release does not say where its source is: put that in place of {UNKNOWN_REPOSITORY}.")
        benchmark = workload if isinstance(workload, Benchmark) else None
        revisions = {name: revision for name, (_, revision) in blame.places.items()}
        explain = request.explain and benchmark is not None
        causes = Diagnosis(bisector, line, revisions, request.hunks, explain, may_trace=not request.target.cold)
        by_metric = {outcome.metric.name: outcome for outcome in outcomes}
        changes = [causes.added_to(change, by_metric[change.metric]) for change in changes]
        return SearchRecord(
            verdict=_verdict(outcomes, passed_over),
            history=history.name,
            workload=workload.description,
            benchmark=benchmark.declaration.name if benchmark else None,
            device=benchmark.device if benchmark else None,
            precision=benchmark.precision if benchmark else None,
            good=line[0],
            bad=line[-1],
            length=len(line) - 1,
            measured=tuple(sorted((blame.places[id] for id in {m.revision for m in measurements}), key=lambda p: p[0])),
            outcomes=(*outcomes, *passed_over),
            changes=tuple(changes),
            measurements=tuple(measurements),
            reused=reused,
            seconds=time.monotonic() - started,
            finished=datetime.now(timezone.utc),
            machine=this_machine(),
            environments=tuple(experiment.environments.values()),
            command=request.command,
            next_command=next_command,
            notes=tuple(dict.fromkeys(notes)),
            hunk_runs=len(experiment.measurements) - len(measurements),
            hunk_runs_reused=experiment.reused - reused,
        )


def _search(
    bisector: Bisector, blame: Blame, line: Sequence[Revision], metric: Metric
) -> tuple[MetricOutcome, list[Change], list[str]]:
    finding = bisector.locate(line, metric)
    steps = [step for step in finding.steps if not _is_detour(step, line)]
    changes = [change for step in steps for change in blame.changes(line, step, metric)]
    notes = [f"{metric.name}: {note}." for note in finding.notes]
    if len(steps) < len(finding.steps):
        notes.append(
            f"{metric.name} also differs between {line[0].label} and {line[1].label}, where its branch left this line. "
            f"That comes from commits on its branch: search {line[1].label}..{line[0].label} for them."
        )
    verdict, reason = finding.verdict, finding.reason
    if verdict is Verdict.FOUND and not (changes and all(change.culprit for change in changes)):
        verdict, reason = Verdict.INCONCLUSIVE, "no single revision in the range can be blamed"
    return MetricOutcome(metric, verdict, finding.ruled_out, finding.noise, reason), changes, notes


def _is_detour(step: Step, line: Sequence[Revision]) -> bool:
    """A good end on a release branch is followed by its fork point, which is older, and so cannot be at fault."""
    return step.suspects == (1,) and line[1].is_commit and line[0].id not in line[1].parents


def _verdict(searched: Sequence[MetricOutcome], passed_over: Sequence[MetricOutcome]) -> Verdict:
    verdicts = {outcome.verdict for outcome in searched}
    if Verdict.INCONCLUSIVE in verdicts:
        return Verdict.INCONCLUSIVE
    if Verdict.FOUND in verdicts:
        return Verdict.FOUND
    unclear = any(outcome.verdict is Verdict.INCONCLUSIVE for outcome in passed_over)
    return Verdict.INCONCLUSIVE if unclear else Verdict.NO_CHANGE


def _into_commits(
    request: FindRequest, history: History, line: Sequence[Revision], changes: Sequence[Change]
) -> str | None:
    followed = weightiest(changes)
    if not isinstance(history, ReleaseHistory) or followed is None:
        return None
    suspects = followed.suspects
    repo = history.repository_url(suspects[-1]) or UNKNOWN_REPOSITORY
    return replace(
        request,
        good=line[line.index(suspects[0]) - 1].id,
        bad=suspects[-1].id,
        target=replace(request.target, package=None, repo=repo),
        metrics=tuple(dict.fromkeys(change.metric for change in changes if change.suspects == suspects)),
    ).command
