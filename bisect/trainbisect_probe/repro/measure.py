"""Runs a command once, and prints one line: the metric's value, or the error that the command ended with.

The command's own output goes to stderr. This needs only Python's standard library.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import glob
import json
import math
import os
import re
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

# In --pattern, NUMBER stands for this: 1,024 or 3.5e-2, a duration such as 0:01:30, or what is not finite.
NUMBER = r"[-+]?(?:\d+(?::\d\d)+(?:\.\d+)?|(?:\d+(?:,\d{3})*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)\b)"
ERROR = re.compile(r"(?m)^(?:\[\w+\]: ?)?(?:[\w.]+\.)?(\w*(?:Error|Exception|Exit|Interrupt)(?::.*|$))")
# A launcher's own error only says that a rank had one.
LAUNCHERS_ERROR = re.compile(r"ChildFailed|CalledProcess|Signal|ProcessRaised|ProcessExited")
WARM_UP_STEPS = 5
SUMMARIES: dict[str, Any] = {
    "last": lambda values: values[-1],
    "mean": lambda values: sum(values) / len(values),
    "median": statistics.median,
    "max": max,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--label", default="run")
    parser.add_argument("--metric", required=True, help="without --pattern, one that `measured` below knows")
    parser.add_argument("--pattern", help="a regular expression, whose group `value` finds it in the output")
    parser.add_argument("--file", help="look in this JSON or CSV file, and not in the output")
    parser.add_argument("--take", choices=SUMMARIES, default="last", help="where there are several values")
    parser.add_argument("--per-step", type=float, help="the samples or tokens of one step, for a rate")
    parser.add_argument("--steps", type=int, default=0, help="end the training after so many steps")
    parser.add_argument("--go-on", action="store_true", help="then let the rest of a Trainer's script run")
    parser.add_argument("--timeout", type=float, default=math.inf)
    parser.add_argument("command", nargs="+")
    return parser.parse_args()


def run(options: argparse.Namespace, folder: Path) -> tuple[str | None, str]:
    """Returns how the command failed, if it did, and its output."""
    settings = {"folder": str(folder), "steps": options.steps, "go_on": options.go_on}
    variables = {**os.environ, "REPRO_WATCH": json.dumps(settings), "PYTHONUNBUFFERED": "1"}
    log, stopped, deadline = folder / "output", folder / "stopped", time.monotonic() + options.timeout
    with log.open("wb") as written, log.open("rb") as shown:
        child = subprocess.Popen(
            options.command,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=written,
            stderr=written,
            start_new_session=True,
        )
        try:
            while child.returncode is None and not stopped.exists() and time.monotonic() < deadline:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(0.05)
                sys.stderr.buffer.write(shown.read())
                sys.stderr.flush()
        finally:
            status = child.returncode
            with contextlib.suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)  # the command's own processes, and no others
            child.wait()
    output = re.sub(r"\x1b\[[\d;]*m", "", log.read_text(encoding="utf-8", errors="replace"))
    if stopped.exists() or status == 0:
        return None, output
    if status is None:
        return f"still running after {options.timeout:g} s", output
    return last_error(output) or (f"killed by signal {-status}" if status < 0 else f"exit status {status}"), output


def last_error(output: str) -> str | None:
    errors = [error for error in ERROR.findall(output) if not LAUNCHERS_ERROR.match(error)]
    return errors[-1][:300] if errors else None


def printed(options: argparse.Namespace, output: str) -> tuple[float, str]:
    """The value, and the unit that was printed with it."""
    if options.file:
        newest = max(glob.glob(options.file, recursive=True), key=os.path.getmtime)
        output = Path(newest).read_text(encoding="utf-8")
        if not output.lstrip().startswith(("{", "[")):
            rows = csv.DictReader(output.splitlines(), delimiter="\t" if "\t" in output else ",")
            output = "\n".join(map(json.dumps, rows))
    pattern = re.compile(options.pattern.replace("NUMBER", NUMBER))
    found = [match for line in output.splitlines() for match in pattern.finditer(line) if match["value"]]
    values = [to_number(match["value"]) for match in found]
    return SUMMARIES[options.take](values), found[-1].groupdict().get("unit") or ""


def to_number(text: str) -> float:
    parts = re.findall(NUMBER, text)[0].replace(",", "").split(":")
    return sum(float(part) * 60.0**place for place, part in enumerate(reversed(parts)))


def measured(options: argparse.Namespace, folder: Path, seconds: float) -> tuple[float, str]:
    """A metric that the command does not print."""
    if options.metric == "wall_seconds":
        return seconds, "s"
    if options.metric == "peak_memory_bytes":  # of the largest process
        return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024), ""
    steps = [json.loads(line) for line in (folder / "steps").read_text().splitlines()]  # from watch_steps.py
    losses = [step["loss"] for step in steps]
    if "@" in options.metric:
        return losses[int(options.metric.partition("@")[2]) - 1], ""
    if options.metric == "step_seconds" or options.per_step:
        steady = steps[min(WARM_UP_STEPS, len(steps) - 1) - 1 :]
        step_seconds = (steady[-1]["time"] - steady[0]["time"]) / (len(steady) - 1)
        return (options.per_step / step_seconds, "") if options.per_step else (step_seconds, "s")
    return {
        "loss:mean": sum(losses) / len(losses),
        "loss_scale": steps[0]["scale"],
        "steps_trained": len(steps),
        "nonfinite_losses": sum(not math.isfinite(loss) for loss in losses),
        "peak_gpu_memory_bytes": steps[-1]["gpu_bytes"],
    }[options.metric], ""


def main() -> None:
    options = parse_arguments()
    for stop in (signal.SIGTERM, signal.SIGHUP):  # so that the command is ended too
        signal.signal(stop, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        start = time.monotonic()
        failure, output = run(options, Path(folder))
        seconds = time.monotonic() - start
        try:
            value, unit = printed(options, output) if options.pattern else measured(options, Path(folder), seconds)
            result = f"{options.metric} = {value:.10g} {unit}".rstrip()
        except (OSError, ValueError, IndexError, ZeroDivisionError):
            result = f"no {options.metric}"
            failure = failure or last_error(output)  # a shell can hide a failure, as `| tee` does
    print(f"{options.label}: {f'failed: {failure}' if failure else result}")


if __name__ == "__main__":
    main()
