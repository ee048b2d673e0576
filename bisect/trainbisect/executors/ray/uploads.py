"""The files and variables that are sent with a run, since its node sees none of this machine's."""

import glob
import io
import os
import re
import tarfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.runner.inputs import digests
from trainbisect.values.workload import Workload

SEND_FILES, SEND_VARIABLES = "TRAINBISECT_SEND_FILES", "TRAINBISECT_SEND_VARIABLES"
# They are held in memory and unpacked for every run. Larger data belongs on the nodes.
MOST_BYTES = 2**28
_SCRIPTS = ("*.py", "*.sh")


@dataclass(frozen=True)
class UserFiles:
    """On the node each has its whole path below one root, so that relative paths lead where they do here."""

    folder: Path  # where commands run
    digests: Mapping[str, str]
    named: tuple[str, ...]  # the absolute paths among the arguments that must be pointed to the copies

    def workload_in(self, root: Path, workload: Workload) -> Workload:
        return workload.relocated({path: below(root, path) for path in self.named}, below(root, self.folder))

    def inputs_from(self, root: Path, inputs: Iterable[str]) -> dict[str, str]:
        """The files that a run read, by their names here."""
        paths = (name_here(root, path) for path in inputs if Path(path).is_relative_to(root))
        return {path: self.digests[path] for path in paths if path in self.digests}


def below(root: Path, path: str | Path) -> Path:
    return root / str(path).lstrip("/")


def name_here(root: Path, path: str) -> str:
    """The reverse of `below`. A file of the node's own keeps its name."""
    return f"/{Path(path).relative_to(root)}" if Path(path).is_relative_to(root) else path


def user_files(workload: Workload, folder: Path) -> tuple[UserFiles, bytes]:
    """What the arguments name, and the code beside the scripts. Never the whole folder, which may hold secrets."""
    files: set[Path] = set()
    named = []
    for word in workload.possible_files():
        path = Path(os.path.abspath(folder / word))
        if found := _named_by(word, path, folder):
            files.update(found)
            named += [word] if os.path.isabs(word) else []
    for place in workload.code_folders():
        files.update(_code_in(Path(os.path.abspath(place))))
    for pattern in filter(None, os.environ.get(SEND_FILES, "").split(",")):
        matches = [Path(os.path.abspath(folder / name)) for name in glob.glob(pattern, root_dir=folder, recursive=True)]
        if not matches:
            raise SetupError(f"{SEND_FILES} names {pattern}, and there is no such file", next_step="correct it")
        files.update(file for match in matches for file in _files_in(match))
    if sum(file.stat().st_size for file in files) > MOST_BYTES:
        raise SetupError(
            f"the command's files are more than the {MOST_BYTES // 2**20} MiB that are sent to a cluster",
            f"the largest is {max(files, key=lambda file: file.stat().st_size)}",
            next_step="put large data on every node, outside this folder, and name it by its absolute path",
        )
    archive = _archive({str(file).lstrip("/"): file for file in sorted(files)}, follow_links=True)
    return UserFiles(folder, digests(files), tuple(named)), archive


def sent_variables() -> dict[str, str]:
    names = [name.strip() for name in os.environ.get(SEND_VARIABLES, "").split(",") if name.strip()]
    for name in names:
        if name not in os.environ:
            raise SetupError(f"{SEND_VARIABLES} names {name}, which is not set", next_step="set it, or take it out")
    return {name: os.environ[name] for name in names}


def packed(tree: Path) -> bytes:
    return _archive({entry.name: entry for entry in tree.iterdir() if entry.name != ".git"}, follow_links=False)


def unpack(archive: bytes, folder: Path) -> Path:
    folder.mkdir(parents=True)
    with tarfile.open(fileobj=io.BytesIO(archive)) as contents:
        # Not "data", which refuses the links to absolute paths that a repository may hold.
        contents.extraction_filter = getattr(tarfile, "tar_filter", None)
        contents.extractall(folder)
    return folder


def _archive(entries: Mapping[str, Path], follow_links: bool) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", dereference=follow_links, format=tarfile.GNU_FORMAT) as archive:
        for name, path in entries.items():
            archive.add(path, name)
    return buffer.getvalue()


def _named_by(word: str, path: Path, folder: Path) -> list[Path]:
    if os.path.isdir(path):
        return list(_files_in(path)) if path != folder and path.is_relative_to(folder) else []
    if not os.path.isfile(path):
        return []
    if re.fullmatch(r"python[\d.]*", path.name):
        return []
    if os.path.isabs(word) and not path.is_relative_to(folder):
        # Programs, and large data, that are named by an absolute path are the node's own.
        is_program = os.access(path, os.X_OK) and path.suffix not in (".py", ".sh")
        return [] if is_program or path.stat().st_size > MOST_BYTES else [path]
    return [path]


def _code_in(folder: Path) -> Iterator[Path]:
    for pattern in _SCRIPTS:
        yield from filter(Path.is_file, folder.glob(pattern))
    for marker in folder.glob("*/__init__.py"):
        yield from filter(Path.is_file, marker.parent.rglob("*.py"))


def _files_in(path: Path) -> Iterator[Path]:
    """Hidden files are sent only when they are named."""
    if path.is_file():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
        yield from filter(Path.is_file, (Path(parent, name) for name in names if not name.startswith(".")))
