"""A private working tree that borrows a repository's objects and nothing else."""

import hashlib
import os
from pathlib import Path

from trainbisect.errors import SetupError
from trainbisect.history.git_command import Git
from trainbisect.history.repository import Repository
from trainbisect.history.slots import claim_slot, remove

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
)
# Files are written as they were committed, so that no filter program runs.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"


class Checkout:
    def __init__(self, repository: Repository, cache: Path) -> None:
        self._repository = repository
        self._slot = claim_slot(cache, hashlib.sha256(os.fsencode(repository.git_folder)).hexdigest()[:16])
        self._git_folder = self._slot.folder / "git"
        self._tree = self._slot.folder / "tree"
        settings = list(_SETTINGS)
        if promisor := repository.promisor:
            settings += [f"remote.origin.url={promisor}", "remote.origin.promisor=true"]
        options = (f"--git-dir={self._git_folder}", "--work-tree=.", *(w for s in settings for w in ("-c", s)))
        self._git = Git(self._tree, options, may_download=True)

    def switch_to(self, commit: str) -> Path:
        try:
            self._write(commit)
        except (SetupError, OSError):
            # A killed process or a workload left the slot in a state that git will not work in.
            remove(self._slot.folder)
            self._write(commit)
        self._slot.mark_used()
        return self._tree

    def close(self) -> None:
        self._slot.lock.release()

    def _write(self, commit: str) -> None:
        attributes = self._git_folder / "info" / "attributes"
        if not attributes.exists() or attributes.read_text() != _ATTRIBUTES or self._tree.is_symlink():
            self._create(attributes)
        remove(self._tree / ".git")  # the one name that `git clean` does not see
        # This rewrites the files that differ from the commit, whether the last commit or a workload made them so.
        self._git.run("read-tree", "--reset", "-u", commit)
        self._git.run("clean", "-ffdxq")

    def _create(self, attributes: Path) -> None:
        remove(self._slot.folder)
        self._tree.mkdir(parents=True)
        object_format = f"--object-format={self._repository.object_format}"
        Git(self._slot.folder).run("init", "--quiet", "--bare", "--template=", object_format, "git")
        objects = self._repository.git_folder / "objects"
        (self._git_folder / "objects" / "info" / "alternates").write_bytes(os.fsencode(objects) + b"\n")
        attributes.parent.mkdir(exist_ok=True)
        attributes.write_text(_ATTRIBUTES)
