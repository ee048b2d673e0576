"""Whatever a working tree and a revision hold, a run sees the revision and the user's files stay as they are."""

import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.end_to_end.harm.conftest import contents
from trainbisect.runner import process
from trainbisect.runner.protection.isolation import protection
from trainbisect.runner.protection.revision_files import with_revision
from trainbisect.values.revision import CommitFiles, FollowedTree, Project, Source
from trainbisect_probe.isolation.view import PYTHON, View

NAMES = ("a", "a/b", "a/b/c.py", "a/d", "e", "e/b")
LINK = "a link to where writes are real"
TREES = st.dictionaries(st.sampled_from(NAMES), st.sampled_from(("1", "2", LINK))).map(
    lambda tree: {name: text for name, text in tree.items() if not any(name.startswith(f"{each}/") for each in tree)}
)
SHOWS = f"import os; print([os.path.isfile(name) and open(name).read() for name in {NAMES}])"


def written(folder, tree, shared):
    folder.mkdir()
    for name, text in tree.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(shared) if text == LINK else path.write_text(text)
    return folder


@pytest.mark.parametrize("is_strongest", [True, False])
@settings(max_examples=30)
@given(working=TREES, revision=TREES)
def test_a_run_sees_the_revision_and_nothing_real_changes(tmp_path_factory, is_strongest, working, revision):
    home, cache = (tmp_path_factory.mktemp(name).resolve() for name in ("home", "cache"))
    shared = written(home / "shared", {"b/c.py": "the user's", "d": "the user's"}, None)
    top, tree = written(home / "top", working, shared), written(cache / "tree", revision, shared)
    (cache / "copy").mkdir()
    kind = protection(cache, Path(top)) if is_strongest else PYTHON
    places = {"copy": str(cache / "copy"), "folder": str(top), "shared": [str(shared)]}
    view = View(protection=kind, **places, named=[], in_memory=[], hidden=[])
    differing = tuple(sorted({name for name, _ in working.items() ^ revision.items()}))
    followed = FollowedTree(top, frozenset({*working, *revision}), differing)
    view, _ = with_revision(
        view, Source(tree, (), (), Project(None), commit=CommitFiles(revision), followed=(followed,)), cache
    )
    before = contents(home)
    process.run(process.ProcessSpec((sys.executable, "-I", "-S", "-c", SHOWS), {}, view, cache / "output", 60))
    expected = [(tree / name).is_file() and (tree / name).read_text() for name in NAMES]
    assert (cache / "output").read_text() == f"{expected}\n"
    assert contents(home) == before
