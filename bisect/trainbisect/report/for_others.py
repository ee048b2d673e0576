"""What a report needs to be of use on another machine: commands and messages with no local path, and links."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from trainbisect.base.redaction import command_text
from trainbisect.base.text import web_address
from trainbisect.metadata.urls import forge_of, is_url, repository_of_commit
from trainbisect.report.wording import NOTABLE_PACKAGES
from trainbisect.values.measurement import Environment
from trainbisect.values.records.redacted import words_of
from trainbisect.values.revision import Revision

# An absolute path of two parts or more. What may precede it rules out an address, "{tmp}/a/b" and "samples/s".
_LOCAL_PATH = re.compile(
    r"""(?<![^\s"'`=(\[,])(?:file://)?(?!/(?:dev|proc|sys)/)(?:~[\w-]*|/[\w.@+-]+)(?:/[\w.@+~-]+)+/?"""
)


def portable_command(command: str, environments: Sequence[Environment] = (), home: str | None = None) -> str:
    """A stored command, as someone else can run it.

    An interpreter becomes pins of the main libraries of the `environments` that the runs used. A clone becomes its web
    address `home`, or else the current folder. Any other absolute path becomes the name of its file.
    """
    words = words_of(command)
    end = words.index("--") if "--" in words else len(words)
    result: list[str] = []
    for number, word in enumerate(words):
        flag = words[number - 1] if 0 < number < end else None
        if flag == "--python":
            result[-1:] = _pins(environments, asked=words[:end])
        elif flag == "--index-url":  # it may be private, and whoever repeats the command has their own
            result.pop()
        elif word == "--offline" and number < end:  # their cache is empty
            continue
        elif flag == "--repo" and (word.startswith("file:") or not is_url(word)):
            # A command of the user's own needs their working tree, so "." stays.
            result.append("." if word == "." and end < len(words) else web_address(home) or ".")
        elif flag == "--pattern":
            result.append(word)
        elif word.startswith(("/", "~/")) and _LOCAL_PATH.match(word):  # one word, though it may hold spaces
            result.append(word.rstrip("/").rpartition("/")[2])
        else:
            result.append(without_local_paths(word))
    if not words:
        return without_local_paths(command)
    return command if result == shlex.split(command) else command_text(result)


def without_local_paths(text: str) -> str:
    """Shorten each absolute path in a message to its file's name, or to its place in an installed package."""

    def shortened(path: re.Match[str]) -> str:
        _, is_installed, inside = path[0].rpartition("-packages/")
        return inside if is_installed and inside else path[0].rstrip("/").rpartition("/")[2]

    return _LOCAL_PATH.sub(shortened, text)


def with_links(revision: Revision, repository: str | None = None) -> Revision:
    """A commit with the addresses of its page and its pull request, if its repository is on GitHub or GitLab."""
    forge = forge_of(repository_of_commit(revision.url) or repository or "")
    if forge is None or not revision.is_commit:
        return revision
    return replace(
        revision,
        url=revision.url or forge.commit_url(revision.id),
        pull_request_url=revision.pull_request_url or forge.pull_request_url(revision.subject),
    )


def title_parts(revision: Revision) -> list[tuple[str, str | None]]:
    """A commit's title in pieces, each with the address that it links to: only a pull request's number has one."""
    url = web_address(with_links(revision).pull_request_url)
    number = url and re.search(rf"[#!]{re.escape(url.rpartition('/')[2])}\b", revision.subject)
    if not number:
        return [(revision.subject, None)]
    pieces = (revision.subject[: number.start()], None), (number[0], url), (revision.subject[number.end() :], None)
    return [piece for piece in pieces if piece[0]]


def _pins(environments: Sequence[Environment], asked: Sequence[str]) -> list[str]:
    """`--with` for each main library that had one version in every run, unless the command already names it."""
    words = []
    for name in NOTABLE_PACKAGES:
        versions = {None if name in each.replaced else each.packages.get(name) for each in environments}
        is_asked = any(re.match(rf"{name}($|[^\w-])", word) for word in asked)
        if len(versions) == 1 and (version := versions.pop()) and not is_asked:
            words += ["--with", f"{name}=={version.partition('+')[0]}"]  # a build such as +cpu is not on PyPI
    return words
