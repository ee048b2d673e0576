import math
from dataclasses import replace

import pytest

from tests.analysis.test_changes import LOST, analysed, files_of, finding, listed_regressions
from tests.repos import CHECKOUT
from tests.results import OLD, commit, search
from trainbisect.analysis.events import grouped
from trainbisect.analysis.timeline import build_timeline
from trainbisect.commands.publish import analysed_folder, publish
from trainbisect.values.events import EventState, MovedSeries
from trainbisect.values.results import Conditions
from trainbisect.values.revision import Revision
from trainbisect.values.timeline import RepositoryInfo

NAN = math.nan


def listed(files):
    """The open regressions and the fixed ones, each by its metric and the value that it started from."""
    return tuple(
        sorted((each.cause.series.metric.name, each.cause.before) for each in group)
        for group in listed_regressions(analysed(files))
    )


def under(before, after, **fields):
    return [
        replace(file, results=(replace(file.results[0], conditions=before if n < 4 else after, **fields),))
        for n, file in enumerate(files_of(LOST, every=1))
    ]


@pytest.mark.parametrize("line", [(), range(80)], ids=["dates", "repository"])
def test_a_search_of_an_unmerged_branch_names_nobody(line):
    record, side = search(0, 70, 35), replace(commit(35), id="f" * 40)
    record = replace(record, bad=side, changes=(replace(record.changes[0], culprit=side, suspects=(side,)),))
    assert analysed(files_of(LOST), [record], line)[0].changes[0].culprit is None


def test_the_repository_places_a_culprit_whose_search_has_other_ends():
    assert finding(files_of(LOST), search(1, 69, 35)).culprit is None
    assert analysed(files_of(LOST), [search(1, 69, 35)], range(80))[0].changes[0].culprit == commit(35)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (None, None),
        (Conditions(OLD), None),
        (None, Conditions(OLD)),
        (Conditions(), Conditions()),
        (Conditions(OLD), Conditions(OLD, cpu="B")),
        (Conditions(OLD, cpu="A"), Conditions(OLD, cpu="B")),
    ],
)
def test_our_results_name_a_commit_only_under_recorded_and_equal_conditions(before, after):
    assert finding(under(before, after)).culprit is None


def test_another_cpu_is_named_and_another_note_is_no_obstacle():
    assert finding(under(Conditions(OLD, cpu="A"), Conditions(OLD, cpu="B"))).environment_change == "CPU A → B"
    assert finding(under(Conditions(OLD), Conditions(OLD, notes=("slow",)))).culprit == commit(4)


def test_another_projects_fixed_environment_needs_no_record():
    assert finding(under(None, None, benchmark="suite.track_score")).culprit == commit(4)


@pytest.mark.parametrize("gap", [[NAN] * 3, [math.inf], [NAN, math.inf], [None]])
def test_a_value_that_returns_worse_is_open_over_the_whole_gap(gap):
    (analysis,) = analysed(files_of([1.5] * 3 + gap + [1.7] * 6, "eval_loss", every=1))
    (step,) = [each.cause for each in analysis.regressions if not each.fix]
    assert (step.before, step.after, step.culprit) == (1.5, 1.7, None)
    assert (step.good, step.bad) == (commit(2), commit(3 + len(gap)))


@pytest.mark.parametrize("back", [1.5, 1.501, 1.2])
def test_a_value_that_returns_no_worse_leaves_nothing_open(back):
    assert listed(files_of([1.5] * 3 + [NAN] * 3 + [back] * 6, "eval_loss")) == ([], [("eval_loss", 1.5)])


@pytest.mark.parametrize(
    ("memory", "device", "still_open"),
    [
        ([100.0] * 4 + [80.0] * 4 + [100.0] * 8, "cuda", []),
        ([100.0] * 4 + [80.0] * 4 + [130.0] * 8, "cuda", [80.0]),
        ([100.0] * 4 + [80.0] * 8 + [100.0] * 4, "cuda", [80.0]),
        ([100.0] * 4 + [80.0] * 4 + [100.0] * 8, "cpu", [80.0]),
    ],
    ids=["returned", "beyond", "later", "another run"],
)
def test_giving_back_a_bugs_saving_with_its_fix_is_no_regression(memory, device, still_open):
    files = files_of(LOST + [65536.0] * 8, device="cuda") + files_of(memory, "peak_memory_bytes", device)
    assert [before for _, before in listed(files)[0]] == still_open


def test_a_bug_that_returns_is_open_again():
    files = files_of(LOST * 2, device="cuda") + files_of(([100.0] * 4 + [80.0] * 4) * 2, "peak_memory_bytes", "cuda")
    assert listed(files) == ([("loss_scale", 65536.0)], [("loss_scale", 65536.0)])


def test_a_small_loss_beside_a_fix_does_not_make_a_large_lasting_gain_a_side_effect():
    files = files_of(LOST + [65536.0] * 8, device="cuda")
    files += files_of([100.0] * 4 + [10.0] * 4 + [12.0] * 8, "peak_memory_bytes", "cuda")
    assert listed(files)[0] == [("peak_memory_bytes", 10.0)]


def test_the_committed_results_are_read_whole_and_tell_their_known_stories(tmp_path):
    results, _, found = analysed_folder(CHECKOUT / "results")
    assert (results.unreadable, found.unmatched) == ((), ())
    told = {
        (each.step.series.bench, each.culprit.label, each.fix.culprit.label)
        for each in found.events
        if each.culprit and each.fix and each.fix.culprit
    }
    assert {("mlm", "bcc069ddb", "d35f72964"), ("invariants", "4.47.0", "4.48.1")} <= told
    assert "not bisected yet" not in publish(CHECKOUT / "results", tmp_path / "site").index.read_text()
    assert all(each.culprit or each.command for each in found.listed(EventState.OPEN))


@pytest.mark.parametrize(
    ("values", "blamed"),
    [([1000.0, 999.9, 950.0, 949.0], [33]), ([1000.0, 991.0, 990.9, 982.0], [32, 34])],
    ids=["beside a large one", "that make up the step"],
)
def test_slight_losses_that_a_search_found_are_regressions_only_if_the_step_owes_much_to_them(values, blamed):
    parts = [search(30, 40, 32 + n, *values[n : n + 2]).changes[0] for n in range(3)]
    record = replace(search(30, 40, 32), changes=tuple(parts))
    still_open, _ = listed_regressions(analysed(files_of([values[0]] * 4 + [values[-1]] * 4), [record]))
    assert [each.cause.culprit for each in still_open] == list(map(commit, blamed))


def test_a_search_that_names_no_size_is_about_the_benchmarks_own_whatever_it_is_called():
    record = replace(search(0, 70, 35), params={"device": "xla-cpu", "precision": "fp16", "size": "huge"})
    assert finding(files_of(LOST), record).culprit == commit(35)
    assert finding(files_of(LOST), replace(record, command=f"{record.command} --size huge")).culprit is None


@pytest.mark.parametrize(
    ("commits", "is_linked"),
    [
        (search(31, 39, 35), True),
        (search(31, 39, 35, after=2.0), False),
        (search(41, 59, 55), False),
        (search(11, 39, 15), False),
        (replace(search(31, 39, 35), benchmark_version="v2"), False),
    ],
    ids=["the same step", "other values", "later", "earlier", "another version"],
)
def test_a_culprit_release_is_linked_only_to_a_search_of_its_own_step_among_commits(commits, is_linked):
    files = [
        replace(file, revision=Revision(f"1.{n}", file.revision.date, False, f"demo 1.{n}", parents=(f"1.{n - 1}",)))
        for n, file in enumerate(files_of(LOST))
    ]
    step = finding(files, commits)
    assert (step.culprit.id, step.commit_search is commits) == ("1.4", is_linked)
    assert not (is_linked and finding(files, commits, search(31, 39, 36)).commit_search)


def test_the_wide_range_of_a_timing_is_not_given_the_culprit_of_an_exact_step_within_it():
    files = files_of([65536.0] * 8 + [1.0] * 8, every=1) + files_of(
        [100.0, 101, 99] * 3 + [50.0, 51] * 4, "time", "cpu", 1
    )
    timeline = build_timeline(files, RepositoryInfo())
    exact, timing = sorted((each.changes[0] for each in analysed(files)), key=lambda step: step.culprit is None)

    def events_from(good):
        steps = (exact, replace(timing, good=commit(good), commits=None))
        return len(grouped([MovedSeries(step, EventState.OPEN) for step in steps], timeline))

    assert (exact.culprit, events_from(7), events_from(2)) == (commit(8), 1, 2)
