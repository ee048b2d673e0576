"""Chooses where a target's measurements run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.config.folders import cache_folder
from trainbisect.executors.executor import Executor
from trainbisect.executors.local import local_crew
from trainbisect.executors.ray.connection import connected
from trainbisect.runner.runner import Runner
from trainbisect.runner.warm import WarmStarts
from trainbisect.values.options import Target
from trainbisect.values.progress import Observer
from trainbisect.values.revision import History

# Each worker is a thread here, and a round beyond this gains next to nothing.
MOST_JOBS = 256


def runner_for(target: Target, observer: Observer) -> Runner:
    cache = cache_folder()
    return Runner(cache, Path.cwd(), target.timeout, None if target.cold else WarmStarts(cache))


def uses_gpu(device: str) -> bool:
    return not device.endswith("cpu")


@contextmanager
def crew_for(
    target: Target, on_gpus: bool | None, open_history: Callable[[], History], index: str | None, observer: Observer
) -> Iterator[Executor | None]:
    """None where one run at a time has the whole machine. With `on_gpus` None, GPUs are used if there are any."""
    if (target.jobs or 1) > MOST_JOBS:
        raise SetupError(f"--jobs {target.jobs} is more than the limit of {MOST_JOBS}", next_step="fewer jobs")
    if target.ray is not None:
        if target.good_env:
            raise SetupError("mixes of two environments cannot be sent to a cluster", next_step="--jobs N, not --ray")
        with connected(target.ray):
            from trainbisect.executors.ray.cluster import Cluster, ClusterOptions  # Ray is an extra

            yield Cluster(ClusterOptions(target.jobs, on_gpus, index, target.timeout), observer).executor()
    elif target.jobs is not None and target.jobs > 1:
        with local_crew(
            target.jobs, on_gpus is not False, runner_for(target, observer), open_history, observer
        ) as executor:
            yield executor
    else:
        yield None
