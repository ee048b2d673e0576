"""Whether a stranger can fetch some commits."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from trainbisect.base.redaction import without_credentials
from trainbisect.base.text import web_address
from trainbisect.history.git.command import Git
from trainbisect.history.git.repository import Repository
from trainbisect.metadata.urls import forge_of


def public_url(repository: Repository, commits: Sequence[str]) -> str | None:
    """Only a trial tells: the repository may be private, and a clone does not know what has been pushed."""
    forge = forge_of(repository.origin)
    url = forge.home if forge else web_address(without_credentials(repository.origin))
    if url is None:
        return None
    with tempfile.TemporaryDirectory(prefix="trainbisect-") as folder:
        as_a_stranger = ("--git-dir=.", "-c", "credential.helper=", "-c", "http.extraHeader=")
        git = Git(Path(folder), as_a_stranger, variables={"HOME": folder})  # the user's own has .netrc
        git.run("init", "--quiet", "--bare", "--template=", f"--object-format={repository.object_format}")
        git.run("remote", "add", "origin", url)
        return url if git.attempt("fetch", "--quiet", "--depth=1", "--filter=tree:0", "origin", *commits).ok else None
