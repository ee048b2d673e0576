"""Small histories in asv's own format, with the shapes of real projects' results."""

import json
import os
import random
import tarfile
from pathlib import Path

import pytest

from tests.results import HOME, commit
from trainbisect.commands.publish import publish


def write_results(folder, series, ram="405086031872"):
    """`series` maps (benchmark, *parameter values) to its times by commit number. None is a failure."""
    (folder / "results/box").mkdir(parents=True)
    config = {"project": "demo", "show_commit_url": f"{HOME}/commit/", "repo": HOME}
    (folder / "asv.conf.json").write_text(json.dumps(config))
    (folder / "results/box/machine.json").write_text(json.dumps({"machine": "box", "ram": ram, "version": 1}))
    names = {key[0]: ["rows", "mode"][: len(key) - 1] for key in series}
    index = {name: {"name": name, "unit": "seconds", "param_names": params} for name, params in names.items()}
    (folder / "results/benchmarks.json").write_text(json.dumps({"version": 2, **index}))
    for number in {number for values in series.values() for number in values}:
        rows = {}
        for name in names:
            if here := {
                key[1:]: values[number] for key, values in series.items() if key[0] == name and number in values
            }:
                axes = [list(dict.fromkeys(axis)) for axis in zip(*here, strict=True)]
                rows[name] = [list(here.values()), axes]
        revision = commit(number)
        document = {"version": 2, "commit_hash": revision.id, "date": revision.date.timestamp() * 1000, "env_name": "e"}
        document |= {"params": {"machine": "box"}, "result_columns": ["result", "params"], "results": rows}
        (folder / f"results/box/{number}.json").write_text(json.dumps(document))
    return folder / "results"


def times(levels, seed=0, noise=0.02, start=0):
    chance = random.Random(seed)
    return {n: level and level * chance.lognormvariate(0, noise) for n, level in enumerate(levels, start)}


def published(folder, series):
    publish(write_results(folder, series), folder / "site")
    return folder / "site"


def events_of(site):
    return json.loads((site / "data/results.json").read_text())["events"]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A 70-fold slowdown whose series go on under another parameter, a small one, failures, and a retired suite."""
    slowed = [0.02467] * 20 + [1.731] * 60
    series = {(f"db_benchmarks.TimeSuite.time_{n}", "7", "'old'"): times(slowed, n) for n in range(4)}
    series |= {(f"db_benchmarks.TimeSuite.time_{n}", "7", "'new'"): times([1.7] * 77, n, start=80) for n in range(4)}
    series[("io_benchmarks.TimeSuite.time_read",)] = times([1.0] * 100 + [1.3] * 57, 5)
    series |= {(f"io_benchmarks.TimeSuite.time_w{n}",): times([1.0] * 140 + [None] * 17, n) for n in range(6)}
    series[("gone.Suite.time_old",)] = times([1.0] * 40 + [500.0] * 20, 6)
    return published(tmp_path_factory.mktemp("project"), series)


@pytest.fixture(scope="session")
def transformers(tmp_path_factory):
    """The site of a sweep of transformers 4.36 to 5.27 and of 41 commits, kept as it was so that tests can quote it."""
    folder = tmp_path_factory.mktemp("transformers")
    with tarfile.open(Path(__file__).with_name("transformers_results.tar.xz")) as archive:
        for member in (each for each in archive if each.isfile()):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return publish(folder / "results", folder / "site").index.parent


@pytest.fixture(scope="session")
def real_site(tmp_path_factory):
    def make(variable, repository):
        if variable not in os.environ:
            pytest.skip(f"set {variable} to a clone of {repository}")
        site = tmp_path_factory.getbasetemp() / variable
        if not site.exists():
            publish(Path(os.environ[variable], "results"), site)
        return site

    return make


@pytest.fixture
def flowkit(real_site):
    return real_site("FLOWKIT_RESULTS", "Flowminder/FlowKit-benchmarks")


@pytest.fixture
def metpy(real_site):
    return real_site("METPY_RESULTS", "Unidata/MetPy-benchmark")


@pytest.fixture
def uxarray(real_site):
    return real_site("UXARRAY_RESULTS", "UXARRAY/uxarray-asv")


@pytest.fixture
def geocat(real_site):
    return real_site("GEOCAT_RESULTS", "NCAR/geocat-comp-asv")
