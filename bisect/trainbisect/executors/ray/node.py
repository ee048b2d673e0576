"""A Ray node that listens on loopback and contacts nothing else. As a program, it lives until its stdin closes.

`ray.init` and `ray start` will not do. Even with the dashboard and usage statistics off they start the dashboard's
server, which asks the clouds' metadata addresses what machine this is.
"""

import os
import secrets
import select
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.config.gpus import visible_gpus
from trainbisect.runner import descendants
from trainbisect.runner.devices import visible_cores

# Ray reads these as it is imported. Despite its name, the first holds on Linux too: the node's address is loopback,
# where Ray would otherwise look for the route to 8.8.8.8.
ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
_FOR_MEASURING = {
    "RAY_worker_niceness": "0",  # a run would inherit Ray's low priority
    "RAY_memory_monitor_refresh_ms": "0",  # a run that takes all the memory is the revision's doing, not a lost worker
    "RAY_enable_metrics_collection": "0",
    "RAY_raylet_start_wait_time_s": "100",  # a busy machine misses the usual 30
}
_OBJECT_STORE_BYTES = 2**30  # a dozen trees of transformers; Ray spills the rest to disk
_START_SECONDS = 120


@dataclass(frozen=True)
class LoopbackNode:
    address: str  # of the cluster
    process: "subprocess.Popen[str]"


@cache
def own_token() -> dict[str, str]:
    """Without a secret, any user of this machine could run code through the cluster.

    Ray reads it once in a process, so every cluster that this process starts has the same.
    """
    return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}


@contextmanager
def loopback_node(variables: Mapping[str, str], head: str = "") -> Iterator[LoopbackNode]:
    """A new cluster, or one more node for the cluster at `head`."""
    mark = uuid.uuid4().hex
    # Not under TMPDIR: the path of a socket may have about a hundred characters, and Ray adds seventy.
    with tempfile.TemporaryDirectory(prefix="tb-", dir="/tmp", ignore_cleanup_errors=True) as folder:
        log = Path(folder, "node.log")
        with log.open("w") as errors:
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, folder, head],
                env={**os.environ, **variables, **ON_LOOPBACK, **_FOR_MEASURING, descendants.MARK: mark},
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
                start_new_session=True,
            )
        with process:
            try:
                assert process.stdout is not None
                ready = select.select([process.stdout], [], [], _START_SECONDS)[0]
                if not (address := process.stdout.readline().strip() if ready else ""):
                    raise SetupError(
                        "Ray did not start on this machine",
                        *log.read_text(errors="replace").splitlines()[-3:],
                        next_step="--jobs N, which needs no Ray",
                    )
                yield LoopbackNode(address, process)
            finally:
                descendants.end(mark, process.pid)


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _serve(folder: str, head: str) -> None:
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    if not hasattr(Node, "start_api_server"):
        sys.exit("this version of Ray cannot be kept from starting the dashboard's server")

    class QuietNode(Node):
        def start_api_server(self, *arguments: object, **options: object) -> None:
            pass

    ports = _free_ports(4)
    parameters = RayParams(
        node_ip_address="127.0.0.1",
        gcs_address=head or None,
        temp_dir=folder,
        num_cpus=len(visible_cores()),
        num_gpus=len(visible_gpus()),
        resources={"TPU": 0},  # on finding one, Ray would ask a metadata address about it
        object_store_memory=_OBJECT_STORE_BYTES,
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
        min_worker_port=0,
        max_worker_port=0,
        # Left to choose them, the agents have 15 seconds to answer, which they miss on a busy machine.
        metrics_agent_port=ports[0],
        metrics_export_port=ports[1],
        dashboard_agent_listen_port=ports[2],
        runtime_env_agent_port=ports[3],
    )
    node = QuietNode(parameters, head=not head, shutdown_at_exit=True, spawn_reaper=True)
    print(node.gcs_address, file=answer, flush=True)
    with suppress(KeyboardInterrupt):
        sys.stdin.read()


if __name__ == "__main__":
    _serve(*sys.argv[1:])
