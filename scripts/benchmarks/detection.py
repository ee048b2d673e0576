"""Precision and recall of the site's events on simulated histories, beside asv's own detector.

An event is right if its range, or one commit beside it, holds a planted slowdown that no other event has claimed.
asv's regressions are grouped in the same way, by overlapping ranges. Exits 1 if either figure is under 95% in
any kind.
"""

import argparse
import math
import random
import sys
from collections import Counter
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from asv.step_detect import detect_regressions, detect_steps

from trainbisect.analysis.summary import analyse_results
from trainbisect.values.results import Result, ResultFile, ResultSet, Status
from trainbisect.values.revision import Revision
from trainbisect.values.timeline import RepositoryInfo

COMMITS, GROUPS, MEMBERS, AIM = 120, 4, 8, 0.95
START = datetime(2020, 1, 1, tzinfo=timezone.utc)
ALL = "all of these"
KINDS = (
    "plain noise",
    "dips",
    "spikes",
    "short-lived steps",
    "two levels",
    "flipping series",
    "small shared steps",
    ALL,
)


class Mode(NamedTuple):
    """A second level, which some series visit for no reason in the code."""

    depth: float  # in logarithms
    enters: float  # the chance of going there at a commit
    stays: float
    sharing: int  # how many series of each group go there together


MODES = {
    "dips": Mode(-1.5, 0.08, 0.45, 2),
    "two levels": Mode(0.2, 0.15, 0.7, 2),
    "flipping series": Mode(0.3, 0.15, 0.85, 1),
}


def simulated(kind: str, chance: random.Random) -> tuple[dict[str, list[float]], list[int]]:
    """Each series' times, and the first slow commit of each slowdown: three that last, and any that do not."""
    places = [start + chance.randrange(20) for start in (15, 50, 85)]
    names = [[f"suite.Group{group}.time_{member}" for member in range(MEMBERS)] for group in range(GROUPS)]
    noise = {name: chance.uniform(0.01, 0.06) for group in names for name in group}
    logs = {name: [chance.gauss(0, spread) for _ in range(COMMITS)] for name, spread in noise.items()}
    for place in places:
        group = chance.choice(names)
        is_small = kind == "small shared steps" or (kind == ALL and chance.random() < 0.5)
        size = math.log1p(chance.uniform(0.06, 0.10) if is_small else chance.uniform(0.2, 1))
        for name in chance.sample(group, chance.randint(5, MEMBERS) if is_small else chance.randint(1, MEMBERS)):
            logs[name][place:] = [value + size for value in logs[name][place:]]
    for mode in (mode for name, mode in MODES.items() if kind in (name, ALL)):
        for group in names:
            add_second_mode([logs[name] for name in chance.sample(group, mode.sharing)], mode, chance)
    if kind in ("spikes", ALL):
        # A busy machine slows a whole group for one or two commits. The newest are left out: no detector can tell.
        for start in chance.sample(range(1, COMMITS - 4, 5), 8):
            length, factor = chance.randint(1, 2), chance.uniform(1.3, 4)
            slow_down([logs[name] for name in chance.choice(names)], start, length, factor)
    if kind in ("short-lived steps", ALL):
        for start, group in zip((40, 75), chance.sample(names, 2), strict=True):
            place, length, factor = start + chance.randrange(4), chance.randint(1, 5), chance.uniform(12, 60)
            slow_down([logs[name] for name in chance.sample(group, chance.randint(1, MEMBERS))], place, length, factor)
            places.append(place)
    return {name: list(map(math.exp, values)) for name, values in logs.items()}, places


def add_second_mode(logs: list[list[float]], mode: Mode, chance: random.Random) -> None:
    is_in = False
    for commit in range(COMMITS):
        is_in = chance.random() < (mode.stays if is_in else mode.enters)
        for values in logs:
            values[commit] += mode.depth * is_in


def slow_down(logs: list[list[float]], start: int, length: int, factor: float) -> None:
    for values in logs:
        values[start : start + length] = [value + math.log(factor) for value in values[start : start + length]]


def ours(series: dict[str, list[float]]) -> list[tuple[int, int]]:
    files = []
    for commit in range(COMMITS):
        results = tuple(Result(name, "1", (), Status.MEASURED, values[commit]) for name, values in series.items())
        files.append(ResultFile(Revision(str(commit), START + timedelta(days=commit)), "box", "env", results))
    events = analyse_results(ResultSet(tuple(files)), [], RepositoryInfo()).events
    # The fixed series of a range in which others are open are listed apart, and point to the same commits.
    return [(int(event.good.id), int(event.bad.id)) for event in events if not event.open_part]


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
    parser.add_argument("--histories", type=int, default=100, help="of each kind")
    parser.add_argument("--seed", default="0")
    options = parser.parse_args()
    worst = 1.0
    totals = {detector: Counter[str]() for detector in (ours, of_asv)}

    def show(name: str, counts: list[Counter[str]]) -> None:
        shares = (each["right"] / max(1, each[whole]) for each in counts for whole in ("reported", "planted"))
        print(f"{name:<20}" + "".join(f"{share:>15.1%}" for share in shares), flush=True)

    print(f"{'':<20}" + "".join(f"{each:>15}" for each in ("precision", "recall", "asv: precision", "asv: recall")))
    for kind in KINDS:
        histories = [simulated(kind, random.Random(f"{options.seed} {kind} {n}")) for n in range(options.histories)]
        counts = {each: sum((score(each(series), at) for series, at in histories), Counter()) for each in totals}
        show(kind, list(counts.values()))
        worst = min(worst, counts[ours]["right"] / max(counts[ours]["reported"], counts[ours]["planted"]))
        totals = {each: totals[each] + counts[each] for each in totals}
    show("in all", list(totals.values()))
    return int(worst < AIM)


if __name__ == "__main__":
    sys.exit(main())
