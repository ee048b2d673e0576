"""One run of a workload at one revision, and where it ran."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from trainbisect.base.formatting import listed
from trainbisect.values.launch import Launcher
from trainbisect.values.metric import Failure, FailureKind, Metric, Value, is_speed, is_varying_cost

WALL_SECONDS = "wall_seconds"
PEAK_MEMORY = "peak_memory_bytes"
PEAK_GPU_MEMORY = "peak_gpu_memory_bytes"
STEPS_TRAINED = "steps_trained"
NONFINITE_LOSSES = "nonfinite_losses"  # how many steps had one. Its samples are the first of those steps
STEP_SECONDS = "step_seconds"
SAMPLE_RATE = "samples_per_second"
MEAN_LOSS = "loss:mean"  # in a run that the tool cut short, its samples are the loss of each step
ALWAYS_MEASURED = (WALL_SECONDS, PEAK_MEMORY)
# Those two creep up with every module that is added. Beside a workload's own metrics, only a jump this large is news.
PROCESS_TOLERANCE = 0.25
SEED = "seed"  # the fact that holds a run's seed, where the workload takes one
BATCH_SIZE = "batch_size"  # the fact that holds the samples of a typical step, over all ranks
NAN_STEP = "nan_step"  # the fact that holds the first step whose loss is not finite
FAILED_METRICS = "failed_metrics"  # a fact: those that a benchmark gives as infinite, since measuring them failed


@dataclass(frozen=True)
class Machine:
    """Its class name and fields are part of every journal's file name: see experiment/replay.py."""

    name: str
    os: str
    arch: str
    cpu: str
    cores: int
    memory_bytes: int
    gpu: str | None = None
    gpu_driver: str | None = None


@dataclass(frozen=True)
class Environment:
    """An interpreter and its packages, without the revision under test."""

    key: str  # a digest of the interpreter and the packages
    python_version: str
    packages: Mapping[str, str]  # name to version
    laid_over: tuple[str, ...] = ()  # in the user's own environment: the packages that a revision refused
    replaced: tuple[str, ...] = ()  # there too: the project under test, whose installed copy no run uses

    def differences(self, other: "Environment") -> str:
        """Such as "torch 2.1 → 2.2". Packages that only one side has come last, and NVIDIA's many libraries too."""
        before, after = ({"Python": each.python_version, **each.packages} for each in (self, other))
        names = [name for name in {**before, **after} if before.get(name) != after.get(name)]
        names.sort(key=lambda name: (name not in before or name not in after, name.startswith("nvidia")))
        return listed((f"{name} {before.get(name, 'none')} → {after.get(name, 'none')}" for name in names), most=6)


@dataclass(frozen=True)
class WorkerId:
    """Where a worker runs. Workers that share a device are equal, and both fields are empty for the whole machine."""

    host: str = ""
    device: str = ""
    number: int = field(default=0, compare=False)  # its index among the executor's workers


@dataclass(frozen=True)
class TimingGroup:
    """The runs on one device in one call of the tool. A machine's speed drifts, so timings compare only within one."""

    call: str = ""  # a random name; empty for a revision that could not be run at all
    worker: WorkerId = WorkerId()
    crowded: bool = False  # other runs used the device meanwhile, so times and memory mean nothing
    launcher: Launcher = Launcher.COLD  # the runs of one may all be a little quicker than those of another
    partners: tuple[str, ...] = ()  # for a speed that was taken in turns: the reference, or the two that were compared


@dataclass(frozen=True)
class Hiding:
    """Asks for a run that lacks some of the user's files."""

    hidden: tuple[str, ...]  # files and folders
    loaded: tuple[str, ...]  # the files among and in them that other runs read
    timeout: float


@dataclass(frozen=True)
class PrintedLine:
    """One kind of line on which a log gives a name."""

    wording: int  # a checksum of its words before the number
    count: int
    value: float  # that the metric would have if the log ended with such a line
    # The epoch and the step that its first line names, and its last. Each is -1 where the line names none.
    first_place: tuple[int, int] = (-1, -1)
    last_place: tuple[int, int] = (-1, -1)


@dataclass(frozen=True)
class Observation:
    """What one run gave for one metric."""

    value: float
    unit: str = ""  # as the run gave it; a unit that is only declared is in Metric
    resolution: float | None = None  # what the last printed digit is worth: 0.01 for "1.50"
    samples: tuple[float, ...] = ()  # the raw timings that the value sums up
    by_name_only: bool = False  # judged only if the user names it: a setting, or a second name of another metric
    whole_name: str = ""  # what a short name stands for in this run: "train loss" for "loss"
    origin: str = ""  # the line, file or hook that it came from
    printed: bool = False  # the script gave it as a result: not as a setting, and not worked out by us
    lines: tuple[PrintedLine, ...] = ()  # the kind that was printed last comes last
    paced: bool = False  # the probe timed it over steady steps, so two runs can give it while they take turns

    def scaled_to(self, value: float) -> "Observation":
        return replace(self, value=value, samples=tuple(each * value / self.value for each in self.samples))


@dataclass(frozen=True)
class Stepping:
    """How a run's training steps went, by the host's clock and without its pauses."""

    steps: int  # each optimizer's update counts
    steady_steps: int  # those after the warm-up
    steady_seconds: float
    longest_seconds: float  # between two steps
    waited_seconds: float  # in the steady steps, for other threads and processes
    on_cpu: bool
    idle_seconds: float = 0.0  # for which it neither computed nor was ready to: the median of the steady steps


@dataclass(frozen=True)
class Partner:
    """The other run of a pair that took turns."""

    revision: str
    environment: str
    is_reference: bool  # many revisions are measured against it; otherwise these two are compared
    speeds: Mapping[str, tuple[float, float]]  # the raw values: the run's own, and its partner's
    # For the first of the pairs that compare two revisions: the partner's speeds, on the level of the run's own.
    mirrored: Mapping[str, float] = field(default_factory=dict)


def observed(values: Mapping[str, float]) -> dict[str, Observation]:
    """For metrics of which only the value is known."""
    return {name: Observation(value) for name, value in values.items()}


@dataclass(frozen=True)
class Measurement:
    """Its fields, and those of Observation, are the keys of stored data: renaming one needs a migration."""

    revision: str
    environment: str  # Environment.key; empty where none could be made
    metrics: Mapping[str, Observation]
    failure: Failure | None = None
    seconds: float = 0.0
    timing_group: TimingGroup = TimingGroup()
    run: int = 0  # counts the runs of its timing group
    facts: Mapping[str, str] = field(default_factory=dict)  # what is not a number, such as the matmul dtype
    notes: tuple[str, ...] = ()  # what a reader of these values must be told
    unread: Mapping[str, str] = field(default_factory=dict)  # names that were seen but have no value, and why
    from_script: bool = False  # the metrics were read from a user's script, and not given by a benchmark
    inputs: Mapping[str, str] = field(default_factory=dict)  # the user's files that it read, with their digests
    uncommitted: tuple[str, ...] = ()  # the revision's files that it read, where the user's own copy has edits
    written: tuple[str, ...] = ()  # the files that it replaced unread, and the text among its inputs that it changed
    remade: tuple[str, ...] = ()  # those that were hidden from it, and that it made
    # Where a coin chose between two revisions for this run: the other one's id, and the key of its environment.
    drawn_against: tuple[str, str] | None = None
    device: str = ""  # where it was seen to compute; empty for a run without torch
    missed_gpu: bool = False  # the machine has one, which its torch cannot use
    disturbances: tuple[str, ...] = ()  # what else happened on its GPU
    stopped_after: int | None = None  # the training steps after which it was ended, where it would have gone on
    planned_steps: int | None = None  # of the whole training, where that says so
    failed_by_step: int | None = None  # where it failed in training: a step that it did not get to
    stepping: Stepping | None = None  # where it made steady steps
    partner: Partner | None = None  # a pair is one measurement: that of the run in its first place
    draws: Mapping[str, int] = field(default_factory=dict)  # checksums of its random numbers, by what they served for

    @property
    def warm(self) -> bool:
        return self.timing_group.launcher is not Launcher.COLD

    @property
    def lacks_costs(self) -> bool:
        """Whether it was made in a way that cannot give every time and amount of memory."""
        return self.warm or self.partner is not None

    @property
    def paced(self) -> list[str]:
        """The names of the speeds that can be taken in turns."""
        return [name for name, each in self.metrics.items() if each.paced] if self.stepping else []

    @property
    def group_in_turns(self) -> TimingGroup:
        """The timing group of those speeds."""
        if (partner := self.partner) is None:
            return self.timing_group
        sides = [(partner.revision, partner.environment), (self.revision, self.environment)]
        partners = sorted(" ".join(side) for side in sides[: 1 if partner.is_reference else 2])
        return replace(self.timing_group, partners=tuple(partners))

    def has(self, metric: str) -> bool:
        return metric in self.metrics

    def value(self, metric: str) -> Value:
        """The number, or the failure that explains why there is none."""
        if self.failure is not None:
            return self.failure
        if not self.has(metric):
            return Failure(FailureKind.NO_METRIC, f"no {metric}", self.unread.get(metric, ""))
        return self.metrics[metric].value

    def samples(self, metric: str) -> tuple[float, ...]:
        return self.metrics[metric].samples if self.has(metric) else ()

    def unit(self, metric: str) -> str:
        return self.metrics[metric].unit if self.has(metric) else ""

    @property
    def printed(self) -> list[str]:
        """The names of the results that a user's script gave itself."""
        return [name for name, each in self.metrics.items() if each.printed]

    def with_unread(self, reasons: Mapping[str, str]) -> "Measurement":
        """A copy in which these metrics have no value, for these reasons."""
        metrics = {name: each for name, each in self.metrics.items() if name not in reasons}
        return replace(self, metrics=metrics, unread={**self.unread, **reasons})

    def without_origins(self) -> "Measurement":
        """An origin quotes the run's output, so it is long and may hold a secret."""
        metrics = {name: replace(each, origin="") if each.origin else each for name, each in self.metrics.items()}
        return replace(self, metrics=metrics)


def steps_of(runs: Iterable[Measurement]) -> int | None:
    """After how many steps the runs that could decide were ended. None if they were whole."""
    deciding = (run for run in runs if run.timing_group.launcher is not Launcher.FORKED)
    return max(filter(None, (run.stopped_after for run in deciding)), default=None)


def needs_cold_start(metric: Metric) -> bool:
    """Whether a warm run cannot give it: its process has neither the memory nor the age of a cold one."""
    return metric.name == WALL_SECONDS or (is_varying_cost(metric) and not is_speed(metric.name, metric.unit))
