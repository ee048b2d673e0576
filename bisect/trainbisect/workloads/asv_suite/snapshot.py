"""A copy of the suite, made once, so that every revision is measured by the same benchmarks."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import size_text
from trainbisect.workloads.asv_suite.config import SuiteConfig
from trainbisect.workloads.asv_suite.location import is_foreign

_MOST_BYTES = 2**30  # it is unpacked for every run
_ARCHIVE = "suite.zip"
# People send a search's own output to such files, which must not make the next search another one.
_REPORTS = (".log", ".out", ".md", ".html", ".patch")


@dataclass(frozen=True)
class SuiteSnapshot:
    archive: Path
    digest: str  # of the files' names and contents
    # Both within the archive.
    benchmarks: Path
    config_folder: Path

    def unpack(self, folder: Path) -> None:
        """Each run gets its own copy, as a benchmark may keep a cache beside its code."""
        with zipfile.ZipFile(self.archive) as archive:
            for entry in archive.infolist():
                os.chmod(archive.extract(entry, folder), entry.external_attr >> 16 & 0o777 | 0o600)


def take_snapshot(config: SuiteConfig, tree: Path, cache: Path) -> SuiteSnapshot:
    """Of the benchmarks' folder. Where asv.conf.json has a folder of its own, of that too, as data is kept there."""
    files = set(_files_in(config.benchmarks, config))
    if config.folder != tree:
        files.update(file for file in _files_in(config.folder, config) if file.suffix not in _REPORTS)
    if sum(file.stat().st_size for file in files) > _MOST_BYTES:
        raise SetupError(
            f"the asv suite's files are more than the {size_text(_MOST_BYTES)} that can be copied for each run",
            f"the largest is {max(files, key=lambda file: file.stat().st_size)}",
            next_step="move large data out of the suite's folder, and name it by its absolute path",
        )
    base = Path(os.path.commonpath([config.folder, config.benchmarks.parent]))
    names = {str(file.relative_to(base)): file for file in sorted(files)}
    content = digest({name: _hash(file) for name, file in names.items()})

    def fill(folder: Path) -> None:
        with zipfile.ZipFile(folder / _ARCHIVE, "w", strict_timestamps=False) as archive:
            for name, file in names.items():
                archive.write(file, name)

    archive = build_folder_once(cache / "suites" / content, fill) / _ARCHIVE
    return SuiteSnapshot(archive, content, config.benchmarks.relative_to(base), config.folder.relative_to(base))


def _files_in(top: Path, config: SuiteConfig) -> Iterator[Path]:
    def is_wanted(folder: Path, parent: str) -> bool:
        is_loop = Path(parent).resolve().is_relative_to(folder.resolve())
        is_made = folder.name.startswith(".") or folder.name == "__pycache__" or folder in config.outputs
        return not (is_made or is_loop or is_foreign(folder))

    for parent, folders, names in os.walk(top, followlinks=True):
        folders[:] = [name for name in folders if is_wanted(Path(parent, name), parent)]
        yield from filter(os.path.isfile, (Path(parent, name) for name in names if not name.startswith(".")))


def _hash(file: Path) -> str:
    total = hashlib.sha256()
    with file.open("rb") as content:
        while block := content.read(2**20):
            total.update(block)
    return total.hexdigest()
