"""The interface of a workload, one of the three plug-in points."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from trainbisect.values.counts import Counting
from trainbisect.values.environment import EnvironmentSpec, Runtime
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.options import PARAMS_WITH_FLAGS
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.revision import Source

# Modules of the probe, each with the options for its `start(options, report)`.
Watchers = Mapping[str, Mapping[str, object]]


@dataclass(frozen=True)
class Launch:
    """How to start one run."""

    argv: tuple[str, ...]
    variables: dict[str, str] = field(default_factory=dict)
    named_paths: tuple[Path, ...] = ()  # what the arguments name, or would name if it existed
    allow_write: tuple[Path, ...] = ()  # where the user lets its writes through
    user_folders: tuple[Path, ...] = ()  # where every file is the user's; none, if no file is to be watched
    uses_tree: bool = False  # it reads the revision's files by path, and so need not import the package
    may_be_warm: bool = True
    has_fallbacks: bool = False  # its shell code has `||`, and so may run a script that failed again, in another way
    watchers: Watchers = field(default_factory=dict)
    # For the error of a run that never imports the revision: its name there, and the next step.
    called: str = "the command"
    if_unused: str = "import it in the script, name the project with --package or --repo, or use {source}"


@dataclass(frozen=True)
class PlainCommand:
    """A workload as a command that someone without the tool can run."""

    argv: tuple[str, ...]  # with {seed}, {tmp} and {source} left in
    files: Mapping[str, str] = field(default_factory=dict)  # the tool's own, which it needs in its folder: name to text
    patterns: tuple[str, ...] = ()  # as for --pattern
    metrics_file: str | None = None
    steps: int | None = None  # after which its training is ended
    goes_on: bool = False  # a Trainer then only stops training, and the rest of the script runs


@dataclass(frozen=True)
class Configuration:
    """A benchmark with a value for each of its parameters. Its results over history are one series for each metric."""

    bench: str
    params: Mapping[str, str] = field(hash=False)

    def __str__(self) -> str:
        names = sorted(self.params, key=lambda name: name != "model")  # the model says what it is, so it comes first
        words = (f"{name}=" * (name not in PARAMS_WITH_FLAGS) + self.params[name] for name in names)
        return ", ".join([self.bench, *words])


class Workload(ABC):
    """What is measured. It must be immutable and picklable, since it is sent to the nodes of a cluster."""

    wanted: tuple[str, ...]  # the metrics that the user named or declared; empty for all of them
    counting: Counting | None = None  # where its runs only count. They write to no real file, and `read` is not called

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Differs between two workloads whose values must not be mixed. It is part of the journal's file name."""

    @abstractmethod
    def metric(self, name: str, unit: str = "") -> Metric:
        """`unit` is the one that a run gave with the value."""

    @abstractmethod
    def launch(self, runtime: Runtime, scratch: Path) -> Launch:
        """`scratch` is this run's own folder. Its `tmp` belongs to the workload."""

    @abstractmethod
    def read(self, blank: Measurement, scratch: Path, output: Path, events: ProbeEvents) -> Measurement:
        """Add the metrics of a run that exited with 0.

        `output` holds all that it printed. What it wrote to /a/b is in `scratch`, as copy/a/b.
        """

    def unavailable(self, blank: Measurement, scratch: Path) -> Measurement | None:
        """The failed run, where the workload itself said that it cannot run here."""
        return None

    @property
    def configuration(self) -> Configuration | None:
        """For a benchmark, its name and parameters."""
        return None

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """Those that are known before any run."""
        return ()

    @property
    def environment(self) -> EnvironmentSpec:
        return EnvironmentSpec()

    @property
    def pins(self) -> tuple[str, ...]:
        """Requirements that count as if --with gave them, unless it names the same package."""
        return ()

    @property
    def resolved_pins(self) -> tuple[str, ...]:
        """Like `pins`, but only for an environment that is resolved: --python takes their place."""
        return ()

    @property
    def working_folder(self) -> Path | None:
        """None for the current one."""
        return None

    def named_paths(self) -> Sequence[Path]:
        """For a user's command: its folder, and what its words and shell scripts name. Tracked files there follow."""
        return ()

    @property
    def held(self) -> Sequence[Path]:
        """The files and folders that the user wants from the working tree at every revision."""
        return ()

    @property
    def held_by_default(self) -> Collection[Path]:
        """Further files that do not follow the revision, though the user never said so."""
        return ()

    @property
    def declared_in(self) -> Path | None:
        """The user's file that says what it runs and how that is judged."""
        return None

    def is_redeclared(self, old: str, new: str) -> bool:
        """Whether these two texts of that file both declare it, and not alike."""
        return False

    @property
    def uses_gpu(self) -> bool | None:
        """None where only a run can tell."""
        return None

    @property
    def required_device(self) -> str | None:
        """A run that computes anywhere else is no measurement. None for a workload that checks that by itself."""
        return None

    @property
    def ignores_start_up(self) -> bool:
        """Whether start-up is known to have no part in its values. Only then may warm runs show "no change"."""
        return False

    @property
    def is_seeded(self) -> bool:
        """Whether each run must be given another seed, through `with_seed`."""
        return False

    def with_seed(self, seed: int) -> "Workload":
        return self

    @property
    def has_seeds_to_shift(self) -> bool:
        """Whether it sets its own seeds, if any, which `with_shifted_seeds` changes from inside the run."""
        return False

    def with_shifted_seeds(self, shift: int) -> "Workload":
        return self

    def settled_by(self, measurement: Measurement) -> "Workload":
        """The workload for all further runs, if this one made a choice that they must share."""
        return self

    def in_full(self) -> "Workload":
        """The same workload, if it would otherwise stop as soon as it has the wanted metrics."""
        return self

    @property
    def may_be_shortened(self) -> bool:
        """Whether `cut_short` leaves the steps before the cut as they were, so that such runs can decide a search."""
        return False

    def real_writes(self) -> Sequence[Path]:
        """Where the user lets its writes through."""
        return ()

    def counted(self, by_line: bool = False) -> "Workload | None":
        """The same workload as a run that only counts, if it can be one."""
        return None

    def as_plain_command(self, runtime: Runtime, scratch: Path) -> PlainCommand | None:
        """For `find --repro`. None if only the tool can run it."""
        return None

    def as_pilot(self) -> "Workload":
        """The same workload, ended as soon as its training proves to be long. It then gives only its pace."""
        return self

    def cut_short(self, steps: int) -> "Workload":
        """The same workload, ended after so many training steps if it can be."""
        return self

    @property
    def chosen_params(self) -> Mapping[str, str]:
        """The parameters that have several values, of which the user named none, with the one that was taken."""
        return {}

    def how_to_correct(self, wrong: str, right: str) -> str:
        """The next step, where a wanted metric does not exist and another may be meant."""
        return f"--metric {right}"

    def refuse_as_gate(self) -> None:
        """Raise SetupError if a wanted metric must not decide a gate."""

    def refuse_several_workers(self) -> None:
        """Raise SetupError if two of its runs cannot be made at once."""

    def refuse_source(self, source: Source) -> None:
        """Raise SetupError if it is plain, without a run, that no change to this project can move a metric."""

    def possible_files(self) -> Sequence[str]:
        """The words that may be paths of the user's files, which a run on another host then needs."""
        return ()

    def code_folders(self) -> Collection[Path]:
        """The folders whose scripts and packages a run on another host needs."""
        return ()

    def relocated(self, copies: Mapping[str, Path], folder: Path) -> "Workload":
        """The workload on another host, with these copies in place of absolute paths, to run in `folder`."""
        return self
