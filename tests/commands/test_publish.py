import csv
import json
import math
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from markupsafe import Markup

from tests.results import BROKEN, FIXED, HOME, MACHINE, commit, inconclusive_search, search, store
from trainbisect.base.errors import SetupError
from trainbisect.cli.publish import command
from trainbisect.commands.publish import publish
from trainbisect.report.site import build
from trainbisect.report.site.search_page import standalone
from trainbisect.report.site.server import open_server
from trainbisect.store.searches import save_search
from trainbisect.values.metric import Failure, FailureKind
from trainbisect.values.records.explanation import Aspect, Difference, Explanation, Operator
from trainbisect.values.revision import Revision


@pytest.fixture
def results(tmp_path):
    return tmp_path / "results"


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def data(site):
    return json.loads((site / "data/results.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_sweep_names_the_two_bisected_culprits_and_no_other(swept):
    culprits = [step["culprit"] for series in data(swept)["series"] for step in series["steps"] if step["culprit"]]
    assert culprits == [commit(BROKEN).id, commit(FIXED).id]
    overview = (swept / "index.html").read_text()
    assert "fixed after 104 days" in overview
    assert "The environment changed here too: torch 2.1.2 → 2.2.0" in overview


def test_a_sweep_of_40_commits_is_small(swept):
    assert sum(map(len, contents(swept.parent / "results").values())) < 200_000


def test_no_results_give_a_page_that_says_how_to_get_some(results, site):
    assert "trainbisect run" in Markup(publish(results, site).index.read_text()).striptags()


def test_a_mistyped_results_folder_is_an_error(results, site):
    outcome = CliRunner().invoke(command, ["--results", str(results), "--output", str(site)])
    assert isinstance(outcome.exception, SetupError)
    assert not site.exists()


def test_a_search_without_a_series_still_appears(results, site):
    save_search(results, search(0, 20, 7))
    assert commit(7).label in publish(results, site).index.read_text()


def test_an_inconclusive_search_lists_its_suspects_and_names_no_culprit():
    text = Markup(standalone(inconclusive_search()).partition("<main")[2]).striptags()
    assert f"One of 2 suspects {commit(6).label}" in text
    assert "Both ends give the same value" in text
    assert "Culprit" not in text
    assert "Found" not in text


def test_a_stored_search_shows_what_differs_in_behaviour(results, site):
    record = search(0, 20, 7)
    lost = Difference(Aspect.LOSS_SCALE, "Loss scaling is <gone>")
    explanation = Explanation(
        record.good, record.bad, "mlm", "", (lost,), operators=(Operator("aten::mm", 3, 5, 0, 0),)
    )
    save_search(results, replace(record, changes=(replace(record.changes[0], explanation=explanation),)))
    publish(results, site)
    (page,) = [path.read_text() for path in site.glob("searches/*.html")]
    assert "Loss scaling is &lt;gone&gt;" in page
    assert "3 → 5" in page


def test_text_that_is_not_valid_unicode_is_not_fatal(results, site):
    for n in range(2):
        store(results, replace(commit(n), subject="caf\udce9"), {"caf\udce9": 1.0}, release=f"{n}\udce9")
    assert publish(results, site).series == 1


def test_a_search_never_calls_xla_cpu_throughput_a_regression():
    record = search(0, 20, 7, 100.0, 50.0, "samples_per_second")
    assert 'class="badge regression"' not in standalone(record)
    assert 'class="badge regression"' in standalone(replace(record, params={"device": "cpu"}))


def test_a_corrupt_file_is_named_and_the_rest_is_published(results, site):
    store(results, commit(0), {"eval_loss": 1.0})
    path = store(results, commit(1), {"eval_loss": 1.0})
    path.write_text("{")
    outcome = CliRunner().invoke(command, ["--results", str(results), "--output", str(site)])
    assert (outcome.exit_code, len(data(site)["revisions"])) == (0, 1)
    assert path.name in outcome.stderr
    assert path.name in (site / "index.html").read_text()


@pytest.mark.filterwarnings("error")
def test_extreme_values_are_drawn(results, site):
    for n, value in enumerate([1e308, -1e308, 0.0, 5e-324, math.inf, -math.inf, math.nan]):
        store(results, commit(n), {"eval_loss": value, "samples_per_second": value})
    publish(results, site)
    page = next(site.glob("benchmarks/*")).read_text()
    assert [page.count(f'class="point {mark}"') for mark in ("value", "infinite", "nan")] == [8, 4, 2]
    assert list(data(site)["series"][0]["values"].values())[-3:] == ["inf", "-inf", "nan"]


def test_a_formula_in_a_csv_cell_stays_text_and_a_negative_number_a_number(results, site):
    store(results, replace(commit(0), subject="=1+1"), {"reward": -2.5}, machine=replace(MACHINE, name="@box"))
    publish(results, site)
    (row,) = csv.DictReader((site / "data/results.csv").read_text().splitlines())
    assert (row["subject"], row["machine"], row["value"]) == ("'=1+1", "'@box", "-2.5")


def test_a_folder_that_publish_did_not_make_is_left_alone(results, site):
    site.mkdir()
    (site / "index.html").write_text("mine")
    with pytest.raises(SetupError, match="not a site that trainbisect wrote"):
        publish(results, site)
    assert contents(site) == {site / "index.html": b"mine"}


def test_publishing_again_drops_old_pages_and_keeps_the_users_files(results, site):
    record = save_search(results, search(0, 20, 7))
    publish(results, site)
    (site / "CNAME").write_text("mine")
    record.unlink()
    publish(results, site)
    assert not (site / "searches").exists()
    assert (site / "CNAME").read_text() == "mine"


def test_publishing_again_keeps_the_users_files_among_the_pages(results, site):
    record = save_search(results, search(0, 20, 7))
    publish(results, site)
    (page,) = (site / "searches").iterdir()
    mine = {
        site / "data/survey.csv": b"mine",
        site / "searches/notes-20240131.html": b"mine",
        site / "searches/kept.html": page.read_bytes(),
    }
    for path, content in mine.items():
        path.write_bytes(content)
    record.unlink()
    assert CliRunner().invoke(command, ["--results", str(results), "--output", str(site)]).exit_code == 0
    assert not page.exists()
    assert {path: path.read_bytes() for path in mine} == mine


@pytest.mark.parametrize("stage", ["writing", "swapping"])
def test_a_failed_publish_leaves_the_old_site_whole(results, site, monkeypatch, stage):
    publish(results, site)
    before, rename = contents(site), Path.rename
    store(results, commit(0), {"eval_loss": 1.0})

    def full(*arguments):
        raise OSError("no space left")

    def last_rename_fails(path, target):
        return full() if path.match("draft/index.html") else rename(path, target)

    monkeypatch.setattr(*((build, "write_json", full) if stage == "writing" else (Path, "rename", last_rename_fails)))
    with pytest.raises(OSError, match="no space"):
        publish(results, site)
    assert contents(site) == before


@pytest.mark.parametrize(("results_dir", "linked"), [("results", True), ("elsewhere", False)])
def test_commits_link_only_through_the_configuration_of_these_results(tmp_path, results, site, results_dir, linked):
    store(results, replace(commit(0), url=None), {"eval_loss": 1.0})
    config = f'{{// a comment\n"show_commit_url": "https://example.test/c/", "results_dir": "{results_dir}"}}'
    (tmp_path / "asv.conf.json").write_text(config)
    publish(results, site)
    assert data(site)["revisions"][0]["url"] == (f"https://example.test/c/{commit(0).id}" if linked else None)


def test_commits_link_to_a_repository_on_github_that_gives_no_address_for_them(tmp_path, results, site):
    store(results, replace(commit(0), url=None), {"eval_loss": 1.0})
    (tmp_path / "asv.conf.json").write_text('{"repo": "https://github.com/owner/project.git"}')
    publish(results, site)
    assert data(site)["revisions"][0]["url"] == f"https://github.com/owner/project/commit/{commit(0).id}"


def test_no_page_or_data_file_holds_a_local_path(results, site):
    failure = Failure(FailureKind.CRASH, "OSError: no /home/ann/rows.txt")
    store(results, commit(0), {"eval_loss": 1.0}, notes=("It wrote to /home/ann/out",))
    store(results, commit(1), {"eval_loss": 1.0}, failure=failure)
    record = search(0, 20, 7)
    record = replace(
        record,
        history="/home/ann/clone",
        workload="python /home/ann/train.py",
        command="trainbisect find a..b --repo /home/ann/clone --python ../ann/bin/python -- python /home/ann/train.py",
        notes=("/home/ann/rows.txt is not tracked.",),
        measurements=(*record.measurements, replace(record.measurements[0], failure=failure)),
    )
    save_search(results, record)
    publish(results, site)
    texts = [*contents(site).values(), standalone(record).encode()]
    assert not [text for text in texts if b"/ann/" in text]
    assert f"--repo {HOME} --with torch==2.1.2" in Markup(standalone(record)).striptags()


def test_a_projects_own_benchmark_is_described_by_its_file(tmp_path, results, site):
    store(results, commit(0), {"eval_loss": 1.0})
    (tmp_path / "trainbisect.toml").write_text('[benchmarks.mlm]\ncommand = ["fit"]\ndescription = "Fits a line"')
    assert "Fits a line" in publish(results, site).index.read_text()


def test_a_repository_orders_commits_marks_tags_and_keeps_other_branches_out_of_steps(tmp_path, results, site):
    def git(*arguments):
        identity = ["-c", "user.name=Test Author", "-c", "user.email=t@test"]
        environment = {**os.environ, "HOME": str(tmp_path)}
        return subprocess.check_output(["git", "-C", repo, *identity, *arguments], text=True, env=environment).strip()

    def measure(subject, day, loss):
        git("commit", "--allow-empty", "-m", subject)
        store(results, Revision(git("rev-parse", "HEAD"), commit(day).date), {"eval_loss": loss})

    repo = tmp_path / "project"
    repo.mkdir()
    git("init", "-b", "main")
    for subject, day in (("first", 9), ("second", 5), ("third", 1)):
        measure(subject, day, 1.0)
    git("tag", "-a", "v1.0", "-m", "Release")
    git("switch", "-c", "side", "HEAD~2")
    measure("aside", 20, 9.0)
    assert publish(results, site, repo).open_regressions == 0
    assert [each["subject"] for each in data(site)["revisions"]] == ["first", "second", "third", "aside"]
    page = next(site.glob("benchmarks/*")).read_text()
    assert ">v1.0<" in page
    assert page.count('class="point off_branch"') == 1
    with pytest.raises(SetupError, match="not a git repository"):
        publish(results, site, results)


def test_djangos_results_keep_their_values_and_raise_no_alarm(shared_file, results, site):
    shutil.copytree(shared_file("data/asv-results/django-v2"), results, copy_function=shutil.copyfile)
    expected = {}
    for path in results.glob("*/*-*.json"):  # a few of its benchmarks, to keep the test quick
        document = json.loads(path.read_text())
        document["results"] = {name: row for name, row in document["results"].items() if name.startswith("form_")}
        path.write_text(json.dumps(document))
        key = (document["env_name"], document["commit_hash"])
        expected.update({(name, *key): row[0][0] for name, row in document["results"].items()})
    published = publish(results, site)
    assert (published.revisions, published.open_regressions, published.unreadable) == (5, 0, ())
    assert expected == {
        (series["benchmark"], series["environment"], revision): value
        for series in data(site)["series"]
        for revision, value in series["values"].items()
    }


def test_serve_listens_on_loopback_and_explains_a_taken_port_or_a_missing_site(swept, site):
    with open_server(swept, 0) as server:
        assert server.server_address[0] == "127.0.0.1"
        with pytest.raises(SetupError, match="--port 0"):
            open_server(swept, server.server_port)
    with pytest.raises(SetupError, match="trainbisect publish"):
        open_server(site, 0)
