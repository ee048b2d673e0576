"""Markdown in which users' text stays text. It is meant for others, so it names no local path and no package index."""

import os
import re
from collections.abc import Sequence
from urllib.parse import quote

from trainbisect.base.redaction import command_text
from trainbisect.base.text import printable, web_address
from trainbisect.metadata.urls import forge_of, repository_of_commit
from trainbisect.report.for_others import portable_command, title_parts, with_links, without_local_paths
from trainbisect.report.wording import kind_of_revision
from trainbisect.values.measurement import Environment
from trainbisect.values.records.redacted import words_of
from trainbisect.values.revision import Revision

_ADDRESS = re.compile(r"""https?://([^\s/'"]+)(?:[^\s'")]*[^\s'").,:;])?""")
_PUBLIC_HOST = re.compile(r"(?:[\w-]+\.)*(?:huggingface\.co|hf\.co|pytorch\.org|python\.org|readthedocs\.io)")


def escaped(text: str) -> str:
    """A message that stays text: no markup, and no mention or issue reference that would notify someone."""
    return _literal(shareable(text))


def shareable(text: str) -> str:
    """A message without local paths, and without any address that may be that of a private package index."""

    def shown(address: re.Match[str]) -> str:
        return address[0] if forge_of(address[0]) or _PUBLIC_HOST.fullmatch(address[1]) else "(a web address)"

    return without_local_paths(_with_plain_folders(_ADDRESS.sub(shown, text)))


def code(text: str) -> str:
    fence = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{' '.join(printable(text).splitlines())}{padding}{fence}"


def block(text: str, language: str) -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def shareable_command(command: str, environments: Sequence[Environment], revision: Revision) -> str:
    """One of the tool's own commands. `revision` is any of its history, and tells where that is published."""
    words = words_of(command)
    end = words.index("--") if "--" in words else len(words)
    kept = [
        shareable(word) if 0 < number < end and words[number - 1] == "--with" else _with_plain_folders(word)
        for number, word in enumerate(words)
    ]
    command = command if kept == words else command_text(kept)
    return portable_command(command, environments, repository_of_commit(revision.url))


def workload_text(workload: str) -> str:
    """After "--", no word of a user's command is taken for one of the tool's flags."""
    words = words_of(workload)
    plain = list(map(_with_plain_folders, words))
    return portable_command(f"-- {workload if plain == words else command_text(plain)}").removeprefix("-- ")


def history_text(history: str, revision: Revision) -> str:
    """A package's name or a repository's address. A clone goes by its address, or else by its folder's name."""
    if history.startswith(("/", "~", ".", "file:")):
        return web_address(repository_of_commit(revision.url)) or history.rstrip("/").rpartition("/")[2]
    return history


def revision_markdown(revision: Revision, in_full: bool = False) -> str:
    """`in_full` gives a commit's whole hash."""
    name = link(code(revision.id if in_full and revision.is_commit else revision.label), with_links(revision).url)
    if not revision.is_commit:
        return f"{kind_of_revision(revision)} {name}"
    pieces = [(_literal(text, trimmed=False), url) for text, url in title_parts(revision)]
    return f"{name} {''.join(link(text, url) for text, url in pieces).strip()}"


def link(label: str, url: str | None) -> str:
    return f"[{label}]({quote(url, safe=':/%?=&#')})" if url and web_address(url) else label


def _literal(text: str, trimmed: bool = True) -> str:
    text = re.sub(r"\s+", " ", printable(text))
    text = re.sub(r"([\\`*\[\]<>|~&$!#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", text.strip() if trimmed else text)
    return re.sub(r"([@#])(?=\w)", "\\1\u2060", text)


def _with_plain_folders(text: str) -> str:
    """Nothing in a message shows where a path with spaces or quotes ends, but the user's own folders are known."""
    for folder in (os.getcwd(), os.path.dirname(os.getcwd()), os.path.expanduser("~")):
        if re.search(r"[^\w./@+-]", folder):
            text = text.replace(folder, "/local/folder")
    return text


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
