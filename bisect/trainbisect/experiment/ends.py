"""Measures the two ends of a range, and turns what is wrong there into an error that says what to do."""

from collections.abc import Sequence

from trainbisect.base.errors import SetupError
from trainbisect.base.spelling import nearest_name
from trainbisect.experiment.experiment import Experiment, RunRequest
from trainbisect.values.measurement import ALWAYS_MEASURED, Measurement
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Workload

_MOST_NAMES_SHOWN = 20
_SHOW_METRICS = "`trainbisect metrics -- COMMAND` lists what a run gives, and --pattern reads the rest"


Ends = tuple[Measurement, Measurement]  # the first runs of the good and of the bad revision


def measure_ends(experiment: Experiment, good: Revision, bad: Revision) -> Ends:
    """With whole runs. Whatever is wrong with them is an error, but for the failure of one."""
    experiment.plan(good, bad)
    first, last = run_ends(experiment, good, bad)
    require_one_to_work((first, last))
    return first, last


def run_ends(experiment: Experiment, good: Revision, bad: Revision) -> list[Measurement]:
    """The bad end's run is left out once a pilot has shown the training to be long."""
    workload = experiment.workload
    timed = not workload.wanted or any(workload.metric(name).noisy for name in workload.wanted)
    workers = experiment.executor.on_one_host(timed)
    # Spare workers make the repeats of the ends, which every search goes on to ask for.
    waiting = [good, bad, bad, good][: max(2, experiment.budget.left_of(experiment.budget.used + len(workers)))]
    runs: list[Measurement] = []
    while len(runs) < len(waiting) and not (experiment.is_piloting and any(run.stopped_after for run in runs)):
        turns = zip(workers, waiting[len(runs) :], strict=False)
        runs += experiment.measure_at_once([RunRequest(worker, end) for worker, end in turns])
        for end, run in zip((good, bad), runs, strict=False):
            is_cut = run.stopped_after and (experiment.is_piloting or experiment.steps)
            require_usable(end, run, None if is_cut else workload)
    return runs[:2]


def require_one_to_work(ends: Ends) -> None:
    """One of them may fail, since that can be the change."""
    first, last = ends
    if first.failure is not None and last.failure is not None:
        timed_out = last.failure.kind is FailureKind.TIMEOUT
        raise SetupError(
            f"the workload fails at both ends: {last.failure.text}",
            *last.failure.details,
            next_step="raise --timeout" if timed_out else "make it run at one end at least; the error is above",
        )


def metrics_at(ends: Sequence[Measurement]) -> list[str]:
    """The metrics that every working end gave, the workload's own first."""
    working = [end for end in ends if end.failure is None]
    shared = (name for name in working[0].metrics if all(end.has(name) for end in working))
    # Where only one end has a batch size, the step time is the only speed that both have.
    names = [name for name in shared if any(not end.metrics[name].by_name_only for end in working)]
    return sorted(names, key=lambda name: name in ALWAYS_MEASURED)


def require_usable(revision: Revision, measurement: Measurement, workload: Workload | None = None) -> None:
    """With a workload, the run must also have the metrics that it wants."""
    failure = measurement.failure
    if failure is None and workload is not None:
        for name in workload.wanted:
            if not measurement.has(name):
                raise _missing(name, revision, measurement, workload)
    elif failure is None:
        return
    elif failure.kind is FailureKind.UNAVAILABLE:
        raise unavailable_error(revision, failure)
    elif failure.kind is FailureKind.SETUP:
        raise SetupError(
            f"the workload cannot start at {revision.label}: {failure.text}",
            *failure.details,
            next_step="add or pin the dependency with --with NAME==VERSION, or give an environment that has it",
        )


def unavailable_error(revision: Revision, failure: Failure) -> SetupError:
    cause = f"at {revision.label}, {failure.message}"
    return SetupError(cause, *failure.details, next_step=failure.next_step or "another revision")


def _missing(name: str, revision: Revision, measurement: Measurement, workload: Workload) -> SetupError:
    if name in measurement.unread:
        return SetupError(
            f"the value of {name} at {revision.label} is ambiguous",
            measurement.unread[name],
            next_step=f"print it plainly, such as: {name} = 1234.5; {_SHOW_METRICS}",
        )
    known = metrics_at([measurement])
    printed = [each for each in known if each not in ALWAYS_MEASURED]
    advice = (
        workload.how_to_correct(name, nearest_name(name, known)) if printed else f"print a line such as: {name} = 1.5"
    )
    return SetupError(
        f'at {revision.label} the workload gave no metric named "{name}"',
        f"it gave: {', '.join(known[:_MOST_NAMES_SHOWN])}",
        next_step=f"{advice}; {_SHOW_METRICS}" if measurement.from_script else advice,
    )
