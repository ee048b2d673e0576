"""Runs repro.sh once, on a scratch copy and with the protection of any other run."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timezone
from pathlib import Path

from uv import find_uv_bin

from trainbisect.base.formatting import listed
from trainbisect.commands.repro.draft import Draft
from trainbisect.commands.repro.settings import secrets_apart
from trainbisect.config.folders import cache_folder
from trainbisect.config.installed import PROBE
from trainbisect.environments.uv import Uv
from trainbisect.indexes.settings import settings_for
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.runner.runner import Runner
from trainbisect.values.environment import Runtime
from trainbisect.values.measurement import Environment, Measurement
from trainbisect.values.metric import Metric
from trainbisect.values.options import Options
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.records.reproduction import FILES, RESULTS_HEADING, SCRIPT, Recipe
from trainbisect.values.revision import Project, Revision, Source
from trainbisect.values.workload import Launch, Workload
from trainbisect.workloads.guards import guard_variables, guard_watchers

_RESULTS = "results"  # the fact that holds what the script printed last
_LAST_BYTES = 2**16


@dataclass(frozen=True)
class ScriptOutcome:
    printed: tuple[str, ...] = ()
    fault: str = ""  # why its results cannot be trusted, or why it has none
    log: str | None = None


@dataclass(frozen=True)
class _ScriptRun(Workload):
    script: Path
    folder: Path
    variables: Mapping[str, str]
    wanted: tuple[str, ...] = ()

    @property
    def description(self) -> str:
        return SCRIPT

    @property
    def fingerprint(self) -> str:
        return SCRIPT

    @property
    def working_folder(self) -> Path:
        return self.folder

    def metric(self, name: str, unit: str = "") -> Metric:
        return Metric(name)

    def launch(self, runtime: Runtime, scratch: Path) -> Launch:
        large = (scratch / "tmp").resolve()
        own = {
            "PYTHONPATH": str(PROBE / "boot"),  # for the guards. Whoever gets the folder lacks the user's own
            "PYTHONPYCACHEPREFIX": str(large / "bytecode"),
            "UV_LINK_MODE": "symlink",  # hard links cannot leave the cache's mount, and a copy of torch is gigabytes
        }
        return Launch(
            ("sh", str(self.script), str(large)),
            variables={**self.variables, **own, **guard_variables(scratch, allow_trackers=False)},
            allow_write=(Path(self.variables["UV_CACHE_DIR"]),),
            user_folders=(Path.cwd(),),
            may_be_warm=False,
            watchers={"guards.refusals": {}, **guard_watchers(scratch, allow_trackers=False)},
        )

    def read(self, blank: Measurement, scratch: Path, output: Path, events: ProbeEvents) -> Measurement:
        with output.open("rb") as file:
            file.seek(max(0, output.stat().st_size - _LAST_BYTES))
            _, heading, results = file.read().decode(errors="replace").rpartition(f"{RESULTS_HEADING}\n")
        return replace(blank, facts={_RESULTS: results if heading else ""})


def run_script(contents: Path, draft: Draft, recipe: Recipe, options: Options) -> ScriptOutcome:
    cache = cache_folder()
    with scratch_folder(cache) as scratch:
        large = (scratch / "tmp").resolve()
        copy, empty = shutil.copytree(contents, large / "copy"), large / "empty"
        empty.mkdir()
        for name in recipe.missing_files:  # as the script asks its user to
            (copy / FILES / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / FILES / name).symlink_to(draft.originals[name])
        variables = _variables(options, _programs(large / "bin", draft))
        nothing = Source(Path(os.devnull), (), (), Project(None))
        # The script brings its own environments, which must not share what `datasets` has prepared.
        runtime = Runtime(Path(draft.pythons[0]), Environment("", "", {}), nothing)
        runtime = replace(runtime, environment_is_revision=True, has_revision=False)
        here = Revision(SCRIPT, datetime.now(timezone.utc), is_commit=False)
        runner = Runner(cache, empty, offline=options.run.offline)
        run, _ = runner.run(_ScriptRun(copy / SCRIPT, empty, variables), here, runtime, {})
    if run.failure:
        said = [line for line in run.failure.detail.splitlines() if line.lower().startswith(("error", "fatal", "  ×"))]
        return ScriptOutcome(
            fault=f"it failed ({said[0].strip(' ×') if said else run.failure.text})", log=run.failure.log
        )
    printed = tuple(run.facts[_RESULTS].splitlines())
    linked = {os.path.realpath(draft.originals[name]) for name in recipe.missing_files}
    theirs = (path for path in run.inputs if path in draft.originals.values() or Path(path).is_relative_to(Path.cwd()))
    if outside := [os.path.basename(path) for path in theirs if os.path.realpath(path) not in linked]:
        fault = f"the command read {listed(outside, most=3)} by a path that only this machine has; make that relative"
        return ScriptOutcome(printed, fault)
    return ScriptOutcome(printed)


def _programs(folder: Path, draft: Draft) -> Path:
    """uv, and the interpreters that the search found: uv does not look everywhere, and may be unable to download."""
    folder.mkdir()
    pythons = zip(draft.sides, draft.pythons, strict=True)
    programs = {f"python{side.python_version.rpartition('.')[0]}": python for side, python in pythons}
    for name, program in {**programs, "uv": find_uv_bin()}.items():
        (folder / name).symlink_to(program)
    return folder


def _variables(options: Options, programs: Path) -> dict[str, str]:
    """The script names no index and no secret, so it gets the user's in the way that its own user would give them."""
    for_uv = Uv(cache_folder(), settings_for(options)).variables()
    return {
        **{name: value for name, value in for_uv.items() if os.environ.get(name) != value},
        **secrets_apart(options.workload.command)[1],
        "UV_CACHE_DIR": os.path.abspath(for_uv["UV_CACHE_DIR"]),
        "UV_PYTHON_DOWNLOADS": "never",
        "PATH": os.pathsep.join([str(programs), *os.get_exec_path()]),
    }
