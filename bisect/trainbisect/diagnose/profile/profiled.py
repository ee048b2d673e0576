"""One run under a profiler of the probe's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from trainbisect.config.folders import cache_folder
from trainbisect.diagnose.watching import NotWatched, WatchedRun, Watching
from trainbisect.experiment.selector import Side
from trainbisect.runner.protection.scratch import scratch_folder

_SUBJECTS = {"timing": "time", "memory": "memory"}


@contextmanager
def profiled(watching: Watching, side: Side, profiler: str, options: Mapping[str, object]) -> Iterator[WatchedRun]:
    """The profiler's files can be read meanwhile."""
    with scratch_folder(cache_folder()) as folder:
        watchers = {f"profile.{profiler}": {**options, "folder": str(folder)}}
        run = watching.run(side, f"profiling the {_SUBJECTS[profiler]} of", watchers)
        if run.failure:
            raise NotWatched(f"a run at {side.revision.label} failed: {run.failure.text}")
        yield run
