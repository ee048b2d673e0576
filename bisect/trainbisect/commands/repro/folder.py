"""Writes the folder that the user named, and never replaces or deletes anything there but the tool's own output."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.commands.requests.paths import require_writable

# Each file that was written, with the checksums that it may have. A file that the user has edited since is theirs.
_WRITTEN = ".written.json"
_KEY = "written by trainbisect find --repro"


def require_own_folder(folder: Path) -> None:
    """It must be new, be empty, or hold only what `replace_contents` left there."""
    require_writable(folder)
    if os.path.lexists(folder) and not folder.is_dir():
        raise SetupError(f"{folder} is not a folder", next_step="give --repro a new folder")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise SetupError(f"--repro {folder} holds the working folder", next_step="a new folder, such as --repro repro")
    written = _written(folder)
    theirs = [name for name in _files(folder) if _checksum(folder / name) not in written.get(name, ())]
    if theirs := [name for name in theirs if name != _WRITTEN or not written]:
        raise SetupError(
            f"{folder} holds files that --repro did not write, or that were edited since: {listed(theirs, most=5)}",
            next_step="give --repro a new or empty folder",
        )


def replace_contents(folder: Path, finished: Path) -> None:
    """Whenever this is stopped, the list covers all that it has written, so that the folder can be used again."""
    require_own_folder(folder)  # once more, since the search may have taken hours
    old, new = _written(folder), {name: [_checksum(finished / name)] for name in _files(finished)}
    _note(folder, {name: [*old.get(name, ()), *new.get(name, ())] for name in {*old, *new}})
    for name in old.keys() & set(_files(folder)):
        (folder / name).unlink()
        for parent in Path(name).parents[:-1]:
            with suppress(OSError):  # it is not empty
                (folder / parent).rmdir()
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copy(finished / name, folder / name)
        except BaseException:
            (folder / name).unlink(missing_ok=True)  # half a file would pass for one that the user has edited
            raise
    _note(folder, new)


def _files(folder: Path) -> Iterator[str]:
    """A link counts as a file, and is never followed."""
    for parent, folders, names in os.walk(folder):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        yield from (os.path.relpath(os.path.join(parent, name), folder) for name in sorted([*names, *links]))


def _checksum(path: Path) -> str:
    """Empty for what the tool never writes, such as a link or a checkpoint."""
    with suppress(OSError):
        if path.is_file() and not path.is_symlink() and path.stat().st_size < 2**26:
            return hashlib.sha256(path.read_bytes()).hexdigest()
    return ""


def _written(folder: Path) -> dict[str, list[str]]:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        files = json.loads((folder / _WRITTEN).read_bytes())[_KEY]
        return {name: list(filter(None, checksums)) for name, checksums in files.items()}
    return {}


def _note(folder: Path, written: dict[str, list[str]]) -> None:
    write_file(folder / _WRITTEN, json.dumps({_KEY: written}, indent=1, sort_keys=True) + "\n")
