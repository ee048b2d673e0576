"""Recognises the address of a repository, and gives its pages on GitHub or GitLab."""

import re
from dataclasses import dataclass

_SCP_STYLE = re.compile(r"(?:[^@/\s]+@)?([\w.-]{2,}):(?!//)(\S+)")
_WITH_SCHEME = re.compile(r"(?i)(?:git\+)?(?:https?|ssh|git)://(?:[^/]*@)?([^/:]+)(?::\d+)?/(\S+)")
_PULL_REQUEST = re.compile(r"^Merge pull request #(\d+)|\([#!](\d+)\)\s*$")


def is_url(text: str) -> bool:
    return "://" in text or _SCP_STYLE.fullmatch(text) is not None


def repository_of_commit(url: str | None) -> str | None:
    """From the address of a commit's page, on any host."""
    match = re.fullmatch(r"(.+?)(?:/-)?/commit/[^/]*/?", url or "")
    return match[1] if match else None


@dataclass(frozen=True)
class Forge:
    """A repository's pages on GitHub or GitLab."""

    home: str
    is_gitlab: bool

    def commit_url(self, commit: str) -> str:
        return f"{self.home}/-/commit/{commit}" if self.is_gitlab else f"{self.home}/commit/{commit}"

    def pull_request_url(self, subject: str) -> str | None:
        match = _PULL_REQUEST.search(subject)
        if match is None:
            return None
        number = match[1] or match[2]
        if not self.is_gitlab:
            return f"{self.home}/pull/{number}"
        # On GitLab "#12" is an issue, and "!12" a merge request.
        return f"{self.home}/-/merge_requests/{number}" if "!" in match[0] else None


def forge_of(url: str) -> Forge | None:
    """The repository that a clone URL or one of its web pages belongs to."""
    match = _WITH_SCHEME.fullmatch(url.strip()) or _SCP_STYLE.fullmatch(url.strip())
    if match is None:
        return None
    host = re.sub(r"^(?:www|ssh)\.", "", match[1].lower())
    parts = re.split(r"[?#]|/-/", match[2])[0].strip("/").split("/")
    is_gitlab = "gitlab" in host.split(".")
    if len(parts) < 2 or not (is_gitlab or host.startswith("github.")):
        return None
    # Only GitLab nests groups; on GitHub, what follows owner/name is a page.
    path = "/".join(parts if is_gitlab else parts[:2]).removesuffix(".git")
    return Forge(f"https://{host}/{path}", is_gitlab)
