"""The user's own command as a workload."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import command_text
from trainbisect.values.counts import COUNTS, META, Counting
from trainbisect.values.environment import EnvironmentSpec, Runtime
from trainbisect.values.measurement import SEED, STEPS_TRAINED, WALL_SECONDS, Measurement
from trainbisect.values.metric import Direction, Failure, Metric, is_cost, metric_from_name
from trainbisect.values.probe_events import PROGRESS_FILE, STATUS_FILES, ProbeEvents, StepProgress
from trainbisect.values.workload import Launch, PlainCommand, Watchers, Workload
from trainbisect.workloads.command.checks import check_command
from trainbisect.workloads.command.held import state_of
from trainbisect.workloads.command.metrics import base_name, on_request, read_run
from trainbisect.workloads.command.outputs import output_folders, tracker_stores
from trainbisect.workloads.command.ranks import proved_ranks
from trainbisect.workloads.command.shell import script_text, start_of
from trainbisect.workloads.command.step_metrics import caveats, faults
from trainbisect.workloads.command.stopping import (
    as_cut_short,
    of_a_pilot,
    require_a_later_value,
    require_a_loop,
    require_steps,
)
from trainbisect.workloads.command.training_run import last_training
from trainbisect.workloads.explicit.metrics_file import MetricsFile
from trainbisect.workloads.explicit.pattern import compiled, matching_rows
from trainbisect.workloads.explicit.rows import FileRow
from trainbisect.workloads.guards import guard_variables, guard_watchers, paths_from

_Command = TypeVar("_Command", bound="Command")
_DEEPEST_SHELL_SCRIPT = 3
# PYTHONPATH is replaced, by something that names neither its old value nor the revision.
_HIDES_REVISION = re.compile(r"\bPYTHONPATH=(?!\S*(?:PYTHONPATH|TRAINBISECT_SOURCE))")


@dataclass(frozen=True)
class Command(Workload):
    argv: tuple[str, ...]
    folder: Path
    wanted: tuple[str, ...] = ()  # the metrics that were asked for
    stop_after_steps: int | None = None
    allow_output_dir: bool = False
    allow_trackers: bool = False
    seed: int = 0
    patterns: tuple[str, ...] = ()
    metrics_file: MetricsFile | None = None
    needs_gpu: bool = False
    allow_write: tuple[Path, ...] = ()
    hold: tuple[Path, ...] = ()
    cut_after: int | None = None  # steps: the tool's own limit, after which nothing else of the command is run
    is_pilot: bool = False
    counting: Counting | None = None
    seed_shift: int = 0

    @property
    def description(self) -> str:
        return command_text(self.argv)

    @property
    def fingerprint(self) -> str:
        # The files that it reads are checked for each measurement, as only a run can tell which they are.
        options = (self.stop_after_steps, self.allow_output_dir, self.allow_trackers, on_request(self.wanted))
        explicit = [(self.patterns, self.metrics_file and self.metrics_file.path)]
        further = [*explicit * bool(self.patterns or self.metrics_file), *["cuda"] * self.needs_gpu]
        # A run that only adds its counts is never recorded, and starts warm from the imports of the others.
        counts, gpu = sorted(filter(self._is_a_count, self.wanted)), self.counting and self.counting.gpu
        further += [repr((gpu, counts, counts == sorted(self.wanted)))] if counts or gpu else []
        return digest(
            self.argv, self.folder, options, *further, *self.allow_write, *[self._held_state] * bool(self.hold)
        )

    @cached_property
    def _held_state(self) -> str:
        return state_of(self.hold)

    @property
    def held(self) -> tuple[Path, ...]:
        return self.hold

    def named_paths(self) -> tuple[Path, ...]:
        return (self.folder, *self._files_named_deeply(self.argv))

    @property
    def working_folder(self) -> Path:
        return self.folder

    @property
    def required_device(self) -> str | None:
        return "cuda" if self.needs_gpu else None

    @property
    def uses_gpu(self) -> bool | None:
        return False if self.counting and self.counting.gpu else None

    @property
    def is_seeded(self) -> bool:
        return not self.counting and any("{seed}" in argument for argument in self.argv)

    @property
    def environment(self) -> EnvironmentSpec:
        """A command that starts with the path of a Python has chosen its environment."""
        program = self.argv[0]
        return EnvironmentSpec(python=program if re.fullmatch(r"[^{]*/python[\d.]*", program) else None)

    def with_seed(self, seed: int) -> "Command":
        return self if self.counting else replace(self, seed=seed)  # counts compare only on the same batches

    @property
    def has_seeds_to_shift(self) -> bool:
        return not (self.is_seeded or self.counting)

    def with_shifted_seeds(self, shift: int) -> "Command":
        return replace(self, seed_shift=shift)

    @property
    def may_be_shortened(self) -> bool:
        return not (self.stop_after_steps or self.counting)

    def counted(self: _Command, by_line: bool = False) -> _Command:
        counting = replace(self.counting or Counting(), by_line=by_line)
        return replace(self, counting=counting, seed=0, allow_trackers=False)

    def with_counting(self: _Command, pretended: Counting | None) -> _Command:
        """On a real device too, its runs only count if nothing else is wanted."""
        if pretended or (self.wanted and all(map(self._is_a_count, self.wanted))):
            return replace(self, counting=pretended).counted()
        return self

    def _is_a_count(self, name: str) -> bool:
        """A script that has the name of a count in its text may print a value of its own for it."""
        return name in COUNTS and (self.counting is not None or name not in self._words)

    @cached_property
    def _words(self) -> set[str]:
        scripts = (path for path in self._files_named_deeply(self.argv) if path.suffix in (".py", ".sh"))
        texts = [*self.argv, *self.patterns, *(path.read_text(errors="replace") for path in scripts)]
        return {word for text in texts for word in re.findall(r"\w+", text)}

    def as_pilot(self) -> "Command":
        return replace(self, is_pilot=True)

    def cut_short(self, steps: int) -> "Command":
        return replace(self, cut_after=min(steps, self.stop_after_steps or steps))

    def as_plain_command(self, runtime: Runtime, scratch: Path) -> PlainCommand:
        file, steps = self.metrics_file.path if self.metrics_file else None, self.cut_after or self.stop_after_steps
        patterns = tuple(compiled(each).pattern for each in self.patterns)
        return PlainCommand(self.argv, {}, patterns, file, steps, goes_on=not self._ends_with_its_training)

    def possible_files(self) -> list[str]:
        words = (word for argument in self.argv for word in (argument, argument.partition("=")[2], *argument.split()))
        return [word for word in dict.fromkeys(words) if word and "\0" not in word]

    def code_folders(self) -> set[Path]:
        scripts = (self.folder / word for word in self.possible_files() if word.endswith((".py", ".sh")))
        return {self.folder, *(script.parent if os.path.isfile(script) else script for script in scripts)}

    def relocated(self, copies: Mapping[str, Path], folder: Path) -> "Command":
        def moved(argument: str) -> str:
            flag, equals, value = ("", "", argument) if argument in copies else argument.partition("=")
            if value in copies:
                return f"{flag}{equals}{copies[value]}"
            return re.sub(r"\S+", lambda word: str(copies.get(word[0], word[0])), argument)

        return replace(self, argv=tuple(map(moved, self.argv)), folder=folder, hold=())

    def validate(self) -> None:
        check_command(self.argv, self.folder)
        for pattern in self.patterns:
            compiled(pattern)

    def refuse_several_workers(self) -> None:
        if self.metrics_file and any(map(self.metrics_file.lies_in, self.real_writes())):
            raise SetupError(
                f"runs that are made at once would all write {self.metrics_file.path}",
                next_step="leave it out of --allow-write, or leave out --jobs and --ray",
            )

    def metric(self, name: str, unit: str = "") -> Metric:
        if self._is_a_count(name) and (self.counting or name in self.wanted):
            return COUNTS[name]
        metric = replace(metric_from_name(base_name(name), unit), name=name)
        if name == STEPS_TRAINED:
            metric = replace(metric, direction=Direction.HIGHER_IS_BETTER, direction_reason="")
        if is_cost(metric) and name != WALL_SECONDS:
            metric = replace(metric, version=2)  # version 1 was a median or a last value, and counted shared memory
        # Two seeds can give one value by chance, as an accuracy often does, which would pass for an exact metric.
        return replace(metric, noisy=True) if self.is_seeded else metric

    def launch(self, runtime: Runtime, scratch: Path) -> Launch:
        if self.metrics_file:
            self.metrics_file.prepare(scratch)
        argv = self.argv
        for name, value in (
            ("{seed}", self.seed),
            ("{tmp}", (scratch / "tmp").resolve()),
            ("{source}", runtime.source.tree),
        ):
            argv = tuple(argument.replace(name, str(value)) for argument in argv)
        named = self._files_named_deeply(argv)
        scripts = [path for path in named if path.suffix == ".py"]
        # Where the project is installed too, a script that never showed its imports may have used that copy.
        own = [Path(name).stem for name in map(runtime.source.name_of, named) if name]
        follows = any(not runtime.environment.replaced or name in runtime.source.packages for name in own)
        return Launch(
            argv=argv,
            variables=guard_variables(scratch, self.allow_trackers),
            named_paths=tuple(dict.fromkeys([*named, *self._paths_in([*self.argv, *map(script_text, named)])])),
            allow_write=self.real_writes(),
            user_folders=tuple(dict.fromkeys([self.folder, *(script.parent for script in scripts)])),
            uses_tree=(follows or any(map(_mentions_tree, [*self.argv, *map(start_of, named)])))
            and not any(map(_HIDES_REVISION.search, [*argv, *map(script_text, named)])),
            has_fallbacks=any("||" in text for text in (*argv, *map(script_text, named))),
            watchers=self._watchers(scratch),
        )

    def read(self, blank: Measurement, scratch: Path, output: Path, events: ProbeEvents) -> Measurement:
        if self.is_pilot and (progress := StepProgress.read(scratch)) and progress.is_over:
            return of_a_pilot(blank, progress)
        training = last_training(events)
        is_cut = bool(self.cut_after and training and training.stopped)
        if self.stop_after_steps:
            require_a_loop(events)
        try:
            measurement = read_run(blank, output, training, self.wanted, lambda: self._rows(scratch, output, is_cut))
        except SetupError as error:  # which rules out this revision, and is an error only at an end of the range
            failure = Failure.unavailable(error.cause, error.next_step)
            return replace(blank, failure=replace(failure, detail="\n".join(error.details)))
        if training and is_cut:
            measurement = as_cut_short(measurement, training)
        elif training and training.stopped:
            require_steps(self.wanted, measurement.metrics, training)
            require_a_later_value(self.wanted, measurement, training)
        notes = [*measurement.notes, *(caveats(self.wanted, training, is_cut) if training else faults(events))]
        if (ranks := proved_ranks(events)) > 1:
            notes.append(f"Imports were checked in each of the {ranks} ranks.")
        seed = {SEED: str(self.seed)} if self.is_seeded else {}
        draws = {name: its for each in events.of_kind("draws") for name, its in each["checksums"].items()}
        return replace(measurement, notes=tuple(notes), facts={**measurement.facts, **seed}, draws=draws)

    def real_writes(self) -> tuple[Path, ...]:
        if self.counting:
            return ()
        # A folder that the script chooses itself is most likely in the one that it runs in.
        outputs = (output_folders(self.argv, self.folder) or ["."]) if self.allow_output_dir else []
        stores = tracker_stores() if self.allow_trackers else []
        return (*self.allow_write, *paths_from(self.folder, [*outputs, *stores]))

    def _rows(self, scratch: Path, output: Path, is_cut: bool) -> Iterator[FileRow]:
        sources = [partial(self.metrics_file.rows, scratch)] if self.metrics_file else []
        for rows in (*sources, *(partial(matching_rows, pattern, output) for pattern in self.patterns)):
            with suppress(*[SetupError] if is_cut else []):  # its values may come only at the end
                yield from rows()

    def _files_named_deeply(self, argv: Iterable[str]) -> tuple[Path, ...]:
        """No probe sees what a shell reads, so the files that its scripts name stand in for that."""
        named = self._files_named_in(argv)
        for _ in range(_DEEPEST_SHELL_SCRIPT):
            named = tuple(dict.fromkeys([*named, *self._files_named_in(map(script_text, named))]))
        return named

    def _files_named_in(self, texts: Iterable[str]) -> tuple[Path, ...]:
        return tuple(path for path in self._paths_in(texts) if os.path.isfile(path))

    def _paths_in(self, texts: Iterable[str]) -> list[Path]:
        words = [word for text in texts for word in (text, text.partition("=")[2], *re.split(r"[\s=;'\"<>]+", text))]
        return [
            *dict.fromkeys(Path(os.path.abspath(self.folder / word)) for word in words if word and "\0" not in word)
        ]

    @property
    def _ends_with_its_training(self) -> bool:
        is_about_evaluation = bool(self.wanted) and all(
            name.startswith("eval_") and is_cost(self.metric(name)) for name in self.wanted
        )
        return bool(self.cut_after) and not is_about_evaluation

    def _watchers(self, scratch: Path) -> Watchers:
        return {
            "exits": {"statuses": scratch / STATUS_FILES},
            "guards.refusals": {},
            **({"draws.watcher": {"shift": self.seed_shift}} if self.has_seeds_to_shift else {}),
            **guard_watchers(scratch, self.allow_trackers),
            "steps.watcher": {
                "stop_after_steps": self.cut_after or self.stop_after_steps,
                "ends_the_run": self._ends_with_its_training,
                "ends_if_long": self.is_pilot,
                "progress": scratch / PROGRESS_FILE,
            },
        }


def is_for_the_tool(name: str, params: Mapping[str, str]) -> bool:
    """Whether that parameter says where a command is to run, and so is not passed on to it."""
    devices = {"device": ("cuda", "cpu", META), "gpu": (META,)}
    return params.get("device") in devices.get(name, ())


def _mentions_tree(text: str) -> bool:
    return "{source}" in text or "TRAINBISECT_SOURCE" in text
