"""How often the search names the right commit in simulated histories, beside asv find and git bisect."""

import argparse
import json
import math
import random
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from peers import asv_find, git_bisect
from simulation import Bench, Conditions

from trainbisect.search.locate import locate
from trainbisect.search.types import Settings
from trainbisect.values.records.search import Verdict

COMMITS = 829  # from the loss of gradient scaling on XLA to its repair
TRACED = 58  # commits that a misleading prior favours: as many as touch the training code in such a range


@dataclass(frozen=True)
class Row:
    name: str
    conditions: Conditions
    drop: float
    least_right: float
    most_wrong: float
    most_runs: float | None
    confidence: float = 0.99
    misled: bool = False
    second_drop: float = 0.0  # at another commit; an answer is right only if it names both


@dataclass(frozen=True)
class Score:
    right: float
    wrong: float  # blamed an innocent commit; the rest of the searches gave no commit, or missed the change
    mean_runs: float


@dataclass(frozen=True)
class Result:
    row: Row
    searches: int
    trainbisect: Score
    asv_find: Score
    git_bisect: Score
    verdicts_right: float  # of the searches that were not inconclusive
    cpu_ms_per_run: float
    met: bool


_UNSTEADY = Conditions(0.03, drift=0.08, stalls=0.05)
_DROPS = [
    Row("drop-2", Conditions(0.02), 0.1, 0.99, 0.005, 30),
    Row("drop-5", Conditions(0.05), 0.1, 0.99, 0.005, 65),
    Row("drop-10", Conditions(0.10), 0.1, 0.98, 0.01, 210),
    Row("drop-drift", _UNSTEADY, 0.1, 0.99, 0.005, 60),
]
_EXACT = Row("exact", Conditions(), 0.1, 1.0, 0.0, 16)
ROWS = [
    *_DROPS,
    Row("flat-2", Conditions(0.02), 0.0, 0.95, 0.005, 20),
    Row("flat-5", Conditions(0.05), 0.0, 0.95, 0.005, 70),
    Row("flat-10", Conditions(0.10), 0.0, 0.95, 0.005, 230),
    Row("flat-drift", _UNSTEADY, 0.0, 0.95, 0.005, 40),
    _EXACT,
    Row("uneven-large", Conditions(0.2, later_noise=0.01), 0.95, 0.99, 0.005, 30),
    Row("uneven-small", Conditions(0.1, later_noise=0.01), 0.2, 0.99, 0.005, 65),
    Row("two-3", Conditions(0.03), 0.1, 0.95, 0.01, None, second_drop=0.1),
    Row("two-5", Conditions(0.05), 0.1, 0.8, 0.01, None, second_drop=0.1),
    Row("two-unequal", Conditions(0.03), 0.5, 0.95, 0.01, None, second_drop=0.12),
    *(replace(row, name=f"{row.name}-misled", misled=True) for row in (*_DROPS, _EXACT)),
    *(Row(f"{row.name}-at-0.9", row.conditions, row.drop, 0.9, 0.1, None, confidence=0.9) for row in _DROPS),
]


def simulate(row: Row, searches: int) -> Result:
    cases = [_Case(row, seed) for seed in range(searches)]
    started = time.process_time()
    ours = [case.by_trainbisect() for case in cases]
    seconds = time.process_time() - started
    score = _score(cases, ours)
    verdicts = sum(answer.blamed is not None for answer in ours)
    verdicts_right = score.right * searches / max(verdicts, 1)
    # The stated confidence is that of each commit named, and says nothing of a second one that was missed.
    calibrated = verdicts_right >= row.confidence or bool(row.second_drop)
    met = score.right >= row.least_right and score.wrong <= row.most_wrong and calibrated
    met = met and (row.most_runs is None or score.mean_runs <= row.most_runs)
    asv, git = (_score(cases, [case.by_peer(rule) for case in cases]) for rule in (asv_find, git_bisect))
    return Result(row, searches, score, asv, git, verdicts_right, 1000 * seconds / searches / score.mean_runs, met)


@dataclass(frozen=True)
class _Answer:
    blamed: frozenset[int] | None  # empty for no change, None for inconclusive
    runs: int


class _Case:
    def __init__(self, row: Row, seed: int) -> None:
        self._row, self._seed = row, f"{row.name} {seed}"
        self._culprit, *self._traced = random.Random(f"history {self._seed}").sample(range(1, COMMITS + 1), TRACED + 1)
        drops = {self._culprit: row.drop, self._traced[0]: row.second_drop}
        self._drops = {commit: drop for commit, drop in drops.items() if drop}
        self.guilty = frozenset(self._drops)

    def by_trainbisect(self) -> _Answer:
        bench, traced = self._bench(), set(self._traced)
        prior = [1000.0 if at in traced else 1.0 for at in range(1, COMMITS + 1)] if self._row.misled else None
        finding = locate(COMMITS, bench, Settings(confidence=self._row.confidence), prior=prior)
        blamed = frozenset(step.suspects[0] for step in finding.steps if step.settled and len(step.suspects) == 1)
        # An innocent commit that is named counts against the search whatever its verdict.
        abstains = finding.verdict is Verdict.INCONCLUSIVE and blamed <= self.guilty
        return _Answer(None if abstains else blamed, len(bench.readings))

    def by_peer(self, rule: Callable[[int, Callable[[int], float]], int]) -> _Answer:
        bench = self._bench()
        blamed = rule(COMMITS, lambda position: bench(position).value)
        return _Answer(frozenset([blamed]), len(bench.readings))

    def _bench(self) -> Bench:
        def value(position: int) -> float:
            return 100.0 * math.prod(1 - drop for commit, drop in self._drops.items() if position >= commit)

        return Bench(value, self._row.conditions, self._seed)


def _score(cases: list[_Case], answers: list[_Answer]) -> Score:
    pairs = list(zip(cases, answers, strict=True))
    right = sum(answer.blamed == case.guilty for case, answer in pairs)
    wrong = sum(bool(answer.blamed and answer.blamed - case.guilty) for case, answer in pairs)
    return Score(right / len(pairs), wrong / len(pairs), sum(answer.runs for answer in answers) / len(pairs))


def _line(result: Result) -> str:
    ours = result.trainbisect
    peers = [f"{peer.right:.1%} in {peer.mean_runs:.0f}" for peer in (result.asv_find, result.git_bisect)]
    cells = [f"{ours.right:.1%}", f"{ours.wrong:.1%}", f"{ours.mean_runs:.1f}", f"{result.verdicts_right:.1%}", *peers]
    return f"| {result.row.name} | {' | '.join(cells)} | {'met' if result.met else 'MISSED'} |"


def main() -> int:
    names = [row.name for row in ROWS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=1000, help="for each row (default: 1000)")
    parser.add_argument("--rows", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names))
    parser.add_argument("--json", action="store_true", help="print one JSON object instead of a table")
    options = parser.parse_args()
    if options.searches < 1:
        parser.error("--searches must be at least 1")

    if not options.json:
        print("| row | right | wrong commit | mean runs | verdicts right | asv find | git bisect ×5 | target |")
        print("|---" * 8 + "|")
    results = []
    for row in (row for row in ROWS if row.name in options.rows):
        results.append(simulate(row, options.searches))
        if not options.json:
            print(_line(results[-1]), flush=True)
    if options.json:
        print(json.dumps({"schema": 1, "commits": COMMITS, "rows": [asdict(result) for result in results]}, indent=2))
    return 0 if all(result.met for result in results) else 1


if __name__ == "__main__":
    raise SystemExit(main())
