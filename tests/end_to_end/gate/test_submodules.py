"""Submodules and LFS files come from the user's clone."""

import hashlib
import shutil

import pytest

from tests.command_line import find
from tests.end_to_end.gate.conftest import TRAIN, gate, values
from tests.end_to_end.harm.conftest import contents
from tests.repos import Repo, write_files

READS = "print('loss =', open('%s').read())"


@pytest.fixture
def moved(here):
    kernels = Repo(here.path / "toy/fast")
    kernels.commit("Start", {"kernel.py": "VALUE = 2.5", "rate.txt": "2.5"})
    modules = '[submodule "fast"]\npath = toy/fast\nurl = ./fast\n'
    here.start = here.commit("Use it", {"toy/__init__.py": "from .fast.kernel import VALUE", ".gitmodules": modules})
    kernels.commit("Worse", {"kernel.py": "VALUE = 4.5", "rate.txt": "4.5"})
    here.commit("Move it")
    return here


@pytest.mark.parametrize("is_absorbed", [False, True])
def test_a_moved_submodule_is_part_of_the_change(moved, is_absorbed):
    if is_absorbed:
        moved.git("submodule", "absorbgitdirs")
    before = contents(moved.path)
    command = ("python", "-c", "import toy;" + READS % "toy/fast/rate.txt") if is_absorbed else TRAIN[1:]
    assert values(gate(moved, "--", *command, status=1)) == (2.5, 4.5)
    assert contents(moved.path) == before


def test_one_that_the_clone_lacks_is_refused_unless_it_is_held(moved):
    shutil.rmtree(moved.path / "toy/fast/.git")
    assert "git submodule update" in gate(moved, status=2)["progress"]
    gate(moved, "--hold", "toy/fast", "--accept", "toy/fast", status=0)


def in_lfs(repo, text):
    """Commits it as git-lfs does. Returns its place in the store."""
    oid = hashlib.sha256(text.encode()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid}\nsize {len(text)}\n"
    repo.commit("Use LFS", {"corpus.txt": pointer, ".gitattributes": "corpus.txt filter=lfs\n"})
    place = f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}"
    return write_files(repo.path, {place: text}) / place


def test_a_move_to_lfs_is_no_change_and_an_edit_there_is_one(here):
    script = READS % "corpus.txt" + "\nopen('corpus.txt', 'w').write('0')"
    here.start = here.commit("Read it", {"train.py": script, "corpus.txt": "2.5"})
    stored = in_lfs(here, "2.5")
    find(*here.range, "--metric", "loss", *TRAIN, status=1)
    in_lfs(here, "4.5")
    assert values(gate(here, status=1)) == (2.5, 4.5)
    assert stored.read_text() == "2.5"


def test_a_write_that_is_allowed_never_reaches_the_lfs_store(here):
    here.commit("Write it", {"train.py": "import sys\nopen(sys.argv[1], 'w').write('0')\nprint('loss = 1')"})
    stored, here.start = in_lfs(here, "2.5"), here.head
    gate(here, "--allow-write", ".", *TRAIN, "{source}/corpus.txt", status=0)
    assert stored.read_text() == "2.5"


def test_an_lfs_file_that_the_clone_lacks_is_refused(here):
    here.start = here.commit("Read it", {"train.py": READS % "corpus.txt", "corpus.txt": "2.5"})
    in_lfs(here, "2.5").unlink()
    assert "git lfs fetch" in gate(here, status=2)["progress"]
