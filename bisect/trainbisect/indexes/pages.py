"""An index's list of one package's files. The last answer is kept, for when the index cannot be asked."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.digest import digest
from trainbisect.base.errors import DownloadError, SetupError
from trainbisect.base.redaction import without_credentials
from trainbisect.indexes.session import NETWORK_ADVICE, IndexSession, reaching
from trainbisect.indexes.settings import IndexSettings, local_folder

if TYPE_CHECKING:  # it takes a fifth of a second to load, and a search of commits may never need it
    from pypi_simple import DistributionPackage

_SCHEMA = 1


@dataclass(frozen=True)
class _Answer:
    url: str  # after any redirection
    is_json: bool
    text: str  # empty where there is no such package
    schema: int = _SCHEMA


class Pages:
    def __init__(self, session: IndexSession, cache: Path, offline: bool, may_be_stale: bool = True) -> None:
        self._may_be_stale = may_be_stale
        self.stale: set[str] = set()  # the indexes that could not be reached, and whose last answer was used
        self._session, self._folder, self._offline = session, cache / "pages", offline

    def files(self, index: str, url: str, package: str) -> list[DistributionPackage]:
        """`url` has no credentials. It may list other packages too, as with find-links."""
        from pypi_simple import UnsupportedRepoVersionError

        folder = local_folder(url)
        try:
            files = _in_folder(folder, package) if folder else _listed(self._answer(index, url, package), package)
        except (ValueError, UnsupportedRepoVersionError):
            advice = "check the index's address, which usually ends in /simple"
            raise SetupError(f"{index} does not answer as a package index does", next_step=advice) from None
        return [file for file in files if canonicalize_name(file.project or "") == canonicalize_name(package)]

    def _answer(self, index: str, url: str, package: str) -> _Answer:
        path = self._folder / f"{digest(url)}.json"
        if self._offline:
            if stored := _stored(path):
                return stored
            raise DownloadError.not_cached(f"the list of {package}'s files at {index}")
        try:
            answer = self._fetched(index, url)
        except DownloadError as error:
            if not (self._may_be_stale and error.next_step == NETWORK_ADVICE and (stored := _stored(path))):
                raise
            self.stale.add(index)
            return stored
        if answer != _stored(path):
            write_file(path, json.dumps(encode(answer)))
        return answer

    def _fetched(self, index: str, url: str) -> _Answer:
        from pypi_simple import ACCEPT_JSON_PREFERRED

        with reaching(index):
            response = self._session.get(url, headers={"Accept": ACCEPT_JSON_PREFERRED})
            # PyTorch's index is a storage bucket, which answers 403 for what it lacks.
            if response.status_code == 404 or (
                response.status_code == 403 and b"<Code>AccessDenied" in response.content
            ):
                return _Answer(url, False, "")
            response.raise_for_status()
        return _Answer(response.url, "json" in response.headers.get("Content-Type", ""), response.text)


def state_of(settings: IndexSettings, index: str, cache: Path) -> str:
    """In words, from one question about a public package. Raises SetupError where it does not answer."""
    name = without_credentials(index)
    if folder := local_folder(index):
        return "is a folder" if folder.is_dir() else "is a folder that does not exist"
    if settings.offline:
        return "is not asked, since this is offline"
    with IndexSession(settings, cache, retry=0) as session:
        pages = Pages(session, cache, offline=False, may_be_stale=False)
        files = pages.files(name, f"{name.rstrip('/')}/torch/", "torch")
    if not files:
        return "answers, and has no torch"
    return "answers" if any(file.upload_time for file in files) else "answers, but gives no upload times"


def _stored(path: Path) -> _Answer | None:
    with suppress(OSError, ValueError):
        answer = decode(_Answer, json.loads(path.read_bytes()))
        return answer if answer.schema == _SCHEMA else None
    return None


def _listed(answer: _Answer, package: str) -> list[DistributionPackage]:
    from pypi_simple import ProjectPage

    if answer.is_json:
        return ProjectPage.from_json_data(json.loads(answer.text), answer.url).packages
    return ProjectPage.from_html(package, answer.text, answer.url).packages


def _in_folder(folder: Path, package: str) -> list[DistributionPackage]:
    from pypi_simple import DistributionPackage, Link, ProjectPage

    page = folder if folder.is_file() else folder / "index.html"
    if page.is_file():
        return ProjectPage.from_html(package, page.read_bytes(), page.as_uri()).packages
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    return [DistributionPackage.from_link(Link(file.name, file.as_uri(), {}), package) for file in files]
