"""The variables and the probe's guards that keep a user's code off their trackers and the Hub, and on this machine."""

import os
import socket
import sys
from collections.abc import Iterable
from pathlib import Path

from trainbisect.values.workload import Watchers

# A remote helper (see gitremote-helpers in git's manual) that has no branches, and answers "ok" to every push.
_ACCEPT_PUSHES = (
    "!accept() { while read -r command refs; do case $command in"
    " capabilities) echo push; echo;; list) echo;; push) echo ok ${refs#*:}; pushed=yes;;"
    " *) test $pushed || break; echo; pushed=;; esac; done; }; accept"
)


def guard_variables(scratch: Path, allow_trackers: bool) -> dict[str, str]:
    always = _on_loopback()
    return always if allow_trackers else always | _without_trackers(scratch) | _without_git_pushes()


def guard_watchers(scratch: Path, allow_trackers: bool) -> Watchers:
    always: Watchers = {"guards.ranks": {}}
    if allow_trackers:
        return always
    return {**always, "guards.hub": {}, "guards.trackers": {"variables": _without_trackers(scratch)}}


def paths_from(folder: Path, names: Iterable[str]) -> tuple[Path, ...]:
    """For --allow-write and --hold, which are given from the working folder."""
    return tuple(Path(os.path.abspath(folder / os.path.expanduser(name))) for name in names)


def _without_trackers(scratch: Path) -> dict[str, str]:
    """For scripts that call a tracker themselves. Each of these leaves its API working."""
    return {
        "HF_HUB_DISABLE_TELEMETRY": "1",
        "WANDB_MODE": "disabled",
        "WANDB_ERROR_REPORTING": "false",
        "SWANLAB_MODE": "disabled",
        "NEPTUNE_MODE": "debug",
        "CLEARML_OFFLINE_MODE": "1",
        "COMET_START_ONLINE": "0",
        "COMET_AUTO_LOG_DISABLE": "1",  # an offline experiment would still ask which cloud it runs in
        "COMET_ERROR_TRACKING_ENABLE": "false",
        "COMET_OFFLINE_DIRECTORY": str(scratch / "comet"),
        "MLFLOW_TRACKING_URI": (scratch / "mlflow").as_uri(),
        # From 3.13 a folder is refused without this. A database would need packages that mlflow-skinny lacks.
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_DISABLE_TELEMETRY": "true",
    }


def _without_git_pushes() -> dict[str, str]:
    """A repository on the Hub is a git remote too, and huggingface_hub's `Repository` pushes to it with git."""
    settings = [
        f"alias.remote-trainbisect={_ACCEPT_PUSHES}",
        # Every address, since one that holds a token does not start with its host. The longest match wins.
        "url.trainbisect::.pushInsteadOf=",
        *(f"url.{local}.pushInsteadOf={local}" for local in ("/", ".", "file://")),
    ]
    # This is how git hands on `git -c`. GIT_CONFIG_COUNT would be ignored by a git older than 2.31.
    given = os.environ.get("GIT_CONFIG_PARAMETERS", "")
    parameters = " ".join([given, *(f"'{setting}'" for setting in settings)]).strip()
    return {"GIT_CONFIG_PARAMETERS": parameters, "GIT_LFS_SKIP_PUSH": "1"}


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
