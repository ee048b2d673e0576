"""What a workload needs of its environment, and a revision that is ready to run in one."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

from trainbisect.values.measurement import Environment
from trainbisect.values.revision import Source

GPU_DEVICES = ("cuda", "xla-gpu")
XLA_DEVICES = ("xla-cpu", "xla-gpu")


@dataclass(frozen=True)
class EnvironmentSpec:
    """What the workload and the user add to each revision's own requirements."""

    requirements: tuple[str, ...] = ()
    # The revision's extras to install, beside those that training needs. None installs no extra at all.
    extras: tuple[str, ...] | None = ()
    device: str = "cpu"  # an XLA device needs torch_xla; otherwise the machine decides the build of torch
    not_before: date = date.min  # older dependencies cannot run the workload on this device
    python: str | None = None  # the user's own environment
    preferred_minors: tuple[int, ...] = ()  # of Python 3: those to try first, among the installed ones
    runs_here: bool = True  # or else on a cluster, whose GPUs may not be this machine's


@dataclass(frozen=True)
class Runtime:
    """A revision laid over an environment."""

    python: Path
    environment: Environment
    source: Source  # a compiled project has been built, so its import roots are those of the build
    extra_paths: tuple[Path, ...] = ()  # its metadata, and dependencies laid over the environment
    read_only: bool = False  # the environment is the user's own
    library_paths: tuple[Path, ...] = ()  # for the dynamic linker
    environment_is_revision: bool = False  # no package is under test, as when two environments are compared
    has_revision: bool = True  # False for a command that only runs as it is, and is no evidence about anything
