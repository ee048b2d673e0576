"""What the tool itself costs: for each measurement, to start, to choose a revision, and in memory."""

import argparse
import json
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

from trainbisect.commands.find import find
from trainbisect.commands.requests.options import options_from

sys.path.append(str(Path(__file__).parents[2]))  # for the tests' in-process launcher

from tests.in_process import InProcess
from trainbisect.values.launch import Launcher
from trainbisect.values.options import FindRequest
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Revision

LIMITS = {
    "ms_per_measurement_small": 50,
    "ms_per_measurement_repo": 300,
    "help_ms": 300,
    "slowest_choice_of_20000_ms": 50,
    "peak_memory_mb": 300,
}


class Stopwatch(Observer):
    """An observer that keeps the time between one run's end and the next's, less that run's own."""

    def __init__(self) -> None:
        self.gaps: list[float] = []
        self._last: float | None = None

    def measured(self, revision, measurement, reused) -> None:
        now = time.perf_counter()
        if self._last is not None:
            self.gaps.append(now - self._last - measurement.seconds)
        self._last = now


def per_measurement(repo: Path, ends: str, command: str) -> float:
    """The command is a shell line that prints a value from the tree, so that the search jumps as a real one does."""
    stopwatch = Stopwatch()
    flags = {"repo": str(repo), "command": ("sh", "-c", command, "{source}"), "metrics": ("value",), "fresh": True}
    find(FindRequest(*ends.split(".."), options_from(flags)), stopwatch)
    return 1000 * statistics.fmean(stopwatch.gaps)


def small_repository(folder: Path) -> str:
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    commits = []
    for number in range(1000):
        content = f"value = {1.5 if number < 700 else 7.5}\n# {number}\n"
        commits.append(
            f"commit refs/heads/main\ncommitter Benchmark <benchmark@example.com> {1700000000 + number} +0000\n"
            f"data 1\n.\nM 100644 inline small.py\ndata {len(content)}\n{content}\n"
        )
    subprocess.run(["git", "fast-import", "--quiet"], cwd=folder, input="".join(commits), text=True, check=True)
    return "main~999..main"


def help_ms() -> float:
    def once() -> float:
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "trainbisect", "--help"], capture_output=True, check=True)
        return time.perf_counter() - start

    return 1000 * statistics.median(once() for _ in range(9))


def slowest_choice_ms() -> float:
    noise = random.Random(0)
    moments = []

    def run(revision: Revision, launcher: Launcher) -> dict[str, float]:
        moments.append(time.perf_counter())
        return {"speed": (100 if int(revision.id) < 13_000 else 90) * noise.gauss(1, 0.05)}

    InProcess(run, "speed", seed="").find(20_000)
    return 1000 * max(later - earlier for earlier, later in pairwise(moments))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("range", nargs="?", metavar="GOOD..BAD")
    parser.add_argument("--repo", type=Path, help="a clone of transformers, to measure on as well")
    options = parser.parse_args()
    if bool(options.repo) != bool(options.range):
        parser.error("--repo and a range go together")
    with tempfile.TemporaryDirectory() as folder:
        small = per_measurement(Path(folder), small_repository(Path(folder)), 'cat "$0/small.py"')
    figures = {"ms_per_measurement_small": small}
    if options.repo:
        count = 'echo value = $(grep -c is_torch_tpu_available "$0/src/transformers/trainer.py")'
        figures["ms_per_measurement_repo"] = per_measurement(options.repo, options.range, count)
    figures |= {"help_ms": help_ms(), "slowest_choice_of_20000_ms": slowest_choice_ms()}
    unit = 2**20 if sys.platform == "darwin" else 2**10
    figures["peak_memory_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
    print(json.dumps({name: round(value, 1) for name, value in figures.items()}, indent=1))
    return int(any(value >= LIMITS[name] for name, value in figures.items()))


if __name__ == "__main__":
    sys.exit(main())
