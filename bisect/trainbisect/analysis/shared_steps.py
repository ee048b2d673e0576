"""Series that move together lend each other evidence. A step that is doubtful alone is kept where others have one."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from trainbisect.analysis.noise import Floats, in_logarithms, neighbour_noise, persistence
from trainbisect.analysis.steps import LevelStep, Segmentation, finite_points, with_further_steps
from trainbisect.values.change import sign_of

_WINDOW = 12  # points on each side of a place
_FEWEST_POINTS = 4
_CLIPPED_AT = 2.5  # standard deviations, so that no point counts for more than one on another level
# A point this far out is a dip or a spike, and is left out: in standard deviations, and in logarithms.
_STRAY, _LEAST_STRAY = 3.5, 0.12
# In standard errors: what a series must show where its own group has a step, and where any on its machine has.
_WITH_ITS_GROUP, _WITH_ITS_MACHINE = 2.5, 4.0
_CHANCE_OF_A_VOTE = 0.02  # that noise reaches the first of those; three times a normal tail, for drift
_FALSE_ALARM = 1e-5  # for each place in a group
# A few strong hints count as much as many weak ones: their squares, each less the first, must add up to the second.
_PRICE_OF_A_HINT, _STRONG_HINTS = 9, 25

_NOT_YET = Segmentation((), (), exact=False)

_Move = tuple[int, int]  # the place of the first revision after it, and 1 for a rise or -1 for a fall


@dataclass(frozen=True)
class SeriesValues:
    machine: str
    group: str
    noisy: bool | None
    worse: int  # 1 if a rise is worse, -1 if a fall is, and 0 if that is not known
    places: Sequence[int]  # in the timeline, of each value
    values: Sequence[float]
    segments: Segmentation = _NOT_YET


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
        return with_further_steps(each.values, each.noisy, each.worse, each.segments, cuts) if cuts else each.segments

    found = [replace(each, segments=lent(each, scores)) for each, scores in zip(all_series, evidence, strict=True)]
    support: dict[str, Counter[int]] = defaultdict(Counter)
    for each in found:
        support[each.machine].update(each.places[level.start] for level in each.segments.levels[1:])
    return [_reaching_shared_places(each, support[each.machine]) for each in found]


def _reaching_shared_places(series: SeriesValues, support: Counter[int]) -> Segmentation:
    """Among hundreds of steps whose place noise hides, some lie just outside their likely range.

    So such a range is stretched, by up to its own length, to a place where more series of the machine have a step.
    """
    levels = series.segments.levels

    def stretched(number: int, step: LevelStep) -> LevelStep:
        own, length = range(step.last_before + 1, step.first_after + 1), step.first_after - step.last_before
        if length == 1:
            return step
        near = range(max(own.start - length, levels[number].start + 1), min(own.stop + length, levels[number + 1].stop))
        best = max([*own, *near], key=lambda index: support[series.places[index]])
        return replace(step, last_before=min(step.last_before, best - 1), first_after=max(step.first_after, best))

    return replace(series.segments, steps=tuple(stretched(*each) for each in enumerate(series.segments.steps)))


def _evidence(series: SeriesValues) -> dict[int, float]:
    """For each place: the move there that its own steps leave unexplained, in standard errors."""
    indexes, finite = finite_points(series.values)
    if series.segments.exact or len(finite) < 2 * _FEWEST_POINTS:
        return {}
    y, starts = in_logarithms(finite), np.searchsorted(indexes, [level.start for level in series.segments.levels[1:]])
    rest = np.concatenate([part - np.median(part) for part in np.split(y, starts) if len(part)])
    usual = neighbour_noise(rest)
    # Stray points hide a small step. But those after a large step that was overlooked seem to stray too.
    small = _scores(
        np.clip(rest, -_CLIPPED_AT * usual, _CLIPPED_AT * usual), abs(rest) < max(_STRAY * usual, _LEAST_STRAY)
    )
    large = _scores(rest, np.full(len(rest), True))
    scores = np.where(abs(small) > abs(large), small, large)
    return {series.places[index]: score for index, score in zip(indexes, scores.tolist(), strict=True) if score}


def _scores(residuals: Floats, is_kept: NDArray[np.bool_]) -> Floats:
    """The move at each point, going by those that are kept. It is 0 where too few lie on one side."""
    kept, scores = residuals[is_kept], np.zeros(len(residuals))
    if len(kept) >= 2 * _FEWEST_POINTS and (spread := float(np.std(np.diff(kept))) / math.sqrt(2)):
        # Neighbours that stray together differ less than the points do, and each point is worth less.
        factor = persistence(kept)
        kept_before: NDArray[np.int_] = np.cumsum(is_kept) - is_kept
        cuts = (kept_before >= _FEWEST_POINTS) & (kept_before <= len(kept) - _FEWEST_POINTS)
        scores[cuts] = _moves(kept, kept_before[cuts]) / spread / math.sqrt(factor * (factor + 1) / 2)
    return scores


def _moves(y: Floats, cuts: np.ndarray) -> Floats:
    sums = np.concatenate([[0.0], np.cumsum(y)])
    before, after = np.minimum(cuts, _WINDOW), np.minimum(len(y) - cuts, _WINDOW)
    moves = (sums[cuts + after] - sums[cuts]) / after - (sums[cuts] - sums[cuts - before]) / before
    scaled: Floats = moves / np.sqrt(1 / before + 1 / after)
    return scaled


def _by_vote(group: Sequence[Mapping[int, float]], known: set[_Move]) -> set[_Move]:
    """The moves that no series shows clearly, and that they hint at more than chance allows."""
    at: dict[int, list[float]] = defaultdict(list)
    for scores in group:
        for place, score in scores.items():
            at[place].append(score)
    strength: dict[_Move, float] = {}
    for place, scores_there in at.items():
        for way in (1, -1):
            votes = [score for score in scores_there if way * score >= _WITH_ITS_GROUP]
            are_many = len(votes) > 2 and bdtrc(len(votes) - 1, len(scores_there), _CHANCE_OF_A_VOTE) < _FALSE_ALARM
            if are_many or sum(score**2 - _PRICE_OF_A_HINT for score in votes) >= _STRONG_HINTS:
                strength[place, way] = way * sum(scores_there)
    # The windows of neighbouring places hold much the same points.
    rank, chosen = {place: n for n, place in enumerate(sorted(at))}, set(known)
    for place, way in sorted(strength, key=lambda move: -strength[move]):
        if not any(other == way and abs(rank.get(near, math.inf) - rank[place]) < _WINDOW for near, other in chosen):
            chosen.add((place, way))
    return chosen
