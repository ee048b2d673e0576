"""Opens the executor that the options name."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace

from trainbisect.base.errors import SetupError
from trainbisect.executors.executor import Executor
from trainbisect.executors.local import WholeMachine, divide_machine
from trainbisect.executors.ray.connection import connected
from trainbisect.executors.worker import TurnLock
from trainbisect.values.history import History
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer

# Each worker is a thread here, and a search gains next to nothing from more.
MOST_JOBS = 256


@contextmanager
def open_executor(options: Options, history: History, on_gpus: bool | None, observer: Observer) -> Iterator[Executor]:
    """With `on_gpus` None, GPUs are used if there are any."""
    run, turn = options.run, TurnLock()
    jobs = run.jobs or 1
    if jobs > MOST_JOBS:
        raise SetupError(f"--jobs {jobs} is more than the limit of {MOST_JOBS}", next_step="fewer jobs")
    with ExitStack() as stack:
        if run.ray is not None:
            stack.enter_context(connected(run.ray))
            from trainbisect.executors.ray.cluster import Cluster  # Ray is an extra

            remote = Cluster(options, on_gpus, history, turn, observer).start_workers()
            yield Executor(remote, len(remote), turn, WholeMachine(replace(run, cold=True), history, turn, observer))
        elif jobs > 1:
            copies = [stack.enter_context(closing(history.copy())) for _ in range(jobs - 1)]
            workers, devices = divide_machine(run, on_gpus is not False, [history, *copies], turn, observer)
            for each in workers:
                stack.callback(each.close)
            yield Executor(workers, devices, turn, workers[0])
        else:
            worker = WholeMachine(run, history, turn, observer)
            stack.callback(worker.close)
            yield Executor([worker], 1, turn, worker)
