"""Each side gets the dependencies that it asks for."""

import json
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.command_line import FEW_RUNS, trainbisect
from tests.end_to_end.gate.conftest import TRAIN, gate, values
from tests.indexes import serve_index, wheel
from tests.repos import Repo, write_files

USES = {"toy/__init__.py": "import dep\nVALUE = dep.VALUE"}


def release(name, version, value=0, **options):
    return wheel(name, version, {f"{name}.py": f"VALUE = {value}"}, **{"uploaded": "2023-01-01"} | options)


def pyproject(*needs, name="toy", more=""):
    return f"[project]\nname = '{name}'\nversion = '1'\ndependencies = {list(needs)}\n{more}"


def project(*needs, more=""):
    return {"pyproject.toml": pyproject(*needs, more=more)}


@pytest.fixture(scope="module")
def index():
    others = (release(name, version) for name in ("aaa", "ccc", "zzz") for version in "12")
    with serve_index(release("dep", "1", 2.5), release("dep", "2", 4.5), *others) as served:
        yield ("--index-url", served.url)


def environment(folder, *installed):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    for name, version, value in installed:
        about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        files = {f"{name}.py": f"VALUE = {value}", f"{name}-{version}.dist-info/METADATA": about}
        write_files(next(folder.glob("lib/*/site-packages")), files)
    return ("--python", folder / "bin/python")


def asking_for(way, version, here, index):
    if way == "uv.lock":
        write_files(here.path, project("dep"))
        locking = [find_uv_bin(), "lock", "--no-cache", "--python", sys.executable, "-P", f"dep=={version}"]
        subprocess.run([*locking, "--default-index", index[1]], check=True)
    entry = f"name = 'dep'\nversion = '{version}'\n"
    return {
        "a pin": project(f"dep=={version}"),
        "a cap": project("dep<2" if version == 1 else "dep"),
        "uv.lock": {},
        "poetry.lock": project("dep") | {"poetry.lock": f"[[package]]\n{entry}"},
        "pylock.toml": project("dep") | {"pylock.toml": f"lock-version = '1.0'\n[[packages]]\n{entry}"},
        "requirements.txt": project("dep") | {"requirements.txt": f"\ufeffdep=={version} \\\r\n  --hash=sha256:00\r\n"},
    }[way]


@pytest.mark.parametrize(
    ("way", "has_own"),
    [
        *((way, False) for way in ("a pin", "a cap", "uv.lock", "poetry.lock", "pylock.toml", "requirements.txt")),
        *((way, True) for way in ("a pin", "a cap", "uv.lock")),
    ],
)
def test_a_bad_upgrade_fails_the_gate_and_is_named(here, index, tmp_path, way, has_own):
    here.start = here.commit("Depend", USES | asking_for(way, 1, here, index))
    here.commit("Upgrade", asking_for(way, 2, here, index))
    answer = gate(here, *index, *(environment(tmp_path / "own", ("dep", 1, 2.5)) if has_own else ()), status=1)
    assert values(answer) == (2.5, 4.5)
    assert "dep 1 → 2 takes loss from 2.5 to 4.5" in answer["notes"][0]


def test_a_pin_counts_where_the_lock_file_was_not_brought_up_to_date(here, index):
    here.start = here.commit("Depend", USES | project("dep") | {"requirements.txt": "dep==1"})
    here.commit("Upgrade", project("dep>=2"))
    assert values(gate(here, *index, status=1)) == (2.5, 4.5)


@pytest.mark.parametrize(
    ("file", "text", "status"),
    [
        ("environment.yml", "dependencies:\n  - dep=%s", 3),
        ("ml/pdm.lock", '[[package]]\nname = "dep"\nversion = "%s"', 3),
        ("Pipfile.lock", '{"default": {"dep": {"hashes": [], "version": "==%s"}}}', 3),
        (".python-version", "3.%s", 3),
        ("docs/requirements.txt", "dep==%s", 0),
        ("requirements-dev.txt", "aaa==%s", 0),
    ],
)
def test_a_moved_pin_that_was_not_applied_stops_a_pass(here, index, file, text, status):
    here.start = here.commit("Depend", USES | project("dep") | {file: text % 1})
    here.commit("Upgrade", {file: text % 2})
    assert [file in each for each in gate(here, *index, status=status)["untried"]] == [True] * bool(status)


def test_a_constraint_counts_also_beside_a_looser_requirement_of_the_user_s(here, index):
    here.start = here.commit("Depend", USES | {"requirements.txt": "-c pins.txt\ndep", "pins.txt": "dep==1"})
    here.commit("Upgrade", {"pins.txt": "dep==2"})
    assert values(gate(here, *index, "--with", "dep>=1", status=1)) == (2.5, 4.5)


def test_a_project_that_is_not_needed_has_no_say_in_the_dependencies(here, index):
    here.start = here.commit("Depend", USES | project("dep==1"))
    here.commit(
        "Add a demo", {"demo/pyproject.toml": pyproject("dep", name="demo", more="[tool.uv.sources]\ndep.path = 'x'")}
    )
    assert values(gate(here, *index, status=0)) == (2.5, 2.5)


def test_one_package_of_several_is_named(here, index):
    names = ("aaa", "ccc", "dep", "zzz")
    here.start = here.commit("Depend", USES | project(*(f"{name}=={1}" for name in names)))
    here.commit("Upgrade", project(*(f"{name}=={2}" for name in names)))
    assert f"{here.start[:9]}, dep 1 → 2 takes" in gate(here, *index, status=1)["notes"][0]


def test_a_harmless_upgrade_is_not_blamed_for_another_package_s_release(here):
    here.start = here.commit("Depend", USES | project("dep", "aaa==1"))
    here.commit("Upgrade", project("dep", "aaa==2"), date="2025-01-01")
    newer = release("dep", "2", 4.5, uploaded="2024-10-01")
    with serve_index(release("dep", "1", 2.5), newer, release("aaa", "1"), release("aaa", "2")) as served:
        answer = gate(here, "--index-url", served.url, status=0)
        limited = gate(here, "--index-url", served.url, status=0, variables={"UV_EXCLUDE_NEWER": "2024-06-01"})
    assert [each["packages"] for each in answer["environments"]] == [{"aaa": "1", "dep": "2"}, {"aaa": "2", "dep": "2"}]
    assert values(limited) == (2.5, 2.5)


@pytest.mark.parametrize(
    "declared",
    [
        pyproject(
            "dep", more="[tool.uv.workspace]\nmembers = ['vendor/*']\n[tool.uv.sources]\ndep = {workspace = true}"
        ),
        pyproject("dep", more="[tool.uv.sources]\ndep = {path = 'vendor/dep', editable = true}"),
        "[tool.poetry]\nname = 'toy'\n[tool.poetry.dependencies]\ndep = {path = 'vendor/dep'}",
    ],
    ids=["workspace", "path", "poetry"],
)
def test_a_package_of_the_tree_is_never_asked_of_an_index(here, index, declared):
    member = {
        "vendor/dep/pyproject.toml": pyproject("aaa", name="dep"),
        "vendor/dep/src/dep.py": "import aaa\nVALUE = 1",
    }
    here.start = here.commit("Depend", USES | member | {"pyproject.toml": declared})
    here.commit("Edit it", {"vendor/dep/src/dep.py": "VALUE = 7"})
    answer = gate(here, *index, status=1)
    assert (values(answer), answer["environments"][0]["packages"]) == ((1, 7), {"aaa": "2"})


def test_a_sibling_that_was_installed_follows_the_revision(here, tmp_path):
    sibling = {"packages/dep/pyproject.toml": pyproject(name="dep"), "packages/dep/src/dep.py": "VALUE = 1"}
    here.start = here.commit("Depend", USES | sibling | project())
    here.commit("Edit it", {"packages/dep/src/dep.py": "VALUE = 7"})
    assert values(gate(here, *environment(tmp_path / "own", ("dep", 1, 7)), status=1)) == (1, 7)


@pytest.mark.parametrize(
    "declared",
    [
        pyproject(
            "dep", more="[tool.uv.sources]\ndep = {index = 'ours'}\n[[tool.uv.index]]\nname = 'ours'\nurl = '%s'"
        ),
        "[tool.poetry.dependencies]\ndep = {source = 'ours'}\n[[tool.poetry.source]]\nname = 'ours'\nurl = '%s'",
    ],
    ids=["uv", "poetry"],
)
def test_a_package_of_another_index_is_not_taken_from_this_one(toy, index, tmp_path, declared):
    toy.start = toy.commit("Depend", USES | {"pyproject.toml": declared % (tmp_path / "ours").as_uri()})
    toy.filler(1)
    assert "dep is kept to an explicit index" in gate(toy, *index, "--", "python", "bench.py", status=2)["progress"]


def test_a_moved_git_source_is_part_of_the_change(here, tmp_path):
    library = Repo(tmp_path / "dep")
    commits = [
        library.commit("Set", {"dep.py": f"VALUE = {n}", "pyproject.toml": pyproject(name="dep")}) for n in (1, 7)
    ]
    source = "[tool.uv.sources]\ndep = {git = '%s', rev = '%s'}"
    here.start, _ = (
        here.commit("Depend", USES | project("dep", more=source % (library.path.as_uri(), commit)))
        for commit in commits
    )
    assert values(gate(here, status=1)) == (1, 7)


@pytest.mark.skipif(shutil.which("cc") is None, reason="needs a C compiler")
def test_compiled_code_is_built_against_the_torch_that_it_runs_with(here, tmp_path):
    module = """#include <Python.h>
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "toy.fast"};
    PyMODINIT_FUNC PyInit_fast(void) {
        PyObject *made = PyModule_Create(&module);
        PyModule_AddIntConstant(made, "VALUE", TORCH);
        return made;
    }"""
    setup = """import torch\nfrom setuptools import *
fast = Extension('toy.fast', ['f.c'], define_macros=[('TORCH', str(torch.VALUE))])
setup(name='toy', packages=['toy'], ext_modules=[fast])"""
    building = "[build-system]\nrequires = ['setuptools', 'torch']"
    here.commit("Compile", {"setup.py": setup, "pyproject.toml": building, "f.c": module})
    here.code("from .fast import *")
    for version in (3, 5):
        own = environment(tmp_path / f"torch{version}", ("torch", version, version))
        assert f"loss = {version}" in trainbisect("metrics", "--repo", ".", *own, *TRAIN).stdout


def test_compare_and_explain_take_two_environments(desk, index):
    write_files(desk, {"old.txt": "dep==1", "new.txt": "dep==2", "train.py": "import dep\nprint('loss =', dep.VALUE)"})
    sides = ("--good-env", "old.txt", "--bad-env", "new.txt", *index, "--json")
    done = trainbisect("compare", *sides, *FEW_RUNS, "--metric", "loss", *TRAIN)
    answer = json.loads(done.stdout)
    assert (done.returncode, values(answer)) == (1, (2.5, 4.5))
    assert answer["command"].startswith("trainbisect compare --good-env old.txt --bad-env new.txt ")
    done = trainbisect("explain", *sides, "--no-profile", *TRAIN)
    assert "The environments differ in: dep 1 → 2." in json.loads(done.stdout)["notes"], done.stderr


def test_an_upgrade_moves_a_new_package_after_what_it_needs_and_the_unused_ones_as_one(desk):
    adapter = wheel("adapter", "1", {"adapter.py": "from dep import NEW"}, requires=["dep"])
    deps = [wheel("dep", v, {"dep.py": text}) for v, text in {"1": "VALUE = 1", "2": "VALUE = NEW = 7"}.items()]
    unused = [f"unused{number}" for number in range(4)]
    script = (
        "import dep, importlib.util as u\nu.find_spec('adapter') and __import__('adapter')\nprint('loss =', dep.VALUE)"
    )
    pins = "\n".join(f"{name}==1" for name in ("adapter", *unused))
    write_files(desk, {"old.txt": "dep==1", "new.txt": f"dep==2\n{pins}", "train.py": script})
    with serve_index(adapter, *deps, *(release(name, "1") for name in unused)) as served:
        sides = ("--good-env", "old.txt", "--bad-env", "new.txt", "--index-url", served.url)
        done = trainbisect("find", *sides, *FEW_RUNS, "--no-explain", "--metric", "loss", *TRAIN)
    assert "release dep 2" in done.stdout, done.stderr
    assert "3 environments after" in done.stderr
    assert "ImportError" not in done.stderr
