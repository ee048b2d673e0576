"""Markdown in which users' text stays text."""

import re
from urllib.parse import quote

from trainbisect.base.text import printable, web_address
from trainbisect.report.wording import kind_of_revision
from trainbisect.values.revision import Revision


def escaped(text: str) -> str:
    """Text that stays text: no markup, and no mention or issue reference that would notify someone."""
    text = re.sub(r"([\\`*\[\]<>|~&$!#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(printable(text).split()))
    return re.sub(r"([@#])(?=\w)", "\\1\u2060", text)


def code(text: str) -> str:
    fence = "`" * (_longest_backticks(text) + 1)
    padding = " " if "`" in text else ""
    return f"{fence}{padding}{' '.join(printable(text).splitlines())}{padding}{fence}"


def block(text: str, language: str) -> str:
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{printable(text)}\n{fence}"


def revision_markdown(revision: Revision) -> str:
    name = link(code(revision.label), revision.url)
    return f"{name} {escaped(revision.subject)}" if revision.is_commit else f"{kind_of_revision(revision)} {name}"


def link(label: str, url: str | None) -> str:
    return f"[{label}]({quote(url, safe=':/%?=&#')})" if url and web_address(url) else label


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
