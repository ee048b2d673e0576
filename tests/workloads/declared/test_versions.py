import pytest

from tests.repos import write_files
from trainbisect.workloads.families import family_named

FILES = {
    "trainbisect.toml": '[benchmarks.fit]\ncommand = "sh bench/run.sh {n}"\nparams.n = [1]\n'
    'metrics.loss.tolerance = "2%"\n',
    "bench/run.sh": "python bench/fit.py --config=bench/small.yaml\npython src/train.py\n",
    "bench/fit.py": "import shapes, toy\nfrom common.data import ROWS\n",
    "bench/common/data.py": "from . import sizes\nROWS = 4\n",
    "bench/common/sizes.py": "import deep\nLONG = 5\n",
    "bench/deep/__init__.py": "DEEP = 6\n",
    "bench/unused.py": "UNUSED = 7\n",
    "src/train.py": "import model\n",
    "src/model.py": "LAYERS = 2\n",
    "bench/shapes.py": "WIDTH = 8\n",
    "bench/small.yaml": "depth: 2\n",
    "toy.py": "VALUE = 1\n",
}


@pytest.fixture
def version_of(tmp_path_factory, monkeypatch):
    def version(files):
        monkeypatch.chdir(folder := tmp_path_factory.mktemp("clone"))
        write_files(folder, files)
        return family_named("fit", None).group().version

    return version


@pytest.mark.parametrize(
    ("name", "old", "new", "is_new"),
    [
        ("trainbisect.toml", "{n}", "{n} --fast", True),
        ("trainbisect.toml", "params", 'with = "torch==2.1.2"\nparams', True),
        ("bench/run.sh", "python", "python -O", True),
        ("bench/fit.py", "toy", "toy, os", True),
        ("bench/shapes.py", "8", "9", True),
        ("bench/small.yaml", "2", "3", True),
        ("trainbisect.toml", "2%", "5%", False),
        ("trainbisect.toml", "[1]", "[1, 2]", False),
        ("bench/fit.py", "\n", "\r\n", False),
        ("bench/common/data.py", "4", "5", True),
        ("bench/common/sizes.py", "5", "6", True),
        ("bench/deep/__init__.py", "6", "7", True),
        ("bench/unused.py", "7", "8", False),
        ("src/train.py", "model", "model, os", True),
        ("src/model.py", "2", "3", False),
        ("toy.py", "1", "2", False),
    ],
)
def test_only_an_edit_to_what_is_run_starts_a_new_series(version_of, name, old, new, is_new):
    assert (version_of(FILES | {name: FILES[name].replace(old, new)}) != version_of(FILES)) == is_new


def test_a_declared_version_outlasts_an_edit(version_of):
    assert version_of(FILES | {"trainbisect.toml": FILES["trainbisect.toml"] + "version = 2"}) == "2"
