"""Plans a reproduction while the search's experiment is still open, and gathers its files."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trainbisect.base.errors import reason_of
from trainbisect.base.removal import remove
from trainbisect.commands.next_search import most_important
from trainbisect.commands.repro.copying import PROJECTS_FILES, copy_files
from trainbisect.commands.repro.draft import CONTENTS, Draft, NoScript, draft_folder, save_draft
from trainbisect.commands.repro.pins import PinnedSide, pinned_side
from trainbisect.commands.repro.reading import reading_options
from trainbisect.commands.repro.settings import secrets_apart, variables_to_set
from trainbisect.commands.repro.users_files import UsersFiles
from trainbisect.config.folders import cache_folder
from trainbisect.environments.uv import Uv
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair, PairOf
from trainbisect.experiment.selector import Side
from trainbisect.indexes.settings import settings_for
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.values.counts import COUNTS
from trainbisect.values.environment import Runtime
from trainbisect.values.measurement import WALL_SECONDS, Measurement
from trainbisect.values.metric import Failure, is_number
from trainbisect.values.options import Options
from trainbisect.values.records.reproduction import FILES, SIDES, SOURCES, LeftOut, Recipe
from trainbisect.values.records.search import Change, SearchRecord
from trainbisect.values.workload import PlainCommand

_NOISY_RUNS = 3  # so that the middle one is neither the first, which compiles bytecode, nor a chance outlier
_FAILURES_EXPECTED, _MOST_RUNS = 3, 30  # where only some runs fail: then all of them pass one time in twenty


def draft_reproduction(
    experiment: Experiment, options: Options, record: SearchRecord, pair_of: PairOf, drafts: Path
) -> None:
    """For the most important culprit. Whatever goes wrong here must not cost a verdict that may have taken hours."""
    change = most_important(each for each in record.changes if each.culprit)
    if change is None or change.culprit is None or experiment.budget.interrupted:
        return
    culprit, draft = change.culprit, Draft()
    folder = draft_folder(drafts, culprit)
    with experiment.budget.until_interrupted():
        try:
            remove(folder)
            (folder / CONTENTS).mkdir(parents=True)
            drafter = _Drafter(experiment, options, pair_of(culprit), folder / CONTENTS)
            draft = Draft(tuple(side.recipe for side in drafter.sides))
            draft = drafter.with_recipe(draft, change, record)
        except Exception as error:
            draft = replace(draft, why_no_script=reason_of(error))
        with suppress(OSError):
            save_draft(folder, draft)


class _Drafter:
    def __init__(self, experiment: Experiment, options: Options, pair: Pair, contents: Path) -> None:
        self._experiment, self._options, self._pair, self._contents = experiment, options, pair, contents
        self._workload = experiment.workload
        self._observations: dict[str, Measurement] = {}
        uv = Uv(cache_folder(), settings_for(options))
        self._runtimes: list[Runtime] = []
        self.sides: list[PinnedSide] = []
        for side in pair:
            self._runtimes.append(experiment.runtime_of(side))
            self.sides.append(pinned_side(side, self._runtimes[-1], uv))

    def with_recipe(self, draft: Draft, change: Change, record: SearchRecord) -> Draft:
        command, runtime = self._command(change.metric), self._runtimes[-1]
        runs = [run for run in record.measurements if run.revision in {side.revision.id for side in self._pair}]
        commits = [side.revision for side in self._pair if side.revision.is_commit]
        can_ask = commits and not self._options.run.offline
        repository = self._experiment.history.public_url(commits) if can_ask else None
        left_out = self._copy_sources(command) if commits and repository is None else []
        metric, measuring, watches_steps = self._measuring(change, runs, command)

        files = UsersFiles(self._workload, command, runs, runtime, self.sides[-1].code_folders)
        missing = files.copy_to(self._contents / FILES)
        if "--file" in measuring:
            measuring[measuring.index("--file") + 1] = files.layout.moved(str(command.metrics_file))
        words, secrets = secrets_apart(command.argv)
        variables, unset = variables_to_set([*command.argv, *files.code()], files.moved_if_read)
        left_out += [replace(each, name=f"{FILES}/{each.name}") for each in missing]
        left_out += [*(LeftOut(f"${name}", "it is a secret in the command") for name in secrets), *unset]
        left_out += [each for side in self.sides for each in side.left_out]
        recipe = Recipe(
            good=draft.sides[0],
            bad=draft.sides[1],
            metric=metric,
            command=tuple(map(files.layout.moved, words)),
            measuring=tuple(measuring),
            runs=_runs_needed(change, record),
            watches_steps=watches_steps or bool(command.steps),
            start=files.start,
            folders=files.folders,
            project=files.project if commits else None,
            repository=repository,
            python_path=files.python_path,
            variables=variables,
            needs_libpython=bool(runtime.library_paths),
            missing_files=tuple(each.name for each in missing),
            left_out=tuple(dict.fromkeys(left_out)),
            shown_script=next((name for name in files.scripts if (self._contents / FILES / name).is_file()), None),
        )
        originals = {name: str(path) for name, path in files.originals.items()}
        pythons = tuple(str(each.python.resolve()) for each in self._runtimes)
        return replace(draft, recipe=recipe, originals=originals, pythons=pythons)

    def _command(self, metric: str) -> PlainCommand:
        workload, steps = self._workload, self._experiment.steps
        if workload.counting or workload.metric(metric) is COUNTS.get(metric):
            raise NoScript(
                f"{metric} is counted by trainbisect itself; search for the time or the memory that it costs"
            )
        with scratch_folder(cache_folder()) as scratch:
            command = (workload.cut_short(steps) if steps else workload).as_plain_command(self._runtimes[-1], scratch)
        if command is None:
            raise NoScript("only trainbisect can run this benchmark; put its code in a script, and search with that")
        return command

    def _measuring(
        self, change: Change, runs: Sequence[Measurement], command: PlainCommand
    ) -> tuple[str, list[str], bool]:
        """The metric that the script prints, the options of measure.py, and whether it must watch the steps."""
        limits = {"--steps": command.steps, "--timeout": self._options.run.timeout}
        options = [word for flag, value in limits.items() if value for word in (flag, f"{value:.12g}")]
        options += ["--go-on"] if command.steps and command.goes_on else []
        if any(isinstance(value, Failure) and value.is_evidence for value in change.values):
            return WALL_SECONDS, options, False  # an error is about no metric, and this one shows that a run ended well
        side = self._pair.before if is_number(change.before) or isinstance(change.after, Failure) else self._pair.after
        run = next(run for run in reversed(runs) if run.has(change.metric))
        reading, watches_steps = reading_options(change.metric, run, command, lambda: self._observed(side))
        return change.metric, [*reading, *options], watches_steps

    def _observed(self, side: Side) -> Measurement:
        if side.revision.id not in self._observations:
            self._experiment.observer.say(f"running {side.revision.label} again, to see what a reproduction needs")
            self._observations[side.revision.id] = self._experiment.observe(side, {})[0]
        return self._observations[side.revision.id]

    def _copy_sources(self, command: PlainCommand) -> list[LeftOut]:
        """Only the files that either side's run reads, since the rest of a private project is nobody's business."""
        experiment, read, left_out = self._experiment, set[str](), []
        earlier, experiment.uncommitted = (
            experiment.uncommitted,
            [n for r in self._runtimes for n in r.source.commit.files],
        )
        try:
            for side in self._pair:
                read.update(self._observed(side).uncommitted)
        finally:
            experiment.uncommitted = earlier
        for name, side, pinned in zip(SIDES, self._pair, self.sides, strict=True):
            source = experiment.source_of(side.revision)
            # No run shows what a build reads.
            wanted = source.commit.files.keys() if pinned.recipe.builds else read & source.commit.files.keys()
            files = {f"{SOURCES}/{name}/{each}": source.tree / each for each in wanted}
            left_out += copy_files(files, self._contents, PROJECTS_FILES, command.argv)
        return left_out


def _runs_needed(change: Change, record: SearchRecord) -> int:
    if change.failures:
        rate = max(each.rate for each in change.failures)
        return min(_MOST_RUNS, math.ceil(_FAILURES_EXPECTED / rate))
    outcome = next(each for each in record.outcomes if each.metric.name == change.metric)
    return _NOISY_RUNS if all(map(is_number, change.values)) and (outcome.noise or outcome.metric.noisy) else 1
