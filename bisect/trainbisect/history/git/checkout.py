"""A private working tree that borrows a repository's objects and nothing else."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.removal import remove
from trainbisect.history.git.command import Git
from trainbisect.history.git.contents import Contents, contents_of, git_folders, link_large_files
from trainbisect.history.git.remotes import remote_at
from trainbisect.history.git.repository import Repository
from trainbisect.history.locked_folders import lock_folder
from trainbisect.values.revision import CommitFiles

# Whatever the user's own configuration says, every file is written and every edit is noticed.
_SETTINGS = (
    "core.bare=false",
    "core.checkStat=default",
    "core.ignoreStat=false",
    "core.sparseCheckout=false",
    "core.splitIndex=false",
    "core.trustctime=true",
    "core.untrackedCache=false",
    "submodule.recurse=false",
    "checkout.workers=0",  # one for each core: a long jump is mostly spent unpacking files
)
# Files are written as they were committed, so that no filter program runs.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"


class Checkout:
    def __init__(self, repository: Repository, cache: Path) -> None:
        self._repository = repository
        self._locked = lock_folder(cache, hashlib.sha256(os.fsencode(repository.git_folder)).hexdigest()[:16])
        self._git_folder = self._locked.folder / "git"
        self.tree = self._locked.folder / "tree"
        self._joined = self._git_folder / "joined"
        self._borrowed = git_folders(repository)
        chosen_store = repository.git.attempt("config", "--path", "lfs.storage").output or "lfs"
        self._large_files = [folder / chosen_store / "objects" for folder in self._borrowed]
        settings = list(_SETTINGS)
        remote = remote_at(repository.promisor, repository.git) if repository.promisor else None
        if remote:
            settings += [f"remote.origin.url={remote.url}", "remote.origin.promisor=true"]
        options = (f"--git-dir={self._git_folder}", "--work-tree=.", *(w for s in settings for w in ("-c", s)))
        self._git = Git(self.tree, options, may_download=True, variables=remote.variables if remote else {})

    def switch_to(self, commit: str) -> CommitFiles:
        try:
            contents = self._write(commit)
        except (SetupError, OSError):
            # A killed process or a workload left the folder in a state that git will not work in.
            remove(self._locked.folder)
            contents = self._write(commit)
        self._locked.mark_used()
        linked, missing = link_large_files(self.tree, contents.files, self._large_files)
        (self._git_folder / "commit").write_text(f"{commit}\n")
        # With submodules, the index is not that of the commit.
        git_files = () if contents.has_submodules else (self._git_folder / "commit", self._git_folder / "index")
        # With an id of its own, an LFS file is laid also over a working tree that has only its pointer.
        return CommitFiles({**contents.files, **linked}, {**contents.missing, **missing}, tuple(linked), git_files)

    def close(self) -> None:
        self._locked.lock.release()

    def _write(self, commit: str) -> Contents:
        attributes = self._git_folder / "info" / "attributes"
        if not attributes.exists() or attributes.read_text() != _ATTRIBUTES or self.tree.is_symlink():
            self._create(attributes)
        (self._joined / "objects").mkdir(parents=True, exist_ok=True)
        objects = b"".join(os.fsencode(folder / "objects") + b"\n" for folder in (*self._borrowed, self._joined))
        (self._git_folder / "objects" / "info" / "alternates").write_bytes(objects)
        contents = contents_of(self._git, commit)
        # First, since git would take the files behind a link that replaced a folder for the folder's own.
        _remove_untracked(self.tree, self._git.run("ls-files", "-z").split("\0"))
        # This rewrites the files that differ from the commit, whether the last commit or a workload made them so.
        self._git.run("read-tree", "--reset", "-u", self._one_tree(contents) if contents.has_submodules else commit)
        return contents

    def _one_tree(self, contents: Contents) -> str:
        """A tree in which each submodule is an ordinary folder.

        It is written where the user's objects are out of sight, since git would touch those that it has again.
        """
        index = self._git_folder / "with-submodules"
        index.unlink(missing_ok=True)
        apart = {"GIT_INDEX_FILE": str(index), "GIT_OBJECT_DIRECTORY": str(self._joined / "objects")}
        git = replace(self._git, variables=apart, may_download=False)
        entries = "".join(f"{about}\t{name}\0" for name, about in contents.files.items())
        git.run("update-index", "-z", "--index-info", stdin=entries)
        return git.run("write-tree", "--missing-ok")

    def _create(self, attributes: Path) -> None:
        remove(self._locked.folder)
        self.tree.mkdir(parents=True)
        object_format = f"--object-format={self._repository.object_format}"
        Git(self._locked.folder).run("init", "--quiet", "--bare", "--template=", object_format, "git")
        attributes.parent.mkdir(exist_ok=True)
        attributes.write_text(_ATTRIBUTES)


def _remove_untracked(tree: Path, tracked: list[str]) -> None:
    """What `git clean` does, but also for anything named .git and within the empty folder of a submodule."""
    files = set(tracked)
    folders: set[str] = set()
    for name in files:
        while (name := name.rpartition("/")[0]) and name not in folders:
            folders.add(name)
    pending = [""]
    while pending:
        prefix = pending.pop()
        for entry in list(os.scandir(tree / prefix)):
            name, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
            if is_folder and name in folders:
                pending.append(f"{name}/")
            elif is_folder or name not in files:
                remove(tree / name)
