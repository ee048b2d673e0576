"""How often `find` and `compare` are right in simulated histories, beside asv find and git bisect."""

import argparse
import fnmatch
import json
import math
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from accuracy_rows import LONG_STEPS, LOSS, ROWS, Row
from peers import asv_find, git_bisect
from simulation import CRASH, Bench

sys.path.append(str(Path(__file__).parents[2]))  # for the tests' in-process launcher

from tests.in_process import InProcess, culprits
from trainbisect.base.codec import encode
from trainbisect.base.errors import SetupError
from trainbisect.commands.compare import MOST_MEASUREMENTS
from trainbisect.values.change import Outcome
from trainbisect.values.launch import Launcher
from trainbisect.values.measurement import MEAN_LOSS
from trainbisect.values.metric import Failure, Value, finite
from trainbisect.values.records.search import Verdict
from trainbisect.values.revision import Revision

T = TypeVar("T")
TRACED = 58  # commits that a misleading prior favours: as many as touch the training code in such a range


@dataclass(frozen=True)
class Score:
    right: float
    wrong: float  # blamed an innocent commit, or raised a false alarm
    missed: float  # called a real change "no change"; the rest were inconclusive
    mean_runs: float
    unseen: float  # of all searches: no run showed the crash. The other shares leave these out


@dataclass(frozen=True)
class Result:
    row: Row
    searches: int
    trainbisect: Score
    asv_find: Score | None
    git_bisect: Score | None
    verdicts_right: float  # of the searches that were not inconclusive
    cpu_ms_per_run: float
    met: bool


def simulate(row: Row, searches: int) -> Result:
    cases = [_Case(row, seed) for seed in range(searches)]
    started = time.process_time()
    ours = [case.by_compare() if row.is_gate else case.by_find() for case in cases]
    seconds = time.process_time() - started
    score = _score(cases, ours)
    verdicts = [answer.blamed == case.guilty for case, answer in zip(cases, ours, strict=True) if answer.is_verdict]
    verdicts_right = sum(verdicts) / len(verdicts) if verdicts else 1.0
    # The stated confidence is that of each commit named, and says nothing of a second one that was missed.
    calibrated = verdicts_right >= row.confidence or bool(row.second_drop) or row.most_missed < 1
    met = score.right >= row.least_right and score.wrong <= row.most_wrong and score.missed <= row.most_missed
    met = met and calibrated and (row.most_runs is None or score.mean_runs <= row.most_runs)
    asv, git = (
        None if row.is_gate or any(row.crashes) else _score(cases, [case.by_peer(rule) for case in cases])
        for rule in (asv_find, git_bisect)
    )
    return Result(row, searches, score, asv, git, verdicts_right, 1000 * seconds / searches / score.mean_runs, met)


@dataclass(frozen=True)
class _Answer:
    blamed: frozenset[int] | None  # empty for no change, None for inconclusive
    runs: int
    unseen: bool = False

    @property
    def is_verdict(self) -> bool:
        return self.blamed is not None and not self.unseen


class _Case:
    def __init__(self, row: Row, seed: int) -> None:
        self._row, self._seed = row, f"{row.name} {seed}"
        commits = random.Random(f"history {self._seed}").sample(range(1, row.commits + 1), TRACED + 1)
        self._culprit, *self._traced = [1, *commits[1:]] if row.is_gate else commits
        drops = {self._culprit: row.drop, self._traced[0]: row.second_drop}
        self._drops = {commit: drop for commit, drop in drops.items() if drop}
        self._begins_to_crash = row.crashes[0] != row.crashes[1]
        self.guilty = frozenset([self._culprit] if self._begins_to_crash else self._drops)

    def by_find(self) -> _Answer:
        row, bench = self._row, self._bench()
        found = self._call(bench, lambda call: call.find(row.commits, first_suspects=self._traced * row.misled))
        blamed = frozenset(culprits(found))
        # An innocent commit that is named counts against the search whatever its verdict.
        abstains = found.verdict is Verdict.INCONCLUSIVE and blamed <= self.guilty
        return self._answer(None if abstains else blamed, bench)

    def by_compare(self) -> _Answer:
        bench, metric = self._bench(), self._row.metric
        # Only a built-in benchmark's gate has warm starts.
        options = {"max_measurements": MOST_MEASUREMENTS, "built_in": self._row.conditions.by_interpreter}
        (result,) = self._call(bench, lambda call: call.compare(metric), **options)
        # To report an improvement that is not there is a false alarm too: it blames something that is no culprit.
        blamed = {Outcome.SAME: [], Outcome.WORSE: [1], Outcome.BROKEN: [1]}.get(result.outcome, [-1])
        return self._answer(None if result.outcome is Outcome.UNCLEAR else frozenset(blamed), bench)

    def _call(self, bench: Bench, command: Callable[[InProcess], T], **options: object) -> T:
        """A command that stops because its first run of both ends crashed is given again, as a user would."""
        row, name = self._row, self._row.metric.name
        options["steps"] = row.shows_from and LONG_STEPS

        def run(revision: Revision, launcher: Launcher, steps: int | None = None) -> dict[str, Value] | Failure:
            at = int(revision.id)
            value = bench(0 if steps and steps < (row.shows_from or 0) else at, launcher)
            if isinstance(value, Failure):
                return value
            if steps and name == LOSS.name:  # which comes only at the end
                return {MEAN_LOSS: value * (1.01 if row.has_a_decoy and at >= self._traced[2] else 1)}
            return {name: value}

        while True:
            with suppress(SetupError):
                return command(InProcess(run, name, seed=self._seed, confidence=self._row.confidence, **options))

    def by_peer(self, rule: Callable[[int, Callable[[int], float]], int]) -> _Answer:
        bench = self._bench()
        blamed = rule(self._row.commits, lambda position: finite([bench(position)])[0])
        return self._answer(frozenset([blamed]), bench)

    def _answer(self, blamed: frozenset[int] | None, bench: Bench) -> _Answer:
        unseen = self._begins_to_crash and CRASH not in bench.values
        return _Answer(blamed, len(bench.values), unseen)

    def _bench(self) -> Bench:
        def value(position: int) -> float:
            return 100.0 * math.prod(1 - drop for commit, drop in self._drops.items() if position >= commit)

        row = self._row
        renamed_at = 1 if row.is_gate else self._traced[1]
        return Bench(
            value, lambda position: row.crashes[position >= self._culprit], row.conditions, self._seed, renamed_at
        )


def _score(cases: list[_Case], answers: list[_Answer]) -> Score:
    pairs = [(case, answer) for case, answer in zip(cases, answers, strict=True) if not answer.unseen]
    right = sum(answer.blamed == case.guilty for case, answer in pairs)
    wrong = sum(bool(answer.blamed and answer.blamed - case.guilty) for case, answer in pairs)
    missed = sum(answer.blamed == frozenset() and bool(case.guilty) for case, answer in pairs)
    runs, seen = sum(answer.runs for answer in answers), max(1, len(pairs))
    return Score(right / seen, wrong / seen, missed / seen, runs / len(answers), 1 - len(pairs) / len(answers))


def _line(result: Result) -> str:
    ours = result.trainbisect
    peers = [
        f"{peer.right:.1%} in {peer.mean_runs:.0f}" if peer else "" for peer in (result.asv_find, result.git_bisect)
    ]
    shares = [f"{share:.1%}" for share in (ours.right, ours.wrong, ours.missed, ours.unseen, result.verdicts_right)]
    cells = [result.row.name, *shares, f"{ours.mean_runs:.1f}", *peers, "met" if result.met else "MISSED"]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=1000, help="for each row (default: 1000)")
    parser.add_argument("--rows", nargs="+", default=names, metavar="ROW", help=f"* is a wildcard: {', '.join(names)}")
    parser.add_argument("--jobs", type=int, default=1, help="rows to simulate at once (default: 1)")
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of a table")
    options = parser.parse_args()
    if min(options.searches, options.jobs) < 1:
        parser.error("--searches and --jobs must be at least 1")
    if unknown := [pattern for pattern in options.rows if not fnmatch.filter(names, pattern)]:
        parser.error(f"no row is named {unknown[0]}; --help lists them")
    rows = [row for row in ROWS if any(fnmatch.fnmatch(row.name, pattern) for pattern in options.rows)]

    if not options.json:
        print(
            "| row | right | wrong | missed | unseen | verdicts right | mean runs | asv find | git bisect ×5 | target |"
        )
        print("|---" * 10 + "|")
    results = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for result in pool.map(partial(simulate, searches=options.searches), rows):
            results.append(result)
            if not options.json:
                print(_line(result), flush=True)
    if options.json:
        print(json.dumps({"schema": 2, "rows": [encode(result) for result in results]}, indent=2))
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
