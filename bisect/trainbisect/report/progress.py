"""Progress on stderr: a line for each run, and what is in flight, live on a terminal and now and then in a log."""

import threading
import time
from collections.abc import Sequence
from types import TracebackType

from rich.console import Console
from rich.text import Text

from trainbisect.base.formatting import counted, duration_text
from trainbisect.base.redaction import redact
from trainbisect.base.text import printable
from trainbisect.report.explain.wording import findings
from trainbisect.report.values import change_to_text, to_text
from trainbisect.report.wording import revision_name
from trainbisect.values.measurement import ALWAYS_MEASURED, STEPS_TRAINED, Measurement
from trainbisect.values.probe_events import StepProgress
from trainbisect.values.progress import Observer, Progress
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.search import Change
from trainbisect.values.revision import Revision

_MOST_METRICS_SHOWN = 3
_BAR_WIDTH = 20


class ProgressDisplay(Observer):
    def __init__(self, seconds_between_lines: float = 30.0) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        # Slow on purpose: drawing takes time from the run that is being timed.
        self._status = self._console.status("", refresh_per_second=2, speed=0.2)
        self._interval = 1.0 if self._console.is_terminal else seconds_between_lines
        self._ticker, self._done = threading.Thread(target=self._tick, daemon=True), threading.Event()
        self._metrics: Sequence[str] = ()
        self._stage = ""
        self._estimated = False
        self._runs = 0
        self._findings: set[tuple[str, str]] = set()  # those that have been shown, each with its revision
        self._seconds: list[float] = []  # of the runs that are as long as the latest
        self._stopped_after: int | None = None
        self._whole_steps: int | None = None  # of the latest whole run
        self._begin("starting")

    def __enter__(self) -> "ProgressDisplay":
        if self._console.is_terminal:
            self._status.start()
        self._ticker.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._done.set()
        self._ticker.join()
        if self._console.is_terminal:
            self._status.stop()

    def say(self, message: str) -> None:
        """A message starts another stage, so the estimate for the last one no longer holds."""
        self._stage, self._estimated = "", False
        self._print(message)
        self._begin(message)

    def _print(self, message: str) -> None:
        self._console.print(Text(printable(redact(message))))

    def _begin(self, activity: str) -> None:
        self._activity = printable(redact(activity))
        self._began = self._last_shown = time.monotonic()
        self._progress: StepProgress | None = None
        self._status.update("")

    def _tick(self) -> None:
        while not self._done.wait(max(0.0, self._last_shown + self._interval - time.monotonic())):
            if time.monotonic() >= self._last_shown + self._interval:
                self._last_shown = time.monotonic()
                if self._console.is_terminal:
                    self._status.update(Text(f"{self._in_flight()}  {self._stage}", no_wrap=True, overflow="ellipsis"))
                else:
                    self._console.print(Text(f"      {self._in_flight()}"))

    def _in_flight(self) -> str:
        progress, so_far = self._progress, f"{duration_text(time.monotonic() - self._began)} so far"
        if progress is None:
            return f"{self._activity}: {so_far}"
        total = min(filter(None, (progress.total or self._whole_steps, progress.limit)), default=0)
        if total < progress.steps:
            return f"{self._activity}: step {progress.steps:,}, {so_far}"
        done = _BAR_WIDTH * progress.steps // total
        bar = f"{'━' * done}{'─' * (_BAR_WIDTH - done)} " if self._console.is_terminal else ""
        left = (total - progress.steps) * (progress.step_seconds or 0)
        time_left = f"{duration_text(left)} left" if left else so_far
        return f"{self._activity}: {bar}step {progress.steps:,} of {total:,}, {time_left}"

    def watching(self, metrics: Sequence[str]) -> None:
        self._metrics = metrics

    def searching(self, metric: str, progress: Progress) -> None:
        self._metrics, runs_left = [metric], progress.runs_left
        left = f"about {counted(runs_left, 'run')}"
        if self._seconds:
            left += f" ({duration_text(runs_left * sorted(self._seconds)[(len(self._seconds) - 1) // 2])})"
        self._stage = f"{progress.phase.value}: {counted(progress.suspects, 'suspect')}, {left} left"
        if not self._estimated:
            self._estimated = True
            self._print(f"estimate for {metric}: {left} left")

    def confirmed(self, change: Change) -> None:
        if change.culprit:
            self.say(f"culprit for {change.metric} {change_to_text(*change.values)}: {revision_name(change.culprit)}")

    def explained(self, so_far: Explanation) -> None:
        for line in findings(so_far):
            if (so_far.bad.id, line) not in self._findings:
                self._findings.add((so_far.bad.id, line))
                self._print(f"  {line}")

    def measuring(self, revision: Revision) -> None:
        self._begin(f"measuring {revision.label}")
        self._status.update(Text(f"{self._activity}  {self._stage}"))

    def training(self, progress: StepProgress) -> None:
        self._progress = progress

    def measured(self, revision: Revision, measurement: Measurement, reused: bool) -> None:
        self._note_length(measurement)
        if measurement.failure is not None:
            result = f"failed: {redact(measurement.failure.text)}"  # an old journal may hold a secret
        else:
            judged = [name for name, each in measurement.metrics.items() if not each.by_name_only]
            if measurement.stopped_after:  # its time and memory are not those of a whole run
                judged = [name for name in judged if name not in ALWAYS_MEASURED]
            is_partial = measurement.stopped_after or measurement.partner
            asked = [name for name in self._metrics if measurement.has(name) or not is_partial]
            names = asked or judged[-_MOST_METRICS_SHOWN:]
            result = "  ".join(f"{name} = {to_text(measurement.value(name), 6)}" for name in names)
            if not asked and (others := len(judged) - len(names)):
                result += f"  and {others} more"
        line = Text(f"{self._runs:>4}  {revision.label:<9}  {printable(result)}")
        start = f", {measurement.timing_group.launcher.value}" if measurement.warm else ""
        start += f", {counted(measurement.stopped_after, 'step')}" if measurement.stopped_after else ""
        start += ", in turns" if measurement.partner else ""
        line.append("  (journal)" if reused else f"  ({measurement.seconds:.1f} s{start})", "dim")
        if self._stage and not self._console.is_terminal:
            line.append(f"  [{self._stage}]")
        self._console.print(line)
        self._begin("preparing the next run")

    def _note_length(self, run: Measurement) -> None:
        if not (run.failure or run.warm) and run.stopped_after != self._stopped_after:
            self._stopped_after, self._seconds = run.stopped_after, []
        if run.has(STEPS_TRAINED) and not run.stopped_after:
            self._whole_steps = int(run.metrics[STEPS_TRAINED].value)
        self._runs += 1
        self._seconds.append(run.seconds)
