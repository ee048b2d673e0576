import math
import shlex
from dataclasses import replace
from datetime import timedelta

import pytest

from tests.results import CRASH, HOME, MACHINE, NEW, OLD, commit, search
from trainbisect.analysis.changes import analyse_together
from trainbisect.analysis.series import build_series, metric_of
from trainbisect.analysis.side_effects import without_side_effects
from trainbisect.analysis.timeline import build_timeline
from trainbisect.values.change import ChangeKind
from trainbisect.values.metric import Direction
from trainbisect.values.results import AsvBenchmark, Conditions, Result, ResultFile, ResultSet, Status
from trainbisect.values.timeline import RepositoryInfo

LOST = [65536.0] * 4 + [1.0] * 4


def files_of(values, metric="loss_scale", device="xla-cpu", every=10, moves_at=99, machine="box", version="v1"):
    def result(n, value):
        status, conditions = (
            Status.FAILED if value is None else Status.MEASURED,
            Conditions(OLD if n < moves_at else NEW),
        )
        return Result(
            f"mlm.Mlm.track_{metric}", version, (repr(device), "'fp16'"), status, value, conditions=conditions
        )

    return [ResultFile(commit(n * every), machine, "env", (result(n, value),)) for n, value in enumerate(values)]


def analysed(files, searches=(), line=()):
    names = {result.benchmark for file in files for result in file.results}
    results = ResultSet(tuple(files), {name: AsvBenchmark(name, "v1", ("device", "precision")) for name in names})
    timeline = build_timeline(files, RepositoryInfo(main_branch={commit(n).id: n for n in line}))
    return without_side_effects(analyse_together(build_series(results, timeline), timeline, searches), timeline)


def listed_regressions(analyses):
    """The open ones, and the fixed ones."""
    found = [regression for each in analyses for regression in each.regressions]
    return [each for each in found if not each.fix], [each for each in found if each.fix]


def finding(files, *searches):
    (only,) = analysed(files, searches)[0].changes
    return only


def test_a_step_between_distant_commits_blames_nobody_and_gives_the_command():
    step = finding(files_of(LOST))
    assert (step.kind, step.culprit) == (ChangeKind.REGRESSION, None)
    assert step.command == (
        f"trainbisect find {commit(30).id[:12]}..{commit(40).id[:12]} --repo {HOME}"
        " --bench mlm --device xla-cpu --precision fp16 --metric loss_scale"
    )


def test_another_projects_step_gives_the_command_for_that_one_combination():
    files = [replace(f, results=(replace(f.results[0], benchmark="suite.track_score"),)) for f in files_of(LOST)]
    words = shlex.split(finding(files).command)
    assert words[:2] == ["trainbisect", "find"]
    assert words[5:] == ["--asv", "suite.track_score", "--device", "xla-cpu", "--precision", "fp16"]


def test_an_exact_step_at_a_commits_parent_names_it_unless_the_environment_moved():
    assert finding(files_of(LOST, every=1)).culprit == commit(4)
    confounded = finding(files_of(LOST, every=1, moves_at=4))
    assert (confounded.culprit, confounded.environment_change) == (None, "torch 2.1.2 → 2.2.0")


def test_a_timing_or_a_flaky_count_never_names_a_culprit_without_a_search():
    assert finding(files_of([100.0] * 6 + [50.0] * 6, "samples_per_second", "cpu", every=1)).culprit is None
    flaky = analysed(files_of([3.0] * 5 + [4.0] + [3.0] * 5, "errors", every=1))[0].changes
    assert [step.culprit for step in flaky] == [None, None]


@pytest.mark.parametrize("culprit", [31, 35, 40])
def test_a_search_inside_the_range_names_the_culprit(culprit):
    assert finding(files_of(LOST), search(0, 70, culprit)).culprit == commit(culprit)


@pytest.mark.parametrize(
    "others",
    [
        [search(0, 70, 30)],
        [search(0, 70, 41)],
        [search(0, 70, 35, 1.0, 65536.0)],
        [search(0, 70, 35, 65536.0, 32768.0)],
        [search(0, 70, 35, metric="other")],
        [replace(search(0, 70, 35), params={"device": "xla-gpu", "precision": "fp16"})],
        [replace(search(0, 70, 35), benchmark=None)],
        [
            replace(
                search(0, 70, 35),
                params={"device": "xla-cpu", "precision": "fp16", "size": "full"},
                command="find --size full",
            )
        ],
        [replace(search(0, 70, 35), command="trainbisect find a..b --bench mlm --max-steps 3")],
        [search(0, 70, 35), search(0, 70, 36)],
    ],
    ids=[
        "before",
        "after",
        "opposite",
        "smaller",
        "metric",
        "device",
        "command",
        "full size",
        "fewer steps",
        "disagreeing",
    ],
)
def test_a_search_for_something_else_names_no_culprit(others):
    assert finding(files_of(LOST), *others).culprit is None


def one_search(*records):
    return replace(records[0], changes=tuple(change for record in records for change in record.changes))


@pytest.mark.parametrize("middle", [90.0, 70.0, 55.0])
@pytest.mark.parametrize("speed", [1.0, 0.5])
def test_each_culprit_within_a_step_gets_its_own_share_at_the_level_of_the_results(middle, speed):
    first = search(30, 40, 32, 100 * speed, middle * speed, "samples_per_second")
    both = one_search(first, search(30, 40, 37, middle * speed, 50 * speed, "samples_per_second"))
    (analysis,) = analysed(files_of([100.0] * 4 + [50.0] * 4, "samples_per_second", "xla-cpu"), [both, first])
    found = [(step.culprit, step.before, step.after) for step in analysis.changes]
    assert found == [(commit(32), 100, middle), (commit(37), middle, 50)]


def test_a_fix_just_before_a_crash_closes_its_regression():
    night = one_search(search(70, 80, 72, 1.0, 65536.0), search(70, 80, 77, 1.0, 2.0))
    night = replace(night, changes=(night.changes[0], replace(night.changes[1], before=65536.0, after=CRASH)))
    (analysis,) = analysed(files_of([*LOST, None]), [search(0, 70, 32), night])
    found = [(each.cause.culprit, each.fix and each.fix.culprit) for each in analysis.regressions]
    assert found == [(commit(32), commit(72)), (commit(77), None)]
    (mended,) = analysed(files_of([*LOST, None, 65536.0]), [search(0, 70, 32), night])
    assert [step.culprit for step in mended.changes] == [commit(32), commit(72)]


def test_a_timing_is_explained_only_by_a_search_on_its_own_machine():
    files = files_of([100.0] * 4 + [50.0] * 4, "samples_per_second")
    record = search(0, 70, 35, 100.0, 50.0, "samples_per_second")
    assert finding(files, record).culprit == commit(35)
    assert finding(files, replace(record, machine=replace(MACHINE, name="other"))).culprit is None


def test_a_fixed_regression_lasts_from_culprit_to_fix():
    (analysis,) = analysed(files_of([*LOST, 65536.0]), [search(0, 70, 32), search(40, 80, 72, 1.0, 65536.0)])
    assert [regression.lasted for regression in analysis.regressions] == [timedelta(hours=3 * 40)]


def test_a_partial_recovery_leaves_a_regression_open():
    unfixed, fixed = listed_regressions(analysed(files_of([*LOST, 128.0, 128.0])))
    assert (len(unfixed), fixed) == (1, [])


@pytest.mark.parametrize("end", [math.nan, math.inf, -math.inf, None])
def test_losing_the_number_is_a_regression_whatever_the_direction(end):
    assert finding(files_of([1.5, 1.5, end], "anything")).kind is ChangeKind.REGRESSION


def test_one_failure_in_the_middle_is_no_step():
    assert not analysed(files_of([1.5, 1.5, None, 1.5], "eval_loss"))[0].changes


def test_a_search_that_found_the_crash_explains_a_series_that_fails():
    record = search(0, 20, 15)
    record = replace(record, changes=(replace(record.changes[0], after=CRASH),))
    assert finding(files_of([65536.0, 65536.0, None]), record).culprit == commit(15)


@pytest.mark.parametrize(("device", "listed"), [("cpu", 1), ("xla-cpu", 0)])
def test_lower_throughput_is_a_regression_except_on_xla_cpu(device, listed):
    unfixed, _ = listed_regressions(analysed(files_of([100.0] * 6 + [50.0] * 6, "samples_per_second", device)))
    assert len(unfixed) == listed


@pytest.mark.parametrize(("after", "kind"), [(50.0, ChangeKind.CHANGE), (None, ChangeKind.REGRESSION)])
def test_on_xla_cpu_a_crash_is_a_regression_in_throughput_too(after, kind):
    assert finding(files_of([100.0] * 6 + [after] * 6, "samples_per_second")).kind is kind


@pytest.mark.parametrize("pages", ["/commit/", "/-/commit/"])
def test_the_repository_is_read_from_the_address_of_a_commit(pages):
    home = "https://git.example.org/group/project"
    files = [replace(f, revision=replace(f.revision, url=home + pages + f.revision.id)) for f in files_of(LOST)]
    assert f" --repo {home} " in finding(files).command
    assert build_timeline(files, RepositoryInfo()).repository.name == "project"


@pytest.mark.parametrize("other", [{"machine": "other"}, {"version": "v0"}])
def test_machines_and_versions_never_share_a_series(other):
    analyses = analysed(files_of(LOST)[:4] + files_of(LOST, **other)[4:])
    assert [(len(each.series.points), each.changes) for each in analyses] == [(4, ()), (4, ())]


def test_commits_of_the_same_second_follow_their_parents():
    files = [replace(file, revision=replace(file.revision, date=commit(0).date)) for file in files_of(LOST, every=1)]
    assert [each.id for each in build_timeline(files[::-1], RepositoryInfo()).revisions] == [
        commit(n).id for n in range(8)
    ]


@pytest.mark.parametrize(
    ("benchmark", "direction"),
    [
        (AsvBenchmark("a.time_accuracy"), Direction.LOWER_IS_BETTER),
        (AsvBenchmark("a.peakmem_score", unit="bytes"), Direction.LOWER_IS_BETTER),
        (AsvBenchmark("a.track_copy", unit="MB/s"), Direction.HIGHER_IS_BETTER),
        (AsvBenchmark("a.track_loss_scale", unit="unit"), Direction.HIGHER_IS_BETTER),
        (AsvBenchmark("a.track_things", unit="unit"), Direction.UNKNOWN),
        (AsvBenchmark("a.track_things", better=Direction.LOWER_IS_BETTER), Direction.LOWER_IS_BETTER),
    ],
)
def test_the_direction_comes_from_the_declaration_then_the_unit_then_the_name(benchmark, direction):
    assert metric_of(benchmark).direction is direction


def test_one_number_ends_both_a_nan_and_the_infinity_that_it_became():
    values = [1.5] * 3 + [math.nan] * 2 + [math.inf] * 2 + [1.5] * 3
    unfixed, fixed = listed_regressions(analysed(files_of(values, "eval_loss")))
    assert (len(unfixed), len(fixed)) == (0, 2)


@pytest.mark.parametrize("spelling", ["'/home/ann/{}'", "PosixPath('/home/ann/{}')", "WindowsPath('C:/Users/ann/{}')"])
def test_parameters_that_are_paths_are_labelled_without_the_folder_that_they_share(spelling):
    names = ["small/grid.nc", "large/grid.nc"]
    results = tuple(Result("a.B.time_x", "1", (spelling.format(name),), Status.MEASURED, 1.0) for name in names)
    files = (ResultFile(commit(0), "box", "env", results),)
    assert [each.label for each in build_series(ResultSet(files), build_timeline(files, RepositoryInfo()))] == names
