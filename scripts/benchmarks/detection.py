"""Precision and recall of the site's events on simulated histories, beside asv's own detector.

An event is right if its range, or one commit beside it, holds a planted slowdown that no other event has claimed.
asv's regressions are grouped in the same way, by overlapping ranges. Exits 1 if either figure is under 95% in all.
"""

import argparse
import math
import random
import sys
from collections import Counter
from datetime import datetime, timedelta, timezone

from asv.step_detect import detect_regressions, detect_steps

from trainbisect.analysis.summary import analyse_results
from trainbisect.values.results import Result, ResultFile, ResultSet, Status
from trainbisect.values.revision import Revision
from trainbisect.values.timeline import RepositoryInfo

COMMITS, GROUPS, MEMBERS, AIM = 120, 4, 8, 0.95
START = datetime(2020, 1, 1, tzinfo=timezone.utc)
KINDS = ("plain noise", "dips", "two levels", "small shared steps", "all of these")


def simulated(kind: str, chance: random.Random) -> tuple[dict[str, list[float]], list[int]]:
    """Each series' times, and the first slow commit of each of three slowdowns."""
    places = [start + chance.randrange(20) for start in (15, 50, 85)]
    names = [[f"suite.Group{group}.time_{member}" for member in range(MEMBERS)] for group in range(GROUPS)]
    noise = {name: chance.uniform(0.01, 0.06) for group in names for name in group}
    logs = {name: [chance.gauss(0, spread) for _ in range(COMMITS)] for name, spread in noise.items()}
    for place in places:
        group = chance.choice(names)
        is_small = kind == "small shared steps" or (kind == "all of these" and chance.random() < 0.5)
        size = math.log1p(chance.uniform(0.06, 0.10) if is_small else chance.uniform(0.2, 1))
        for name in chance.sample(group, chance.randint(5, MEMBERS) if is_small else chance.randint(1, MEMBERS)):
            logs[name][place:] = [value + size for value in logs[name][place:]]
    # A second mode: how far it lies, and the chances of entering it and of staying. Two series share each.
    modes = {"dips": (-1.5, 0.08, 0.45), "two levels": (0.2, 0.15, 0.7)}
    for depth, enters, stays in (mode for name, mode in modes.items() if kind in (name, "all of these")):
        for group in names:
            pair, is_in = chance.sample(group, 2), False
            for commit in range(COMMITS):
                is_in = chance.random() < (stays if is_in else enters)
                for name in pair:
                    logs[name][commit] += depth * is_in
    return {name: list(map(math.exp, values)) for name, values in logs.items()}, places


def ours(series: dict[str, list[float]]) -> list[tuple[int, int]]:
    files = []
    for commit in range(COMMITS):
        results = tuple(Result(name, "1", (), Status.MEASURED, values[commit]) for name, values in series.items())
        files.append(ResultFile(Revision(str(commit), START + timedelta(days=commit)), "box", "env", results))
    events = analyse_results(ResultSet(tuple(files)), [], RepositoryInfo()).events
    return [(int(event.step.good.id), int(event.step.bad.id)) for event in events]


def of_asv(series: dict[str, list[float]]) -> list[tuple[int, int]]:
    """With the 5% threshold of its own site."""
    found = (detect_regressions(detect_steps(values), threshold=0.05)[2] or [] for values in series.values())
    events: list[tuple[int, int]] = []
    for (good, bad), _ in Counter((each[0], each[1]) for regressions in found for each in regressions).most_common():
        if not any(good - 1 <= other_bad and other_good - 1 <= bad for other_good, other_bad in events):
            events.append((good, bad))
    return events


def score(events: list[tuple[int, int]], places: list[int]) -> Counter[str]:
    left = list(places)
    for good, bad in events:
        if hits := [place for place in left if good <= place <= bad + 1]:
            left.remove(hits[0])
    return Counter(right=len(places) - len(left), reported=len(events), planted=len(places))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--histories", type=int, default=30, help="of each kind")
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()
    totals = {detector: Counter[str]() for detector in (ours, of_asv)}

    def show(name: str, counts: list[Counter[str]]) -> None:
        shares = (each["right"] / max(1, each[whole]) for each in counts for whole in ("reported", "planted"))
        print(f"{name:<20}" + "".join(f"{share:>15.1%}" for share in shares), flush=True)

    print(f"{'':<20}" + "".join(f"{each:>15}" for each in ("precision", "recall", "asv: precision", "asv: recall")))
    for kind in KINDS:
        histories = [simulated(kind, random.Random(f"{options.seed} {kind} {n}")) for n in range(options.histories)]
        counts = {each: sum((score(each(series), at) for series, at in histories), Counter()) for each in totals}
        show(kind, list(counts.values()))
        totals = {each: totals[each] + counts[each] for each in totals}
    show("in all", list(totals.values()))
    return int(totals[ours]["right"] < AIM * max(totals[ours]["reported"], totals[ours]["planted"]))


if __name__ == "__main__":
    sys.exit(main())
