import sys

import pytest

from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.experiment.opening import pool_for
from trainbisect.values.options import EnvironmentOptions, Options, WorkloadOptions
from trainbisect.values.progress import Observer
from trainbisect.workloads.choice import workload_for


def suite(folder, function="time_it", config="{}"):
    files = {"asv.conf.json": config, "benchmarks/__init__.py": "", "benchmarks/a.py": f"def {function}(): pass"}
    return write_files(folder, files)


def chosen(repo, name="time_it", metrics=(), **options):
    return workload_for(WorkloadOptions(asv=name, **options), metrics, str(repo))


@pytest.mark.parametrize("folder", [".", "asv_bench", "python/benchmarks"])
def test_the_suite_of_the_clone_comes_before_that_of_the_current_folder(toy, desk, folder):
    suite(desk, "time_other")
    suite(toy.path / folder)
    assert chosen(toy).configuration.bench == "a.time_it"


def test_of_two_suites_the_current_folder_chooses(toy, monkeypatch):
    suite(toy.path / "one", "time_other")
    suite(toy.path / "two")
    with pytest.raises(SetupError, match=r"one/asv.conf.json, two/asv.conf.json"):
        chosen(toy)
    monkeypatch.chdir(toy.path / "two/benchmarks")
    assert chosen(toy).wanted == ("time_it",)


def test_the_fingerprint_follows_the_suite_and_its_data_and_nothing_else(toy):
    folder = suite(toy.path / "bench")
    prints = [chosen(toy).fingerprint]
    for name in ("results/a.json", "env/x", ".asv/x", "benchmarks/__pycache__/a.pyc", "find.log", "../toy/b.py"):
        write_files(folder, {name: "x"})
    assert chosen(toy).fingerprint == prints[0]
    for name in ("benchmarks/common.py", "benchmarks/data/x.bin", "beside.nc"):
        write_files(folder, {name: "x"})
        prints.append(chosen(toy).fingerprint)
    assert len({*prints, chosen(toy, params={"n": "1"}).fingerprint}) == 5


def test_the_matrix_is_installed_unless_a_flag_overrides_it(toy, desk):
    suite(toy.path, "mem_it", '{"pythons": ["3.9", "pypy3"], "matrix": {"six": [], "attrs": []}}')
    workload = chosen(toy, "mem_it")

    def requirements(**options):
        return set(
            pool_for(workload, Options(environment=EnvironmentOptions(**options)), Observer())
            .requirements()
            .requirements
        )

    assert workload.environment.preferred_minors == (9,)
    assert requirements(requirements=("Six[x]",)) == {"Six[x]", "attrs", "pympler"}
    assert requirements(python=sys.executable) == {"pympler"}


@pytest.mark.parametrize(
    ("config", "options", "words"),
    [
        (None, {}, "no asv.conf.json"),
        ('{"benchmark_dir": "bench"}', {}, "benchmark_dir"),
        ("{}", {"metrics": ("loss",)}, "--metric time_it"),
        ("{}", {"stop_after_steps": 3}, "--stop-after-steps"),
    ],
)
def test_what_cannot_be_measured_is_refused(toy, config, options, words):
    if config:
        suite(toy.path, config=config)
    with pytest.raises(SetupError, match=words):
        chosen(toy, **options)
