"""`prepare`: fetch all that a search could need, so that it can run offline."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from trainbisect.base.errors import DownloadError, RevisionSetupError, SetupError
from trainbisect.base.formatting import counted, size_text
from trainbisect.commands.default_repository import with_default_repository
from trainbisect.commands.repeat import find_command
from trainbisect.commands.upgrade.two_environments import two_interpreters
from trainbisect.environments.installation import EnvironmentChoice
from trainbisect.experiment.ends import measure_ends
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.opening import open_experiment
from trainbisect.values.budget import Budget
from trainbisect.values.history import History
from trainbisect.values.options import FindRequest, RunOptions
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Project, Revision

_UPGRADE = "The releases between the two environments were not fetched, so offline the search names only the package."


def prepare(request: FindRequest, observer: Observer, dry_run: bool = False) -> list[str]:
    """Returns what the user must be told."""
    options = with_default_repository(request.options)
    offline = find_command(replace(request, options=replace(options, run=replace(options.run, offline=True))))
    ready = f"The cache is ready. To search with no network:\n  {offline}"
    # A run from the journal would download nothing.
    options = replace(options, run=RunOptions(cold=True, timeout=options.run.timeout, fresh=True))
    if options.history.good_env is not None and options.history.bad_env is not None:
        if dry_run:
            raise SetupError("the size of two environments is not known beforehand", next_step="leave out --dry-run")
        return [*two_interpreters(options, observer).notes, _UPGRADE, ready]
    with open_experiment(options, Budget(), observer) as experiment:
        history = experiment.history
        line = history.between(request.good, request.bad)
        revisions = [line[0], *_with_branches(history, line[1:], {each.id for each in line})]
        sources = _size([history.download_bytes(each) for each in revisions])
        observer.say(f"reading {counted(len(revisions), line[-1].noun)}: {sources} to fetch")
        projects = _projects(experiment, revisions)
        dependencies = f"their dependencies: {_size(experiment.pool.downloads(projects).values())} to fetch"
        if dry_run:
            return [f"{counted(len(revisions), line[-1].noun)}: {sources} to fetch", dependencies]
        observer.say(dependencies)
        notes = _run_the_ends(experiment, line[0], line[-1])
        _install(experiment, projects)
        return [*notes, *experiment.notes, ready]


def _with_branches(history: History, line: Sequence[Revision], seen: set[str]) -> Iterator[Revision]:
    for revision in line:
        branch = [each for each in history.merged_by(revision) if each.id not in seen] if revision.parents[1:] else []
        seen.update(each.id for each in branch)
        yield from _with_branches(history, branch, seen)
        yield revision


def _projects(experiment: Experiment, revisions: Sequence[Revision]) -> list[tuple[Revision, Project]]:
    """One that cannot be read is left out, as a search would pass over it."""
    found = []
    for revision in revisions:
        with suppress(RevisionSetupError), RevisionSetupError.from_errors():
            found.append((revision, experiment.history.source(revision).project))
    return found


def _size(sizes: Collection[int | None]) -> str:
    known, unknown = sum(filter(None, sizes)), sum(size is None for size in sizes)
    parts = [f"up to {size_text(known)}"] * bool(known) + [f"{counted(unknown, 'file')} of unknown size"] * bool(
        unknown
    )
    return " and ".join(parts) or "nothing"


def _run_the_ends(experiment: Experiment, good: Revision, bad: Revision) -> list[str]:
    """This machine may lack the GPU that they need, and still be the one with the network."""
    experiment.plan(good, bad)
    try:
        measure_ends(experiment, good, bad)
    except DownloadError:
        raise
    except SetupError as error:
        return [f"The workload did not run here, so any models and data sets may be missing: {error.cause}"]
    return []


def _install(experiment: Experiment, projects: Sequence[tuple[Revision, Project]]) -> None:
    """Every environment that a revision may be tried in, and each that two neighbours could share."""
    pool, selector = experiment.pool, experiment.selector
    selector.projects |= {revision.id: project for revision, project in projects}
    ends = (projects[0][0], projects[-1][0])
    for revision, _ in (projects[0], projects[-1], *projects[1:-1]):
        with suppress(RevisionSetupError), RevisionSetupError.from_errors():
            for choice in selector.candidates(revision, experiment.source_of):
                _complete(experiment, revision, choice, revision.is_release or revision in ends)
    for (_, before), (_, after) in pairwise(projects):
        if pool.requirements(before) != pool.requirements(after):
            pool.joint([before, after])


def _complete(experiment: Experiment, revision: Revision, choice: EnvironmentChoice, is_built: bool) -> None:
    """Only the ends of a range of commits are built. That fetches the tools that build the rest offline."""
    if is_built:
        experiment.pool.runtime(choice, revision, experiment.history.source(revision))
    with suppress(SetupError):  # `explain` goes on without it
        experiment.pool.memory_profiler(choice)
