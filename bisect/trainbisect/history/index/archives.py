"""Unpacking wheels and source archives, and keeping the result as it was unpacked."""

import json
import os
import re
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from trainbisect.base.atomic import write_file
from trainbisect.base.removal import remove

_FORMAT = 1
# Four times the largest wheels in use (torch with CUDA inside), so only an archive made to fill a disk meets it.
MAX_UNPACKED_BYTES = 16 * 2**30


def unpack(archive: Path, filename: str, tree: Path) -> None:
    """Write regular files only, and only under the tree. Raises ValueError for an archive that is unsound."""
    total = 0
    try:
        for name, size, mode, stream in _members(archive, filename):
            total += size
            if total > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**30} GiB")
            target = tree / _place(name, is_wheel=filename.endswith(".whl"))
            target.parent.mkdir(parents=True, exist_ok=True)
            with stream, target.open("wb") as file:
                shutil.copyfileobj(stream, file)
            if mode & 0o100:
                target.chmod(0o755)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, FileExistsError, IsADirectoryError) as error:
        raise ValueError(f"it is damaged: {error}") from None


def _members(archive: Path, filename: str) -> Iterator[tuple[str, int, int, IO[bytes]]]:
    if filename.endswith((".whl", ".zip")):
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    yield entry.filename, entry.file_size, entry.external_attr >> 16, zipped.open(entry)
        return
    with tarfile.open(archive) as tar:
        for member in tar:
            try:
                stream = tar.extractfile(member)  # A link gives the content of its target within the archive.
            except (KeyError, RecursionError):
                continue
            if stream is not None:
                yield member.name, member.size, member.mode, stream


def _place(name: str, is_wheel: bool) -> PurePosixPath:
    # An installer moves these to the top.
    path = PurePosixPath(re.sub(r"^[^/]+\.data/(?:purelib|platlib)/", "", name) if is_wheel else name)
    if path.is_absolute() or ".." in path.parts:
        raise ValueError(f"it would write outside its folder: {name}")
    return path


def keep_pristine(folder: Path, fill: Callable[[Path], None]) -> Path:
    """The folder's tree as `fill` made it. Added files are removed, and after an edit it is filled again."""
    tree, manifest = folder / "tree", folder / "manifest.json"
    try:
        stored = json.loads(manifest.read_bytes())
        if stored["version"] == _FORMAT:
            present = dict(_states(tree))
            for name in sorted(present.keys() - stored["files"].keys(), reverse=True):
                remove(tree / name)
                del present[name]
            if present == stored["files"]:
                return tree
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        pass  # never filled, or only in part
    remove(folder)
    tree.mkdir(parents=True)
    fill(tree)
    for name, state in _states(tree):
        if state:
            # An edit within the same tick of the clock would otherwise leave the time as it is.
            seconds = (tree / name).stat().st_mtime - 2
            os.utime(tree / name, (seconds, seconds))
    write_file(manifest, json.dumps({"version": _FORMAT, "files": dict(_states(tree))}))
    return tree


def _states(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, list[int]]]:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield prefix + entry.name, []
            yield from _states(entry.path, f"{prefix}{entry.name}/")
        else:
            stat = entry.stat(follow_symlinks=False)
            yield prefix + entry.name, [stat.st_size, stat.st_mode, stat.st_mtime_ns, stat.st_ctime_ns]
