"""Chooses where a target's measurements run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from trainbisect.driver.folders import cache_folder
from trainbisect.driver.observer import Observer
from trainbisect.driver.parallel.crew import Crew
from trainbisect.driver.parallel.local import local_crew
from trainbisect.driver.parallel.ray_session import connected
from trainbisect.driver.target import Target
from trainbisect.errors import SetupError
from trainbisect.measure.runner import Runner
from trainbisect.measure.warm import WarmStarts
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
) -> Iterator[Crew | None]:
    """None where one run at a time has the whole machine. With `on_gpus` None, GPUs are used if there are any."""
    if (target.jobs or 1) > MOST_JOBS:
        raise SetupError(f"--jobs {target.jobs} is more than the limit of {MOST_JOBS}", next_step="fewer jobs")
    if target.ray is not None:
        if target.good_env:
            raise SetupError("mixes of two environments cannot be sent to a cluster", next_step="--jobs N, not --ray")
        with connected(target.ray):
            from trainbisect.driver.parallel.ray_workers import Cluster, Terms  # Ray is an extra

            yield Cluster(Terms(target.jobs, on_gpus, index, target.timeout), observer).crew()
    elif target.jobs is not None and target.jobs > 1:
        with local_crew(
            target.jobs, on_gpus is not False, runner_for(target, observer), open_history, observer
        ) as crew:
            yield crew
    else:
        yield None
