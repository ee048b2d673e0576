"""A culprit's hunks, and the revisions that come of undoing some of them."""

import hashlib
import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import counted
from trainbisect.diagnose.hunks import diff
from trainbisect.diagnose.hunks.diff import Content, DiffHunk
from trainbisect.diagnose.hunks.patch import file_patch
from trainbisect.values.history import History
from trainbisect.values.revision import Revision, Source


@dataclass(frozen=True, kw_only=True)
class _EditedRevision(Revision):
    base: Revision
    files: Mapping[str, Content | None] = field(compare=False)  # by path; None deletes the file

    def check_out(self, source_of: Callable[[Revision], Source]) -> Source:
        source = source_of(self.base)
        try:
            # Deletions first, since a folder may have taken the place of a file.
            for path, content in sorted(self.files.items(), key=lambda item: item[1] is not None):
                _write(source.tree, path, content)
        except (FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
            raise SetupError("these hunks cannot be undone alone", str(error), next_step="undo more") from None
        files = {**source.commit.files, **dict.fromkeys(self.files, self.id)} if self.is_commit else {}
        kept = {path: about for path, about in files.items() if self.files.get(path, True)}
        return replace(source, commit=replace(source.commit, files=kept))


class CulpritDiff:
    def __init__(self, history: History, parent: Revision, culprit: Revision) -> None:
        self._culprit = culprit
        old = diff.fingerprints(history.source(parent).tree)
        source = history.source(culprit)
        if source.install is not None and not Path(source.install).is_absolute():
            raise SetupError(
                f"{culprit.label} is installed as a compiled wheel", next_step="search its commits with --repo"
            )
        new = diff.fingerprints(source.tree)
        paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
        after = {path: diff.read_content(source.tree / path) for path in paths if path in new}
        self.roots = [str(root.relative_to(source.tree)) for root in source.import_roots]
        # A release is patched where it is installed, and an sdist's src folder is not there.
        self._installed_from = [] if culprit.is_commit else [f"{root}/" for root in self.roots]
        tree = history.source(parent).tree
        self.hunks = [
            hunk
            for path in paths
            for hunk in diff.hunks_of(path, diff.read_content(tree / path) if path in old else None, after.get(path))
        ]

    def without(self, hunks: Collection[DiffHunk]) -> Revision:
        """The culprit with these undone. Its id is a digest of the result, so the journal recognises the same tree."""
        if not hunks:
            return self._culprit
        files = {path: diff.undone(its_own) for path, its_own in diff.by_file(hunks).items()}
        contents = {path: each and (hashlib.sha256(each.data).hexdigest(), each.mode) for path, each in files.items()}
        title, culprit = f"-{counted(len(hunks), 'hunk')}", self._culprit
        name = digest(culprit.id, contents)
        return _EditedRevision(name, culprit.date, culprit.is_commit, title, title=title, base=culprit, files=files)

    def patch(self, hunks: Collection[DiffHunk]) -> str:
        """Turns the culprit into `without(hunks)`."""
        patches = []
        for path, its_own in sorted(diff.by_file(hunks).items()):
            prefix = next((root for root in self._installed_from if path.startswith(root)), "")
            patches.append(file_patch(path.removeprefix(prefix), its_own[0].new, diff.undone(its_own)))
        return "".join(patches)


def _write(tree: Path, path: str, content: Content | None) -> None:
    file = tree / path
    folders = [tree / folder for folder in Path(path).parents[:-1]]
    if link := next(filter(Path.is_symlink, folders), None):  # it may lead out of the tree
        raise NotADirectoryError(f"{link} is a link")
    file.unlink(missing_ok=True)
    if content is None:
        # As git does. An empty folder could still be imported, as a namespace package.
        for folder in folders:
            if any(folder.iterdir()):
                break
            folder.rmdir()
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if content.mode == diff.LINK:
        file.symlink_to(os.fsdecode(content.data))
    else:
        file.write_bytes(content.data)
        file.chmod(0o755 if content.mode == diff.PROGRAM else 0o644)
