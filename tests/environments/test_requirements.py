import pytest

from tests.repos import write_files
from trainbisect.environments.requirements import Requirements
from trainbisect.metadata.workspace import describe_checkout

ROOT = """[project]
name = "root"
version = "1"
optional-dependencies.train = ["kernels"]
"""
KERNELS = """[project]
name = "kernels"
version = "1"
dependencies = ["private-ops"]
[tool.uv.sources]
private-ops = { index = "ours" }
[[tool.uv.index]]
name = "ours"
url = "https://example.org/simple"
explicit = true
"""


@pytest.mark.parametrize(
    ("given", "extras", "is_needed"), [((), (), False), ((), ("train",), True), (("kernels",), (), True)]
)
def test_a_sibling_keeps_its_packages_to_their_index_however_it_comes_to_be_needed(tmp_path, given, extras, is_needed):
    files = {"pyproject.toml": ROOT, "root/__init__.py": "", "libs/kernels/pyproject.toml": KERNELS}
    write_files(tmp_path / "tree", files | {"libs/kernels/kernels/__init__.py": ""})
    needs = Requirements(given).including(describe_checkout(tmp_path / "tree", tmp_path / "cache").project, extras)
    assert needs.indexes == ((("private-ops", "https://example.org/simple"),) if is_needed else ())
