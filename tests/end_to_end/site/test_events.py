import json
import shlex
import shutil
import sys
import venv
from dataclasses import replace

import pytest

from tests.command_line import FEW_RUNS, find, only_change, trainbisect
from tests.end_to_end.site.conftest import events_of, published, times, write_results
from tests.indexes import serve_index, wheel
from tests.results import commit, search, store
from trainbisect.commands.publish import publish
from trainbisect.store.searches import save_search
from trainbisect.values.revision import Revision


def summary(site):
    numbers = {commit(n).id: n for n in range(200)}
    return [(numbers[each["bad"]], each["state"], each["kind"], len(each["series"])) for each in events_of(site)]


def test_steps_are_grouped_by_commit_and_ranked_with_failures_and_retired_series_apart(page, project):
    assert summary(project) == [
        (20, "open", "regression", 4),
        (40, "retired", "regression", 1),
        (100, "open", "regression", 1),
        (140, "open", "failure", 6),
    ]
    page.goto((project / "index.html").as_uri())
    assert page.inner_text("h1") == "2 open regressions, 1 failure"
    assert [page.locator(f"#{name} article").count() for name in ("open", "failures", "retired")] == [2, 1, 1]
    page.locator("#open h3 a").first.click()
    page.wait_for_url("**/events/*")
    assert page.locator("figure .chart").count() == page.locator("tbody tr").count() == 4
    assert page.locator(".command").count() == 1
    assert " ms → 1.7" in page.inner_text(".figure")


def test_a_command_selects_only_a_series_that_is_still_measured(project):
    largest, retired, *_ = events_of(project)
    assert largest["command"].endswith("--param rows=7 --param mode=new")
    assert retired["command"] is None


def test_a_count_that_leaves_zero_does_not_outrank_a_far_larger_rise(tmp_path):
    series = {("a.B.track_reads",): dict(enumerate([0] * 9 + [1] * 9)), ("a.B.time_x",): times([1] * 9 + [250] * 9)}
    (event,) = events_of(published(tmp_path, series))
    assert [each["benchmark"] for each in event["series"]] == ["a.B.time_x", "a.B.track_reads"]


def test_dips_are_noise_though_some_last_a_few_commits(tmp_path):
    dips = {12, 25, 26, 40, 41, 42, 43, 44, 58, 70, 71, 72}
    series = {(f"a.B.time_{n}",): times([0.21 if at in dips else 1 for at in range(80)], n) for n in range(4)}
    assert summary(published(tmp_path, series)) == []


def test_a_brief_regression_in_a_steady_series_is_still_one(tmp_path):
    site = published(tmp_path, {("a.B.time_x",): times([1] * 40 + [2] * 5 + [1] * 35)})
    assert summary(site) == [(40, "fixed", "regression", 1)]


def test_series_that_move_together_lend_each_other_evidence(tmp_path):
    levels = [1.0] * 14 + [1.14] * 16
    noisy = {(f"a.B.time_{n}",): times(levels, n, 0.07) for n in range(5)}
    alone = sum(len(summary(published(tmp_path / key[0], {key: values}))) for key, values in noisy.items())
    site = published(tmp_path, noisy | {("a.B.time_flat",): times([1.0] * 30)})
    ((place, _, _, together),) = summary(site)
    assert alone < 3 < together <= 5
    assert [commit(n).id for n in range(30)].index(events_of(site)[0]["good"]) < 14 <= place


@pytest.mark.parametrize("is_searched", [False, True])
def test_a_jump_in_the_newest_commit_is_unconfirmed_until_a_search_finds_it(page, tmp_path, is_searched):
    for n, rate in times([400.0] * 11 + [10.0]).items():
        store(tmp_path / "results", commit(10 * n), {"samples_per_second": rate})
    if is_searched:
        record = search(100, 110, 104, 400.0, 10.0, "samples_per_second")
        save_search(tmp_path / "results", replace(record, params={"device": "cpu", "precision": "fp32"}))
    page.goto(publish(tmp_path / "results", tmp_path / "site").index.as_uri())
    assert page.inner_text("h1") == ("1 open regression" if is_searched else "1 unconfirmed regression")
    assert [each["culprit"] for each in events_of(tmp_path / "site")] == [commit(104).id if is_searched else None]


def test_the_search_of_a_fixed_bug_is_tied_to_its_event_and_is_not_red(page, swept):
    page.goto((swept / "index.html").as_uri())
    assert page.locator("#searches .badge.regression").count() == 0
    page.locator("#searches a", has_text="fixed after").click()
    page.wait_for_url("**/events/*")
    assert "Fixed by" in page.text_content("article")


def test_an_expected_event_is_set_apart_with_its_reason(page, tmp_path):
    results = write_results(tmp_path, {(f"a.B.time_{n}",): times([1] * 10 + [2] * 10, n) for n in "xy"})
    entry = f'[[expected]]\ncommit = "{commit(10).id[:8]}"\nreason = "<b>Checks</b>"\nlink = "https://example.test/1"\n'
    (results / "expected.toml").write_text(f'{entry}benchmark = "*_x"\n[[expected]]\ncommit = "abcdef12"\nreason = ""')
    done = trainbisect("publish", "--results", results, "--output", tmp_path / "site")
    assert "1 open regression" in done.stdout
    assert "'abcdef12', and no event is there" in done.stderr
    (results / "expected.toml").write_text(entry, encoding="utf-8-sig", newline="\r\n")
    page.goto(publish(results, tmp_path / "site").index.as_uri())
    assert page.inner_text("h1") == "No open regression"
    assert page.get_attribute("#expected .note a:text('<b>Checks</b>')", "href") == "https://example.test/1"


@pytest.mark.parametrize("text", ["[[expected]]\ncommit = 'a'", "[[expect]]", "[[expected]]\ncommit = 1234567", "="])
def test_a_mistake_in_that_file_is_named_and_hides_nothing(tmp_path, text):
    results = write_results(tmp_path, {("a.B.time_x",): times([1] * 10 + [2] * 10)})
    (results / "expected.toml").write_text(text)
    site = publish(results, tmp_path / "site")
    assert (site.open_regressions, [each.path for each in site.unreadable]) == (1, ["expected.toml"])


@pytest.mark.parametrize("bad", [2.5, None], ids=["slower", "fails"])
def test_the_printed_command_finds_a_culprit_that_comes_right_after_the_good_end(toy, tmp_path, bad):
    suite = "import toy\ndef track_loss(rows): return toy.VALUE * rows\ntrack_loss.params = [1, 2]\n"
    suite += "track_loss.param_names = ['rows']"
    good = toy.commit("Add a suite", {"asv.conf.json": '{"version": 1, "repo": "."}', "benchmarks/work.py": suite})
    culprit = toy.value(bad)
    toy.filler(3)
    results = write_results(tmp_path, {("work.track_loss", "2"): {0: 2.0, 1: bad and 2 * bad}})
    (tmp_path / "asv.conf.json").unlink()
    (results / "benchmarks.json").write_text((results / "benchmarks.json").read_text().replace("seconds", "unit"))
    for number, name in enumerate((good, toy.git("rev-parse", "HEAD"))):
        file = results / f"box/{number}.json"
        file.write_text(file.read_text().replace(commit(number).id, name))
    publish(results, tmp_path / "site", toy.path)
    (event,) = events_of(tmp_path / "site")
    assert "4 suspects" in (tmp_path / "site" / event["page"]).read_text()
    further = ("--python", sys.executable, "--json", "--no-explain", *FEW_RUNS)
    done = trainbisect(*shlex.split(event["command"])[1:], *further, cwd=toy.path)
    assert only_change(json.loads(done.stdout))["revision"] == culprit


def test_publish_needs_no_git(tmp_path):
    results = write_results(tmp_path, {("a.B.time_x",): times([1] * 3)})
    assert (
        trainbisect("publish", "--results", results, "--output", tmp_path / "s", variables={"PATH": ""}).returncode == 0
    )


def test_flowkit_opens_with_its_70_fold_slowdown_and_takes_dips_for_noise(page, flowkit):
    events = events_of(flowkit)
    assert (events[0]["good"][:9], events[0]["bad"][:9], events[0]["state"]) == ("90de5812f", "bc32e37c2", "open")
    assert sum(each["state"] == "open" for each in events) <= 30
    assert all("jit=True" in each["command"] for each in events if each["state"] == "open")
    dipping = (each for event in events[1:] for each in event["series"] if "JoinedSpatial" in each["benchmark"])
    assert all(each["after"] == "failed" or each["after"] < 3 * each["before"] for each in dipping)
    assert max(path.stat().st_size for path in flowkit.rglob("*.html")) < 10**6
    page.goto((flowkit / "index.html").as_uri())
    assert "24.67 ms → 1.731 s" in page.inner_text("#open article")
    assert page.evaluate("document.documentElement.scrollHeight") < 6000


def test_metpys_soundings_rise_as_one_event(metpy):
    wanted = {f"soundings_benchmarks.TimeSuite.time_{name}" for name in ("parcel_profile", "lfc", "el")}
    wanted |= {f"soundings_benchmarks.TimeSuite.time_parcel_profile_with_lcl{end}" for end in ("", "_as_dataset")}
    assert any(wanted <= {each["benchmark"] for each in event["series"]} for event in events_of(metpy))


@pytest.mark.parametrize(
    "earlier",
    [[40] * 60 + [1] * 20, [1] * 55 + [40] * 6 + [1] * 19, [1] * 60 + [38] + [1] * 19],
    ids=["a reverted optimisation", "a bug that returns", "one spike"],
)
def test_a_large_jump_in_the_newest_commit_is_shown_whatever_came_before(tmp_path, earlier):
    assert (80, "open", "regression", 1) in summary(published(tmp_path, {("a.B.time_x",): times([*earlier, 40])}))


def test_a_lasting_rise_is_not_taken_for_one_more_spike(tmp_path):
    levels = [40 if n in (30, 55) or n >= 80 else 1 for n in range(88)]
    assert summary(published(tmp_path, {("a.B.time_x",): times(levels)})) == [(80, "open", "regression", 1)]


def test_a_benchmark_that_missed_a_day_keeps_its_regression_open(tmp_path):
    series = {("a.B.time_x",): times([1] * 70), ("a.C.time_y",): times([1] * 40 + [10] * 20, 3)}
    assert summary(published(tmp_path, series)) == [(40, "open", "regression", 1)]


def test_a_mark_covers_neither_a_failure_nor_a_series_whose_range_lacks_the_commit(tmp_path):
    seldom = {n: value for n, value in times([1] * 28 + [10] * 92, 2).items() if n % 10 == 0}
    series = {
        ("a.B.time_x",): times([1] * 22 + [2] * 98),
        ("a.C.time_y",): seldom,
        ("a.D.time_z",): times([1] * 30 + [None] * 90),
    }
    results = write_results(tmp_path, series)
    (results / "expected.toml").write_text(f'[[expected]]\ncommit = "{commit(30).id}"\nreason = "Meant"')
    publish(results, tmp_path / "site")
    marks = {
        each["benchmark"]: bool(event["expected"]) for event in events_of(tmp_path / "site") for each in event["series"]
    }
    assert marks == {"a.B.time_x": False, "a.C.time_y": True, "a.D.time_z": False}


def test_a_searchs_command_runs_from_a_clean_folder_without_the_authors_interpreter(page, desk, tmp_path):
    releases = [wheel("demo", f"1.{n}", {"demo.py": f"LOSS = {1 + n}"}) for n in range(2)]
    script = ("python", "-c", "import demo; print('loss =', demo.LOSS)")
    (desk / "own").mkdir()
    venv.create(desk / "own", symlinks=True)
    with serve_index(*releases) as index:
        variables = {"UV_DEFAULT_INDEX": index.url}
        flags = ("--package", "demo", "--metric", "loss", "--python", "own/bin/python", "--results", "results")
        find("1.0..1.1", *flags, *FEW_RUNS, "--", *script, variables=variables)
        publish(desk / "results", desk / "site")
        page.goto(next(desk.glob("site/searches/*")).as_uri())
        program, command, *words = shlex.split(page.inner_text("section:has-text('Repeat it') .command code"))
        shutil.rmtree(desk / "own")
        (elsewhere := tmp_path / "another/folder").mkdir(parents=True)
        assert (program, command) == ("trainbisect", "find")
        assert only_change(find(*words, cwd=elsewhere, variables=variables))["revision"] == "1.1"


def cards(site, state):
    """Each event by its first series: the benchmark's function, and the factor of its step."""
    events = (each["series"][0] for each in events_of(site) if (each["state"], each["kind"]) == (state, "regression"))
    return [(each["benchmark"].rpartition(".")[2], round(each["after"] / each["before"])) for each in events]


def test_uxarray_opens_with_its_slower_import_and_takes_no_dip_or_spike_for_a_regression(uxarray):
    assert cards(uxarray, "open")[0] == ("timeraw_import_uxarray", 4)
    assert all(factor < 5 for state in ("open", "retired") for _, factor in cards(uxarray, state))
    assert ("time_n_nodes_per_face", 306) in cards(uxarray, "fixed")
    assert ("time_integrate", 123) in cards(uxarray, "fixed")  # of an earlier version of that benchmark
    assert "https://github.com/UXARRAY/uxarray/commit/81ac5bd50" in (uxarray / "index.html").read_text()


def test_geocat_opens_with_its_slower_interpolation(geocat):
    assert cards(geocat, "open")[0] == ("time_interp_hybrid_to_pressure_extrap_temp", 5)


@pytest.mark.parametrize(("measured_again", "rows"), [((0, 1, 2), 1), ((1, 2), 2)])
def test_an_earlier_version_of_a_metric_is_compared_only_if_it_has_further_releases(
    page, tmp_path, measured_again, rows
):
    for version, numbers in ((1, (0, 1, 2)), (2, measured_again)):
        for n in numbers:
            release = Revision(f"1.{n}", commit(n).date, False, f"demo 1.{n}")
            store(tmp_path / "results", release, {"eval_loss": 1.0 + (n == 2)}, metric_version=version)
    site = publish(tmp_path / "results", tmp_path / "site").index.parent
    page.goto((site / "releases.html").as_uri() + "#1.1..1.2")
    assert page.locator("#worse li").count() == rows
