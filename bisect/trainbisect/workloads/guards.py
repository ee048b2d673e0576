"""The variables and the probe's guards that keep a user's code off their trackers and the Hub, and on this machine."""

import os
import socket
import sys
from pathlib import Path

from trainbisect.values.workload import Watchers


def guard_variables(scratch: Path, allow_trackers: bool) -> dict[str, str]:
    # An output folder that the script gets from `tempfile` or `mktemp` is then the run's own.
    return {"TMPDIR": str(scratch)} | _on_loopback() | ({} if allow_trackers else _without_trackers(scratch))


def guard_watchers(scratch: Path, allow_trackers: bool) -> Watchers:
    return {"guards.ranks": {}, "guards.outputs": {"scratch": "", "trackers": allow_trackers}}


def _without_trackers(scratch: Path) -> dict[str, str]:
    """For scripts that call a tracker themselves. Each of these leaves its API working."""
    return {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "WANDB_MODE": "disabled",
        "SWANLAB_MODE": "disabled",
        "NEPTUNE_MODE": "debug",
        "CLEARML_OFFLINE_MODE": "1",
        "COMET_START_ONLINE": "0",
        "COMET_OFFLINE_DIRECTORY": str(scratch / "comet"),
        "MLFLOW_TRACKING_URI": (scratch / "mlflow").as_uri(),
        # From 3.13 a folder is refused without this. A database would need packages that mlflow-skinny lacks.
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }


def _on_loopback() -> dict[str, str]:
    """Keep ranks on loopback and on a free port, since a real training run may hold torchrun's usual one."""
    interface = "lo0" if sys.platform == "darwin" else "lo"
    variables = {
        "PET_MASTER_ADDR": "127.0.0.1",
        "PET_LOCAL_ADDR": "127.0.0.1",
        "PET_MASTER_PORT": str(_free_port()),
        "GLOO_SOCKET_IFNAME": interface,
        "NCCL_SOCKET_IFNAME": interface,
    }
    return variables | ({"MASTER_ADDR": "127.0.0.1"} if "MASTER_ADDR" in os.environ else {})


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
