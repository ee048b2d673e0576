"""What `trainbisect publish` costs for a long history. Exits 1 if it is over its limits.

The results are invented: 5 metrics in 6 configurations, with noise, steps and gaps, stored as `run` stores them.
"""

import argparse
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
from datetime import datetime, timedelta, timezone
from pathlib import Path

from trainbisect.store.asv import result_file
from trainbisect.store.asv.side_file import side_path
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.values.measurement import Environment, Machine, Measurement, Observation
from trainbisect.values.metric import metric_from_name
from trainbisect.values.results import BenchmarkGroup
from trainbisect.values.revision import Revision

SECONDS_LIMIT, BYTES_LIMIT, GROWTH_LIMIT = 60, 10**9, 12
REAL_SECONDS_LIMIT, PAGE_LIMIT = 20, 10**6
NOISE = {"samples_per_second": 0.08, "step_seconds": 0.05, "peak_memory_bytes": 0.01, "eval_loss": 0, "loss_scale": 0}
GROUP = BenchmarkGroup("mlm.Mlm", "v1", {"device": ("cpu", "cuda"), "precision": ("fp32", "fp16", "bf16")})
START = datetime(2020, 1, 1, tzinfo=timezone.utc)
PLACEHOLDER = "f" * 40


def write_pattern(folder: Path) -> Path:
    """One commit through the real writer. The others are copies, since its syncs would take most of the time."""
    writer = ResultWriter(folder, Machine("box", "Linux", "x86_64", "CPU", 2, 2**33), "py3.10", "3.10", print)
    revision = Revision(PLACEHOLDER, START, subject="A change", url=f"https://example.test/commit/{PLACEHOLDER}")
    samples = {name: tuple(100 + n / 7 for n in range(-3, 4)) for name in NOISE if NOISE[name]}
    run = Measurement(PLACEHOLDER, "key", {name: Observation(100.0, samples=samples.get(name, ())) for name in NOISE})
    for device in GROUP.params["device"]:
        for precision in GROUP.params["precision"]:
            params, metrics = {"device": device, "precision": precision}, list(map(metric_from_name, NOISE))
            path = writer.add(revision, GROUP, params, metrics, run, Environment("key", "3.10", {"torch": "2.1.2"}))
    return path


def write_history(folder: Path, commits: int) -> None:
    pattern = write_pattern(folder)
    document, side = json.loads(pattern.read_text()), json.loads(side_path(pattern).read_text())
    pattern.unlink()
    side_path(pattern).unlink()
    rows, chance = result_file.rows(document), random.Random(0)
    for n in range(commits):
        commit, date = hashlib.sha1(str(n).encode()).hexdigest(), START + timedelta(hours=n)
        for number, (name, row) in enumerate(rows.items()):
            level = 70 if (n + 97 * number) // 700 % 2 else 100
            noise = NOISE[name.partition("track_")[2]]
            row["result"] = [
                None if chance.random() < 0.002 else level * chance.lognormvariate(0, noise) for _ in range(6)
            ]
            for column, factor in (("stats_q_25", 0.99), ("stats_q_75", 1.01)):
                row[column] = [cell and round(cell * factor, 3) for cell in row["result"]] if noise else None
            for run, cell in zip(side["runs"], row["result"], strict=True):
                run["remarks"][name]["cell"] = json.dumps(cell)
        side["revision"]["date"], document["date"] = date.isoformat(), int(date.timestamp() * 1000)
        path = pattern.with_name(f"{commit[:12]}-py3.10.json")
        path.write_text(result_file.document_text(document, rows).replace(PLACEHOLDER, commit))
        side_path(path).write_text(json.dumps(side).replace(PLACEHOLDER, commit))


def cost(commits: int) -> tuple[float, int]:
    """The CPU seconds and peak bytes of one publish."""
    with tempfile.TemporaryDirectory() as folder:
        write_history(Path(folder, "results"), commits)
        return published(Path(folder, "results"), f"{commits:,} commits × 30 series")[:2]


def published(results: Path, name: str) -> tuple[float, int, int]:
    """The CPU seconds, the peak bytes, and the bytes of the largest page."""
    with tempfile.TemporaryDirectory() as site:
        command = [sys.executable, "-m", "trainbisect", "publish", "--results", results, "--output", site]
        process = subprocess.Popen(command)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            sys.exit(f"publish exited with {process.returncode}")
        largest = max(path.stat().st_size for path in Path(site).rglob("*.html"))
    seconds, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{name}: {seconds:.1f} s of CPU, {peak / 1e6:.0f} MB, largest page {largest / 1e6:.2f} MB")
    return seconds, peak, largest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=2000, help="the smaller of the two histories")
    parser.add_argument("--results", type=Path, help="a real project's results, in place of invented ones")
    options = parser.parse_args()
    if options.results:
        seconds, _, largest = published(options.results, str(options.results))
        return int(seconds >= REAL_SECONDS_LIMIT or largest >= PAGE_LIMIT)
    commits = options.commits
    (seconds, peak), (more_seconds, more_peak) = cost(commits), cost(10 * commits)
    growth = (more_seconds / seconds, more_peak / peak)
    print(f"ten times the commits: {growth[0]:.1f}× the time, {growth[1]:.1f}× the memory")
    within = seconds < SECONDS_LIMIT and peak < BYTES_LIMIT and max(growth) <= GROWTH_LIMIT
    print("within" if within else "OVER", f"the limits: {SECONDS_LIMIT} s, {BYTES_LIMIT / 1e9:g} GB, {GROWTH_LIMIT}×")
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
