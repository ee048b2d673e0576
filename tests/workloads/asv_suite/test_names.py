import json
import subprocess
import sys

import pytest

from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.workloads.asv_suite.names import index_of

SUITE = {
    "__init__.py": "def time_top(): pass\n",
    "common.py": "class _Base:\n    def time_shared(self): pass\n    def helper(self): pass\n",
    "graphs.py": """
from . import common
class Dense(common._Base):
    def time_walk(self): pass
    def peakmem_walk(self): pass
class Sparse(Dense):
    def track_edges(self): pass
if True:
    def timeraw_import(): pass
def renamed(): pass
renamed.benchmark_name = "custom.time_other"
def TimeOld(): pass
def timer(): pass
""",
    "io/__init__.py": "",
    "io/files.py": "def time_read(): pass\n",
    "data/loose.py": "def time_never(): pass\n",
}


@pytest.fixture
def index(tmp_path):
    return index_of(write_files(tmp_path / "suite", SUITE))


def test_the_source_shows_the_benchmarks_that_asv_discovers(index, tmp_path):
    script = "import sys; from asv_runner.discovery import _discover; _discover(sys.argv[1:])"
    subprocess.run([sys.executable, "-c", script, tmp_path / "suite", tmp_path / "found.json"], check=True)
    discovered = {each["name"] for each in json.loads((tmp_path / "found.json").read_text())}
    assert {each.full for each in index.benchmarks} == discovered


@pytest.mark.parametrize(
    ("typed", "full"),
    [
        ("time_read", "io.files.time_read"),
        ("Sparse.time_walk", "graphs.Sparse.time_walk"),
        ("graphs.Dense.time_shared", "graphs.Dense.time_shared"),
        ("time_other", "custom.time_other"),
        ("graphs.Made.time_in_a_loop", "graphs.Made.time_in_a_loop"),
    ],
)
def test_the_end_of_a_name_is_enough(index, typed, full):
    assert index.find(typed).full == full


@pytest.mark.parametrize(
    ("typed", "candidates"),
    [
        ("time_walk", ["graphs.Dense.time_walk", "graphs.Sparse.time_walk"]),
        ("time_raed", ["io.files.time_read"]),
        ("graphs.Dense", ["graphs.Dense.time_shared", "graphs.Dense.time_walk", "graphs.Dense.peakmem_walk"]),
        ("edges", ["graphs.Sparse.track_edges"]),
    ],
)
def test_an_ambiguous_or_misspelt_name_lists_the_candidates(index, typed, candidates):
    with pytest.raises(SetupError) as error:
        index.find(typed)
    assert list(error.value.details[: len(candidates)]) == candidates
    assert error.value.next_step == f"--asv {candidates[0]}"


def test_a_module_that_cannot_be_parsed_hides_no_other(tmp_path):
    index = index_of(write_files(tmp_path, {"a.py": "def (", "b.py": "class A(A):\n    def time_x(self): pass"}))
    assert [each.full for each in index.benchmarks] == ["b.A.time_x"]
