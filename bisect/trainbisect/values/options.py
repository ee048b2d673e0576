"""What the user asked for. Each flag is declared here, on the field that holds its value.

commands/requests/flags.py says which commands take the flags of each class.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated

from trainbisect.base.errors import SetupError
from trainbisect.values.flags import (
    Amount,
    CommandWords,
    Count,
    ExistingFile,
    OutputFolder,
    Parameters,
    PathText,
    Share,
    Switch,
    Text,
    WorkloadKind,
)
from trainbisect.values.metric import Direction, Metric

DEFAULT_PACKAGE = "transformers"
UPSTREAM = "https://github.com/huggingface/transformers.git"

_BUILT_IN = (WorkloadKind.BUILT_IN,)
_COMMAND = (WorkloadKind.COMMAND,)
_USERS_CODE = (WorkloadKind.COMMAND, WorkloadKind.ASV_SUITE)

_ANY_PARAM = Parameters(
    "A parameter of the benchmark. Repeatable.", "NAME=VALUE", name="params", default=(), spelling="--param"
)
_USUAL_PARAMS = (
    Text(
        "cpu, cuda, xla-cpu or xla-gpu; or meta, to count what a step costs on a GPU with no GPU. For a command, cuda "
        "checks that it uses a GPU, and cpu lets a gate pass without one.  [default: cpu]",
        "DEVICE",
        name="device",
    ),
    Text("The GPU that --device meta pretends, such as a100, or none.  [default: h100]", "NAME", name="gpu"),
    Text("fp32, fp16 or bf16.  [default: the benchmark's first]", "PRECISION", name="precision"),
    Text("tiny or full.  [default: tiny]", "SIZE", name="size"),
    Text("The benchmark's model.", "NAME", name="model"),
    Text("torch, or ort for ONNX Runtime, where the benchmark has both.", "NAME", name="runtime"),
)
PARAMS_WITH_FLAGS = tuple(flag.name for flag in _USUAL_PARAMS)
_SWEPT_PARAMS = (
    Text("Repeatable.  [default: all that are here]", "DEVICE", name="device", default=()),
    Text("Repeatable, with --device meta.  [default: h100]", "NAME", name="gpu", default=()),
    Text("Repeatable.  [default: all]", "PRECISION", name="precision", default=()),
    Text("Repeatable.  [default: all, if it has any]", "NAME", name="model", default=()),
    replace(_ANY_PARAM, help="Repeatable.  [default: every value]"),
)
_DIRECTIONS = (
    Switch("Where the metric's name does not tell.", name="higher_is_better"),
    Switch("Where the metric's name does not tell.", name="lower_is_better"),
)


def param_words(params: Mapping[str, str]) -> list[str]:
    """The flags that give a benchmark these parameters."""
    pairs = (
        (f"--{name}", value) if name in PARAMS_WITH_FLAGS else ("--param", f"{name}={value}")
        for name, value in params.items()
    )
    return [word for pair in pairs for word in pair]


@dataclass(frozen=True)
class HistoryOptions:
    repo: Annotated[str | None, PathText("Use the commits of this git repository.", "PATH_OR_URL")] = None
    package: Annotated[str | None, Text("Use this package's PyPI releases.  [default: transformers]", "NAME")] = None
    good_env: Annotated[
        str | None, PathText("In place of revisions: a `pip freeze` file or a python that was good.", "PATH")
    ] = None
    bad_env: Annotated[str | None, PathText("The same, from after the upgrade.", "PATH")] = None

    @property
    def is_upgrade(self) -> bool:
        return self.good_env is not None or self.bad_env is not None


@dataclass(frozen=True)
class WorkloadOptions:
    bench: Annotated[
        str | None, Text("A benchmark of trainbisect.toml, or a built-in one. Or a command after --.", "NAME")
    ] = None
    asv: Annotated[str | None, Text("A benchmark of the project's own asv suite.", "NAME")] = None
    params: Annotated[Mapping[str, str], (_ANY_PARAM, *_USUAL_PARAMS)] = field(default_factory=dict)
    data: Annotated[Path | None, ExistingFile("A text file, for --size full.", only_for=_BUILT_IN)] = None
    max_steps: Annotated[int | None, Count("Train the benchmark for this many steps.", only_for=_BUILT_IN)] = None
    command: Annotated[tuple[str, ...], CommandWords("Your own command.", "[-- COMMAND...]", only_for=_COMMAND)] = ()
    stop_after_steps: Annotated[int | None, Count("End your command's training after N steps.", only_for=_COMMAND)] = (
        None
    )
    hold: Annotated[
        tuple[str, ...],
        PathText("Take this file or folder from the working tree at every revision.", "PATH", only_for=_COMMAND),
    ] = ()
    allow_write: Annotated[
        tuple[str, ...], PathText("Let runs really write there. Repeatable.", "PATH", only_for=_USERS_CODE)
    ] = ()
    allow_output_dir: Annotated[bool, Switch("--allow-write for your command's --output_dir.", only_for=_COMMAND)] = (
        False
    )
    allow_trackers: Annotated[
        bool, Switch("Let your command report to trackers, and push to the Hub.", only_for=_USERS_CODE)
    ] = False
    pattern: Annotated[
        tuple[str, ...],
        Text(
            r"Read its named groups from your command's output, as in 'took (?P<seconds>\S+)'. Repeatable.",
            "REGEX",
            only_for=_COMMAND,
        ),
    ] = ()
    metrics_file: Annotated[
        str | None, PathText("Read this JSON, JSON lines or CSV file after each run.", "PATH", only_for=_COMMAND)
    ] = None


@dataclass(frozen=True)
class EnvironmentOptions:
    index_url: Annotated[
        str | None, Text("A package index to use in place of the one that pip or uv is set to.", "URL")
    ] = None
    python: Annotated[str | None, PathText("Use this interpreter and its packages, and never change them.", "PATH")] = (
        None
    )
    requirements: Annotated[tuple[str, ...], Text("Add or pin a dependency.", "REQUIREMENT", spelling="--with")] = ()


@dataclass(frozen=True)
class RunOptions:
    cold: Annotated[bool, Switch("Take no shortcut: start every run afresh, run it to its end, and trace nothing.")] = (
        False
    )
    in_a_row: Annotated[bool, Switch("Time runs one after the other, and not in pairs that take turns.")] = False
    timeout: Annotated[float | None, Amount("The limit for one measurement.", "SECONDS")] = None
    jobs: Annotated[int | None, Count("Measure this many revisions at once, each on its own GPU or cores.")] = None
    ray: Annotated[str | None, Text("Measure on a Ray cluster; `local` starts one on loopback.", "ADDRESS")] = None
    fresh: Annotated[bool, Switch("Ignore the measurements in the journal.", affects_answer=False)] = False
    offline: Annotated[bool, Switch("Use only the cache, which `trainbisect prepare` fills.")] = False
    shortens_cold_runs: bool = False  # where `cold` is the tool's own choice, and not the user's

    @property
    def has_several_workers(self) -> bool:
        return (self.jobs or 1) > 1 or bool(self.ray)

    def require_one_worker(self, command: str) -> None:
        if self.has_several_workers:
            raise SetupError(f"{command} makes one run at a time, here", next_step="leave out --jobs and --ray")


@dataclass(frozen=True)
class VerdictOptions:
    metrics: Annotated[
        tuple[str, ...], Text("Repeatable.  [default: all that differ]", "NAME", spelling="--metric")
    ] = ()
    direction: Annotated[Direction | None, _DIRECTIONS] = None
    confidence: Annotated[float, Share("Stop when this sure.", "P", above=0.5)] = 0.99
    min_effect: Annotated[
        float | None,
        Share(
            "The smallest change worth finding, as 0.05 or 5%.  [default: what the noise allows, at most 5%]",
            "SHARE",
            shown_in_percent=True,
        ),
    ] = None
    max_measurements: Annotated[int | None, Count("Give up after this many runs.", least=2, affects_answer=False)] = (
        None  # each command has a default of its own
    )

    def directed(self, metric: Metric) -> Metric:
        """The user's direction overrides that of a metric which they named. For others it only fills a gap."""
        applies = self.metrics or metric.direction is Direction.UNKNOWN
        if not (self.direction and applies):
            return metric
        return replace(metric, direction=self.direction, direction_reason=f"--{self.direction.value}-is-better says so")


@dataclass(frozen=True)
class Options:
    history: HistoryOptions = HistoryOptions()
    workload: WorkloadOptions = field(default_factory=WorkloadOptions)
    environment: EnvironmentOptions = EnvironmentOptions()
    run: RunOptions = RunOptions()
    verdict: VerdictOptions = VerdictOptions()


@dataclass(frozen=True)
class FindRequest:
    good: str  # empty if none is known. These two are not used where the options name two environments
    bad: str
    options: Options
    hunks: Annotated[bool, Switch("Go on to the fewest hunks whose reversal restores the good value.")] = False
    explain: Annotated[
        bool, Switch("Leave out the runs that say why the culprit made the change.", affects_answer=False)
    ] = True
    explain_seconds: Annotated[
        float | None,
        Amount("The limit for those runs together.  [default: what the search took]", "SECONDS", affects_answer=False),
    ] = None
    max_hunk_runs: Annotated[
        int, Count("Give up narrowing a change to its hunks after this many runs.", affects_answer=False)
    ] = 100
    repro: Annotated[
        Path | None,
        OutputFolder(
            "Write a bug report here, and a script that needs no trainbisect. Implies --hunks.",
            "DIR",
            affects_answer=False,
        ),
    ] = None
    outlasts_interrupt: bool = False  # an interrupt then gives a record of what is known, in place of an exception


@dataclass(frozen=True)
class CompareRequest:
    base: str  # as in FindRequest
    head: str
    options: Options
    find: Annotated[bool, Switch("After a regression, go on to its culprit.", affects_answer=False)] = False
    accept: Annotated[
        tuple[str, ...], Text("A change in this metric, or to this held file, is intended. Repeatable.", "METRIC")
    ] = ()
    outlasts_interrupt: bool = False  # as in FindRequest


@dataclass(frozen=True)
class ExplainRequest:
    good: str
    bad: str
    options: Options
    profile: Annotated[bool, Switch("Compare only behaviour, and leave out the runs for time and memory.")] = True
    traces: Annotated[bool, Switch("GOOD and BAD are traces of torch.profiler, gzipped or not. Nothing is run.")] = (
        False
    )
    outlasts_interrupt: bool = False  # as in FindRequest


@dataclass(frozen=True)
class SweepRequest:
    spans: tuple[tuple[str, ...], ...]  # each is one revision, or the two ends of a range
    benches: Annotated[
        tuple[str, ...], Text("Such as mlm. Repeatable.", "NAME", name="bench", default=(), required=True)
    ]
    results: Annotated[Path, OutputFolder("Where the results go.", name="results", default="results")]
    options: Options
    params: Annotated[Mapping[str, Sequence[str]], _SWEPT_PARAMS] = field(default_factory=dict)
    steps: Annotated[int | None, Count("Take N evenly spaced commits of each range.")] = None
    find: Annotated[bool, Switch("Go on to bisect each new step, and keep the searches for the site.")] = False
    max_searches: Annotated[int, Count("With --find: leave further steps to the next call.")] = 5
