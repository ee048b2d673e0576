"""The places that --allow-output-dir and --allow-trackers let a command write to."""

import os
from collections.abc import Sequence
from pathlib import Path

from trainbisect.workloads.command.shell import commands_of
from trainbisect_probe.guards.refusals import option_values

# Where trackers keep their records unless a variable says otherwise.
_STORES = ("mlruns", "mlflow.db", "swanlog", ".neptune", ".cometml-runs", ".aim")
_STORE_VARIABLES = ("MLFLOW_TRACKING_URI", "COMET_OFFLINE_DIRECTORY", "SWANLAB_LOG_DIR")


def output_folders(argv: Sequence[str], folder: Path) -> list[str]:
    """Each --output_dir of the command and its shell scripts, unless only a run can tell what it is."""
    values = (value for words in commands_of(argv, folder) for _, value in option_values(words, ["--output_dir"]))
    return [value for value in map(os.path.expandvars, values) if not {"$", "`"} & set(value)]


def tracker_stores() -> list[str]:
    chosen = [os.environ.get(name, "").removeprefix("sqlite:///").removeprefix("file://") for name in _STORE_VARIABLES]
    wandb = os.path.join(os.environ.get("WANDB_DIR", ""), "wandb")
    return [*_STORES, wandb, *(each for each in chosen if each and "://" not in each)]
