"""Single runs of a real process, through asv's runner."""

import sys
from datetime import datetime, timezone
from pathlib import Path

import pytest

from tests.observations import units_of
from tests.repos import write_files
from trainbisect.analysis.series import metric_of
from trainbisect.base.errors import SetupError
from trainbisect.runner.runner import Runner
from trainbisect.values.environment import Runtime
from trainbisect.values.measurement import Environment
from trainbisect.values.metric import FailureKind
from trainbisect.values.options import WorkloadOptions
from trainbisect.values.results import AsvBenchmark
from trainbisect.values.revision import Project, Revision, Source
from trainbisect.workloads.choice import workload_for

BENCHMARKS = """
import os, signal, sys, tempfile, time, toy
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_benchmark

class Sized:
    params, param_names = (toy.SIZES, ["a", "b"]), ["size", "kind"]
    unit = "edges"
    def setup(self, size, kind):
        if kind == "b":
            raise NotImplementedError
        self.size = size
    def track_edges(self, size, kind): return self.size

class Cached:
    def setup_cache(self):
        ballast = b"x" * 2**27
        places = [os.path.join(each, "left") for each in (".", os.path.dirname(__file__), tempfile.gettempdir())]
        found = sum(map(os.path.exists, places))
        for place in places:
            open(place, "w").close()
        return found + toy.SIZES[0]
    def track_cached(self, value): return value * os.path.exists("left")
    def peakmem_idle(self, value): pass

def time_sleep(): time.sleep(0.02)
time_sleep.repeat, time_sleep.warmup_time = 3, 0
def timeraw_import(): return "import toy; assert toy.SIZES"
timeraw_import.repeat, timeraw_import.warmup_time = 2, 0
def mem_list(): return [None] * 1000
def track_setting(): return int(os.environ["WIDTH"]) + len(open(os.path.dirname(__file__) + "/../data.txt").read())
@skip_benchmark
def time_marked(): pass
def time_gives_up(): raise SkipNotImplemented
def time_raises(): raise NotImplementedError("gone")
def time_exits(): sys.exit(0)
def time_crashes(): os.kill(os.getpid(), signal.SIGKILL)
def time_hangs(): time.sleep(60)
time_hangs.timeout = 0.1
def track_nan(): return float("nan")
def track_nothing(): pass
"""


@pytest.fixture
def project(tmp_path, desk):
    files = {
        "toy.py": "SIZES = [10, 100]",
        "bench/asv.conf.json": '{"matrix": {"env_nobuild": {"WIDTH": "40"}}}',
        "bench/data.txt": "ab",
        "bench/benchmarks/__init__.py": "",
        "bench/benchmarks/a.py": BENCHMARKS,
        "bench/benchmarks/broken.py": "raise SystemError('no run may import this')",
    }
    return write_files(tmp_path / "project", files)


@pytest.fixture
def benchmark(project):
    return lambda name, **params: workload_for(WorkloadOptions(asv=name, params=params), (), str(project))


@pytest.fixture
def run(project, desk, toy_cache):
    # A revision has the suite too, and where that lies at its top it counts among its packages.
    source = Source(project, (project,), ("toy", "benchmarks"), Project(None))
    runtime = Runtime(Path(sys.executable), Environment("", "3", {}), source)
    revision = Revision("0" * 40, datetime.now(timezone.utc))
    return lambda workload: Runner(toy_cache, desk).run(workload, revision, runtime, {})[0]


def test_a_time_is_the_median_of_asvs_samples(run, benchmark):
    measurement = run(benchmark("time_sleep"))
    _, middle, _ = sorted(measurement.samples("time_sleep"))
    assert measurement.value("time_sleep") == middle
    assert not measurement.inputs


def test_the_other_kinds_give_their_values(run, benchmark):
    assert len(run(benchmark("timeraw_import")).samples("timeraw_import")) == 2
    assert 8000 <= run(benchmark("mem_list")).value("mem_list") < 9000
    assert run(benchmark("track_setting")).value("setting") == 42


def test_a_peak_holds_the_memory_of_neither_the_tool_nor_setup_cache(run, benchmark):
    ballast = b"x" * 2**27
    assert run(benchmark("peakmem_idle")).value("peakmem_idle") < len(ballast)


def test_nothing_of_setup_cache_or_of_an_edit_reaches_the_next_run(run, benchmark, project):
    workload = benchmark("track_cached")
    assert run(workload).value("cached") == 10
    write_files(project, {"toy.py": "SIZES = [7]", "bench/benchmarks/a.py": ""})
    assert run(workload).value("cached") == 7


def test_the_value_picked_for_a_parameter_is_said_and_then_holds_for_every_revision(run, benchmark, project):
    unsettled = benchmark("track_edges", kind="a")
    first = run(unsettled)
    assert first.notes == ("Only size=100 was measured, of 10, 100. Choose another with --param size=VALUE.",)
    workload = unsettled.settled_by(first)
    assert workload.description == "a.Sized.track_edges, size=100, kind=a"
    write_files(project, {"toy.py": "SIZES = [100, 1000]"})
    second = run(workload)
    assert (second.value("edges"), units_of(second)) == (100, {"edges": "edges"})
    assert second.notes[0].startswith("Only size=100 ")
    with pytest.raises(SetupError, match="the values of size differ"):
        workload.settled_by(run(unsettled))


@pytest.mark.parametrize(
    ("name", "params", "words"),
    [
        ("track_edges", {"kind": "b"}, "skips a.Sized.track_edges with size=100, kind=b"),
        ("time_marked", {}, "skips a.time_marked"),
        ("time_gives_up", {}, "skips a.time_gives_up"),
        ("track_edges", {"size": "5"}, "has no size 5; one of 10, 100"),
        ("track_edges", {"sise": "10"}, "--param size=VALUE"),
        ("a.time_slep", {}, "--asv a.time_sleep"),
    ],
)
def test_what_is_skipped_or_absent_says_nothing_about_a_revision(run, benchmark, name, params, words):
    failure = run(benchmark(name, **params)).failure
    assert failure.kind is FailureKind.UNAVAILABLE
    assert words in failure.text


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("time_raises", "NotImplementedError: gone"),
        ("time_exits", "ended before the benchmark was done"),
        ("time_crashes", "killed"),
        ("time_hangs", "still running after 0.1 s"),
        ("track_nan", "returned NaN"),
        ("track_nothing", "returned NoneType"),
    ],
)
def test_a_benchmark_that_fails_is_evidence(run, benchmark, name, words):
    failure = run(benchmark(name)).failure
    assert failure.is_evidence
    assert words in failure.text


@pytest.mark.parametrize(
    ("function", "unit"),
    [("time_accuracy", "seconds"), ("peakmem_it", "bytes"), ("track_loss", ""), ("track_it", "rows/s")],
)
def test_a_metric_has_the_name_and_direction_that_the_site_gives_it(benchmark, function, unit):
    workload, sites = benchmark(f"a.{function}"), metric_of(AsvBenchmark(f"a.{function}", unit=unit))
    ours = workload.metric(workload.wanted[0], unit)
    assert (ours.name, ours.direction, ours.noisy) == (sites.name, sites.direction, sites.noisy)
