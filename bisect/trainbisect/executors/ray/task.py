"""One run on a node of a cluster: all that is done there. It builds on the node's own cache and interpreters."""

import itertools
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from trainbisect import __version__
from trainbisect.base.errors import SetupError
from trainbisect.config.folders import cache_folder
from trainbisect.config.machine import this_machine
from trainbisect.environments.installation import Installation, install, users_own
from trainbisect.environments.interpreters import Interpreters
from trainbisect.environments.locks import Lock
from trainbisect.environments.runtimes import runtime_for
from trainbisect.environments.uv import Uv
from trainbisect.executors.executor import RunSpec
from trainbisect.executors.local import share_of
from trainbisect.executors.ray.uploads import UserFiles, below, unpack
from trainbisect.runner.devices import DeviceShare, visible_cores
from trainbisect.runner.runner import Runner
from trainbisect.values.measurement import Machine, Measurement
from trainbisect.values.metric import FailureKind
from trainbisect.values.revision import Source
from trainbisect.workloads.benchmarks.versions import code_digest

# A node that shuts down kills the run a moment before Ray's worker. Waiting makes that a lost worker, not a failure.
_GRACE_SECONDS = 3.0


@dataclass(frozen=True)
class RemoteTask:
    spec: RunSpec  # with the driver's paths
    files: UserFiles
    variables: Mapping[str, str]
    index_url: str | None
    timeout: float | None
    cores: int
    first_core: int  # it starts looking here, so that a worker keeps its cores from run to run


@dataclass(frozen=True)
class Trouble:
    cause: str
    details: tuple[str, ...]
    next_step: str
    of_revision: bool = False  # as opposed to the node or the command


@dataclass(frozen=True)
class RemoteResult:
    result: Measurement | Trouble
    machine: Machine
    device: str = ""
    log: str = ""  # of a failure


def introduce() -> tuple[str, Machine]:
    return f"{__version__} ({code_digest()[:8]})", this_machine()


def perform(remote_task: RemoteTask, archives: Mapping[str, bytes], node_cores: int, gpu: str | None) -> RemoteResult:
    machine = replace(share_of(this_machine(), remote_task.cores), gpu=this_machine().gpu if gpu else None)
    os.environ.update(remote_task.variables)  # Ray gives a worker process to one driver only
    try:
        with _workplace() as place, _device(remote_task, node_cores, gpu) as device:
            result = _measure(remote_task, archives, place, device)
    except SetupError as error:
        return RemoteResult(Trouble(error.cause, error.details, error.next_step), machine)
    except OSError as error:
        return RemoteResult(Trouble(str(error), (), "check the node's cache folder and free disk space"), machine)
    failure = result.failure if isinstance(result, Measurement) else None
    if failure is not None and failure.kind is FailureKind.KILLED:
        time.sleep(_GRACE_SECONDS)
    log = Path(failure.log).read_text(encoding="utf-8") if failure and failure.log else ""
    return RemoteResult(result, machine, device.label, log)


def _measure(
    remote_task: RemoteTask, archives: Mapping[str, bytes], place: Path, device: DeviceShare
) -> Measurement | Trouble:
    task, uv = remote_task.spec, Uv(cache_folder(), remote_task.index_url)
    installation = _installation(task.installation, uv)
    if "overlay" in archives:
        installation = replace(installation, overlay=unpack(archives["overlay"], place / "overlay"))
    source = _moved(task.source, unpack(archives["tree"], place / "tree"))
    try:
        runtime = runtime_for(uv, cache_folder(), installation, task.revision, source, _unheard, task.waived)
    except SetupError as error:
        return Trouble(error.cause, error.details, error.next_step, of_revision=True)
    root = unpack(archives["files"], place / "files")
    folder = below(root, remote_task.files.folder)
    folder.mkdir(parents=True, exist_ok=True)
    runner = Runner(cache_folder(), folder, remote_task.timeout, device=device)
    measurement = runner.measure(remote_task.files.workload_in(root, task.workload), task.revision, runtime)
    wanted, version = task.installation.environment, installation.environment.python_version
    notes = [f"{this_machine().name} has Python {version}."] if version != wanted.python_version else []
    inputs = remote_task.files.inputs_from(root, measurement.inputs)
    return replace(measurement, environment=wanted.key, inputs=inputs, notes=(*measurement.notes, *notes))


def _installation(drivers: Installation, uv: Uv) -> Installation:
    if drivers.lock is not None:
        return _installed(uv, drivers.lock.minor, drivers.lock.text, "torch-xla" in drivers.lock.pins)
    rule = "install the same environment at the same path on every node, or leave out --python to have one built"
    try:
        own = _users_own(str(drivers.python))
    except SetupError:
        raise SetupError(f"there is no working {drivers.python}", next_step=rule) from None
    wanted, found = drivers.environment.packages, own.environment.packages
    names = sorted((wanted.keys() | found.keys()) - set(drivers.environment.laid_over))
    if differing := [name for name in names if wanted.get(name) != found.get(name)]:
        raise SetupError(f"{drivers.python} has other packages: {', '.join(differing[:6])}", next_step=rule)
    return replace(own, environment=replace(drivers.environment, python_version=own.environment.python_version))


_users_own = cache(users_own)


@cache
def _installed(uv: Uv, minor: int, text: str, shared_library: bool) -> Installation:
    python = Interpreters(uv).obtain(minor, shared_library)
    if python is None:
        raise SetupError(
            f"there is no Python 3.{minor}{' with a shared libpython' * shared_library}, and uv could not download it",
            next_step=f"install Python 3.{minor} on every node",
        )
    return install(uv, cache_folder() / "environments", Lock(python, minor, text), _unheard)


def _moved(source: Source, tree: Path) -> Source:
    def there(path: Path) -> Path:
        return tree / path.relative_to(source.tree)

    is_folder = source.install is not None and Path(source.install).is_absolute()
    install = str(there(Path(str(source.install)))) if is_folder else source.install
    return replace(source, tree=tree, import_roots=tuple(map(there, source.import_roots)), install=install)


@contextmanager
def _workplace() -> Iterator[Path]:
    """Outside the cache, whose files the probe does not count among a run's inputs."""
    with tempfile.TemporaryDirectory(prefix="trainbisect-", ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


@contextmanager
def _device(remote_task: RemoteTask, node_cores: int, gpu: str | None) -> Iterator[DeviceShare]:
    """Ray counts cores but does not say which. It never lets runs ask for more than there are, so enough are free."""
    cores = visible_cores()
    if len(cores) != node_cores:  # a container with a quota: other containers would choose the same cores
        yield DeviceShare(remote_task.cores, (), gpu)
        return
    start, folder = remote_task.first_core % len(cores), cache_folder() / "cores"
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as locks:
        held: list[int] = []
        with FileLock(folder / "choosing.lock"):
            for core in itertools.cycle(cores[start:] + cores[:start]):
                with suppress(Timeout):
                    locks.enter_context(FileLock(folder / f"{core}.lock").acquire(timeout=0.01))
                    held.append(core)
                if len(held) == remote_task.cores:
                    break
        yield DeviceShare(remote_task.cores, tuple(sorted(held)), gpu)


def _unheard(message: str) -> None:
    """Ray is not asked to carry a node's progress messages."""
