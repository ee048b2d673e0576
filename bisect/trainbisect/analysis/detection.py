"""Finds the levels of all series together, since each tells something about the others."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.analysis.brief_levels import with_brief_levels
from trainbisect.analysis.dips import deep_dips
from trainbisect.analysis.drift import with_ends
from trainbisect.analysis.flips import modes_of, without_flips
from trainbisect.analysis.shared_steps import SeriesValues, with_shared_steps
from trainbisect.analysis.steps import Segmentation, segment


def with_levels(all_series: Sequence[SeriesValues]) -> list[SeriesValues]:
    """Each with its `segments`, and with its `values` in one mode if it flips between two. Deep dips are left out."""
    all_series = list(map(_without_deep_dips, all_series))
    modes = [modes_of(each.values) if each.noisy else None for each in all_series]
    found = [each if flips else _segmented(each) for each, flips in zip(all_series, modes, strict=True)]
    of_machine: dict[str, Counter[int]] = defaultdict(Counter)
    exact: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for each in found:
        places = [each.places[level.start] for level in each.segments.levels[1:]]
        of_machine[each.machine].update(places)
        exact[each.machine, each.group].update(places if each.noisy is False else ())
    for number, (each, flips) in enumerate(zip(all_series, modes, strict=True)):
        if flips:
            steady = without_flips(each.values, flips, _indexes(each, of_machine[each.machine]))
            found[number] = _segmented(replace(each, values=steady))

    def finished(each: SeriesValues, shared: Segmentation) -> SeriesValues:
        exact_steps = _indexes(each, exact[each.machine, each.group])
        segments = with_brief_levels(each.values, shared, each.worse, exact_steps)
        return replace(each, segments=with_ends(each.values, segments, each.noisy))

    return list(map(finished, found, with_shared_steps(found)))


def _without_deep_dips(series: SeriesValues) -> SeriesValues:
    dips = deep_dips(series.values, series.worse) if series.noisy else set()
    kept = [index for index in range(len(series.values)) if index not in dips]
    return replace(series, places=[series.places[n] for n in kept], values=[series.values[n] for n in kept])


def _segmented(series: SeriesValues) -> SeriesValues:
    return replace(series, segments=segment(series.values, series.noisy, series.worse))


def _indexes(series: SeriesValues, steps: Counter[int]) -> dict[int, int]:
    """The counts of steps by the series' own indexes, in place of the timeline's."""
    return {index: steps[place] for index, place in enumerate(series.places) if place in steps}
