"""Asking a package index for a project's files, and downloading them."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pypi_simple
import requests
from pypi_simple import DistributionPackage

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import without_credentials

# Seconds to connect, and of silence: pip's 15 for the latter is too short for a proxy that fetches on demand.
_TIMEOUTS = (10, 30)
# A long download is now and then cut off, and an overnight search should not end for it.
_DOWNLOAD_ATTEMPTS = 3


class Index:
    def __init__(self, url: str, cache: Path) -> None:
        self.name = without_credentials(url)
        self._client = pypi_simple.PyPISimple(url)
        self._cache = cache

    def files(self, package: str) -> list[DistributionPackage]:
        try:
            with self._reaching():
                return self._client.get_project_page(package, timeout=_TIMEOUTS).packages
        except pypi_simple.NoSuchProjectError:
            raise SetupError(
                f'there is no package "{package}" at {self.name}',
                next_step="check the spelling of --package, or search a repository with --repo",
            ) from None

    def download(self, file: DistributionPackage) -> Path:
        """The file in the cache, matching the index's hash where it gives one."""
        folder = self._cache / "downloads" / file_key(file)
        path = folder / "archive"

        def fill(_: Path) -> None:
            with self._reaching():
                self._fetch(file, path)

        build_folder_once(folder, fill)
        if not _is_intact(path, file):
            self.forget(file)
            build_folder_once(folder, fill)
        return path

    def forget(self, file: DistributionPackage) -> None:
        (self._cache / "downloads" / f"{file_key(file)}.complete").unlink(missing_ok=True)

    def close(self) -> None:
        self._client.s.close()

    def _fetch(self, file: DistributionPackage, path: Path) -> None:
        for attempts_left in reversed(range(_DOWNLOAD_ATTEMPTS)):
            try:
                self._client.download_package(file, path, verify=bool(_digests(file)), timeout=_TIMEOUTS)
                return
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                if not attempts_left:
                    raise
            except pypi_simple.DigestMismatchError:
                raise SetupError(
                    f"{file.filename} does not match the hash that {self.name} gives for it",
                    next_step="run it again; if it stays so, the index or a proxy is serving a damaged file",
                ) from None

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except requests.RequestException as error:
            raise SetupError(
                f"cannot reach the package index {self.name}",
                _reason(error),
                next_step="check the network and the index's address, or search a clone with --repo",
            ) from None
        except (ValueError, pypi_simple.UnsupportedRepoVersionError):
            raise SetupError(
                f"{self.name} does not answer as a package index does",
                next_step="check the index's address, which usually ends in /simple",
            ) from None


def file_key(file: DistributionPackage) -> str:
    """A folder name for a file. It holds no text from the index, which could name a path elsewhere."""
    identity = (file.filename, sorted(file.digests.items()) or without_credentials(file.url))
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:16]


def _digests(file: DistributionPackage) -> dict[str, str]:
    return {name: digest for name, digest in file.digests.items() if name in hashlib.algorithms_guaranteed}


def _is_intact(path: Path, file: DistributionPackage) -> bool:
    if not path.is_file():
        return False
    for name, expected in _digests(file).items():
        digest = hashlib.new(name)
        with path.open("rb") as stream:
            while block := stream.read(1 << 20):
                digest.update(block)
        if digest.hexdigest() != expected.lower():
            return False
    return True


def _reason(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"it answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.Timeout):
        return "it did not answer in time"
    # The operating system's words lie at the end of a long chain of wrapped exceptions.
    system = re.search(r"\[(?:Errno -?\d+|SSL[^\]]*)\] ([^'\"()]+)", str(error))
    return system[1].strip() if system else str(error)
