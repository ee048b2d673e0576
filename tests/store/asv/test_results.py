import json
import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timezone

import pytest
from asv.results import Results, iter_results
from hypothesis import given
from hypothesis import strategies as st

from tests.store.test_searches import RECORD
from trainbisect.base.errors import SetupError
from trainbisect.store import json_files
from trainbisect.store.asv.reader import read_results
from trainbisect.store.asv.writer import ResultWriter
from trainbisect.store.searches import save_search
from trainbisect.values.measurement import Environment, Machine, Measurement, Observation
from trainbisect.values.metric import Failure, FailureKind, Metric
from trainbisect.values.results import BenchmarkGroup, Status
from trainbisect.values.revision import Revision

MACHINE = Machine("box", "Linux", "x86_64", "Some CPU", 2, 2**33, "Some GPU", "550.1")
ENVIRONMENT = Environment("key", "3.10.1", {"torch": "2.1.2", "torch-xla": "2.1.0", "six": "1.16"})
GROUP = BenchmarkGroup("mlm.Mlm", "v1", {"device": ("cpu", "xla-cpu"), "precision": ("fp32", "fp16")})
METRICS = [Metric("samples_per_second", unit="samples/s"), Metric("eval_loss")]
CPU, XLA = {"device": "cpu", "precision": "fp32"}, {"device": "xla-cpu", "precision": "fp16"}
SAMPLES = tuple(97.0 + n for n in range(7))
REVISION = Revision("a" * 40, datetime(2023, 1, 1, tzinfo=timezone.utc), subject="Subject", parents=("b" * 40,))
LOSS, SPEED = "mlm.Mlm.track_eval_loss", "mlm.Mlm.track_samples_per_second"


def writer(folder, set_aside=None, machine=MACHINE):
    return ResultWriter(folder, machine, "existing-py3.10", "3.10", ([] if set_aside is None else set_aside).append)


def add(folder, params=CPU, loss=1.5, revision=REVISION, group=GROUP, samples=SAMPLES, **changes):
    metrics = {"samples_per_second": Observation(100.0, samples=samples), "eval_loss": Observation(loss)}
    run = Measurement(revision.id, "key", metrics)
    return writer(folder).add(revision, group, params, METRICS, replace(run, **changes), ENVIRONMENT, "4.26.0")


def stored(folder, name=LOSS, params=CPU):
    (file,) = read_results(folder).files
    return next(r for r in file.results if (r.benchmark, r.params) == (name, tuple(map(repr, params.values()))))


def test_a_run_comes_back_with_its_commit_and_conditions(tmp_path):
    add(tmp_path, notes=("a caveat",))
    results = read_results(tmp_path)
    assert (results.files[0].revision, results.files[0].release) == (REVISION, "4.26.0")
    assert results.benchmarks[SPEED].unit == "samples/s"
    speed = stored(tmp_path, SPEED)
    assert (speed.value, speed.quartiles) == (100.0, (98.5, 101.5))
    assert speed.conditions.environment.packages == {"torch": "2.1.2", "torch-xla": "2.1.0"}
    assert (speed.conditions.gpu_driver, speed.conditions.notes) == ("550.1", ("a caveat",))


def test_stock_asv_loads_values_samples_and_statistics(tmp_path):
    add(tmp_path)
    loaded = Results.load(str(add(tmp_path, XLA, loss=2.5)), machine_name="box")
    both = [["'cpu'", "'xla-cpu'"], ["'fp32'", "'fp16'"]]
    assert loaded.get_result_value(LOSS, both) == pytest.approx([1.5, math.nan, math.nan, 2.5], nan_ok=True)
    assert len(loaded.get_result_samples(SPEED, both)[3]) == 7
    assert loaded.get_result_stats(SPEED, both)[0]["repeat"] == 7


def test_samples_in_another_unit_give_no_statistics(tmp_path):
    add(tmp_path, samples=(0.01, 0.02, 0.03))
    assert stored(tmp_path, SPEED).quartiles is None


@given(st.floats())
def test_any_value_comes_back_and_no_infinity_is_stored(tmp_path_factory, value):
    folder = tmp_path_factory.mktemp("results")
    assert "Infinity" not in add(folder, loss=value).read_text()
    assert (stored(folder).status, repr(stored(folder).value)) == (Status.MEASURED, repr(value))


@pytest.mark.parametrize(
    ("kind", "status", "measured"),
    [
        (FailureKind.CRASH, Status.FAILED, True),
        (FailureKind.TIMEOUT, Status.FAILED, False),
        (FailureKind.KILLED, Status.FAILED, False),
        (FailureKind.NO_METRIC, Status.SKIPPED, True),
        (FailureKind.SETUP, Status.SKIPPED, False),
        (FailureKind.UNAVAILABLE, Status.SKIPPED, False),
    ],
)
def test_only_a_failure_of_the_code_is_stored_as_failed(tmp_path, kind, status, measured):
    add(tmp_path, failure=Failure(kind, "why"))
    assert (stored(tmp_path).status, stored(tmp_path).reason) == (status, "why")
    assert writer(tmp_path).is_measured(REVISION, GROUP, CPU, METRICS) is measured


def test_other_parameters_and_an_edited_workload_count_as_unmeasured(tmp_path):
    add(tmp_path)
    assert writer(tmp_path).is_measured(REVISION, GROUP, CPU, METRICS)
    assert not writer(tmp_path).is_measured(REVISION, GROUP, XLA, METRICS)
    assert not writer(tmp_path).is_measured(REVISION, replace(GROUP, version="v2"), CPU, METRICS)
    add(tmp_path, XLA, group=replace(GROUP, version="v2"))
    assert stored(tmp_path).status is Status.SKIPPED


def test_concurrent_writers_lose_nothing(tmp_path):
    runs = [({"device": f"d{n}", "precision": "fp32"}, float(n)) for n in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda run: add(tmp_path, *run), runs))
    assert [stored(tmp_path, params=params).value for params, _ in runs] == [loss for _, loss in runs]


def test_what_stock_asv_wrote_is_kept_and_voids_an_older_remark(tmp_path):
    path = add(tmp_path, loss=math.inf)
    by_asv = Results.load(str(path))
    by_asv._results[LOSS] = [3.0, None, None, None]
    by_asv._results["other.time_it"], by_asv._stats["other.time_it"] = [0.5], None
    by_asv._benchmark_params["other.time_it"] = []
    by_asv.save(str(tmp_path))
    add(tmp_path, XLA)
    assert (stored(tmp_path).value, stored(tmp_path).conditions) == (3.0, None)
    assert stored(tmp_path, "other.time_it", {}).value == 0.5


def test_a_truncated_file_is_named_set_aside_and_unmeasured(tmp_path):
    other = add(tmp_path, revision=replace(REVISION, id="c" * 40))
    path, before, named = add(tmp_path), other.read_bytes(), []
    path.write_text(path.read_text()[:100])
    assert [file.path for file in read_results(tmp_path).unreadable] == [f"box/{path.name}"]
    assert not writer(tmp_path, named).is_measured(REVISION, GROUP, CPU, METRICS)
    assert [file.path for file in named] == [f"box/{path.name}"]
    assert [len(file.read_text()) for file in (tmp_path / ".set-aside").iterdir()] == [100]
    assert other.read_bytes() == before
    add(tmp_path)
    assert len(list(iter_results(str(tmp_path)))) == len(read_results(tmp_path).files) == 2


def test_a_newer_format_or_another_commit_is_never_overwritten(tmp_path):
    path = add(tmp_path)
    with pytest.raises(SetupError, match="first 8 characters"):
        add(tmp_path, revision=replace(REVISION, id="a" * 8 + "f" * 32))
    path.write_text('{"version": 3}')
    with pytest.raises(SetupError, match="newer"):
        add(tmp_path)
    assert path.read_text() == '{"version": 3}'


def test_a_machine_name_stays_inside_the_folder(tmp_path):
    escaping = writer(tmp_path / "results", machine=replace(MACHINE, name="../up"))
    path = escaping.add(REVISION, GROUP, CPU, METRICS, Measurement("", "", {}), None)
    assert path.resolve().parent.parent == tmp_path / "results"


def test_a_file_over_the_size_limit_is_named_and_skipped(tmp_path):
    os.truncate(add(tmp_path), json_files.SIZE_LIMIT + 1)
    assert "limit of 64.0 MiB" in read_results(tmp_path).unreadable[0].reason


JSON = st.recursive(st.none() | st.floats() | st.integers() | st.text(max_size=3), st.lists, max_leaves=6)


@given(st.sampled_from(["commit_hash", "date", "params", "results", "result_columns", "version", *range(9)]), JSON)
def test_a_malformed_file_is_read_or_named_and_never_fatal(tmp_path_factory, place, junk):
    path = add(tmp_path_factory.mktemp("results"))
    document = json.loads(path.read_text())
    (document if isinstance(place, str) else document["results"][SPEED])[place] = junk
    path.write_text(json.dumps(document))
    results = read_results(path.parent.parent)
    assert len(results.files) + len(results.unreadable) == 1


def test_format_1_is_read(tmp_path):
    (tmp_path / "box").mkdir()
    old = {"commit_hash": "a" * 40, "date": 0, "params": {"machine": "box"}, "python": "3.6", "requirements": {}}
    (tmp_path / "box/a.json").write_text(json.dumps({**old, "results": {"time_it": 0.25}, "version": 1}))
    assert stored(tmp_path, "time_it", {}).value == 0.25


def test_djangos_results_read_as_asv_reads_them(shared_file):
    folder = shared_file("data/asv-results/django-v2")
    ours = {(f.revision.id, f.env_name, r.benchmark): r.value for f in read_results(folder).files for r in f.results}
    theirs = {
        (file.commit_hash, file.env_name, name): file.get_result_value(name, file.get_result_params(name))[-1]
        for file in iter_results(str(folder))
        for name in file.get_all_result_keys()
    }
    assert len(ours) > 500
    assert ours == theirs


def test_stock_asv_compares_and_publishes_without_a_warning(tmp_path):
    def run(*command):
        environment = {**os.environ, "HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, text=True, capture_output=True, check=True)
        return (done.stdout + done.stderr).strip()

    run("git", "init", "-q", "-b", "main")
    results, commits = tmp_path / "results", []
    for loss in (1.5, 3.0, math.inf):
        run("git", "-c", "user.name=Test Author", "-c", "user.email=t@test", "commit", "--allow-empty", "-m", "Change")
        commits.append(run("git", "rev-parse", "HEAD"))
        add(results, revision=replace(REVISION, id=commits[-1])).write_text("{")
        add(results, revision=replace(REVISION, id=commits[-1]), loss=loss)
    save_search(results, RECORD)
    config = {"version": 1, "project": "p", "repo": ".", "branches": ["main"], "environment_type": "existing"}
    (tmp_path / "asv.conf.json").write_text(json.dumps(config))
    compared = run(sys.executable, "-m", "asv", "compare", *commits[:2], "--machine", "box")
    published = run(sys.executable, "-m", "asv", "publish", "--no-pull")
    assert "2.00" in compared
    assert "Skipping" not in compared + published
    assert len(json.loads((tmp_path / "html/index.json").read_text())["revision_to_hash"]) == 3


def test_the_cpu_model_is_recorded(tmp_path):
    add(tmp_path)
    assert stored(tmp_path).conditions.cpu == read_results(tmp_path).machines["box"]["cpu"]


def test_a_commits_corrupt_file_is_set_aside_on_request(tmp_path):
    path, named = add(tmp_path), []
    writer(tmp_path, named).set_aside_corrupt(REVISION.id)
    assert path.exists()
    path.write_text("{")
    writer(tmp_path, named).set_aside_corrupt(REVISION.id)
    assert (path.exists(), len(named)) == (False, 1)


def test_a_metric_whose_meaning_changed_starts_a_new_series_and_its_stored_values_stay(tmp_path):
    for params in (CPU, XLA):
        add(tmp_path, params, notes=("a caveat",))
    newer = [replace(METRICS[0], version=2), METRICS[1]]
    assert not writer(tmp_path).is_measured(REVISION, GROUP, CPU, newer)
    run = Measurement(REVISION.id, "key", {"samples_per_second": Observation(80.0), "eval_loss": Observation(1.5)})
    for params in (CPU, XLA):
        writer(tmp_path).add(REVISION, GROUP, params, newer, run, ENVIRONMENT)
    assert writer(tmp_path).is_measured(REVISION, GROUP, CPU, newer)
    results = [each for each in read_results(tmp_path).files[0].results if each.status is Status.MEASURED]
    found = sorted((each.benchmark, each.version, each.value, each.conditions.notes) for each in results)
    assert found == [
        *[(LOSS, "v1", 1.5, ())] * 2,
        *[(SPEED, "v1", 100, ("a caveat",))] * 2,
        *[(SPEED, "v1+m2", 80, ())] * 2,
    ]
