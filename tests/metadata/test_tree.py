import os
import subprocess
import sys

import pytest

from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.metadata.poetry import specifier
from trainbisect.metadata.tree import describe
from trainbisect.values.revision import Project

CLUTTER = dict.fromkeys(["tests/__init__.py", "docs/conf.py", "examples/__init__.py", "conftest.py"], "")
NAMED = '[project]\nname = "my-pkg"\n'


def setup_py(arguments, before=""):
    return {"setup.py": f"from setuptools import *\n{before}\nsetup(name='my-pkg', {arguments})\n"}


@pytest.fixture
def described(tmp_path, cache):
    return lambda files: describe(write_files(tmp_path / "tree", files), cache)


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.mark.parametrize(
    ("metadata", "modules", "roots", "packages"),
    [
        ({}, "pkg/__init__.py scripts/run.py datasets/load.py", ".", "pkg"),
        ({}, "model.py train.py", ".", "model train"),
        ({}, "src/pkg/__init__.py", "src", "pkg"),
        ({}, "lib/pkg/__init__.py", "lib", "pkg"),
        ({}, "src/model.py", "src .", "model"),
        ({}, "src/__init__.py src/model.py", ".", "src"),
        ({}, "space/inner/__init__.py", ".", "space"),
        ({}, "", ".", ""),
        ({"pyproject.toml": NAMED}, "src/space/inner/a.py benchmark/__init__.py hubconf.py", "src", "space"),
        ({"pyproject.toml": NAMED}, "my_pkg/__init__.py lib/vendored.py hubconf.py", ".", "my_pkg"),
        ({"pyproject.toml": NAMED}, "my_pkg.py release.py", ".", "my_pkg"),
        ({"pyproject.toml": NAMED + '[tool.setuptools.packages.find]\nwhere=["c"]'}, "c/a/__init__.py", "c", "a"),
        ({"pyproject.toml": '[tool.hatch.build.targets.wheel]\npackages=["c/a"]'}, "c/a/b.py", "c", "a"),
        ({"pyproject.toml": '[tool.poetry]\npackages=[{include="a", from="c"}]'}, "c/a/b.py", "c", "a"),
        ({"setup.cfg": "[options]\npackage_dir =\n  =c\npackages = find:"}, "c/a/__init__.py", "c", "a"),
        (setup_py("package_dir={'': 'c'}"), "c/a/__init__.py", "c", "a"),
        (setup_py("packages=find_packages(), py_modules=['b']"), "a/__init__.py b.py c.py", ".", "a b"),
    ],
)
def test_packages_are_found_in_every_layout(described, metadata, modules, roots, packages):
    source = described({**CLUTTER, **metadata, **dict.fromkeys(modules.split(), "")})
    assert source.import_roots == tuple(source.tree / root for root in roots.split())
    assert source.packages == tuple(packages.split())
    assert source.install is None


def test_a_package_whose_folder_has_another_name_can_be_imported(described):
    source = described({**setup_py("packages=['pkg'], package_dir={'pkg': 'src'}"), "src/__init__.py": "print(7)"})
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, source.import_roots))}
    assert subprocess.check_output([sys.executable, "-SBc", "import pkg"], env=environment) == b"7\n"
    assert source.packages == ("pkg",)


STANDARD = """
version = "1.0"
requires-python = ">=3.9"
dependencies = ["a>=1", "b; python_version < '3.11'"]
optional-dependencies = {Big_One = ["c"]}
"""
POETRY = """
[tool.poetry]
name = "my-pkg"
version = "1.0"
extras = {big-one = ["c"]}
[tool.poetry.dependencies]
python = ">=3.9"
a = ">= 1"
b = {version = "*", python = "<3.11"}
c = {version = "*", optional = true}
"""
SETUP_CFG = """
[metadata]
name = my-pkg
version = attr: my_pkg.__version__
[options]
python_requires = >=3.9
install_requires =
    a>=1  # 100% needed
    b; python_version < "3.11"
[options.extras_require]
big_one = c
"""
DYNAMIC = """
import numpy, torch.utils.cpp_extension
from distutils.command.build import build
from my_pkg import __version__
class Build(build): pass
print("chatter")
extras = {"big_one": "c", ":python_version < '3.11'": ["b"]}
"""


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": NAMED + STANDARD},
        {"pyproject.toml": POETRY},
        {"setup.cfg": SETUP_CFG, "setup.py": "import setuptools\nsetuptools.setup()"},
        setup_py(
            "version=__version__, python_requires='>=3.9', install_requires=['a>=1'], extras_require=extras", DYNAMIC
        ),
    ],
)
def test_every_kind_of_metadata_gives_the_same_project(described, files):
    source = described({**files, "my_pkg/__init__.py": "__version__ = '1.0'", "requirements.txt": "unused"})
    requirements = ("a>=1", 'b; python_version < "3.11"')
    assert source.project == Project("my-pkg", "1.0", requirements, {"big-one": ("c",)}, ">=3.9")


@pytest.mark.parametrize(
    ("constraint", "standard"),
    [
        ("^1.2.3", ">=1.2.3,<2"),
        ("^0.2", ">=0.2,<0.3"),
        ("~1.2.3", ">=1.2.3,<1.3"),
        ("1.*", "==1.*"),
        ("~=1.2", "~=1.2"),
    ],
)
def test_poetry_constraints_become_standard_ones(constraint, standard):
    assert specifier(constraint) == standard


def test_requirements_txt_serves_where_nothing_else_declares_any(described):
    text = "# comment\r\n-r more.txt\r\n-e .\r\n--index-url x\r\na==1 \\\r\n  --hash=sha256:0\r\nold>=1.0.*\r\n"
    source = described({"requirements.txt": text.encode("utf-16"), "more.txt": "b\n-r requirements.txt"})
    assert source.project == Project(None, requirements=("b", "a==1", "old"))


@pytest.mark.parametrize(
    ("files", "is_compiled"),
    [
        (setup_py("ext_modules=[Extension('a', ['a.c'])]"), True),
        (setup_py("ext_modules=cythonize('*.pyx')", "from Cython.Build import cythonize"), True),
        ({"setup.py": "from skbuild import setup\nsetup()"}, True),
        ({"pyproject.toml": NAMED + '[build-system]\nbuild-backend = "maturin"'}, True),
        ({"pyproject.toml": NAMED + '[build-system]\nbuild-backend = "scikit_build_core.build"'}, True),
        (setup_py("ext_modules=[], package_data={'': ['*.cu', '*.pyx']}"), False),
    ],
)
def test_only_projects_that_build_code_are_installed(described, files, is_compiled):
    source = described({**files, "my_pkg/__init__.py": "", "my_pkg/kernel.cu": "", "my_pkg/fast.pyx": ""})
    assert source.install == (str(source.tree) if is_compiled else None)
    assert source.packages == ("my_pkg",)


def test_a_setup_script_leaves_the_folder_as_it_was(described):
    script = """
import os, pathlib, shutil, subprocess, helper
shutil.rmtree("stale")
os.makedirs("build/deep")
open("version.py", "w").write("1")
pathlib.Path("helper.py").write_text("")
pathlib.Path("stale/file").unlink()
subprocess.call(["touch", "touched"])
"""
    source = described({**setup_py("", script), "stale/file": "", "helper.py": "x = 1"})
    assert sorted(path.name for path in source.tree.rglob("*")) == ["file", "helper.py", "setup.py", "stale"]
    assert (source.tree / "helper.py").read_text() == "x = 1"


def test_a_setup_script_runs_again_only_when_what_it_looked_at_changes(described, cache):
    script = "import os, pathlib, pins\nmore = ['c'] if os.path.exists('flag') else []"
    arguments = "version=os.urandom(8).hex(), install_requires=[pathlib.Path('needs').read_text(), pins.B, *more]"
    first = described({**setup_py(arguments, script), "needs": "a", "pins.py": "B = 'b'", "pkg/a.py": ""}).project
    assert described({"pkg/a.py": "changed"}).project == first
    assert described({"needs": "A"}).project.requirements == ("A", "b")
    assert described({"needs": "a"}).project == first
    assert described({"pins.py": "B = 'B'"}).project.requirements == ("a", "B")
    assert described({"flag": ""}).project.requirements == ("a", "B", "c")
    for entry in cache.glob("projects/*.json"):
        entry.write_text("{")
    assert described({}).project.requirements == ("a", "B", "c")


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": "[project"},
        {"pyproject.toml": "[project]\ndependencies = 3"},
        {"setup.cfg": "no section"},
        {"setup.py": "raise SystemExit('no')"},
    ],
)
def test_a_broken_file_is_named(described, files):
    with pytest.raises(SetupError, match=f"{next(iter(files))} cannot be read"):
        described(files)
