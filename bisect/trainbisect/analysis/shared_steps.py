"""Series that move together lend each other evidence. A step that is doubtful alone is kept where others have one."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from trainbisect.analysis.steps import Floats, Segmentation, finite_points, in_logarithms, with_further_steps
from trainbisect.values.change import sign_of

_WINDOW = 12  # points on each side of a place
_FEWEST_POINTS = 4
_CLIPPED_AT = 2.5  # standard deviations, so that a dip counts for no more than a point on another level
# In standard errors: what a series must show where its own group has a step, and where any on its machine has.
_WITH_ITS_GROUP, _WITH_ITS_MACHINE = 2.5, 4.0
_CHANCE_OF_A_VOTE = 0.02  # that noise reaches the first of those; three times a normal tail, for drift
_FALSE_ALARM = 1e-5  # for each place in a group

_Move = tuple[int, int]  # the place of the first revision after it, and 1 for a rise or -1 for a fall


@dataclass(frozen=True)
class SeriesValues:
    machine: str
    group: str
    noisy: bool | None
    places: Sequence[int]  # in the timeline, of each value
    values: Sequence[float]
    segments: Segmentation


def with_shared_steps(all_series: Sequence[SeriesValues]) -> list[Segmentation]:
    evidence = [_evidence(each) for each in all_series]
    of_group: dict[tuple[str, str], set[_Move]] = defaultdict(set)
    members: dict[tuple[str, str], list[Mapping[int, float]]] = defaultdict(list)
    for each, scores in zip(all_series, evidence, strict=True):
        steps = zip(each.segments.steps, each.segments.levels[1:], strict=True)
        of_group[each.machine, each.group] |= {(each.places[to.start], sign_of(s.before, s.after)) for s, to in steps}
        members[each.machine, each.group].append(scores)
    of_machine: dict[str, set[_Move]] = defaultdict(set)
    for key, scores_of_each in members.items():
        of_group[key] |= _by_vote(scores_of_each, of_group[key])
        of_machine[key[0]] |= of_group[key]

    def lent(each: SeriesValues, scores: Mapping[int, float]) -> Segmentation:
        own, others = of_group[each.machine, each.group], of_machine[each.machine]
        shown = {
            place: abs(score)
            for place, score in scores.items()
            if (move := (place, 1 if score > 0 else -1)) in others
            and abs(score) >= (_WITH_ITS_GROUP if move in own else _WITH_ITS_MACHINE)
        }
        cuts = [each.places.index(place) for place in sorted(shown, key=lambda place: -shown[place])]
        return with_further_steps(each.values, each.noisy, each.segments, cuts) if cuts else each.segments

    return list(map(lent, all_series, evidence))


def _evidence(series: SeriesValues) -> dict[int, float]:
    """For each place: the move there that its own steps leave unexplained, in standard errors."""
    indexes, finite = finite_points(series.values)
    if series.segments.exact or len(finite) < 2 * _FEWEST_POINTS:
        return {}
    y, starts = in_logarithms(finite), np.searchsorted(indexes, [level.start for level in series.segments.levels[1:]])
    rest = np.concatenate([part - np.median(part) for part in np.split(y, starts) if len(part)])
    usual = 1.4826 * float(np.median(abs(np.diff(rest)))) / math.sqrt(2)  # from the MAD, which no step or dip moves
    rest = np.clip(rest, -_CLIPPED_AT * usual, _CLIPPED_AT * usual)
    spread = float(np.std(np.diff(rest))) / math.sqrt(2)
    if not spread:
        return {}
    cuts = np.arange(_FEWEST_POINTS, len(y) - _FEWEST_POINTS + 1)
    scores = _moves(rest, cuts) / spread
    return {series.places[indexes[cut]]: score for cut, score in zip(cuts.tolist(), scores.tolist(), strict=True)}


def _moves(y: Floats, cuts: np.ndarray) -> Floats:
    sums = np.concatenate([[0.0], np.cumsum(y)])
    before, after = np.minimum(cuts, _WINDOW), np.minimum(len(y) - cuts, _WINDOW)
    moves = (sums[cuts + after] - sums[cuts]) / after - (sums[cuts] - sums[cuts - before]) / before
    scaled: Floats = moves / np.sqrt(1 / before + 1 / after)
    return scaled


def _by_vote(group: Sequence[Mapping[int, float]], known: set[_Move]) -> set[_Move]:
    """The moves that no series shows clearly, and that more of them hint at than chance allows."""
    at: dict[int, list[float]] = defaultdict(list)
    for scores in group if len(group) > 2 else ():
        for place, score in scores.items():
            at[place].append(score)
    strength: dict[_Move, float] = {}
    for place, scores_there in at.items():
        for way in (1, -1):
            votes = sum(way * score >= _WITH_ITS_GROUP for score in scores_there)
            if votes > 2 and bdtrc(votes - 1, len(scores_there), _CHANCE_OF_A_VOTE) < _FALSE_ALARM:
                strength[place, way] = way * sum(scores_there)
    # The windows of neighbouring places hold much the same points.
    rank, chosen = {place: n for n, place in enumerate(sorted(at))}, set(known)
    for place, way in sorted(strength, key=lambda move: -strength[move]):
        if not any(other == way and abs(rank.get(near, math.inf) - rank[place]) < _WINDOW for near, other in chosen):
            chosen.add((place, way))
    return chosen
