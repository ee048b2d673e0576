"""--ray: each run is a Ray task. Ray places it, gives it a GPU, carries its files and repeats it if its node dies."""

import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from trainbisect.base.atomic import write_file
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.base.redaction import has_credentials, redact
from trainbisect.config.folders import cache_folder
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.executors.local import share_of
from trainbisect.executors.ray import uploads
from trainbisect.executors.ray.task import RemoteResult, RemoteTask, describe_node, perform
from trainbisect.executors.worker import RunSpec, TurnLock, Worker
from trainbisect.indexes.settings import PYPI, settings_for
from trainbisect.runner.process import Stopped
from trainbisect.values.history import History
from trainbisect.values.measurement import Machine, Measurement, WorkerId
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Revision, Source

_RETRIES = 5  # a run that loses its node more often than this is killing it
_LOOK_EVERY_SECONDS = 0.25
_NO_NODE_SECONDS = 300  # long enough for an autoscaler to replace one
_DESCRIBE_SECONDS = 120
_TREES_KEPT = 4  # the ends, a suspect and its parent are measured again and again


def _perform(task: RemoteTask, references: dict[str, Any]) -> tuple[str, RemoteResult]:
    node = ray.get_runtime_context().get_node_id()
    cores = next(int(each["Resources"].get("CPU", 0)) for each in _nodes() if each["NodeID"] == node)
    archives = {name: ray.get(reference) for name, reference in references.items()}
    return node, perform(task, archives, cores, next(map(str, ray.get_gpu_ids()), None))


def _nodes() -> list[dict[str, Any]]:
    return [node for node in ray.nodes() if node["Alive"]]  # type: ignore[no-untyped-call]


class Cluster:
    def __init__(
        self, options: Options, on_gpus: bool | None, history: History, turn: TurnLock, observer: Observer
    ) -> None:
        self.history = history
        self.turn = turn
        self.observer = observer
        self.hosts: dict[str, str] = {}  # by node
        self.workers: list[RayWorker] = []
        self._options = options.run
        index = settings_for(options).default
        # Each node must otherwise have its own setting.
        self._index = None if index == PYPI or has_credentials(index or "") else index
        self._variables = uploads.sent_variables()
        self._files: dict[str, tuple[uploads.UserFiles, Any]] = {}
        self._archives: dict[str, Any] = {}
        # Without max_calls, Ray would start a new process after each use of a GPU, which only the run touches.
        self._function: Any = ray.remote(max_calls=0)(_perform)
        self._gpus = on_gpus if on_gpus is not None else any("GPU" in n["Resources"] for n in _nodes())
        self._cores = 1

    def start_workers(self) -> list["RayWorker"]:
        nodes = list(filter(self._suits, _nodes()))
        if not nodes:
            raise SetupError(
                f"no node of the cluster has {'a GPU' if self._gpus else 'a CPU to offer'}",
                next_step="add one with `ray start --address ...`, and see `ray status`",
            )
        machines = self._machines_of(nodes)
        nodes.sort(key=lambda node: machines[node["NodeID"]].name)
        room = {node["NodeID"]: self._room(node) for node in nodes}
        places = [(node, index) for index in range(max(room.values())) for node in room if index < room[node]]
        places = places[: self._options.jobs or (len(places) if self._gpus else len(nodes))]
        counts = Counter(node for node, _ in places)
        # The same everywhere, so that a run fits any node when its own is lost, and uses as many threads there.
        self._cores = min(int(n["Resources"]["CPU"]) // max(1, counts[n["NodeID"]]) for n in nodes)
        for number, (node, index) in enumerate(places):
            where = WorkerId(self.host(node, machines[node]), f"worker {index}", number)
            machine = share_of(machines[node], self._cores)
            self.workers.append(RayWorker(self, node, where, machine, index * self._cores))
        fewer = "; the cluster has devices for no more" * (len(places) < (self._options.jobs or 0))
        hosts = ", ".join(self.hosts[node] for node in counts)
        self.observer.say(f"{counted(len(places), 'worker')} on {hosts}{fewer}")
        return self.workers

    def host(self, node: str, machine: Machine) -> str:
        if node not in self.hosts:
            name = machine.name.replace("/", "_")
            self.hosts[node] = f"{name} ({len(self.hosts) + 1})" if name in self.hosts.values() else name
        return self.hosts[node]

    def submit(self, spec: RunSpec, node: str, first_core: int) -> Any:
        workload, installation = spec.workload, spec.choice.installation
        if installation.lock is not None and has_credentials(installation.lock.text):
            raise SetupError(
                "a requirement's address holds credentials, which are not sent to a cluster",
                next_step="give its index to every node in UV_DEFAULT_INDEX, or use --python",
            )
        if workload.fingerprint not in self._files:
            files, archive = uploads.user_files(workload, workload.working_folder or Path.cwd())
            self._files[workload.fingerprint] = files, ray.put(archive)
        files, reference = self._files[workload.fingerprint]
        references = {"files": reference, "tree": self._sent(f"{spec.revision.id} {workload.held}", spec.source.tree)}
        if installation.overlay is not None:
            references["overlay"] = self._sent(str(installation.overlay), installation.overlay)
        timeout, offline = self._options.timeout, self._options.offline
        task = RemoteTask(spec, files, self._variables, self._index, timeout, self._cores, first_core, offline)
        return self._function.options(
            num_cpus=self._cores,
            num_gpus=int(self._gpus),
            max_retries=_RETRIES,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True),
        ).remote(task, references)

    def wait_for(self, task: Any, label: str) -> tuple[str, RemoteResult]:
        last_node_seen = time.monotonic()
        while not ray.wait([task], timeout=_LOOK_EVERY_SECONDS)[0]:
            if self.turn.stop.is_set():
                raise Stopped
            if time.monotonic() - last_node_seen > _NO_NODE_SECONDS / 10 and any(map(self._suits, _nodes())):
                last_node_seen = time.monotonic()
            if time.monotonic() - last_node_seen > _NO_NODE_SECONDS:
                raise SetupError(
                    "the cluster has lost all its workers", next_step="add one; the same command carries on"
                )
        try:
            result: tuple[str, RemoteResult] = ray.get(task)
        except RayTaskError:
            raise
        except RayError as error:
            raise SetupError(
                f"the cluster kept losing the worker that measured {label}",
                *str(error).splitlines()[:2],
                next_step="see the nodes' logs and memory; the same command carries on",
            ) from None
        return result

    def _sent(self, key: str, folder: Path) -> Any:
        self._archives[key] = self._archives.pop(key, None) or ray.put(uploads.packed(folder))
        while len(self._archives) > _TREES_KEPT:
            del self._archives[next(iter(self._archives))]
        return self._archives[key]

    def _suits(self, node: dict[str, Any]) -> bool:
        return self._room(node) > 0 and node["Resources"]["CPU"] >= self._cores

    def _room(self, node: dict[str, Any]) -> int:
        return min(int(node["Resources"].get(kind, 0)) for kind in ("CPU", "GPU" if self._gpus else "CPU"))

    def _machines_of(self, nodes: list[dict[str, Any]]) -> dict[str, Machine]:
        task: Any = ray.remote(describe_node)
        own, _ = describe_node()
        asked = [
            task.options(num_cpus=0, scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], False)).remote()
            for node in nodes
        ]
        machines = {}
        for node, answer in zip(nodes, asked, strict=True):
            name, remedy = node["NodeManagerHostname"], "install this version of trainbisect[ray] on every node"
            try:
                version, machines[node["NodeID"]] = ray.get(answer, timeout=_DESCRIBE_SECONDS)
            except RayError as error:
                last_line = str(error).strip().splitlines()[-1:]
                raise SetupError(f"the node {name} cannot run trainbisect", *last_line, next_step=remedy) from None
            if version != own:
                raise SetupError(f"the node {name} has trainbisect {version}, and this is {own}", next_step=remedy)
        return machines


class RayWorker(Worker):
    def __init__(self, cluster: Cluster, node: str, where: WorkerId, machine: Machine, first_core: int) -> None:
        self.name = f"{where.host} {where.device} {machine.cpu} {machine.cores} {machine.gpu}"
        self.id = where
        self.machine = machine
        self.node = node
        self._cluster = cluster
        self._first_core = first_core

    def source(self, revision: Revision) -> Source:
        """All workers share one checkout, since the turn lock is held until `measure` has packed it."""
        return revision.check_out(self._cluster.history.source)

    def measure(self, spec: RunSpec, pool: EnvironmentPool) -> Measurement:
        task = self._cluster.submit(spec, self.node, self._first_core)
        try:
            with self._cluster.turn.released():
                node, outcome = self._cluster.wait_for(task, spec.revision.label)
        except (Stopped, KeyboardInterrupt):
            ray.cancel(task, force=True)
            raise
        return self._received(node, outcome)

    def _received(self, node: str, outcome: RemoteResult) -> Measurement:
        host = self._cluster.host(node, outcome.machine)
        if node != self.node:
            self._cluster.observer.say(f"{self.id.host} was lost; its run was made on {host}")
            self.lost = any(other.node == node and not other.lost for other in self._cluster.workers)
        self.node, self.machine = node, outcome.machine
        self.id = replace(self.id, host=host, device=outcome.device or self.id.device)
        result = outcome.result
        if isinstance(result, SetupError):
            raise type(result)(f"on {host}, {result.cause}", *result.details, next_step=result.next_step)
        if result.failure is None or result.failure.log is None:
            return result
        log = cache_folder() / "logs" / Path(result.failure.log).name
        write_file(log, redact(outcome.log))
        return replace(result, failure=replace(result.failure, log=str(log)))
