"""One run on a node of a cluster. The node builds the environment in its own cache, with its own interpreters."""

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
from trainbisect.base.errors import RevisionSetupError, SetupError
from trainbisect.config.folders import cache_folder
from trainbisect.config.machine import this_machine
from trainbisect.environments.installation import Installation, install, users_own
from trainbisect.environments.interpreters import Interpreters, no_such_python
from trainbisect.environments.locks import Lock
from trainbisect.environments.runtimes import runtime_for
from trainbisect.environments.uv import Uv
from trainbisect.executors.local import share_of
from trainbisect.executors.ray.uploads import UserFiles, below, name_here, unpack
from trainbisect.executors.worker import RunSpec
from trainbisect.indexes.settings import index_settings
from trainbisect.runner.devices import DeviceShare, visible_cores
from trainbisect.runner.runner import Runner
from trainbisect.values.measurement import Machine, Measurement
from trainbisect.values.metric import FailureKind
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Source
from trainbisect.workloads.benchmarks.versions import code_digest

# A node that shuts down kills the run a moment before Ray's worker. Waiting makes that a lost worker, not a failure.
_GRACE_SECONDS = 3.0
_SILENT = Observer().say  # a node's progress messages are not sent back


@dataclass(frozen=True)
class RemoteTask:
    spec: RunSpec  # with the sender's paths
    files: UserFiles
    variables: Mapping[str, str]
    index_url: str | None
    timeout: float | None
    cores: int
    first_core: int  # it starts looking here, so that a worker keeps its cores from run to run
    offline: bool = False


@dataclass(frozen=True)
class RemoteResult:
    result: Measurement | SetupError
    machine: Machine
    device: str = ""
    log: str = ""  # of a failure


def describe_node() -> tuple[str, Machine]:
    return f"{__version__} ({code_digest()[:8]})", this_machine()


def perform(task: RemoteTask, archives: Mapping[str, bytes], node_cores: int, gpu: str | None) -> RemoteResult:
    machine = replace(share_of(this_machine(), task.cores), gpu=this_machine().gpu if gpu else None)
    os.environ.update(task.variables)  # Ray gives a worker process to one driver only
    try:
        with _scratch_folder() as place, _device(task, node_cores, gpu) as device:
            result = _measure(task, archives, place, device)
    except SetupError as error:
        return RemoteResult(error, machine)
    except OSError as error:
        advice = "check the node's cache folder and free disk space"
        return RemoteResult(SetupError(str(error), next_step=advice), machine)
    failure = result.failure
    if failure is not None and failure.kind is FailureKind.KILLED:
        time.sleep(_GRACE_SECONDS)
    log = Path(failure.log).read_text(encoding="utf-8") if failure and failure.log else ""
    return RemoteResult(result, machine, device.label, log)


def _measure(task: RemoteTask, archives: Mapping[str, bytes], place: Path, device: DeviceShare) -> Measurement:
    spec, uv = task.spec, Uv(cache_folder(), index_settings(task.index_url, task.offline))
    installation = _installation(spec.choice.installation, uv)
    if "overlay" in archives:
        installation = replace(installation, overlay=unpack(archives["overlay"], place / "overlay"))
    root = unpack(archives["files"], place / "files")
    source = _moved(spec.source, spec.source.tree, unpack(archives["tree"], place / "tree"))
    source = replace(
        source, followed=tuple(replace(each, top=below(root, each.top), git_files=()) for each in source.followed)
    )
    with RevisionSetupError.from_errors():
        runtime = runtime_for(uv, replace(spec.choice, installation=installation), spec.revision, source, _SILENT)
    folder = below(root, task.files.folder)
    folder.mkdir(parents=True, exist_ok=True)
    runner = Runner(cache_folder(), folder, task.timeout, device=device, offline=task.offline)
    measurement, _ = runner.run(task.files.workload_in(root, spec.workload), spec.revision, runtime, {})
    wanted, version = spec.choice.environment, installation.environment.python_version
    notes = [f"{this_machine().name} has Python {version}."] if version != wanted.python_version else []
    inputs = task.files.inputs_from(root, measurement.inputs)
    written = tuple(name_here(root, path) for path in measurement.written)
    notes = [*measurement.notes, *notes]
    return replace(measurement, environment=wanted.key, inputs=inputs, written=written, notes=tuple(notes))


def _installation(senders: Installation, uv: Uv) -> Installation:
    if senders.lock is not None:
        return _installed(uv, senders.lock.minor, senders.lock.text, "torch-xla" in senders.lock.pins)
    rule = "install the same environment at the same path on every node, or leave out --python to have one built"
    try:
        own = _users_own(str(senders.python))
    except SetupError:
        raise SetupError(f"there is no working {senders.python}", next_step=rule) from None
    wanted, found = senders.environment.packages, own.environment.packages
    names = sorted((wanted.keys() | found.keys()) - set(senders.environment.laid_over))
    if differing := [name for name in names if wanted.get(name) != found.get(name)]:
        raise SetupError(f"{senders.python} has other packages: {', '.join(differing[:6])}", next_step=rule)
    return replace(own, environment=replace(senders.environment, python_version=own.environment.python_version))


_users_own = cache(users_own)


@cache
def _installed(uv: Uv, minor: int, text: str, shared_library: bool) -> Installation:
    python = Interpreters(uv).obtain(minor, shared_library)
    if python is None:
        raise no_such_python("the environment needs", minor, shared_library)
    return install(uv, cache_folder() / "environments", Lock(python, minor, text), _SILENT)


def _moved(source: Source, old: Path, new: Path) -> Source:
    def there(path: Path) -> Path:
        return new / path.relative_to(old)

    is_folder = source.install is not None and Path(source.install).is_absolute()
    install = str(there(Path(str(source.install)))) if is_folder else source.install
    roots, siblings = map(there, source.import_roots), (_moved(each, old, new) for each in source.siblings)
    return replace(
        source, tree=there(source.tree), import_roots=tuple(roots), install=install, siblings=tuple(siblings)
    )


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Outside the cache, whose files the probe does not count among a run's inputs."""
    with tempfile.TemporaryDirectory(prefix="trainbisect-", ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


@contextmanager
def _device(task: RemoteTask, node_cores: int, gpu: str | None) -> Iterator[DeviceShare]:
    """Claim cores through lock files. Ray counts cores, so enough are free, but does not say which."""
    cores = visible_cores()
    if len(cores) != node_cores:  # a container with a quota: other containers would choose the same cores
        yield DeviceShare(task.cores, (), gpu)
        return
    start, folder = task.first_core % len(cores), cache_folder() / "cores"
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as locks:
        held: list[int] = []
        with FileLock(folder / "choosing.lock"):
            for core in itertools.cycle(cores[start:] + cores[:start]):
                with suppress(Timeout):
                    locks.enter_context(FileLock(folder / f"{core}.lock").acquire(timeout=0.01))
                    held.append(core)
                if len(held) == task.cores:
                    break
        yield DeviceShare(task.cores, tuple(sorted(held)), gpu)
