"""What is measured: a suite benchmark, or the user's own command."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.runtime import Runtime

WALL_SECONDS = "wall_seconds"
PEAK_MEMORY = "peak_memory_bytes"
PEAK_GPU_MEMORY = "peak_gpu_memory_bytes"
ALWAYS_MEASURED = (WALL_SECONDS, PEAK_MEMORY)

# Modules of the probe, each with the options for its `start(options, report)`.
Watchers = Mapping[str, Mapping[str, object]]


@dataclass(frozen=True)
class Launch:
    argv: tuple[str, ...]
    variables: dict[str, str] = field(default_factory=dict)
    named_files: tuple[Path, ...] = ()  # the user's files that the arguments name
    user_folders: tuple[Path, ...] = ()  # where it may read more of the user's files
    uses_tree: bool = False  # it reads the revision's files by path, and so need not import the package
    tests_environment: bool = False  # the revision is the environment itself, and not a package
    watchers: Watchers = field(default_factory=dict)


class Workload(Protocol):
    @property
    def description(self) -> str: ...

    @property
    def fingerprint(self) -> str:
        """Differs between two workloads whose values must not be mixed."""

    def metric(self, name: str) -> Metric: ...

    def launch(self, runtime: Runtime, scratch: Path) -> Launch:
        """`scratch` is this run's own folder. Its subfolder `tmp` belongs to the workload."""

    def read(self, blank: Measurement, scratch: Path, output: Path, events: ProbeEvents) -> Measurement:
        """Fill in what a run that ended well has to tell."""
