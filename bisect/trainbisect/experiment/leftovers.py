"""Finds a cache or a checkpoint that was there before the call, and that stands in for the revisions' own work.

Nothing in a script tells such a file from a data set. So each untracked input is hidden from one run, which then fails,
does without it, or makes it.
"""

import os
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.config.folders import cache_folder
from trainbisect.experiment.experiment import Experiment
from trainbisect.history.git.working_files import tracked_among
from trainbisect.runner.process import CannotRun
from trainbisect.runner.protection.download_caches import shared_caches
from trainbisect.runner.unwatched import HARMLESS_FILES, is_declared_harmless
from trainbisect.search.equality import same
from trainbisect.values.measurement import Hiding, Measurement
from trainbisect.values.metric import FailureKind, is_varying_cost
from trainbisect.values.revision import Revision

_CODE = (".py", ".sh", ".bash")
_WRITTEN_BY_HAND = (*_CODE, ".yaml", ".yml", ".toml", ".cfg", ".ini", ".md", ".env")
_MOST_OF_A_KIND = 8  # more files with one suffix are a data set or its shards, and are hidden together
_MOST_LEVELS = 3  # of folders above a file, as in out/checkpoint-500/optimizer.pt
# A run that is so much slower without a file is doing the work that the file saved it.
_SLOWER, _LEAST_SECONDS = 5, 60
_ROUNDING = 1e-3  # recorded values may have been rounded to the coarser of two revisions' precisions


def refuse_leftovers(experiment: Experiment, revisions: Sequence[Revision]) -> None:
    """For a command that is about to say that nothing is wrong. The revisions have been measured."""
    if paths := _leftovers(experiment, revisions, _loaded(experiment.measurements)):
        raise _error(paths)


def leftovers_doubt(experiment: Experiment, revisions: Sequence[Revision]) -> str | None:
    """For one that has found a change in another metric, which still stands."""
    paths = _leftovers(experiment, revisions, _loaded(experiment.measurements))
    hidden = "which hides any change to the code that makes it; move it away"
    return f"the runs loaded {_named(paths)} as an earlier run left it, {hidden}" if paths else None


def refuse_uneven_leftovers(experiment: Experiment, revisions: Sequence[Revision]) -> None:
    """Otherwise the commit that renames a cache, or stops using it, would be blamed for what the cache had hidden."""
    whole = [run for run in experiment.measurements if not (run.failure or run.warm)]
    uneven = {path for path in _loaded(experiment.measurements) if any(path not in run.inputs for run in whole)}
    if paths := _leftovers(experiment, revisions, uneven):
        raise _error(paths)


def _loaded(runs: Sequence[Measurement]) -> set[str]:
    inputs = {path for run in runs for path in run.inputs} - {
        path for run in runs for path in run.written if path not in run.inputs
    }
    return {path for path in inputs if not (path.endswith(_WRITTEN_BY_HAND) or is_declared_harmless(path))}


def _leftovers(experiment: Experiment, revisions: Sequence[Revision], loaded: set[str]) -> Sequence[str]:
    runs = experiment.measurements
    code = {path for run in runs for path in run.inputs if path.endswith(_CODE)}
    seconds = max([_LEAST_SECONDS, *(_SLOWER * run.seconds for run in runs)])
    needed = [*map(Path, code), experiment.workload.working_folder or Path.cwd(), Path.home()]
    needed += [cache_folder(), Path(tempfile.gettempdir()), *shared_caches()]
    for hidden, files in _groups(loaded - tracked_among(loaded), needed):
        loading = {run.revision for run in runs if not (run.failure or files.isdisjoint(run.inputs))}
        users = [each for each in revisions if each.id in loading]
        experiment.observer.say(f"checking that {_named(hidden)} is not left over from an earlier run")
        for side in map(experiment.selector.side, dict.fromkeys(users[-1:] + users[:1])):
            try:
                run, events = experiment.observe(side, {}, hiding=Hiding(hidden, tuple(sorted(files)), seconds))
            except CannotRun:  # its own program was hidden
                break
            if run.failure and run.failure.kind is FailureKind.TIMEOUT:
                return sorted(files)
            if run.remade and not _only_keeps_records(experiment, run):
                return run.remade
            # A download, or a record that changes no value, must prove to be one at the other end too.
            if run.failure or not (run.remade or events.of_kind("connection")):
                break
    return ()


def _only_keeps_records(experiment: Experiment, without: Measurement) -> bool:
    """Text that every run changes may be a table of results, or a checkpoint. Only the second moves a value."""
    usual = [run for run in experiment.measurements if run.revision == without.revision and not run.failure]
    if without.failure or not set(without.remade) <= {path for run in usual for path in run.written}:
        return False
    names = experiment.workload.wanted or without.metrics
    for name in (each for each in names if not is_varying_cost(experiment.metric(each))):
        values = [run.value(name) for run in usual if run.has(name)]
        repeats = all(same(values[0], value) for value in values)
        if values and repeats and not same(values[0], without.value(name), _ROUNDING):
            return False
    return True


def _groups(files: set[str], needed: Collection[Path]) -> Iterator[tuple[tuple[str, ...], set[str]]]:
    """What to hide from one run, and the files that this takes away. A script may look for the folder or the file."""
    kinds = defaultdict(list)
    for file in sorted(files):
        kinds[Path(file).suffix].append(file)
    groups = [
        group for kind in kinds.values() for group in ([kind] if kind[_MOST_OF_A_KIND:] else [[each] for each in kind])
    ]
    above = (Path(os.path.commonpath([os.path.dirname(each) for each in group]), "_").parents for group in groups)
    folders = {str(folder) for parents in above for folder in list(parents)[:_MOST_LEVELS]}
    folders = {each for each in folders if not any(path.is_relative_to(each) for path in needed)}
    for folder in sorted(folders - tracked_among(folders)):
        yield (folder,), {file for file in files if Path(file).is_relative_to(folder)}
    yield from ((tuple(group), set(group)) for group in groups)


def _named(paths: Sequence[str]) -> str:
    return listed((path.removeprefix(os.path.join(os.getcwd(), "")) for path in paths), most=3)


def _error(paths: Sequence[str]) -> SetupError:
    shared = os.path.commonpath(paths)
    # A wider folder would also exempt the script and its data.
    exempt = ",".join(paths[:3]) if len(paths) <= 3 or os.getcwd().startswith(shared) else shared
    return SetupError(
        f"the command loads {_named(paths)}, which it makes itself when that is not there",
        "so every revision is measured with what an earlier run computed, and a change there cannot be seen",
        next_step=f"move it away; or, if no revision can change what it holds, set {HARMLESS_FILES}={exempt}",
    )
