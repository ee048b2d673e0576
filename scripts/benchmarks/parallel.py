"""What more workers gain: measured with a workload that waits one second, and simulated up to 64 workers."""

import argparse
import json
import math
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

from trainbisect.commands.requests.options import options_from
from trainbisect.commands.sweep import run as sweep
from trainbisect.executors.local import SHARE_DEVICES
from trainbisect.search.locate import locate
from trainbisect.search.types import Reading, Request, Settings
from trainbisect.values.budget import OUT_OF_RUNS
from trainbisect.values.measurement import TimingGroup, WorkerId
from trainbisect.values.options import SweepRequest
from trainbisect.values.progress import Observer, Progress
from trainbisect.values.records.sweep import TaskStatus

COMMITS, CULPRIT, SWEPT = 1000, 613, 60
SEARCH_TARGET, SWEEP_TARGET = 1.9, 3.5
WORKERS = (1, 2, 4, 8, 16, 32, 64)
TRIALS = 30
PARTS = ("search", "sweep", "table")
WAITS = "import time, toy\ntime.sleep(1)\nprint('eval_loss =', toy.VALUE)\n"


def make_repository(path: Path) -> None:
    script = []
    for number in range(COMMITS + 1):
        code = f"VALUE = {1.0 if number < CULPRIT else 2.5}  # {number}\n"
        script += ["commit refs/heads/main", f"committer Test Author <test@example.com> {1704067200 + number} +0000"]
        script += [
            f"data {len(str(number))}",
            str(number),
            "M 100644 inline toy/__init__.py",
            f"data {len(code)}",
            code,
        ]
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", path], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input="\n".join([*script, ""]), text=True, check=True)


def time_search(jobs: int) -> float:
    """The whole command. It is cold, since a trace of what runs would shorten both searches in the same way."""
    command = [sys.executable, "-m", "trainbisect", "find", f"main~{COMMITS}..main", "--repo", "toy.git", "--json"]
    command += ["--fresh", "--cold", "--jobs", str(jobs), "--metric", "eval_loss", "--", "python", "waits.py"]
    started = time.monotonic()
    answer = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    seconds = time.monotonic() - started
    expected = subprocess.check_output(["git", "-C", "toy.git", "rev-parse", f"main~{COMMITS - CULPRIT}"], text=True)
    if [change["revision"] for change in answer["changes"]] != [expected.strip()]:
        sys.exit(f"with {jobs} workers, the search named the wrong commit")
    return seconds


def time_sweep(jobs: int) -> float:
    Path("trainbisect.toml").write_text('[benchmarks.waits]\ncommand = "python waits.py"\n')
    options = options_from({"repo": "toy.git", "jobs": jobs})
    request = SweepRequest(((f"main~{SWEPT - 1}", "main"),), ("waits",), Path(f"results-{jobs}"), options)
    with mock.patch.dict(os.environ, {SHARE_DEVICES: "1"}):  # waiting needs no core
        record = sweep.sweep(request, Observer())
    if [task.status for task in record.tasks] != [TaskStatus.MEASURED] * SWEPT:
        sys.exit(f"with {jobs} workers, the sweep did not measure every commit")
    return record.seconds


class Cluster:
    """Simulated workers. For a noisy metric each is on its own host, and hosts differ in speed by up to 30%."""

    why_no_more = OUT_OF_RUNS

    def __init__(self, workers: int, noise: float, trial: int) -> None:
        self._random = random.Random(trial)
        self._noise = noise
        self.culprit = self._random.randint(1, COMMITS)
        self._workers = [WorkerId(f"host {n if noise else 0:02}", f"GPU {n}", n) for n in range(workers)]
        self._speeds = [self._random.uniform(0.7, 1) if noise else 1 for _ in range(workers)]
        self.runs: Counter[WorkerId] = Counter()
        self.rounds = 0

    def workers(self, timed: bool) -> Sequence[WorkerId]:
        return self._workers

    def measure(self, requests: Sequence[Request]) -> list[Reading]:
        self.rounds += 1
        self.runs.update(request.worker for request in requests)
        return [
            Reading(at, self._value(worker, at), TimingGroup("call", worker), self.runs[worker], against)
            for worker, at, against, _ in requests
        ]

    def tell(self, progress: Progress) -> None:
        pass

    def say(self, message: str) -> None:
        pass

    drop_hints = say

    def search(self) -> list[int]:
        settings = Settings(noisy=True if self._noise else None, max_measurements=2000, seed=str(self._random.random()))
        # It opens as the experiment does, with the ends on the lead's host.
        near = [worker for worker in self._workers if worker.host == self._workers[0].host]
        ends = self.measure([Request(*run) for run in zip(near, (0, COMMITS, COMMITS, 0), strict=False)])
        finding = locate(COMMITS, self, settings, ends)
        return [step.suspects[0] for step in finding.steps if step.settled and len(step.suspects) == 1]

    def _value(self, worker: WorkerId, position: int) -> float:
        level = 100.0 if position < self.culprit else 80.0
        return level * self._speeds[worker.number] * math.exp(self._random.gauss(0, self._noise))


def table() -> None:
    for title, noise in (("exact", 0.0), ("20% step, 3% noise", 0.03)):
        print(f"\n{title}\n| Workers | Rounds | Sooner | Runs | Right | Wrong |\n|--:|--:|--:|--:|--:|--:|")
        alone = 0.0
        for workers in WORKERS:
            clusters = [Cluster(workers, noise, trial) for trial in range(TRIALS)]
            blamed = [(cluster.search(), cluster.culprit) for cluster in clusters]
            right = sum(found == [culprit] for found, culprit in blamed)
            wrong = sum(bool(set(found) - {culprit}) for found, culprit in blamed)
            rounds = statistics.mean(cluster.rounds for cluster in clusters)
            runs = statistics.mean(cluster.runs.total() for cluster in clusters)
            alone = alone or rounds
            print(f"| {workers} | {rounds:.1f} | {alone / rounds:.1f}× | {runs:.0f} | {right}/{TRIALS} | {wrong} |")


def main(parts: Sequence[str]) -> int:
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.update(TRAINBISECT_CACHE=f"{folder}/cache", TRAINBISECT_JOURNAL=f"{folder}/journal")
        make_repository(Path("toy.git"))
        Path("waits.py").write_text(WAITS)
        for part, timed, target in (("search", time_search, SEARCH_TARGET), ("sweep", time_sweep, SWEEP_TARGET)):
            if part in parts:
                one, four = timed(1), timed(4)
                missed |= one / four < target
                print(f"{part}: 1 worker {one:.1f} s, 4 workers {four:.1f} s: {one / four:.2f}× (target {target}×)")
    if "table" in parts:
        table()
    return int(missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="repeatable; all of them by default")
    sys.exit(main(parser.parse_args().only or PARTS))
