import functools
import shutil
import threading
from datetime import date
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.indexes import serve_index, wheel
from tests.repos import write_files
from tests.toys import LOSS
from trainbisect.environments import xla
from trainbisect.environments.installation import install
from trainbisect.environments.locks import Resolver
from trainbisect.environments.requirements import Requirements, shared_day
from trainbisect.environments.uv import Uv
from trainbisect.indexes.settings import IndexSettings

CHECKS_ITS_PIN = """
import dep, importlib.metadata
assert importlib.metadata.version("dep") == "%s", "is required for a normal functioning"
"""


def dep(version, value, **options):
    return wheel("dep", version, {"dep.py": f"VALUE = {value}"}, **{"uploaded": "2023-01-01"} | options)


def project(*requirements):
    return {"pyproject.toml": f"[project]\nname = 'toy'\nversion = '1'\ndependencies = {list(requirements)}\n"}


def pinned(toy, version, value):
    files = project(f"dep=={version}") | {"toy/__init__.py": CHECKS_ITS_PIN % version + f"VALUE = {value}\n"}
    return toy.commit(f"Use dep {version}", files)


@given(st.dates(date(2015, 1, 1), date(2040, 1, 1)))
def test_a_shared_day_is_never_earlier_and_less_than_a_quarter_later(day):
    assert 0 <= (shared_day(day) - day).days < 92
    assert shared_day(shared_day(day)) == shared_day(day)


def test_releases_are_searched_and_the_report_goes_on_into_the_commits(desk):
    source = ["Project-URL: Source, https://github.com/example/toy"]
    values = {"1.0": 1.0, "1.2": 1.0, "1.9": 1.0, "1.10": 2.5, "2.0": 2.5}
    releases = [wheel("toy", v, {"toy/__init__.py": f"VALUE = {x}"}, metadata=source) for v, x in values.items()]
    with serve_index(*releases) as index:
        answer = find("1.0..2.0", "--package", "toy", "--index-url", index.url, *FEW_RUNS, *LOSS)
    assert only_change(answer)["revision"] == "1.10"
    assert answer["next_command"].startswith("trainbisect find 1.9..1.10 --repo https://github.com/example/toy ")


def test_one_environment_of_the_range_s_day_serves_all_of_it(toy):
    toy.start = toy.commit("Depend", project("dep"))
    toy.commit("Need more", project("dep>=2"))
    toy.step(before=2, after=2)
    with serve_index(dep("1", 0), dep("2", 0), dep("3", 0, uploaded="2025-01-01")) as index:
        (environment,) = find(*toy.range, "--index-url", index.url, *FEW_RUNS, *LOSS)["environments"]
    assert environment["packages"] == {"dep": "2"}


def test_a_pin_that_is_newer_than_the_range_is_honoured(toy):
    toy.value(2.5)
    with serve_index(dep("1", 0), dep("3", 0, uploaded="2025-01-01")) as index:
        (environment,) = find(*toy.range, "--index-url", index.url, "--with", "dep==3", *FEW_RUNS, *LOSS)[
            "environments"
        ]
    assert environment["packages"] == {"dep": "3"}


def test_a_commit_that_moves_a_pin_answers_for_what_the_package_does(toy):
    toy.start = pinned(toy, "1", "dep.VALUE")
    toy.filler(2)
    bump = pinned(toy, "2", "dep.VALUE")
    with serve_index(dep("1", 1.0), dep("2", 2.5)) as index:
        change = only_change(find(*toy.range, "--index-url", index.url, *FEW_RUNS, *LOSS))
    assert change["revision"] == bump
    assert "dep 1 → 2 takes loss from 1 to 2.5" in change["notes"][0]


def test_a_package_that_the_culprit_moves_is_cleared_where_the_code_did_it(toy):
    toy.start = pinned(toy, "1", "1.0 + dep.VALUE")
    toy.filler(2)
    culprit = pinned(toy, "2", "2.5 + dep.VALUE")
    with serve_index(dep("1", 0), dep("2", 0)) as index:
        change = only_change(find(*toy.range, "--index-url", index.url, *FEW_RUNS, *LOSS))
    assert (change["revision"], change["before"], change["after"]) == (culprit, 1.0, 2.5)
    assert "(dep 1 → 2), but they do not make this change" in change["notes"][0]


def test_a_revision_that_a_later_dependency_breaks_gets_the_one_of_its_own_day(toy):
    old = "import dep\nVALUE = dep.VALUE\n"
    toy.start = toy.commit("Depend", project("dep") | {"toy/__init__.py": old})
    toy.code("VALUE = 1.0", "Stop using it", date="2025-02-01")
    culprit = toy.value(2.5)
    with serve_index(dep("1", 1.0), wheel("dep", "2", {"dep.py": ""}, uploaded="2025-01-01")) as index:
        assert only_change(find(*toy.range, "--index-url", index.url, *FEW_RUNS, *LOSS))["revision"] == culprit


def test_the_python_that_is_needed_is_named_when_it_cannot_be_had(toy, tmp_path):
    toy.value(2.5)
    nothing_to_find = {"PYENV_ROOT": str(tmp_path), "UV_PYTHON_INSTALL_DIR": str(tmp_path)}
    nothing_to_find["UV_PYTHON_INSTALL_MIRROR"] = tmp_path.as_uri()
    nothing_to_find["PATH"] = str(tmp_path)
    for program in ("git", "env"):
        (tmp_path / program).symlink_to(shutil.which(program))
    with serve_index(dep("1", 0, tag="py38-none-any", requires_python="==3.8.*")) as index:
        toy.start = toy.commit("Old", {"pyproject.toml": "[project]\nname='toy'\nrequires-python='==3.8.*'"})
        toy.value(3.5)
        done = trainbisect("find", *toy.range, "--index-url", index.url, *LOSS, variables=nothing_to_find)
    assert_refused(done, "Python 3.8")


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
def test_compiled_code_is_built_once_for_each_revision(toy):
    module = """#include <Python.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "toy.fast"};
    PyMODINIT_FUNC PyInit_fast(void) {
        PyObject *made = PyModule_Create(&module);
        PyModule_AddIntConstant(made, "VALUE", %d);
        return made;
    }"""
    setup = (
        "from setuptools import *\nsetup(name='toy', packages=['toy'], ext_modules=[Extension('toy.fast', ['f.c'])])"
    )
    toy.start = toy.commit("Compile", {"setup.py": setup, "f.c": module % 1, "toy/__init__.py": "from .fast import *"})
    culprit = toy.commit("Change the C", {"f.c": module % 7})
    done = trainbisect("find", *toy.range, *FEW_RUNS, *LOSS)
    assert f"culprit      {culprit[:9]}" in done.stdout
    assert done.stderr.count("building") == 2
    assert "building" not in trainbisect("find", *toy.range, "--fresh", *FEW_RUNS, *LOSS).stderr


def test_xla_gpu_takes_the_makers_cuda_build_with_its_own_torch_and_no_libtpu(tmp_path, monkeypatch):
    try:
        xla.require_wheels()
    except Exception as reason:
        pytest.skip(str(reason))
    for minor in (8, 9, 10, 11):
        tag = f"cp3{minor}-cp3{minor}-manylinux_2_28_x86_64"
        built = wheel("torch_xla", "2.3.0", {"torch_xla/cuda.txt": ""}, tag=tag, requires=["libtpu"])
        write_files(tmp_path / "makers", {f"cuda/12.1/{built.filename}": built.content})
    on_index = [wheel("torch_xla", "2.3.0"), wheel("torch", "2.3.1"), wheel("torch", "2.4.0"), wheel("libtpu", "1")]
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "makers")
    with serve_index(*on_index) as index, ThreadingHTTPServer(("127.0.0.1", 0), handler) as makers:
        threading.Thread(target=makers.serve_forever, daemon=True).start()
        monkeypatch.setenv("TRAINBISECT_XLA_WHEELS", f"http://127.0.0.1:{makers.server_port}")
        uv = Uv(tmp_path, IndexSettings(index.url))
        lock = Resolver(uv, tmp_path / "locks").lock(Requirements(("torch",), device="xla-gpu"), date(2024, 6, 20))
        installation = install(uv, tmp_path / "environments", lock, print)
        makers.shutdown()
    assert installation.environment.packages == {"torch": "2.3.1", "torch-xla": "2.3.0"}
    assert list((tmp_path / "environments").glob("*/lib/*/site-packages/torch_xla/cuda.txt"))
