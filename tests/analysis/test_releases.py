import random
from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from tests.analysis.test_changes import analysed, files_of
from trainbisect.analysis.releases import Releases
from trainbisect.analysis.timeline import build_timeline
from trainbisect.analysis.typical_values import typical_values
from trainbisect.values.revision import Revision
from trainbisect.values.timeline import RepositoryInfo


def as_releases(files):
    return [
        replace(file, revision=Revision(f"1.{n}", file.revision.date, False, f"demo 1.{n}"))
        for n, file in enumerate(files)
    ]


def test_a_series_has_no_value_at_the_releases_of_a_sweep_that_it_skipped():
    often, seldom = as_releases(files_of([1.0] * 4)), as_releases(files_of([4.0] * 4, "host_reads"))
    files = [*often, seldom[0], seldom[3]]
    analyses = analysed(files)
    releases = Releases(build_timeline(files, RepositoryInfo()), analyses)
    assert {releases.values_of(each) for each in analyses} == {(1, 1, 1, 1), (4, None, None, 4)}


@given(st.lists(st.lists(st.floats(-1e9, 1e9), max_size=6), max_size=4))
def test_each_point_is_quoted_within_the_values_of_its_series(levels):
    values, quotes = [each for level in levels for each in level], typical_values(levels)
    assert len(quotes) == len(values)
    assert all(min(values) <= each <= max(values) for each in quotes)


def test_a_noisy_series_that_recovers_is_quoted_as_before_and_a_small_step_still_shows():
    chance = random.Random(0)
    levels = [
        [level * chance.lognormvariate(0, 0.1) for _ in range(n)] for level, n in ((9, 3), (1, 1), (9, 40), (8, 40))
    ]
    quotes = typical_values(levels)
    assert quotes[0] == quotes[4] == quotes[43] > quotes[44] > quotes[3]
