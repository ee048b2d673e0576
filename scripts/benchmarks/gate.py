"""How small a slowdown `compare`, `find` and a night's plot show, in real trainings on a quiet and a busy machine."""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

from planting import real_commits, replay, slower_loops, slower_trainers
from self_compare import neighbours

from trainbisect.store.asv.reader import read_results

MACHINES = {"quiet": 0, "busy": 1}  # with the number of cores that are kept busy
WORKLOADS = {"mlm": (slower_trainers, ["--bench", "mlm"]), "loop": (slower_loops, ["--", "python", "train.py"])}
SLOWDOWNS = [0, 2, 3, 4, 6]  # in percent
COMMITS, PLANTED = 200, 5
MOST_SECONDS_WHEN_QUIET, MOST_PAIRS_BY_DEFAULT = 180, 12


class Rounds(NamedTuple):
    verdicts: Counter
    median_pairs: float
    most_seconds: float

    def share(self, verdict: str) -> float:
        return self.verdicts[verdict] / self.verdicts.total()


def trainbisect(*arguments: object, cwd: Path) -> dict:
    command = [sys.executable, "-m", "trainbisect", arguments[0], "--json", *map(str, arguments[1:])]
    with tempfile.TemporaryDirectory() as journal:
        variables = os.environ | {"TRAINBISECT_JOURNAL": journal}
        finished = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    return json.loads(finished.stdout) if finished.stdout else sys.exit(finished.stderr)


@cache
def project(workload: str, folder: Path) -> Path:
    plant, arguments = WORKLOADS[workload]
    plant(repo := folder / workload, SLOWDOWNS)
    trainbisect("metrics", "base", "--repo", repo, *arguments, cwd=repo)  # installs
    return repo


def gates(options: argparse.Namespace, workload: str, machine: str, percent: int, rounds: int, *flags: str) -> Rounds:
    repo = project(workload, options.folder)
    command = ("compare", "base", f"by{percent}", "--repo", repo, *flags, *WORKLOADS[workload][1])
    with neighbours(MACHINES[machine]):
        reports = [trainbisect(*command, cwd=repo) for _ in range(rounds)]
    speeds = [each for report in reports for each in report["metrics"] if each["metric"] == "samples_per_second"]
    seconds, verdicts = [each["seconds"] for each in reports], Counter(each["verdict"] for each in reports)
    pairs = statistics.median(each["pairs"] for each in reports)
    print(
        f"{workload:<5}{machine:<6}{percent}% slower  {' '.join(flags) or 'default':<16} {dict(verdicts)}  "
        f"median {pairs:g} pairs of "
        f"{statistics.median(each['measurements'] for each in reports):g} measurements, "
        f"{statistics.median(seconds):.0f} s (most {max(seconds):.0f} s), "
        f"change {statistics.median(each['change'] for each in speeds):+.1%}",
        flush=True,
    )
    return Rounds(verdicts, pairs, max(seconds))


def small(options: argparse.Namespace) -> Iterator[bool]:
    """--min-effect 3%: a slowdown of 6% fails, and no change passes."""
    for workload, machine in itertools.product(options.workloads, options.machines):
        slow, same = (gates(options, workload, machine, by, options.rounds, "--min-effect", "3%") for by in (6, 0))
        yield slow.share("regression") >= 0.9 and same.share("no-regression") >= 0.9 and not same.share("regression")
        yield machine == "busy" or max(slow.most_seconds, same.most_seconds) < MOST_SECONDS_WHEN_QUIET


def smallest(options: argparse.Namespace) -> Iterator[bool]:
    """--min-effect 1%: larger slowdowns are tried until one fails 9 times in 10."""
    for workload in options.workloads:
        tried = (gates(options, workload, "quiet", by, options.rounds, "--min-effect", "1%") for by in SLOWDOWNS[1:])
        yield any(each.share("regression") >= 0.9 for each in tried)


def default(options: argparse.Namespace) -> Iterator[bool]:
    """No flag and no change, for twice as many rounds."""
    for workload, machine in itertools.product(options.workloads, options.machines):
        same = gates(options, workload, machine, 0, 2 * options.rounds)
        yield same.share("no-regression") >= 0.95 and same.median_pairs <= MOST_PAIRS_BY_DEFAULT


def find(options: argparse.Namespace) -> Iterator[bool]:
    """A slowdown of 5% at a random one of 200 commits of transformers."""
    commits = real_commits(repo := options.folder / "find", "2022-12-12", COMMITS + 1)
    answers = Counter()
    for planted_at in random.Random(0).sample(range(1, COMMITS + 1), options.rounds):
        ids = replay(repo, commits, PLANTED, planted_at)
        flags = ("--repo", repo, "--bench", "mlm", "--metric", "samples_per_second", "--no-explain")
        report = trainbisect("find", f"{ids[0]}..{ids[-1]}", *flags, cwd=repo)
        named = {each["revision"] for each in report["changes"]} if report["verdict"] == "found" else set()
        answers[answer := "right" if named == {ids[planted_at]} else "wrong" if named else report["verdict"]] += 1
        effort = f"{report['measurements']} measurements, {report['seconds']:.0f} s"
        print(f"find commit {planted_at:>3}  {answer}  {effort}", flush=True)
    yield answers["right"] >= 0.9 * options.rounds and not answers["wrong"]


def night(options: argparse.Namespace) -> Iterator[bool]:
    """The stored speeds of `sft` at ten commits with one tree."""
    commits = real_commits(repo := options.folder / "night", "2023-12-20", 1)
    ids = replay(repo, commits * 10, 0, 0)
    chosen = ("--bench", "sft", "--device", "cpu", "--precision", "fp32")
    params = [f"--param={each}" for each in ("tuning=full", "checkpointing=off", "attention=sdpa")]
    for machine, flags in itertools.product(options.machines, ([], ["--in-a-row"])):
        with tempfile.TemporaryDirectory() as folder, neighbours(MACHINES[machine]):
            command = ("run", f"{ids[0]}..{ids[-1]}", "--repo", repo, "--results", folder, *chosen, *params, *flags)
            seconds = trainbisect(*command, cwd=repo)["seconds"]
            results = [each for file in read_results(Path(folder)).files for each in file.results]
        speeds = [each.value for each in results if each.benchmark.endswith("samples_per_second") and each.value]
        spread = max(speeds) / min(speeds) - 1
        label = f"night {machine:<6}{'in a row' if flags else 'in turns'}"
        print(f"{label}  the highest of {len(speeds)} is {spread:.1%} above the lowest, {seconds:.0f} s", flush=True)
        yield bool(flags) or spread <= 0.03


PARTS = {each.__name__: each for each in (small, smallest, default, find, night)}


def main() -> int:
    parts = "\n".join(f"  {name:<9}{part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"parts:\n{parts}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--machines", nargs="+", choices=MACHINES, default=MACHINES)
    parser.add_argument("--rounds", type=int, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        missed = [name for name in options.parts if not all(list(PARTS[name](options)))]
    print(f"missed: {', '.join(missed)}" if missed else "every target is met")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
