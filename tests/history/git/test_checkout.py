import os
import shutil

import pytest

from tests.repos import write_files
from trainbisect.base.errors import SetupError

FILES = {"pkg/__init__.py": "x = 1\n", "pkg/same.py": "same\n", ".gitignore": "*.pyc\n"}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def texts(folder):
    return {name: data.decode() for name, data in contents(folder).items()}


@pytest.fixture
def two(repo, history_of):
    repo.commit("One", FILES)
    repo.commit("Two", {"pkg/__init__.py": "x = 2\n", "new/file": ""})
    history = history_of(repo)
    return history, *history.between("main~1", "main")


def test_only_files_that_differ_are_written(two):
    history, first, second = two
    tree = history.source(second).tree
    before = (tree / "pkg/same.py").stat()
    assert texts(history.source(first).tree) == FILES
    assert (tree / "pkg/same.py").stat().st_ctime_ns == before.st_ctime_ns


def folder_becomes_a_link(tree):
    shutil.move(tree / "pkg", tree / "moved")
    (tree / "pkg").symlink_to(tree / "moved")


def read_only_folder(tree):
    write_files(tree, {"out/deep/file": ""})
    (tree / "out/deep").chmod(0o500)


@pytest.mark.parametrize(
    "harm",
    [
        lambda tree: write_files(tree, {"pkg/same.py": "SAME\n"}),
        lambda tree: write_files(tree, {"pkg/same.py": None, "pkg/a.pyc": "", "out/checkpoint": ""}),
        lambda tree: write_files(tree, {".git/HEAD": "", "pkg/.git/HEAD": ""}),
        lambda tree: write_files(tree.parent, {"git/index.lock": "", "tree/pkg/__init__.py": "x"}),
        lambda tree: write_files(tree.parent, {"git/index": "torn"}),
        lambda tree: write_files(tree.parent, {"git/HEAD": None}),
        shutil.rmtree,
        folder_becomes_a_link,
        read_only_folder,
    ],
)
def test_the_tree_is_pristine_whatever_happened_to_it(two, harm):
    history, first, _ = two
    harm(history.source(first).tree)
    tree = history.source(first).tree
    assert texts(tree) == FILES
    assert not (tree / "pkg").is_symlink()


def test_searches_at_once_have_their_own_trees_and_later_ones_reuse_them(two, repo, history_of):
    history, first, second = two
    tree = history.source(first).tree
    assert history_of(repo).source(second).tree != tree
    assert texts(tree) == FILES
    history.close()
    assert history_of(repo).source(second).tree == tree


def test_the_users_repository_is_untouched_and_their_settings_change_no_file(repo, tmp_path, history_of, git_config):
    files = {**FILES, ".gitattributes": "*.py filter=upper\n"}
    repo.commit("One", files)
    write_files(repo.path, {"pkg/same.py": "uncommitted"})
    hook = write_files(tmp_path / "hooks", {"post-index-change": f"#!/bin/sh\ntouch '{tmp_path}/ran'"})
    os.chmod(hook / "post-index-change", 0o755)
    git_config.write_text(
        f'[core]\nautocrlf=true\nsplitIndex=true\nhooksPath={hook}\n[filter "upper"]\nsmudge=tr a-z A-Z\n'
    )
    before = contents(repo.path)
    history = history_of(repo)
    assert texts(history.source(history.resolve("HEAD")).tree) == files
    assert contents(repo.path) == before
    assert not (tmp_path / "ran").exists()


def test_a_partial_clone_gets_its_missing_files_without_being_written(two, repo, tmp_path, history_of):
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", "--no-checkout", repo.path.as_uri(), tmp_path / "partial")
    before = contents(tmp_path / "partial")
    assert texts(history_of(tmp_path / "partial").source(two[1]).tree) == FILES
    assert contents(tmp_path / "partial") == before


def test_a_broken_setup_script_fails_that_commit_only(repo, history_of):
    repo.commit("Broken", {**FILES, "setup.py": "setup("})
    repo.commit("Mended", {"setup.py": "import setuptools; setuptools.setup(name='pkg')"})
    history = history_of(repo)
    broken, mended = history.between("main~1", "main")
    with pytest.raises(SetupError, match=r"(?s)setup\.py.*SyntaxError"):
        history.source(broken)
    assert history.source(mended).project.name == "pkg"
