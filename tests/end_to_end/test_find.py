import shlex

import pytest

from tests.command_line import find, only_change, trainbisect
from tests.toys import LOSS, SEEDED


@pytest.mark.usefixtures("writable")
def test_an_exact_step_among_829_commits_takes_at_most_20_runs(toy, desk):
    culprit = toy.step(before=500, after=328)
    (desk / "bench.py").write_text("import toy\nopen('runs', 'a').write('.')\nprint('loss =', toy.VALUE)")
    answer = find(*toy.range, *LOSS)
    change = only_change(answer)
    assert (answer["schema"], answer["verdict"], answer["reused"]) == (1, "found", 0)
    assert (change["revision"], change["suspects"], change["hunks"]) == (culprit, [culprit], [])
    assert (change["metric"], change["kind"], change["before"], change["after"]) == ("loss", "regression", 1.0, 2.5)
    assert answer["measurements"] + 1 == len((desk / "runs").read_text()) <= 20  # one is traced


def test_the_report_names_the_culprit_and_its_command_repeats_the_search(toy, desk):
    toy.git("remote", "add", "origin", "https://github.com/example/toy.git")
    toy.filler(3)
    culprit = toy.value(2.5, "Use [bold]a[/bold] <b>new</b> `value` @everyone (#12)")
    done = trainbisect("find", *toy.range, "--markdown", "out/report.md", "--html", "page.html", *LOSS)
    for text in (culprit[:9], "[bold]a[/bold]", "Test Author", "2024-01-01", "example/toy/pull/12", "1 → 2.5"):
        assert text in done.stdout
    markdown = (desk / "out/report.md").read_text()
    assert r"\<b\>new\</b\> \`value\`" in markdown
    assert "@everyone" not in markdown
    assert "&lt;b&gt;new" in (desk / "page.html").read_text()
    _, _, *repeat = shlex.split(done.stdout.splitlines()[-1])
    assert only_change(find(*repeat))["revision"] == culprit


def test_equal_ends_and_float_jitter_are_no_change(toy):
    toy.step(1.0000001)
    answer = find(*toy.range, *LOSS, status=1)
    assert (answer["verdict"], answer["changes"]) == ("no-change", [])


def test_a_noisy_step_is_found(toy, desk):
    culprit = toy.step(0.5)
    (desk / "bench.py").write_text(SEEDED + "print('samples_per_second:', toy.VALUE * random.gauss(100, 2))")
    change = only_change(find(*toy.range, "--metric", "samples_per_second", "--", "python", "bench.py"))
    assert (change["revision"], change["kind"]) == (culprit, "regression")
    assert change["after"] / change["before"] == pytest.approx(0.5, rel=0.1)


@pytest.mark.parametrize(
    ("flags", "kind"), [([], "change"), (["--higher-is-better"], "improvement"), (["--lower-is-better"], "regression")]
)
def test_an_unknown_direction_is_only_a_change(toy, flags, kind):
    toy.value(2.5)
    command = ("--", "python", "-c", "import toy; print('zork =', toy.VALUE)")
    assert only_change(find(*toy.range, "--metric", "zork", *flags, *command))["kind"] == kind


def test_a_value_that_changes_its_unit_is_converted_and_its_short_name_is_no_second_metric(toy, desk):
    toy.start = toy.value("'900 ms'")
    toy.value("'0.9 s'")
    culprit = toy.value("'1.8 s'")
    (desk / "bench.py").write_text("import toy\nprint('Final zork:', toy.VALUE)")
    change = only_change(find(*toy.range, "--metric", "zork", "--", "python", "bench.py"))
    assert (change["revision"], change["before"], change["after"]) == (culprit, 900, 1800)
    changes = find(*toy.range, "--max-measurements", "60", "--", "python", "bench.py")["changes"]
    assert sum("zork" in each["metric"] for each in changes) == 1


def test_two_steps_come_in_history_order_with_their_shares(toy):
    first, second = toy.step(2.0), toy.step(5.0)
    changes = find(*toy.range, *LOSS)["changes"]
    assert [(each["revision"], each["share"]) for each in changes] == [(first, 0.25), (second, 0.75)]


def test_a_slope_blames_nobody(toy):
    for step in range(40):
        toy.value(1.01 + step / 100)
    change = only_change(find(*toy.range, *LOSS, status=3))
    assert change["gradual"]
    assert change["revision"] is None


@pytest.mark.parametrize(
    ("code", "after"),
    [("VALUE = float('nan')", "nan"), ("VALUE = float('inf')", "inf"), ("raise ValueError('no')", "failed")],
)
def test_nan_infinity_and_a_new_crash_are_regressions(toy, code, after):
    toy.filler(3)
    culprit = toy.code(code)
    toy.filler(3)
    change = only_change(find(*toy.range, *LOSS))
    assert (change["revision"], change["after"], change["kind"]) == (culprit, after, "regression")


def test_only_the_same_error_counts_as_the_crash(toy):
    toy.code("raise KeyError('another')")
    toy.filler(6)
    toy.value(1.0)
    culprit = toy.code("raise ValueError('this one')")
    assert only_change(find(*toy.range, *LOSS))["revision"] == culprit


def test_broken_and_hanging_commits_are_routed_around(toy):
    toy.filler(2)
    toy.code("VALUE = (")
    toy.code("import time; time.sleep(1000)")
    toy.code("import not_installed_anywhere")
    toy.value(1.0)
    culprit = toy.value(2.5)
    toy.filler(1)
    assert only_change(find(*toy.range, "--timeout", "5", *LOSS))["revision"] == culprit


def test_broken_commits_that_hide_the_culprit_are_all_suspects(toy):
    toy.filler(3)
    hidden = [toy.code("VALUE = ("), toy.code("VALUE = (("), toy.value(2.5)]
    toy.filler(3)
    answer = find(*toy.range, *LOSS, status=3)
    change = only_change(answer)
    assert (answer["verdict"], change["revision"], change["suspects"]) == ("inconclusive", None, hidden)


def test_a_spent_budget_leaves_suspects_and_no_culprit(toy):
    culprit = toy.step(before=100, after=100)
    answer = find(*toy.range, "--max-measurements", "5", *LOSS, status=3)
    assert answer["measurements"] == 5
    assert only_change(answer)["revision"] is None
    assert culprit in only_change(answer)["suspects"]


def test_the_search_descends_into_a_guilty_merge(toy):
    toy.branch("topic")
    toy.filler(3, "topic.txt")
    culprit = toy.value(2.5)
    toy.filler(3, "topic.txt")
    toy.switch("main")
    toy.filler(4)
    merge = toy.merge("topic")
    toy.filler(2)
    change = only_change(find(*toy.range, *LOSS))
    assert (change["revision"], change["merge"]) == (culprit, merge)


def test_a_change_that_needs_both_sides_is_the_merge_s(toy):
    toy.commit("Multiply", {"toy/__init__.py": "from . import a, b\nVALUE = 1 + a.X * b.X\n"} | _factors(a=0, b=0))
    toy.branch("topic")
    toy.commit("One side", _factors(a=3))
    toy.switch("main")
    toy.commit("The other", _factors(b=3))
    merge = toy.merge("topic")
    assert only_change(find(*toy.range, *LOSS))["revision"] == merge


def test_an_overflow_on_a_branch_is_blamed_though_the_merge_turns_it_into_nan(toy):
    code = "from . import a, b\nVALUE = 1 + a.X * b.X\n"
    toy.commit("Multiply", {"toy/__init__.py": code} | _factors(a=0, b=1))
    toy.branch("topic")
    culprit = toy.commit("Overflow", _factors(a="float('inf')"))
    toy.filler(2, "topic.txt")
    toy.switch("main")
    toy.commit("Harmless alone", _factors(b=0))
    merge = toy.merge("topic")
    change = only_change(find(*toy.range, *LOSS))
    assert (change["revision"], change["merge"]) == (culprit, merge)


def test_a_main_line_step_that_a_branch_merged_back_is_not_blamed_twice(toy):
    toy.branch("topic")
    toy.filler(1, "topic.txt")
    toy.switch("main")
    first = toy.value(2.0)
    toy.switch("topic")
    toy.merge("main")
    second = toy.value(5.0)
    toy.switch("main")
    toy.merge("topic")
    assert [change["revision"] for change in find(*toy.range, *LOSS)["changes"]] == [first, second]


def test_a_fix_on_the_good_end_s_release_branch_does_not_blame_the_fork_point(toy):
    toy.value(2.5)
    toy.branch("release")
    toy.tag("v1.0.1", toy.value(1.0))
    toy.switch("main")
    toy.tag("v1.1.0", toy.filler(4)[-1])
    answer = find("1.0.1..1.1.0", "--repo", toy.path, *LOSS, status=3)
    assert answer["changes"] == []
    assert "its branch" in answer["notes"][0]


def test_without_a_metric_each_that_differs_is_searched(toy, desk):
    toy.start = toy.code("A, B = 1.0, 0.9")
    toy.filler(5)
    first = toy.code("A, B = 2.5, 0.9")
    toy.filler(5)
    second = toy.code("A, B = 2.5, 0.4")
    (desk / "bench.py").write_text("import toy\nprint({'loss': toy.A, 'accuracy': toy.B, 'epoch': 3})")
    changes = find(*toy.range, "--", "python", "bench.py")["changes"]
    printed = [(each["metric"], each["revision"]) for each in changes if each["metric"] != "wall_seconds"]
    assert printed == [("loss", first), ("accuracy", second)]


def test_the_revision_wins_over_a_working_tree_beside_the_script_and_the_repository_is_untouched(toy):
    culprit = toy.step()
    (toy.path / "toy/__init__.py").write_text("VALUE = 99")
    (toy.path / "bench.py").write_text("import toy\nprint('loss =', toy.VALUE)")
    before = {path: path.read_bytes() for path in toy.path.rglob("*") if path.is_file()}
    assert only_change(find(f"{toy.start}..main", "--repo", ".", *LOSS, cwd=toy.path))["revision"] == culprit
    assert {path: path.read_bytes() for path in toy.path.rglob("*") if path.is_file()} == before


def test_source_and_tmp_are_the_revision_and_a_fresh_folder(toy):
    toy.start = toy.commit("Add a note", {"note.txt": "loss = 1\n"})
    toy.filler(2)
    culprit = toy.commit("Edit the note", {"note.txt": "loss = 4\n"})
    command = (
        "sh",
        "-c",
        'mkdir "$1/once" && test "$1" = "$TRAINBISECT_TMP" && cat "$0/note.txt"',
        "{source}",
        "{tmp}",
    )
    assert only_change(find(*toy.range, "--metric", "loss", "--", *command))["revision"] == culprit


def _factors(**values):
    return {f"toy/{name}.py": f"X = {value}\n" for name, value in values.items()}
