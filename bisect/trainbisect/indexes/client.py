"""Asks the user's indexes for a package's files, and downloads them."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import requests
from packaging.utils import canonicalize_name

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.errors import DownloadError, SetupError
from trainbisect.base.formatting import listed
from trainbisect.base.redaction import without_credentials
from trainbisect.indexes.pages import Pages
from trainbisect.indexes.session import IndexSession, reaching
from trainbisect.indexes.settings import IndexSettings, local_folder

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

# A long download is now and then cut off, and an overnight search should not end for it.
_DOWNLOAD_ATTEMPTS = 3


class IndexClient:
    def __init__(self, settings: IndexSettings, cache: Path) -> None:
        self.settings = settings
        self.name = listed(map(without_credentials, settings.in_order or settings.find_links)) or "no index"
        self._session = IndexSession(settings, cache)
        self._pages = Pages(self._session, cache, settings.offline)
        self._cache = cache

    def files(self, package: str) -> list[DistributionPackage]:
        """Each version's files come from the first place that has it. No index but these is ever asked."""
        if own := dict(self.settings.explicit).get(canonicalize_name(package)):
            return self.files_at(own, package)
        places = []
        for index in self.settings.in_order:
            places.append(self.files_at(index, package))
            if places[-1] and not self.settings.merged:
                break
        found: list[DistributionPackage] = []
        for files in (*places, self.linked_files(package)):
            known = {file.version for file in found}
            found += [file for file in files if file.version not in known]
        return found

    def files_at(self, index: str, package: str) -> list[DistributionPackage]:
        name = without_credentials(index)
        return self._pages.files(name, f"{name.rstrip('/')}/{canonicalize_name(package)}/", package)

    def linked_files(self, package: str) -> list[DistributionPackage]:
        places = map(without_credentials, self.settings.find_links)
        return [file for place in places for file in self._pages.files(place, place, package)]

    @property
    def notes(self) -> list[str]:
        return [f"{index} could not be reached, so its last answer was used." for index in sorted(self._pages.stale)]

    def download(self, file: DistributionPackage) -> Path:
        """The file in the cache, matching the index's hash where it gives one."""
        folder = self._folder(file)
        path = folder / "archive"
        build_folder_once(folder, lambda _: self._fetch(file, path))
        if not _is_intact(path, file):
            self.forget(file)
            build_folder_once(folder, lambda _: self._fetch(file, path))
        return path

    def has_downloaded(self, file: DistributionPackage) -> bool:
        return self._folder(file).with_suffix(".complete").exists()

    def forget(self, file: DistributionPackage) -> None:
        self._folder(file).with_suffix(".complete").unlink(missing_ok=True)

    def close(self) -> None:
        self._session.close()

    def _folder(self, file: DistributionPackage) -> Path:
        return self._cache / "downloads" / file_key(file)

    def _fetch(self, file: DistributionPackage, path: Path) -> None:
        if local := local_folder(file.url):
            shutil.copyfile(local, path)
        elif self.settings.offline:
            raise DownloadError.not_cached(file.filename)
        else:
            with reaching(self.name):
                self._download(file, path)
        if not _is_intact(path, file):
            raise SetupError(
                f"{file.filename} does not match the hash that {self.name} gives for it",
                next_step="run it again; if it stays so, the index or a proxy is serving a damaged file",
            )

    def _download(self, file: DistributionPackage, path: Path) -> None:
        from pypi_simple import PyPISimple

        for attempts_left in reversed(range(_DOWNLOAD_ATTEMPTS)):
            try:
                return PyPISimple(session=self._session).download_package(file, path, verify=False)
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                if not attempts_left:
                    raise
            except requests.HTTPError as error:
                if error.response.status_code not in (404, 410):
                    raise
                raise SetupError(
                    f"{self.name} lists {file.filename}, but lacks it", next_step="another release"
                ) from None
        return None


def file_key(file: DistributionPackage) -> str:
    """A folder name for a file. It holds no text from the index, which could name a path elsewhere."""
    identity = (file.filename, sorted(file.digests.items()) or without_credentials(file.url))
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def _is_intact(path: Path, file: DistributionPackage) -> bool:
    if not path.is_file():
        return False
    for name in file.digests.keys() & hashlib.algorithms_guaranteed:
        digest = hashlib.new(name)
        with path.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
        if digest.hexdigest() != file.digests[name].lower():
            return False
    return True
