import pytest

from tests.repos import write_files
from tests.toys import Toy


class Parts(Toy):
    """A toy whose value is made of parts that lie in files of their own."""

    def __init__(self, path):
        super().__init__(path)
        self.set(a=0, b=0)
        self.combine("1 + a.X + b.X")

    def combine(self, formula):
        self.start = self.code(f"from . import a, b\nVALUE = {formula}")

    def set(self, **values):
        return self.commit("Tune", _files(values))

    def merge_with(self, branch, **values):
        """A merge in which someone sets these by hand."""
        self.git("merge", "--quiet", "--no-ff", "--no-commit", branch)
        write_files(self.path, _files(values))
        return self.commit(f"Merge {branch}")


def _files(values):
    return {f"toy/{name}.py": f"X = {value}\n" for name, value in values.items()}


@pytest.fixture
def parts(tmp_path, desk):
    return Parts(tmp_path / "toy")
