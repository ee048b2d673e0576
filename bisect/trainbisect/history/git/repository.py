"""Where the commits are: the user's repository, or a copy of a remote one in the cache."""

import hashlib
import os
import re
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.errors import DownloadError, SetupError
from trainbisect.base.redaction import without_credentials
from trainbisect.history.git.command import Git, GitResult
from trainbisect.history.git.remotes import remote_at
from trainbisect.metadata.urls import is_url

_REFSPECS = ("+refs/heads/*:refs/heads/*", "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")
# What a server hands out only when asked by name: commits on no branch, and pull requests.
_ON_REQUEST = re.compile(r"[0-9a-f]{40}|(?:refs/)?(?:pull|merge-requests)/\d+/(?:head|merge)")


class Repository:
    """A repository on this machine, which is only ever read."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self.git = Git(folder)
        result = self.git.attempt("rev-parse", "--git-common-dir", "--show-object-format")
        if not result.ok:
            raise SetupError(
                f"{name} is not a git repository that can be read",
                result.errors,
                next_step="give --repo the folder of a clone, or a URL",
            )
        common, self.object_format = result.output.rsplit("\n", 1)
        self.git_folder = (folder / common).resolve()
        listed = self.git.attempt("config", "--null", "--get-regexp", r"^remote\.|^extensions\.partialclone").output
        self._remotes = dict(entry.partition("\n")[::2] for entry in listed.split("\0") if entry)

    @property
    def origin(self) -> str:
        urls = [url for key, url in self._remotes.items() if key.endswith(".url")]
        return self._remotes.get("remote.origin.url", urls[0] if urls else "")

    @property
    def promisor(self) -> str | None:
        """For a partial clone, the URL that has the files it lacks."""
        names = [key[len("remote.") : -len(".promisor")] for key in self._remotes if key.endswith(".promisor")]
        name = self._remotes.get("extensions.partialclone", names[0] if names else None)
        return self._remotes.get(f"remote.{name}.url") if name else None

    def cut_off_commits(self) -> frozenset[str]:
        """The commits whose parents a shallow clone lacks."""
        path = self.git_folder / "shallow"
        return frozenset(path.read_text().split()) if path.exists() else frozenset()

    def update(self, wanted: str) -> bool:
        """Catch up with the remote, and say whether anything may have changed."""
        return False


class Mirror(Repository):
    """A bare copy of a remote. Its URL is never stored, as it may hold a token."""

    def __init__(self, url: str, cache: Path, offline: bool) -> None:
        self._url, self._offline = url, offline
        self._is_current = False
        self.name = without_credentials(url)
        folder = cache / "repositories" / hashlib.sha256(self.name.rstrip("/").encode()).hexdigest()[:16]
        super().__init__(build_folder_once(folder, self._fetch), self.name)

    @property
    def origin(self) -> str:
        return self.name

    def update(self, wanted: str) -> bool:
        on_request = _ON_REQUEST.fullmatch(wanted) is not None
        if self._offline or (self._is_current and not on_request):
            return False
        folder = self.git.folder
        with FileLock(folder.with_name(folder.name + ".lock")):
            # Nobody else is fetching, so these were left by a process that was killed.
            for stale in [*folder.glob("*.lock"), *folder.glob("refs/**/*.lock")]:
                stale.unlink()
            if not self._is_current:
                self._fetch(folder)
            if on_request:
                ref = wanted.removeprefix("refs/")
                refspec = f"+refs/{ref}:refs/{ref}" if "/" in ref else f"{ref}:refs/requested/{ref}"
                git, url = self._towards_remote(folder)
                git.attempt("fetch", "--quiet", "--no-write-fetch-head", "--", url, refspec)
        return True

    def _fetch(self, folder: Path) -> None:
        if self._offline:
            raise DownloadError.not_cached(f"the repository {self.name}")
        git, url = self._towards_remote(folder)
        head = self._reached(git.attempt("ls-remote", "--symref", "--", url, "HEAD"))
        if not (folder / "HEAD").exists():
            object_format = "sha256" if re.search(r"(?m)^[0-9a-f]{64}\t", head) else "sha1"
            git.run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        self._reached(git.attempt("fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", url, *_REFSPECS))
        if branch := re.match(r"ref: (\S+)\tHEAD", head):
            git.run("symbolic-ref", "HEAD", branch[1])
        elif head:
            git.run("update-ref", "--no-deref", "HEAD", head.split()[0])
        self._is_current = True

    def _towards_remote(self, folder: Path) -> tuple[Git, str]:
        # Naming the folder keeps git from taking a repository that happens to enclose the cache for this one.
        git = Git(folder, ("--git-dir=.",))
        remote = remote_at(self._url, git)
        return replace(git, variables=remote.variables), remote.url

    def _reached(self, result: GitResult) -> str:
        if not result.ok:
            raise SetupError(
                f"cannot fetch {self.name}",
                result.errors,
                next_step="check the URL, the network and your credentials, or give --repo the folder of a clone",
            )
        return result.output


def open_repository(repo: str, cache: Path, offline: bool = False) -> Repository:
    folder = Path(os.path.expanduser(repo))
    if "://" in repo or (is_url(repo) and not folder.exists()):
        return Mirror(repo.removeprefix("git+"), cache, offline)
    if not folder.is_dir():
        raise SetupError(
            f"{without_credentials(repo)} is not a git repository: there is no such folder",
            next_step="give --repo the folder of a clone, or a URL",
        )
    return Repository(folder.resolve(), repo)
