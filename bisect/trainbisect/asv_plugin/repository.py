"""asv's repository: the one copy that trainbisect keeps.

asv's own would be a second one, in the checkout, and would hold every pull request ever made.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from asv.console import log
from asv.plugins.git import Git
from asv.repo import NoSuchNameError
from asv.util import UserError

from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import redact
from trainbisect.config.folders import cache_folder
from trainbisect.history.git.names import RevisionNames
from trainbisect.history.git.repository import open_repository


class TrainbisectRepository(Git):  # type: ignore[misc]
    dvcs = "trainbisect"

    def __init__(self, url: str, mirror_path: str) -> None:
        if not os.path.isdir(location(url)):
            log.info(f"Using the cached copy of {redact(location(url))}, which is cloned on first use")
        with as_user_error():
            self._repository = open_repository(location(url), cache_folder())
        super().__init__(str(self._repository.git.folder), mirror_path)

    @classmethod
    def url_match(cls, url: str) -> bool:
        return False

    def pull(self) -> None:
        with as_user_error():
            self._repository.update("")

    def get_hash_from_name(self, name: str | None) -> str:
        """Also knows release numbers, and fetches `pull/123/head` when asked for it."""
        try:
            return RevisionNames(self._repository).commit(name or self.get_branch_name())
        except SetupError as error:
            raise NoSuchNameError(f"{name} ({error.cause})") from None


def location(configured: str) -> str:
    """TRAINBISECT_REPO overrides asv.conf.json. asv has no flag for that, and a pull request needs its own clone."""
    repo = os.environ.get("TRAINBISECT_REPO") or configured
    return os.path.abspath(repo) if os.path.isdir(repo) else repo


@contextmanager
def as_user_error() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise UserError(str(error)) from None
