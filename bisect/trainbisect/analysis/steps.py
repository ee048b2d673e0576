"""Splits a series into levels. asv's step detection proposes the steps, and only clear ones are kept."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from asv.step_detect import solve_potts_autogamma
from scipy.special import stdtrit

from trainbisect.analysis.dips import DEEP, NEARBY, without_dips
from trainbisect.analysis.noise import Floats, in_logarithms, persistence
from trainbisect.values.change import SMALLEST_STEP, smallest_step
from trainbisect.values.series import LARGEST, Level

# By the index of each level's first point: the `last_before`, `first_after` and `noise` of the step to it.
_Cuts = dict[int, tuple[int, int, float]]

# For each series, so that a site of a hundred flat series seldom shows one false step.
FALSE_ALARM = 0.001
# A busy machine spoils a timing or two in a row. At either end of history, where no more can be had, two count.
SHORTEST_NOISY_LEVEL = 3
# asv's detection takes 17 to 38 times as long on 20,000 points as on 2,000, so it gets them in windows.
WINDOW = 500
# In simulation asv's own 4 misses half of all 30% steps under 15% noise, and 2 takes a machine's drift for steps.
STEP_PENALTY = 3
# A step's range covers every place that is at least a hundredth as likely as the best one.
PLACE_ODDS = 100
# In standard deviations of one point. Two levels of the same noise are seldom so far apart by chance.
CLEAR_GAP = 3
# As a share of the step. A point that overshoots the new level by more may be a spike on the old one.
_OVERSHOOT = 0.25
# What a step of a series that flips or drifts must reach, in standard errors, by how many of its two extremes move
# with it. A true step moves the highest and the lowest values too. A long stay in one mode does not.
_NEEDED = {2: 2.5, 1: 7.0, 0: 12.0}
_EXTREMES = (0.03, 0.97)  # quantiles


@dataclass(frozen=True)
class LevelStep:
    before: float
    after: float
    # Noise may hide just where it happened: these are the last point surely before it and the first surely after.
    last_before: int
    first_after: int
    noise: float = 0.0  # relative: how far the series strays around it, which the step's size may be wrong by
    likeliest: int | None = field(default=None, compare=False)  # the first point after its best place


@dataclass(frozen=True)
class Stay:
    """A few points away from their level, from `start` up to `stop`."""

    last_before: int  # as in LevelStep
    start: int
    stop: int
    noise: float  # of that level, as in LevelStep


@dataclass(frozen=True)
class Segmentation:
    levels: tuple[Level, ...]
    steps: tuple[LevelStep, ...]
    exact: bool  # every run of a revision gives the same value


def segment(values: Sequence[float], noisy: bool | None, worse: int = 0) -> Segmentation:
    """Split the values into levels. NaN and the infinities are levels of their own. `worse` is as in `without_dips`."""
    places, finite = finite_points(values)
    repeats = int(np.sum(finite[1:] == finite[:-1]))
    exact = noisy is False or (not noisy and repeats * 2 >= len(finite) - 1)
    return _segmentation(values, places, _exact_cuts(finite) if exact else _noisy_cuts(finite, noisy, worse), exact)


def with_further_steps(
    values: Sequence[float], noisy: bool | None, worse: int, segments: Segmentation, wanted: Sequence[int]
) -> Segmentation:
    """`wanted` are the indexes, best first, at which other series have steps. Large and lasting ones are kept."""
    places, finite = finite_points(values)
    y, floor = in_logarithms(finite), math.log1p(smallest_step(noisy))
    own = sorted({0, len(y), *np.searchsorted(places, [level.start for level in segments.levels]).tolist()})
    edges = list(own)
    for cut in np.searchsorted(places, wanted).tolist():
        at = bisect_left(edges, cut)
        before, after = y[edges[at - 1] : cut], y[cut : edges[at]]
        if min(len(before), len(after)) >= SHORTEST_NOISY_LEVEL and abs(np.median(after) - np.median(before)) >= floor:
            edges.insert(at, cut)
    edges = _clear_edges(y, sorted({*own, *without_dips(y, edges, worse)}), 0.0, noisy)
    return segments if edges == own else _segmentation(values, places, _placed(y, edges, set(edges) - set(own)), False)


def with_levels_cut_out(values: Sequence[float], segments: Segmentation, stays: Collection[Stay]) -> Segmentation:
    cuts = _cuts_of(segments)
    for stay in stays:
        cuts[stay.start] = stay.last_before, stay.start, stay.noise
        cuts[stay.stop] = stay.stop - 1, stay.stop, stay.noise
    return _segmentation(values, range(len(values)), cuts, segments.exact)


def without_step(values: Sequence[float], segments: Segmentation, number: int) -> Segmentation:
    cuts = _cuts_of(segments)
    del cuts[segments.levels[number + 1].start]
    return _segmentation(values, range(len(values)), cuts, segments.exact)


def _cuts_of(segments: Segmentation) -> _Cuts:
    steps = zip(segments.levels[1:], segments.steps, strict=True)
    return {level.start: (step.last_before, step.first_after, step.noise) for level, step in steps}


def finite_points(values: Sequence[float]) -> tuple[list[int], Floats]:
    places = [place for place, value in enumerate(values) if math.isfinite(value)]
    return places, np.clip(np.array([values[place] for place in places], dtype=float), -LARGEST, LARGEST)


def _segmentation(values: Sequence[float], places: Sequence[int], cuts: _Cuts, exact: bool) -> Segmentation:
    ranges = {places[cut]: (places[low], places[high], noise) for cut, (low, high, noise) in cuts.items()}
    kinds = ["finite" if math.isfinite(value) else str(value) for value in values]
    ranges.update((n, (n - 1, n, 0.0)) for n in range(1, len(values)) if kinds[n] != kinds[n - 1])
    edges = [0, *sorted(ranges), len(values)] if values else []
    levels = [_level(values, start, stop) for start, stop in itertools.pairwise(edges)]
    steps = [
        LevelStep(
            values[new.start - 1] if exact else old.value,
            values[new.start] if exact else new.value,
            *ranges[new.start],
            new.start,
        )
        for old, new in itertools.pairwise(levels)
    ]
    return Segmentation(tuple(levels), tuple(steps), exact)


def _level(values: Sequence[float], start: int, stop: int) -> Level:
    if not math.isfinite(values[start]) or stop - start == 1:
        return Level(start, stop, values[start])
    points = np.clip(values[start:stop], -LARGEST, LARGEST)
    middle = float(np.median(points))
    return Level(start, stop, middle, 1.4826 * float(np.median(abs(points - middle))))  # MAD to standard deviation


def _exact_cuts(values: Floats) -> _Cuts:
    moved = abs(np.diff(values)) > SMALLEST_STEP * np.minimum(abs(values[:-1]), abs(values[1:]))
    return {cut + 1: (cut, cut + 1, 0.0) for cut in np.flatnonzero(moved).tolist()}


def _noisy_cuts(values: Floats, noisy: bool | None, worse: int) -> _Cuts:
    if len(values) < 3:
        return {}
    y = in_logarithms(values)
    edges = [0]
    for window in np.array_split(y, math.ceil(len(y) / WINDOW)):
        # asv takes a thousandth of the level as the least noise, which means nothing for a logarithm near 0.
        shifted, size = (window - window.min() + 1).tolist(), len(window)
        stops, *_ = solve_potts_autogamma(shifted, [1] * size, beta=STEP_PENALTY * math.log(size) / size)
        edges += [edges[-1] + stop for stop in stops]
    freedom = len(y) - (len(edges) - 1)
    if freedom < 1:
        return {}
    # The standard error of a median is π/2 mean deviations over √n; the step could have been at any of len(y) places.
    margin = -float(stdtrit(freedom, FALSE_ALARM / 2 / len(y))) * _deviation(y, edges) * math.pi / 2
    edges = without_dips(y, _clear_edges(y, edges, margin, noisy), worse)
    return _placed(y, _beyond_wandering(y, _clear_edges(y, edges, margin, noisy), margin, noisy))


def _beyond_wandering(y: Floats, edges: list[int], margin: float, noisy: bool | None) -> list[int]:
    """Join the levels that a series which flips or drifts would reach by chance, the least distinct first."""
    while len(edges) > 2:
        residuals = _residuals(y, edges)
        scores = [_score(y, residuals, *edges[n : n + 3]) for n in range(len(edges) - 2)]
        if min(scores) >= 1:
            break
        weakest = edges[1 + scores.index(min(scores))]
        edges = _clear_edges(y, [edge for edge in edges if edge != weakest], margin, noisy)
    return edges


def _score(y: Floats, residuals: Floats, start: int, cut: int, stop: int) -> float:
    """How clear the step is, as a share of what it must reach. Infinite where the earlier test was enough."""
    before, after = float(np.median(y[start:cut])), float(np.median(y[cut:stop]))
    gap = abs(after - before)
    around = _around(residuals, cut, gap)
    if gap > DEEP or (factor := persistence(around)) == 1 or _strays(around) < gap * 2 / 3:
        return math.inf
    means = [float(np.mean(np.clip(residuals[low:high], -gap, gap))) for low, high in ((start, cut), (cut, stop))]
    error = float(np.std(around)) * math.sqrt(factor * (1 / (cut - start) + 1 / (stop - cut)))
    moves = np.quantile(y[cut : cut + NEARBY], _EXTREMES) - np.quantile(y[max(0, cut - NEARBY) : cut], _EXTREMES)
    needed = _NEEDED[int(np.sum(moves * np.sign(after - before) > gap / 3))]
    return abs(after + means[1] - before - means[0]) / error / needed


def _strays(residuals: Floats) -> float:
    """How far a series goes from its levels, but for a rare spike."""
    return float(np.quantile(abs(residuals), _EXTREMES[1]))


def _residuals(y: Floats, edges: Sequence[int]) -> Floats:
    return np.concatenate([part - np.median(part) for part in np.split(y, edges[1:-1])])


def _around(residuals: Floats, cut: int, gap: float) -> Floats:
    """Those near a step, clipped to its size so that a deep dip counts for no more than a point on the other level."""
    return np.clip(residuals[max(0, cut - NEARBY) : cut + NEARBY], -gap, gap)


def _deviation(y: Floats, edges: Sequence[int]) -> float:
    parts = np.split(y, edges[1:-1])
    return sum(float(np.sum(abs(part - np.median(part)))) for part in parts) / max(1, len(y) - len(parts))


def _placed(y: Floats, edges: list[int], fixed: Collection[int] = ()) -> _Cuts:
    """Each edge moves to its best place, but for those that other series have placed."""
    residuals, cuts = _residuals(y, edges), {}
    for n in range(1, len(edges) - 1):
        start, cut, stop = edges[n - 1 : n + 2]
        gap = abs(float(np.median(y[start:cut]) - np.median(y[cut:stop])))
        around = _around(residuals, cut, gap)
        # A drift that stays far from the other level cannot hide the step's place, and no drift hides a deep step's.
        factor = persistence(around) if gap <= DEEP and _strays(around) > gap / 2 else 1.0
        noise = CLEAR_GAP * 1.4826 * float(np.median(abs(residuals[start:stop])))
        deviation = float(np.mean(abs(_around(residuals, cut, max(gap, noise))))) * factor
        best, earliest, latest = _place(y, start, cut, stop, deviation, reach=max(gap * _OVERSHOOT, noise))
        edges[n] = cut if cut in fixed else best
        cuts[edges[n]] = (min(earliest, edges[n]) - 1, max(latest, edges[n]), float(np.std(around)) * math.sqrt(factor))
    return cuts


def _clear_edges(y: Floats, edges: list[int], margin: float, noisy: bool | None) -> list[int]:
    """Joins levels, the least distinct first, until every step is large, significant and lasting."""
    floor = math.log1p(smallest_step(noisy))
    kept = np.array(edges)
    middles = np.array([np.median(part) for part in np.split(y, kept[1:-1])])
    while len(middles) > 1:
        sizes, gaps = np.diff(kept), abs(np.diff(middles))
        for end, points, beside in ((0, y[:2], middles[1]), (-1, y[-2:], middles[-2])):
            if sizes[end] == 2:  # whose median would be moved by one spike, so the nearer of the two counts
                gaps[end] = min(gaps[end], *abs(points - beside))
        clarity = gaps / np.maximum(floor, margin * np.sqrt(1 / sizes[:-1] + 1 / sizes[1:]))
        short = sizes < (SHORTEST_NOISY_LEVEL if noisy else 1)
        short[[0, -1]] = sizes[[0, -1]] < (2 if noisy else 1)
        doubtful = (clarity < 1) | short[:-1] | short[1:]
        if not doubtful.any():
            break
        n = int(np.argmin(np.where(doubtful, clarity, np.inf)))
        kept, middles = np.delete(kept, n + 1), np.delete(middles, n + 1)
        middles[n] = np.median(y[kept[n] : kept[n + 1]])
    return [int(edge) for edge in kept]


def _place(y: Floats, start: int, cut: int, stop: int, deviation: float, reach: float) -> tuple[int, int, int]:
    """The best, the earliest and the latest place for the cut between two levels, under Laplace noise.

    A point that lies above or below both levels by more than `reach` is a spike or a dip, and speaks for neither.
    """
    points, old, new = y[start : stop - 1], np.median(y[start:cut]), np.median(y[cut:stop])
    is_stray = (points < min(old, new) - reach) | (points > max(old, new) + reach)
    cost = np.cumsum(np.where(is_stray, 0.0, abs(points - old) - abs(points - new)))
    likely = np.flatnonzero(cost <= cost.min() + math.log(PLACE_ODDS) * deviation)
    best = min(np.flatnonzero(cost == cost.min()).tolist(), key=lambda index: abs(start + 1 + index - cut))
    return start + 1 + best, start + 1 + int(likely[0]), start + 1 + int(likely[-1])


def with_steps_across_gaps(segments: Segmentation, noisy: bool | None) -> list[LevelStep]:
    """The steps, and after each run of NaN or infinity one more over all of it, if the value came back changed."""
    steps, lost = [], None
    for step, (earlier, later) in zip(segments.steps, itertools.pairwise(segments.levels), strict=True):
        steps.append(step)
        if math.isfinite(step.before):
            lost = None if math.isfinite(step.after) else (step, earlier)
        elif lost and math.isfinite(step.after):
            start, level = lost
            gap = abs(step.after - start.before)
            lasting = min(level.stop - level.start, later.stop - later.start) >= SHORTEST_NOISY_LEVEL
            clear = (segments.exact and not noisy) or (lasting and gap > CLEAR_GAP * max(level.spread, later.spread))
            if clear and gap > smallest_step(noisy) * abs(start.before):
                steps.append(replace(step, before=start.before, last_before=start.last_before))
    return steps
