"""Refuses, before anything is installed or run, what can be seen to be wrong with a user's command."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.workloads.command.shell import commands_of, start_of
from trainbisect_probe.guards import refusals

_MACHINES = re.compile(r"""^[\s{]*["']?num_machines["']?\s*:\s*["']?(\d+)""", re.MULTILINE)


def check_command(argv: Sequence[str], folder: Path) -> None:
    """Words that a shell only works out as it runs are checked later, by the probe."""
    for words in commands_of(argv, folder):
        if refusal := refusals.launcher_refusal(words) or _configured_machines(words, folder):
            raise SetupError(refusal.cause, refusal.detail, next_step=refusal.next_step)


def _configured_machines(words: Sequence[str], folder: Path) -> refusals.Refusal | None:
    """Refuse several machines in accelerate's configuration file, which supplies what its arguments leave out."""
    launches = "accelerate" in map(os.path.basename, words) and "launch" in words
    if not launches or any(refusals.option_values(words, ["--num_machines"])):
        return None
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    default = os.path.expanduser(Path(home, "accelerate", "default_config.yaml"))
    name = next((value for _, value in refusals.option_values(words, ["--config_file"])), default)
    machines = _MACHINES.search(start_of(folder / name))
    return (
        refusals.several_machines(f"num_machines is {machines[1]} in {name}")
        if machines and int(machines[1]) > 1
        else None
    )
