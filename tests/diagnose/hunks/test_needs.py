import subprocess
import sys

import pytest

from tests.diagnose.hunks.test_undoing import GAP, Folders
from trainbisect.diagnose.hunks.needs import Needs
from trainbisect.diagnose.hunks.outline import Outlines
from trainbisect.values.metric import Failure, FailureKind

MAIN, OTHER = "toy/__init__.py", "toy/other.py"


def spaced(parts):
    return parts and "".join(f"{part}\n{GAP.replace('#', f'#{number}')}" for number, part in enumerate(parts))


class Culprit:
    """Each file is given as its old and its new parts, of which each becomes a hunk."""

    def __init__(self, root, files):
        trees = ({path: spaced(sides[at]) for path, sides in files.items() if sides[at]} for at in (0, 1))
        self.folders = Folders(root, *trees)
        self.diff = self.folders.hunks()
        self.needs = Needs(self.diff.hunks, self.diff.roots, Outlines())

    def completed(self, *numbers):
        hunks = self.needs.completed(frozenset(self.diff.hunks[number] for number in numbers))
        return sorted(map(self.diff.hunks.index, hunks))

    def error(self, numbers):
        tree = self.diff.without([self.diff.hunks[at] for at in numbers]).check_out(self.folders.source).tree
        return subprocess.run([sys.executable, "-Bc", "import toy"], cwd=tree, capture_output=True, text=True).stderr


CASES = {
    "an import": ({MAIN: (["import math", "x = math.e", "z = 1"], ["", "x = 1", "z = 2"])}, [[0], [0, 1], [2]]),
    "a new function": ({MAIN: (["", "y = 1"], ["def fresh(): ...", "y = fresh()"])}, [[0, 1], [1]]),
    "a local variable, and not its namesake": (
        {
            MAIN: (
                ["def f():\n    a = 1", "    return a\nf()", "def g():\n    a = 1"],
                ["def f():\n    b = 1", "    return b\nf()", "def g():\n    b = 1"],
            )
        },
        [[0, 1], [0, 1], [2]],
    ),
    "a rename across files": (
        {
            MAIN: (["from .other import old", "old()"], ["from .other import new", "new()"]),
            OTHER: (["def old(): ...", "z = 1"], ["def new(): ...", "z = 2"]),
        },
        [[0, 1, 2], [0, 1, 2], [0, 1, 2], [3]],
    ),
    "a renamed method": (
        {
            MAIN: (["from toy.other import A\nA().old()"], ["from toy.other import A\nA().new()"]),
            OTHER: (["class A:\n    def old(self): ..."], ["class A:\n    def new(self): ..."]),
        },
        [[0, 1], [0, 1]],
    ),
    "a deleted module": ({MAIN: (["from . import other"], ["pass"]), OTHER: (["z = 1"], None)}, [[0, 1], [1]]),
    "a new module": ({MAIN: (["pass"], ["import toy.other"]), OTHER: (None, ["z = 1"])}, [[0], [0, 1]]),
    "the two ends of a statement": (
        {MAIN: (["x = (", ")", "z = 1"], ["x = [", "]", "z = 2"])},
        [[0, 1], [0, 1], [2]],
    ),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
def test_a_hunk_comes_with_exactly_those_that_it_needs_to_run(tmp_path, files, expected):
    culprit = Culprit(tmp_path, files)
    assert [culprit.completed(number) for number in range(len(expected))] == expected
    assert not any(map(culprit.error, expected))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["def f(a): ...", "z = 1", "f(1)"], ["def f(a, b): ...", "z = 2", "f(1, 2)"]),
        (["def f(size): ...", "z = 1", "f(size=1)"], ["def f(count): ...", "z = 2", "f(count=1)"]),
        (["d = {'old': 1}", "z = 1", "d['old']"], ["d = {'new': 1}", "z = 2", "d['new']"]),
        (["def f():\n    return 1, 2", "z = 1", "a, b = f()"], ["def f():\n    return 1", "z = 2", "a = f()"]),
    ],
    ids=["positional", "keyword", "key", "result"],
)
def test_an_error_teaches_what_the_names_did_not_tell(tmp_path, old, new):
    culprit = Culprit(tmp_path, {MAIN: (old, new)})
    error = culprit.error(culprit.completed(2))
    failure = Failure(FailureKind.CRASH, error.splitlines()[-1], error)
    culprit.needs.learn(frozenset([culprit.diff.hunks[2]]), failure)
    assert 0 in culprit.completed(2)
    assert not culprit.error(culprit.completed(2))
