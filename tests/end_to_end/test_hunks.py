import subprocess
import zipfile
from io import BytesIO

import pytest

from tests.command_line import find, only_change, trainbisect
from tests.indexes import serve_index, wheel
from tests.toys import LOSS, SEEDED
from trainbisect.store.searches import load_searches

INIT = "toy/__init__.py"


def module(*parts):
    """Far enough apart for each part to be a hunk of its own."""
    return "".join(
        part + "\n" + "".join(f"# {index}.{line}\n" for line in range(7)) for index, part in enumerate(parts)
    )


def idle(version, count=6):
    return [f"def idle_{number}():\n    return {version}" for number in range(count)]


def narrowed(toy, old, new, *options, workload=LOSS):
    parent = toy.commit("Before", old)
    culprit = toy.commit("Rework", new)
    answer = find(f"{parent}..main", "--repo", toy, "--patch", "undo.patch", *options, *workload)
    assert only_change(answer)["revision"] == culprit
    return answer, only_change(answer)


def changed_lines(change):
    return [line for hunk in change["hunks"] for line in hunk["diff"].splitlines() if line[0] in "+-"]


def test_the_one_guilty_hunk_is_named_and_its_patch_restores_the_value(toy, desk):
    old, new = (
        {INIT: module(*idle(n), f"def scale():\n    return {n}", "VALUE = 1.5 * scale()"), "README": f"{n}"}
        for n in (1, 2)
    )
    answer, change = narrowed(toy, old, new, "--markdown", "report.md", "--results", "results")
    (hunk,) = change["hunks"]
    assert (hunk["path"], hunk["line"], change["patched"]) == (INIT, 56, 1.5)
    assert changed_lines(change) == ["-    return 1", "+    return 2"]
    assert answer["measurements"] == (3 + 7) + (1 + 7)  # the trace left one hunk to try, and to confirm
    assert "```diff\n@@" in (desk / "report.md").read_text()
    assert load_searches(desk / "results")[0][0].changes[0].reversal.patch == change["patch"]
    assert toy.git("status", "--porcelain") == ""
    again = trainbisect("find", f"{answer['good']}..main", "--repo", toy, "--hunks", *LOSS)
    assert "from the journal" in again.stdout
    assert f"undoing this hunk (of 8) takes loss back to 1.5\n\n  {INIT}:56\n" in again.stdout
    toy.git("apply", desk / "undo.patch")
    assert "def scale():\n    return 1\n" in (toy.path / INIT).read_text()


def test_a_use_comes_with_its_import_and_the_deleted_file_behind_that(toy):
    old = {INIT: module("from toy.table import BASE", *idle(1), "VALUE = BASE"), "toy/table.py": "BASE = 1.5\n"}
    _, change = narrowed(toy, old, {INIT: module("", *idle(2), "VALUE = 2.5"), "toy/table.py": None})
    assert [hunk["path"] for hunk in change["hunks"]] == [INIT, INIT, "toy/table.py"]
    assert not any("return" in line for line in changed_lines(change))


def test_a_file_that_the_trace_cannot_see_is_found_all_the_same(toy):
    code = "import subprocess\nVALUE = subprocess.check_output(['wc', '-c', __path__[0] + '/blob']).split()[0].decode()"
    old, new = ({INIT: module(code, *idle(n)), "toy/blob": b"\0\xff" * n} for n in (1, 2))
    _, change = narrowed(toy, old, new)
    assert [hunk["path"] for hunk in change["hunks"]] == ["toy/blob"]


@pytest.mark.parametrize(
    ("before", "after", "patched"),
    [("1.5", "float('nan')", 1.5), ("1.5", "1 / 0", 1.5), ("1 / 0", "1.5", "failed")],
    ids=["nan", "crash", "fix"],
)
def test_a_nan_a_crash_and_a_fix_are_narrowed_too(toy, before, after, patched):
    old, new = ({INIT: module(f"OTHER = {n}", f"VALUE = {value}")} for n, value in enumerate((before, after)))
    _, change = narrowed(toy, old, new)
    assert changed_lines(change) == [f"-VALUE = {before}", f"+VALUE = {after}"]
    assert change["patched"] == patched


def test_a_noisy_step_that_two_hunks_share_names_both(toy, desk):
    (desk / "bench.py").write_text(SEEDED + "print('step_ms =', (toy.A + toy.B) * random.gauss(1, 0.01))\n")
    old, new = ({INIT: module(f"A = {a}", f"OTHER = {a}", f"B = {b}")} for a, b in ((50, 50), (110, 90)))
    _, change = narrowed(toy, old, new, workload=("--metric", "step_ms", "--", "python", "bench.py"))
    assert changed_lines(change) == ["-A = 50", "+A = 110", "-B = 50", "+B = 90"]
    assert change["patched"] == pytest.approx(100, rel=0.05)


def test_a_spent_budget_keeps_the_verdict_and_offers_no_patch(toy, desk):
    old, new = ({INIT: module(f"A = {n}", f"B = {n}", f"VALUE = {n}.5")} for n in (1, 2))
    answer, change = narrowed(toy, old, new, "--max-measurements", 11)
    assert (answer["measurements"], change["hunks"], change["patch"]) == (11, [], None)
    assert "no patch: the limit on measurements" in change["notes"][0]
    assert not (desk / "undo.patch").exists()


def test_a_value_that_no_hunk_restores_gets_no_patch(desk):
    script = "import importlib.metadata, toy\nprint('loss =', importlib.metadata.version('toy'))\n"
    (desk / "bench.py").write_text(script)
    with serve_index(*(wheel("toy", version, {INIT: f"# {version}\n"}) for version in ("1.5", "2.5"))) as index:
        answer = find("1.5..2.5", "--package", "toy", "--index-url", index.url, "--patch", "undo.patch", *LOSS)
    assert "even undoing every hunk does not restore" in only_change(answer)["notes"][0]
    assert not (desk / "undo.patch").exists()


def test_the_patch_for_a_release_applies_where_it_is_installed(desk, tmp_path):
    wheels = [wheel("toy", f"{n}.0", {INIT: module(f"__version__ = '{n}.0'", f"VALUE = {n}.5")}) for n in (1, 2)]
    with serve_index(*wheels) as index:
        find("1.0..2.0", "--package", "toy", "--index-url", index.url, "--patch", "undo.patch", *LOSS)
    zipfile.ZipFile(BytesIO(wheels[1].content)).extractall(tmp_path / "site-packages")
    subprocess.run(["patch", "-p1", "-i", desk / "undo.patch"], cwd=tmp_path / "site-packages", check=True)
    assert (tmp_path / "site-packages" / INIT).read_text() == module("__version__ = '2.0'", "VALUE = 1.5")


def test_a_culprit_on_a_merged_branch_is_compared_with_its_own_parent(toy):
    toy.branch("topic")
    toy.commit("Add notes", {"notes": "1\n"})
    toy.value(2.5)
    toy.switch("main")
    toy.filler(1)
    toy.merge("topic")
    assert changed_lines(only_change(find(*toy.range, "--hunks", *LOSS))) == ["-VALUE = 1.0", "+VALUE = 2.5"]


def test_a_cause_beside_a_rename_and_a_changed_signature_is_found_alone(toy):
    def code(name, extra, value):
        uses = (f"def use_{n}():\n    return {name}(1{extra})\nuse_{n}()" for n in range(3))
        return {
            INIT: module(
                f"def {name}(*a): ...",
                "def g(a" + ", b" * bool(extra) + "): ...",
                *uses,
                f"VALUE = {value}",
                f"g(1{extra})",
            )
        }

    answer, change = narrowed(toy, code("old", "", 1.5), code("new", ", 2", 2.5))
    assert changed_lines(change) == ["-VALUE = 1.5", "+VALUE = 2.5"]
    assert answer["measurements"] <= (3 + 7) + (10 + 7)


def test_a_large_noisy_step_is_proved_without_comparing_two_small_times(toy, desk):
    (desk / "bench.py").write_text(SEEDED + "print('step_ms =', toy.A * random.lognormvariate(0, 0.25))\n")
    parent, _ = (toy.commit("Rework", {INIT: module(f"A = {a}", f"OTHER = {a}")}) for a in (1.5, 17))
    done = trainbisect(
        "find",
        f"{parent}..main",
        "--repo",
        toy,
        "--hunks",
        "--no-explain",
        "--metric",
        "step_ms",
        "--",
        "python",
        "bench.py",
    )
    assert "undoing this hunk" in done.stdout
    assert parent[:9] not in done.stderr.partition("hunks in")[2]


def test_where_no_reversal_can_run_it_says_so_and_offers_the_likeliest_unproved(desk):
    script = "import importlib.metadata, toy\nassert toy.LOSS == float(importlib.metadata.version('toy')), 'mixed'\n"
    (desk / "bench.py").write_text(script + "print('loss =', toy.LOSS)\n")
    wheels = (wheel("toy", each, {INIT: module(*idle(each), f"LOSS = {each}")}) for each in ("1.5", "2.5"))
    with serve_index(*wheels) as index:
        change = only_change(find("1.5..2.5", "--package", "toy", "--index-url", index.url, "--hunks", *LOSS))
    assert "no reversal that could run" in change["notes"][0]
    assert "AssertionError: mixed" in change["notes"][0]
    assert (change["patch"], change["hunks"]) == (None, [])
    assert "+LOSS = 2.5" in change["unproved_hunks"][0]["diff"]


def test_narrowing_has_a_limit_of_its_own(toy):
    old, new = ({INIT: module(f"A = {n}", f"VALUE = {n}.5")} for n in (1, 2))
    answer, change = narrowed(toy, old, new, "--max-hunk-runs", 3)
    assert answer["measurements"] == (3 + 7) + 3
    assert "(--max-hunk-runs) was reached" in change["notes"][0]
    assert ["+VALUE = 2.5" in hunk["diff"] for hunk in change["unproved_hunks"]] == [True]
