"""How likely each hunk is to be the cause, going by what ran and by the explanation. It only steers."""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from trainbisect.blame.tracing import Reach, Trace
from trainbisect.diagnose.hunks.diff import DiffHunk
from trainbisect.diagnose.hunks.outline import Outlines
from trainbisect.values.records.explanation import Aspect, Explanation
from trainbisect.values.records.profile import Incident
from trainbisect.values.records.search import Change

# The chance that the cause lies among the hunks of each kind. A profile's own hunks get as much as all of them.
_CHANCES = {Reach.CALLED: 0.85, Reach.LOADED: 0.12, Reach.IDLE: 0.015, Reach.UNUSED: 0.015}
_IN_THE_MODULE = 10.0  # times as likely, for a hunk in the class where the values first part
_FOR_A_WORD = 4.0
# What code about each kind of difference is likely to say.
_WORDS = {
    Aspect.LOSS_SCALE: "scal|accumulat",
    Aspect.AUTOCAST: "autocast|amp\\b|[bf][fp]16",
    Aspect.DTYPE: "dtype|float16|float32",
    Aspect.OPTIMIZER: "optim|\\blr\\b|learning_rate|decay",
    Aspect.SCHEDULE: "schedul|warmup",
    Aspect.TRAINABLE: "requires_grad|no_grad|detach|freeze",
    Aspect.WEIGHTS: "init_weights|initiali|state_dict",
    Aspect.INPUTS: "collat|sampler|shuffle|pad",
    Aspect.NOT_FINITE: "finfo|\\binf\\b|eps",
    Aspect.COMPILATION: "compil|dynamo",
}


def reach_of(hunk: DiffHunk, old: Trace, new: Trace) -> Reach:
    """The greater of the two sides', since a function that the culprit deleted ran only before it."""
    if not hunk.blocks:
        return max(each.reach(hunk.path, 1, sys.maxsize) for each in (old, new))
    spans = [span for block in hunk.changes for span in ((old, block.old), (new, block.new))]
    return max(each.reach(hunk.path, lines.start + 1, lines.stop) for each, lines in spans if lines)


def chances(reaches: Mapping[DiffHunk, Reach], change: Change, outlines: Outlines) -> dict[DiffHunk, float]:
    clues = _Clues(change)
    scores = {hunk: clues.score(hunk, outlines) if reach >= Reach.LOADED else 1.0 for hunk, reach in reaches.items()}
    sums: dict[Reach, float] = defaultdict(float)
    for hunk, reach in reaches.items():
        sums[reach] += scores[hunk]
    profiled = _profiled(change.explanation)
    return {
        hunk: _CHANCES[reach] * scores[hunk] / sums[reach] + profiled.get((hunk.path, hunk.line), 0.0)
        for hunk, reach in reaches.items()
    }


def by_function(reaches: Mapping[DiffHunk, Reach], outlines: Outlines) -> Sequence[Sequence[DiffHunk]]:
    """The hunks of one function share its variables. Where nothing ran, those of a file stay together."""
    groups: dict[object, list[DiffHunk]] = defaultdict(list)
    for hunk, reach in reaches.items():
        functions = outlines.functions(hunk) if reach is Reach.CALLED else ()
        groups[hunk.path, reach, min(functions, default="")].append(hunk)
    return list(groups.values())


def _profiled(explanation: Explanation | None) -> dict[tuple[str, int], float]:
    shares: dict[tuple[str, int], float] = defaultdict(float)
    for place in (*explanation.hotspots, *explanation.allocations, *explanation.incidents) if explanation else ():
        if place.hunk:
            shares[place.hunk.path, place.hunk.line] += 1.0 if isinstance(place, Incident) else place.share
    return {hunk: share / sum(shares.values()) for hunk, share in shares.items() if share}


class _Clues:
    def __init__(self, change: Change) -> None:
        differences = change.explanation.differences if change.explanation else ()
        self._classes = {each.module_class for each in differences}
        own = [re.escape(word) for word in re.findall(r"[a-z]{4,}", change.metric.lower())[-1:]]
        words = dict.fromkeys([*own, *(_WORDS[each.aspect] for each in differences if each.aspect in _WORDS)])
        self._words = [re.compile(each, re.IGNORECASE) for each in words]

    def score(self, hunk: DiffHunk, outlines: Outlines) -> float:
        texts = (side.text for side in outlines.sides(hunk))
        lines = [line for text in texts for line in text.splitlines() if line.strip()[:1] not in ("", "#")]
        score = 1.0
        for word in self._words:
            # A long hunk has any word somewhere.
            count = sum(bool(word.search(line)) for line in lines)
            score *= 1 + _FOR_A_WORD * count / math.sqrt(len(lines) or 1)
        in_class = any(name.partition(".")[0] in self._classes for name in outlines.functions(hunk))
        return score * (_IN_THE_MODULE if in_class else 1)
