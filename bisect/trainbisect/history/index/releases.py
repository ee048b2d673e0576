"""The releases of a package on an index as a history."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from trainbisect.base.errors import SetupError
from trainbisect.history.dates import moment_of, nothing_by
from trainbisect.history.index.archives import keep_pristine, unpack
from trainbisect.history.locked_folders import LockedFolder, lock_folder
from trainbisect.indexes.client import IndexClient, file_key
from trainbisect.indexes.settings import PYPI, IndexSettings
from trainbisect.indexes.wheels import is_pure, minors_served
from trainbisect.metadata.core_metadata import read_project, read_repository_url
from trainbisect.metadata.layout import installed_packages
from trainbisect.metadata.tree import describe
from trainbisect.metadata.versions import nearest, parse_version
from trainbisect.values.history import History, empty_range, reversed_range
from trainbisect.values.revision import Revision, Source

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage


class ReleaseHistory(History):
    def __init__(self, package: str, cache: Path, settings: IndexSettings) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", package):
            raise SetupError(
                "--package takes the bare name of a package",
                next_step="put versions in the range, and give a folder or a URL to --repo",
            )
        self.name = package
        self._cache = cache.absolute()
        self._index = IndexClient(settings, self._cache)
        self._locked: LockedFolder | None = None
        # Stands in for upload times on an index that gives none.
        self._today = datetime.now(timezone.utc).replace(hour=0, minute=0, second=0, microsecond=0)

    def resolve(self, name: str) -> Revision:
        return self._revision(self._version(name))

    def between(self, good: str, bad: str) -> Sequence[Revision]:
        """Each release gets the one before it as its parent."""
        first, last = self._version(good, is_start=True), self._version(bad)
        if first == last:
            raise empty_range(good, bad)
        if first > last:
            raise reversed_range(good, bad)
        # Yanked ones too: a release is often yanked for just such a change, and the next would take its blame.
        inner = [version for version in self._files if first < version < last and not version.is_prerelease]
        revisions = [self._revision(first)]
        for version in (*inner, last):
            revisions.append(replace(self._revision(version), parents=(revisions[-1].id,)))
        return revisions

    def first_parents(self, revision: Revision) -> Sequence[str]:
        return [str(version) for version in self._files if version <= self._version(revision.id)]

    def source(self, revision: Revision) -> Source:
        file = self._file(revision)
        self._unlock()
        self._locked = lock_folder(self._cache, file_key(file))
        tree = self._unpacked(file, self._locked)
        if file.package_type != "wheel":
            return describe(tree, self._cache)
        metadata = _metadata_file(tree)
        if metadata is None:
            raise SetupError(f"{file.filename} has no METADATA", next_step="choose another release")
        source = Source(tree, (tree,), installed_packages(tree), read_project(metadata))
        if is_pure(file):
            return source
        self._index.settings.refuse_explicit([self.name])
        project = replace(source.project, wheel_minors=minors_served(self._files[self._version(revision.id)]))
        return replace(source, import_roots=(), project=project, install=f"{self.name}=={revision.id}")

    def copy(self) -> ReleaseHistory:
        other = copy.copy(self)
        other._locked = None
        return other

    def download_bytes(self, revision: Revision) -> int | None:
        file = self._file(revision)
        return 0 if self._index.has_downloaded(file) else file.size

    @property
    def notes(self) -> Sequence[str]:
        return self._index.notes

    def repository_url(self, revision: Revision) -> str | None:
        """Where the release says that its source code is kept."""
        file = self._file(revision)
        locked = lock_folder(self._cache, file_key(file))  # its own, to leave the last source() as it is
        try:
            metadata = _metadata_file(self._unpacked(file, locked))
            return read_repository_url(metadata) if metadata else None
        finally:
            locked.lock.release()

    def first_date(self, specifier: SpecifierSet) -> datetime | None:
        """When the index first had a release that an installer would take for this specifier."""
        available = [version for version, files in self._files.items() if not all(file.is_yanked for file in files)]
        versions = list(specifier.filter(available)) or specifier.filter(self._files)
        return min(filter(None, map(self._uploaded, versions)), default=None)

    def close(self) -> None:
        self._unlock()
        self._index.close()

    @cached_property
    def _files(self) -> dict[Version, list[DistributionPackage]]:
        files: dict[Version, list[DistributionPackage]] = {}
        if not (listed := self._index.files(self.name)):
            raise SetupError(
                f'there is no package "{self.name}" at {self._index.name}',
                *self._index.notes,
                next_step="check the spelling of --package, or search a repository with --repo",
            )
        for file in listed:
            if file.package_type in ("wheel", "sdist") and (version := parse_version(file.version or "")):
                files.setdefault(version, []).append(file)
        if not files:
            raise SetupError(
                f"{self.name} has no releases at {self._index.name}", next_step="search its repository with --repo"
            )
        return dict(sorted(files.items()))

    def _ordinary(self) -> list[Version]:
        return [
            version
            for version, files in self._files.items()
            if not version.is_prerelease and not all(file.is_yanked for file in files)
        ]

    def _version(self, name: str, is_start: bool = False) -> Version:
        if moment := moment_of(name, is_start):
            return self._newest_by(moment, name)
        if name.lower() == "latest":
            return max(self._ordinary() or self._files)
        wanted = parse_version(name)
        for version in self._files:
            if version == wanted:
                return version  # as the index spells it: 4.26.0 for 4.26
        near = nearest(wanted, self._ordinary() or self._files)
        raise SetupError(
            f'{self.name} has no release "{name}"',
            f"the {'nearest' if wanted else 'newest'} are {near}",
            next_step="one of those" if wanted else "a release number, or --repo to search commits",
        )

    def _newest_by(self, moment: datetime, name: str) -> Version:
        dates = {version: date for version in self._ordinary() or self._files if (date := self._uploaded(version))}
        if not dates:
            raise SetupError(f"{self._index.name} gives no dates for {self.name}", next_step="a release number")
        if earlier := [version for version, date in dates.items() if date < moment]:
            return max(earlier)
        raise nothing_by(name, self.name, min(dates.values()))

    def _uploaded(self, version: Version) -> datetime | None:
        times = [file.upload_time for file in self._files[version] if file.upload_time]
        return min(times).astimezone(timezone.utc) if times else None

    def _revision(self, version: Version) -> Revision:
        page = f"https://pypi.org/project/{canonicalize_name(self.name)}/{version}/"
        return Revision(
            id=str(version),
            date=self._uploaded(version) or self._today,
            is_commit=False,
            subject=f"{self.name} {version}",
            url=page if self._is_from_pypi(version) else None,
        )

    def _is_from_pypi(self, version: Version) -> bool:
        return self._index.settings.default == PYPI and "pythonhosted" in self._files[version][0].url

    def _file(self, revision: Revision) -> DistributionPackage:
        return max(self._files[self._version(revision.id)], key=_preference)

    def _unpacked(self, file: DistributionPackage, locked: LockedFolder) -> Path:
        try:
            tree = keep_pristine(locked.folder, lambda tree: unpack(self._index.download(file), file.filename, tree))
        except ValueError as error:
            self._index.forget(file)
            raise SetupError(
                f"{file.filename} cannot be unpacked", str(error), next_step="choose another release"
            ) from None
        locked.mark_used()
        entries = list(tree.iterdir())
        is_wrapped = file.package_type == "sdist" and len(entries) == 1 and entries[0].is_dir()
        return entries[0] if is_wrapped else tree

    def _unlock(self) -> None:
        if self._locked is not None:
            self._locked.lock.release()
            self._locked = None


def _preference(file: DistributionPackage) -> tuple[bool, ...]:
    """As installers have it: a wheel that is compiled for this machine comes before a pure one."""
    fits = bool(minors_served([file]))
    return not file.is_yanked, fits, fits != is_pure(file), file.package_type == "wheel"


def _metadata_file(tree: Path) -> Path | None:
    return next((path for path in (*tree.glob("*.dist-info/METADATA"), tree / "PKG-INFO") if path.is_file()), None)
