"""A search is saved without being asked, and comes back as it was given."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.command_line import FEW_RUNS, assert_refused, trainbisect
from tests.compatibility.fixtures import FIXTURES, assert_holds, released
from tests.toys import LOSS

RELEASED = FIXTURES / "results"


@pytest.fixture
def saved():
    return Path(os.environ["TRAINBISECT_JOURNAL"]) / "searches"


def listed(*flags):
    return json.loads(trainbisect("list", "--json", *flags).stdout)


def files(name):
    return "--markdown", f"{name}.md", "--html", f"{name}.html", "--patch", f"{name}.patch"


def test_a_search_is_shown_again_in_every_form_after_its_repository_and_the_cache_are_gone(toy, desk, monkeypatch):
    monkeypatch.setenv("TRAINBISECT_CACHE", str(desk.parent / "cache"))
    culprit = toy.step(before=1, after=0)
    first = trainbisect("find", *toy.range, *FEW_RUNS, *files("first"), "--results", "results", *LOSS)
    shutil.rmtree(toy.path)
    assert trainbisect("clean").returncode == 0

    (entry,) = listed()
    assert (entry["kind"], entry["verdict"], entry["culprits"]) == ("find", "found", [culprit])
    assert (entry["metrics"], entry["folder"]) == (["loss"], str(desk))
    assert first.stderr.endswith(f"trainbisect show {entry['id']}\n")
    again = trainbisect("show", entry["id"][:4], *files("again"), variables={"PATH": ""})
    assert (again.returncode, again.stdout) == (0, first.stdout)
    for form in ("md", "html", "patch"):
        assert (desk / f"again.{form}").read_text() == (desk / f"first.{form}").read_text() != ""
    assert len(list(desk.glob("results/searches/*.search"))) == 1


@pytest.mark.slow
def test_a_comparison_is_shown_again_with_its_search(toy, desk):
    culprit = toy.step(before=0, after=0)
    sides = (toy.start, "main", "--repo", toy.path)
    first = trainbisect("compare", *sides, *FEW_RUNS, "--find", "--json", "--markdown", "first.md", *LOSS)
    name = first.stderr.split()[-1]
    again = trainbisect("show", name, "--json", "--markdown", "again.md", "--html", "again.html")
    assert (first.returncode, again.returncode, again.stdout) == (1, 0, first.stdout)
    assert (desk / "again.md").read_text() == (desk / "first.md").read_text()
    assert "<strong>worse</strong>" in (desk / "again.html").read_text()
    assert f"regression: loss at {culprit[:9]}" in trainbisect("list").stdout
    assert_refused(trainbisect("show", name, "--patch", "undo.patch"), "no patch", "--hunks")


def test_no_save_saves_nothing_and_a_failed_save_leaves_the_verdict(toy, saved):
    toy.filler(1)
    unsaved = trainbisect("find", *toy.range, *FEW_RUNS, "--no-save", *LOSS)
    assert (unsaved.returncode, saved.exists(), "saved" in unsaved.stderr) == (1, False, False)
    saved.write_text("in the way")
    failed = trainbisect("compare", toy.start, "main", "--repo", toy.path, *FEW_RUNS, "--json", *LOSS)
    assert (failed.returncode, json.loads(failed.stdout)["verdict"]) == (0, "no-regression")
    assert "warning: this was not saved" in failed.stderr


def test_released_searches_open_and_bad_files_are_named_and_passed_over(desk, saved):
    shutil.copytree(RELEASED / "searches", saved)
    (saved / "torn.search").write_text('{"schema": 1, "sea')
    done = trainbisect("list", "--json")
    entries = json.loads(done.stdout)
    assert (done.returncode, entries) == (0, listed("--results", RELEASED))
    assert f"skipped {saved / 'torn.search'}: not valid JSON" in done.stderr
    shown = trainbisect("show", RELEASED / f"searches/{entries[-1]['id']}.search", "--json")
    assert_holds(json.loads(shown.stdout), released("searches.json")[0])


def test_the_table_has_the_newest_and_says_how_to_see_the_rest(desk, saved):
    assert "nothing is saved yet" in trainbisect("list").stdout
    saved.mkdir()
    for number in range(22):
        shutil.copy(RELEASED / "searches/2cee38675a20.search", saved / f"copy{number}.search")
    table = trainbisect("list").stdout
    assert (table.count("copy"), table.splitlines()[-1]) == (20, "and 2 older ones, which --all lists")
    assert trainbisect("list", "--all").stdout.count("copy") == 22
