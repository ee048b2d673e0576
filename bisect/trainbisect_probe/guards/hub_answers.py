"""What the Hub would have answered to a write that was not sent, so that the script can go on."""

from __future__ import annotations

import contextlib
import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

# A few old repositories, such as gpt2, have no owner in their name.
_REPOSITORY_API = (
    r"(?P<endpoint>.*?)/api/(?P<kind>model|dataset|space|kernel|bucket)s/"
    r"(?P<name>[^/]+(?=/(?:paths-info|preupload|commit)/[^/]+$)|[^/]+/[^/]+|[^/]+)"
    r"(?:/(?P<action>[^/]+)(?:/(?P<rest>.*))?)?"
)
_LARGE_FILES = ".git/info/lfs/objects/batch"
_COMMIT = "0" * 40
_DATE = "2000-01-01T00:00:00.000Z"
_PULL_REQUEST = 999_999  # a number that no real one has, since the script may go on to read it
_UNKNOWN_USER = "trainbisect-unknown-user"


class HubRequest(NamedTuple):
    method: str
    url: str
    headers: Mapping[str, str]
    body: Callable[[], Any]  # on demand: that of a commit holds whole files

    @property
    def address(self) -> str:
        return self.url.partition("?")[0]

    @property
    def fields(self) -> dict[str, Any]:
        with contextlib.suppress(TypeError, ValueError):
            return dict(json.loads(self.body()))
        return {}

    @property
    def is_write(self) -> bool:
        """Anything that is not known to be a read, so that what the Hub adds later is stopped too."""
        place = re.fullmatch(_REPOSITORY_API, self.address)
        if place and place["action"] == "xet-write-token":
            return True
        if self.method != "POST":
            return self.method not in ("GET", "HEAD", "OPTIONS")
        if self.address.endswith(_LARGE_FILES):
            return self.fields.get("operation") != "download"
        return place["action"] != "paths-info" if place else not self.address.endswith("/oauth/token")


class Answer(NamedTuple):
    content: object
    status: int = 200
    headers: Mapping[str, str] = {}


class _Repository(NamedTuple):
    endpoint: str
    kind: str
    name: str

    @property
    def url(self) -> str:
        return f"{self.endpoint}/{self.name}" if self.kind == "model" else f"{self.endpoint}/{self.kind}s/{self.name}"


class PretendHub:
    def __init__(self) -> None:
        self._written: set[_Repository] = set()

    def answer_write(self, request: HubRequest) -> Answer:
        endpoint, _, path = request.address.rpartition("/api/")
        if request.address.endswith(_LARGE_FILES):  # an object with no "actions" is one that the Hub has already
            return Answer({"transfer": "basic", "objects": request.fields.get("objects", [])})
        if path == "repos/create":
            fields = request.fields
            name = f"{fields.get('organization') or _user(endpoint, request)}/{fields.get('name')}"
            return self._created(_Repository(endpoint, fields.get("type") or "model", name))
        if place := re.fullmatch(_REPOSITORY_API, request.address):
            return self._written_to(_repository(place), place["action"], request)
        if path.startswith("collections"):
            return Answer(_collection(request.fields))
        if not path.startswith(("repos/", "validate-yaml")):
            # A job or an inference endpoint cannot be pretended. If the script now fails, its log says why.
            os.write(
                2, f"trainbisect: {request.method} {request.address} was not sent; see --allow-trackers\n".encode()
            )
        return Answer({})

    def answer_failed_read(self, request: HubRequest, status: int, headers: Mapping[str, str]) -> Answer | None:
        """A repository, a branch or a pull request that the script believes it has made reads as an empty one."""
        # The Hub answers 401 to a stranger, so as not to tell which private repositories exist.
        if status not in (401, 404) or headers.get("X-Error-Code") == "GatedRepo":
            return None
        place = re.fullmatch(_REPOSITORY_API, request.address)
        if place and _repository(place) in self._written:
            return _read_empty(_repository(place), place["action"], place["rest"] or "")
        is_file = any(request.address.startswith(f"{each.url}/resolve/") for each in list(self._written))
        # The Hub's own answer is better where it has one: it lets the library remember that the file is missing.
        return _NO_SUCH_FILE if is_file and headers.get("X-Error-Code") != "EntryNotFound" else None

    def _created(self, repository: _Repository) -> Answer:
        self._written.add(repository)
        return Answer({"url": repository.url, "name": repository.name})

    def _written_to(self, repository: _Repository, action: str | None, request: HubRequest) -> Answer:
        if action == "duplicate":
            return self._created(repository._replace(name=request.fields.get("repository", repository.name)))
        self._written.add(repository)
        if action == "xet-write-token":  # for an upload that xet.py stops
            token = {"X-Xet-Cas-Url": "none", "X-Xet-Access-Token": "none", "X-Xet-Token-Expiration": "0"}
            return Answer({}, headers=token)
        if action == "preupload":
            # A "regular" file would be read into memory, to be sent inside the commit.
            paths = [file["path"] for file in request.fields.get("files", [])]
            return Answer({"files": [{"path": path, "uploadMode": "lfs", "shouldIgnore": False} for path in paths]})
        # Each caller takes the fields that it needs: of a commit, a pull request, a new bucket or a Space's state.
        return Answer(
            {
                "success": True,
                "commitOid": _COMMIT,
                "commitUrl": f"{repository.url}/commit/{_COMMIT}",
                "pullRequestUrl": f"{repository.url}/discussions/{_PULL_REQUEST}",
                "num": _PULL_REQUEST,
                **dict.fromkeys(("newMessage", "newStatus", "newTitle", "updatedComment"), _EVENT),
                "url": repository.url,
                "stage": "RUNNING",
                "gcTimeout": None,
                "hardware": {"current": None, "requested": None},
            }
        )


_NO_SUCH_FILE = Answer({"error": "Entry not found"}, 404, {"X-Error-Code": "EntryNotFound"})
_EVENT = {"id": "0" * 24, "type": "event", "createdAt": _DATE}


def _repository(place: re.Match[str]) -> _Repository:
    return _Repository(place["endpoint"], place["kind"], place["name"])


def _user(endpoint: str, request: HubRequest) -> str:
    """The owner of a repository that is made without one. The script may go on to read it under that name."""
    token = request.headers.get("authorization", "").partition(" ")[2]
    if token:
        with contextlib.suppress(Exception):  # offline, or the token is not valid
            return str(sys.modules["huggingface_hub"].HfApi(endpoint).whoami(token)["name"])
    return _UNKNOWN_USER


def _read_empty(repository: _Repository, action: str | None, rest: str) -> Answer | None:
    if action in (None, "revision"):
        sizes = {"size": 0, "totalFiles": 0}  # of a bucket
        facts = {"id": repository.name, "sha": _COMMIT, "private": True, "createdAt": _DATE, "tags": []}
        return Answer({**facts, **sizes, "siblings": []})
    if action == "tree" and "/" in rest.strip("/"):  # a folder follows the revision
        return _NO_SUCH_FILE
    if action in ("tree", "paths-info"):
        return Answer([])
    if action == "commits":
        return Answer([{"id": _COMMIT, "authors": [], "date": _DATE, "title": "initial commit", "message": ""}])
    if action == "refs":
        return Answer({"branches": [], "converts": [], "tags": [], "pullRequests": []})
    if (action, rest) == ("discussions", str(_PULL_REQUEST)):
        return Answer(_pull_request(repository))
    return None


def _pull_request(repository: _Repository) -> dict[str, object]:
    return {
        "num": _PULL_REQUEST,
        "title": "",
        "status": "draft",
        "createdAt": _DATE,
        "repo": {"name": repository.name, "type": repository.kind},
        "isPullRequest": True,
        "changes": {"base": "refs/heads/main"},
        "filesWithConflicts": [],
        "events": [],
    }


def _collection(fields: Mapping[str, Any]) -> dict[str, object]:
    owner = fields.get("namespace", _UNKNOWN_USER)
    collection = {
        "slug": f"{owner}/collection-{'0' * 24}",
        "title": fields.get("title", ""),
        "owner": {"name": owner},
        "items": [],
        "lastUpdated": _DATE,
        "position": 0,
        "private": True,
        "theme": "",
        "upvotes": 0,
    }
    return {**collection, "data": collection}  # the answer to an update has it under "data"
