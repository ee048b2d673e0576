"""Progress on stderr: a line for each run, and on a terminal a live line for the one in flight."""

from collections.abc import Sequence
from types import TracebackType

from rich.console import Console
from rich.text import Text

from trainbisect.base.formatting import counted, duration_text
from trainbisect.base.redaction import redact
from trainbisect.base.text import printable
from trainbisect.report.values import change_to_text, to_text
from trainbisect.report.wording import revision_name
from trainbisect.values.measurement import Measurement
from trainbisect.values.progress import Observer, Progress
from trainbisect.values.records.search import Change
from trainbisect.values.revision import Revision

_MOST_METRICS_SHOWN = 3


class ProgressDisplay(Observer):
    def __init__(self) -> None:
        self._console = Console(stderr=True, highlight=False, soft_wrap=True)
        # Slow on purpose: drawing takes time from the run that is being timed.
        self._status = self._console.status("", refresh_per_second=2, speed=0.2)
        self._metrics: Sequence[str] = ()
        self._stage = ""
        self._estimated = False
        self._seconds: list[float] = []

    def __enter__(self) -> "ProgressDisplay":
        if self._console.is_terminal:
            self._status.start()
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        if self._console.is_terminal:
            self._status.stop()

    def say(self, message: str) -> None:
        """A message starts another stage, so the estimate for the last one no longer holds."""
        self._stage, self._estimated = "", False
        self._print(message)

    def _print(self, message: str) -> None:
        self._console.print(Text(printable(redact(message))))
        self._status.update("")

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

    def measuring(self, revision: Revision) -> None:
        self._status.update(Text(f"measuring {revision.label}  {self._stage}"))

    def measured(self, revision: Revision, measurement: Measurement, reused: bool) -> None:
        self._seconds.append(measurement.seconds)
        if measurement.failure is not None:
            result = f"failed: {redact(measurement.failure.text)}"  # an old journal may hold a secret
        else:
            names = self._metrics or list(measurement.metrics)[-_MOST_METRICS_SHOWN:]
            result = "  ".join(f"{name} = {to_text(measurement.value(name), 6)}" for name in names)
            if not self._metrics and (others := len(measurement.metrics) - len(names)):
                result += f"  and {others} more"
        line = Text(f"{len(self._seconds):>4}  {revision.label:<9}  {printable(result)}")
        start = f", {measurement.timing_group.launcher.value}" if measurement.warm else ""
        line.append("  (journal)" if reused else f"  ({measurement.seconds:.1f} s{start})", "dim")
        if self._stage and not self._console.is_terminal:
            line.append(f"  [{self._stage}]")
        self._console.print(line)
