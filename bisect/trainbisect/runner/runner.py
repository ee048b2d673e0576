"""Makes one measurement: a workload, at one revision, in a process of its own."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from trainbisect.base.codec import decode
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import redact
from trainbisect.config.gpus import first_gpu
from trainbisect.runner import probe, process
from trainbisect.runner.counting import counting_launch, read_counts, without_blame
from trainbisect.runner.device_use import with_device
from trainbisect.runner.devices import DeviceShare
from trainbisect.runner.failures import failure_of
from trainbisect.runner.gpu_faults import unless_the_gpus_fault
from trainbisect.runner.lost_exits import lost_exit
from trainbisect.runner.nvml import GpuWatch
from trainbisect.runner.protection import isolation
from trainbisect.runner.protection.denials import denials, raise_denial
from trainbisect.runner.protection.revision_files import noting_originals, with_revision
from trainbisect.runner.protection.scratch import scratch_folder
from trainbisect.runner.redacting import CREDENTIALS_WATCHER, failure_without_secrets, learn_secrets, without_secrets
from trainbisect.runner.run_files import RunFiles
from trainbisect.runner.turns import PairPlace
from trainbisect.runner.variables import OFFLINE, compile_caches, data_sharing, variables_for
from trainbisect.runner.warm.interpreter import CannotStartWarm
from trainbisect.runner.warm.starts import Start, WarmStarts
from trainbisect.values.environment import Runtime
from trainbisect.values.launch import Launcher, WarmStart
from trainbisect.values.measurement import (
    PEAK_GPU_MEMORY,
    PEAK_MEMORY,
    WALL_SECONDS,
    Hiding,
    Measurement,
    Stepping,
    TimingGroup,
    needs_cold_start,
    observed,
)
from trainbisect.values.metric import Failure, is_varying_cost
from trainbisect.values.probe_events import ProbeEvents, StepProgress
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Launch, Watchers, Workload
from trainbisect_probe.isolation.view import MOUNTS, View

# The end of a failed run's output is kept; that is where the error is.
_KEPT_LOG_BYTES = 2**20


@dataclass(frozen=True)
class Runner:
    cache: Path
    folder: Path  # where a workload runs, unless it has a folder of its own
    timeout: float | None = None
    warm_starts: WarmStarts | None = None  # None where no shortcut may be taken
    device: DeviceShare | None = None  # None for the whole machine
    stop: threading.Event | None = None
    offline: bool = False
    on_progress: Callable[[StepProgress], None] | None = None
    place: PairPlace | None = None  # where it is one of two that take turns

    def run(
        self,
        workload: Workload,
        revision: Revision,
        runtime: Runtime,
        watchers: Watchers,
        warm: WarmStart | None = None,
        hiding: Hiding | None = None,
    ) -> tuple[Measurement, ProbeEvents]:
        """`watchers` are added to the workload's own, and slow the run. `warm` may raise CannotStartWarm."""
        with self._launcher(workload, runtime, warm) as (scratch, start):
            running = workload.cut_short(warm.steps) if warm and warm.steps else workload
            launch = running.launch(runtime, scratch)
            place, is_alone = self.place, not (self.device or self.place)
            if not (watchers or hiding):
                watchers = {"steps.turns": place.options if place else {}}
                if self.warm_starts is not None and launch.may_be_warm and not (warm or place):
                    watchers = {**watchers, **self.warm_starts.watchers}
            own_gpu = self.device.gpu if self.device else None
            devices = {"devices": {"own_gpu": own_gpu, "has_gpu": first_gpu() is not None}}
            always = {**CREDENTIALS_WATCHER, **devices, **data_sharing(runtime, scratch)}
            launch = replace(launch, watchers={**always, **launch.watchers, **watchers})
            launch, counting = counting_launch(launch, workload, scratch), workload.counting
            folder = workload.working_folder or self.folder
            allowed = [] if hiding or counting else [*launch.allow_write, *isolation.allowed_by_variable()]
            view = self._view(launch, folder, runtime, scratch, allowed, hiding)
            view, source = with_revision(view, runtime.source, scratch)
            variables = self._variables(launch, revision, runtime, view, scratch)
            files = RunFiles(launch, view, source, started=(scratch / "probe.json").stat().st_mtime)
            cores = self.device.cores if self.device else ()
            output = scratch / "output.log"
            gpus = GpuWatch(own_gpu)
            memory_of = gpus.memory_of if PEAK_GPU_MEMORY in workload.wanted else None
            spec = process.ProcessSpec(
                launch.argv, variables, view, output, self.timeout, cores, self.stop, memory_of, self.on_progress
            )
            spec = replace(spec, on_pair_start=place.began if place else None)
            group = TimingGroup(launcher=warm.launcher if warm else Launcher.COLD)
            blank = Measurement(revision.id, runtime.environment.key, {}, timing_group=group)
            try:
                with noting_originals(view, source, is_alone and not warm) as originals:
                    ended = start(spec)
            finally:
                isolation.keep_new(view, allowed)
            events = learn_secrets(ProbeEvents.read(scratch), output, (folder, runtime.source.tree))
            blank = files.described(
                replace(blank, seconds=ended.seconds, stepping=_stepping(events)), events, originals
            )
            probe.raise_refusal(events)
            ended, tail = _as_it_really_ended(ended, events, output, launch)
            tail = tail.replace(view.copy, "")
            events = replace(events, output=tail)
            if hiding:
                refused = [path for path, _ in denials(view, tail, ended.code) if path in hiding.loaded]
                blank = replace(blank, remade=(*files.remade(hiding.loaded, events), *refused))
                failure = failure_of(ended, "", runtime.source, self.timeout)
                if failure or not blank.remade:  # its values are then of no use
                    return replace(blank, failure=failure), events
            else:
                # It may otherwise be another run that read the original.
                stale = [entry["path"] for entry in events.of_kind("stale_read")] if is_alone else []
                raise_denial(view, stale, tail, ended.code)
            read_failure = partial(failure_of, ended, source=runtime.source, timeout=self.timeout)
            if failure := failure_without_secrets(read_failure, tail[-(2**16) :], launch.argv):
                failure = unless_the_gpus_fault(failure, tail, {entry["pid"] for entry in events.entries}, gpus)
                failure = without_blame(failure) if counting else failure
                blank = _with_steps_of_a_failure(blank, events, scratch)
                return replace(blank, failure=self._logged(failure, revision, redact(tail, launch.argv))), events
            if counting:
                measurement = running.unavailable(blank, scratch) or read_counts(blank, counting.gpu, events)
            else:
                measurement = _with_process(running.read(blank, scratch, output, events), running, ended, events, gpus)
            measurement = without_secrets(measurement, launch.argv, workload.wanted)
            if measurement.failure is not None:
                return measurement, events
            measurement = replace(measurement, notes=(*measurement.notes, *probe.prove(events, runtime, launch)))
            if warm:
                return _what_a_warm_run_gives(measurement, workload, warm), events
            if self.warm_starts is not None:
                self.warm_starts.remember(workload, revision, events)
            return measurement, events

    def _view(
        self, launch: Launch, folder: Path, runtime: Runtime, scratch: Path, allowed: list[Path], hiding: Hiding | None
    ) -> View:
        # Without mounts, a shell could not build in the revision's tree. That is ours, and is restored for each run.
        has_mounts = isolation.protection(self.cache, folder) == MOUNTS
        tree = [runtime.source.tree] if runtime.source.tree.is_relative_to(self.cache) and not has_mounts else []
        named = [path for path in launch.named_paths if not path.is_relative_to(self.cache)]
        view = isolation.view_for(self.cache, folder, scratch, [*allowed, *tree], named)
        hidden = (Path(path).parent.resolve() / Path(path).name for path in (hiding.hidden if hiding else ()))
        return view.replaced(hidden=sorted(set(map(str, hidden))))

    def _variables(
        self, launch: Launch, revision: Revision, runtime: Runtime, view: View, scratch: Path
    ) -> dict[str, str]:
        variables = variables_for(runtime, scratch, self.cache) | compile_caches(revision, runtime, self.cache)
        variables |= launch.variables | probe.request(runtime, launch, view, scratch, self.cache)
        return variables | (OFFLINE if self.offline else {}) | (self.device.variables if self.device else {})

    @contextmanager
    def _launcher(self, workload: Workload, runtime: Runtime, warm: WarmStart | None) -> Iterator[tuple[Path, Start]]:
        if warm:
            if self.warm_starts is None:
                raise CannotStartWarm
            with self.warm_starts.launcher(workload, runtime, warm) as launcher:
                yield launcher
            return
        if self.warm_starts:  # their libraries may hold a lock, a port or memory that this run needs
            self.warm_starts.close()
        with scratch_folder(self.cache) as scratch:
            yield scratch, process.run

    def _logged(self, failure: Failure, revision: Revision, tail: str) -> Failure:
        log = self.cache / "logs" / f"{revision.label.replace(os.sep, '_')}-{uuid.uuid4().hex[:8]}.log"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.write_text(tail, encoding="utf-8")
        return replace(failure, log=str(log))


def _as_it_really_ended(
    ended: process.ProcessExit, events: ProbeEvents, output: Path, launch: Launch
) -> tuple[process.ProcessExit, str]:
    """With the end of its output."""
    if ended.lost_output:
        raise SetupError(
            f"a run's output could not be written: {ended.lost_output}",
            next_step="free some of the disk (`trainbisect clean`), raise `ulimit -f`, or set TRAINBISECT_CACHE",
        )
    progress, tail = StepProgress.read(output.parent), _tail(output)
    if progress and progress.is_over:
        return replace(ended, code=0, timed_out=False), tail
    if ended.code == 0 and (lost := lost_exit(events, output.parent, launch.has_fallbacks)):
        return replace(ended, code=lost.code), tail if lost.traceback in tail else tail + lost.traceback
    return ended, tail


def _stepping(events: ProbeEvents) -> Stepping | None:
    return next((decode(Stepping, each) for each in events.of_kind("stepping")[-1:] if each["steady_steps"]), None)


def _with_steps_of_a_failure(run: Measurement, events: ProbeEvents, scratch: Path) -> Measurement:
    stopped = (len(set(each["steps"])) for each in events.of_kind("training") if each["stopped"])
    progress = StepProgress.read(scratch)
    return replace(run, stopped_after=next(stopped, None), failed_by_step=progress.steps_at_most if progress else None)


def _what_a_warm_run_gives(run: Measurement, workload: Workload, start: WarmStart) -> Measurement:
    is_lost = needs_cold_start if start.timed else is_varying_cost
    names = [name for name in run.metrics if not is_lost(workload.metric(name, run.unit(name)))]
    if start.steps:
        names = [name for name in names if name in workload.wanted]
        run = replace(run, notes=(f"Runs that only steered ended after {start.steps} steps. The others were whole.",))
    return replace(run, metrics={name: run.metrics[name] for name in names})


def _with_process(
    run: Measurement, workload: Workload, ended: process.ProcessExit, events: ProbeEvents, gpus: GpuWatch
) -> Measurement:
    """Adds where it computed, and what every process has."""
    run = run if run.failure else with_device(run, events, gpus, workload.required_device)
    return run if run.failure else replace(run, metrics=observed(_always_measured(ended, events)) | dict(run.metrics))


def _always_measured(ended: process.ProcessExit, events: ProbeEvents) -> dict[str, float]:
    peaks = [ended.peak_memory_bytes, *(entry["peak_bytes"] for entry in events.of_kind("memory"))]
    metrics = {WALL_SECONDS: ended.seconds, PEAK_MEMORY: float(max(peaks))}
    if ended.peak_gpu_memory_bytes:
        metrics[PEAK_GPU_MEMORY] = float(ended.peak_gpu_memory_bytes)
    return metrics


def _tail(output: Path) -> str:
    with output.open("rb") as file:
        file.seek(max(0, output.stat().st_size - _KEPT_LOG_BYTES))
        return file.read().decode(errors="replace")
