"""Reading a release's METADATA or PKG-INFO."""

import re
from pathlib import Path

from packaging.markers import Marker
from packaging.metadata import parse_email
from packaging.utils import canonicalize_name

from trainbisect.metadata.project import requirement_lines
from trainbisect.metadata.requirements import valid_requirements
from trainbisect.metadata.urls import forge_of
from trainbisect.values.revision import Project

# A normalised marker is made of brackets, "and", "or" and comparisons.
_OPERAND = r"""(?:"[^"]*"|'[^']*'|[\w.]+)"""
_TOKEN = re.compile(rf"[()]|\band\b|\bor\b|{_OPERAND} (?:[<>=!~]+|not in|in) {_OPERAND}")
_SOURCE_LABELS = ("source", "source code", "sourcecode", "repository", "code", "github", "gitlab", "homepage")


def read_project(path: Path) -> Project:
    metadata, _ = parse_email(path.read_bytes())
    requirements = []
    extras: dict[str, list[str]] = {canonicalize_name(name): [] for name in metadata.get("provides_extra", ())}
    for line in requirement_lines(metadata.get("requires_dist", ())):
        if always := _given_extra(line, ""):
            requirements.append(always)
        for name in dict.fromkeys(map(canonicalize_name, re.findall(r"""extra ?== ?["']([^"']+)""", line))):
            if wanted := _given_extra(line, name):
                extras.setdefault(name, []).append(wanted)
    return Project(
        name=metadata.get("name"),
        version=metadata.get("version"),
        requirements=tuple(requirements),
        extras={name: tuple(lines) for name, lines in extras.items()},
        requires_python=metadata.get("requires_python", ""),
    )


def read_repository_url(path: Path) -> str | None:
    metadata, _ = parse_email(path.read_bytes())
    labelled = {label.lower(): url for label, url in metadata.get("project_urls", {}).items()}
    likely = [labelled.get(label, "") for label in _SOURCE_LABELS]
    for url in (*likely, metadata.get("home_page", ""), *labelled.values(), metadata.get("download_url", "")):
        if (forge := forge_of(url)) and "/sponsors/" not in url:
            return forge.home
    return next((url for url in likely if url.endswith(".git")), None)


def _given_extra(line: str, extra: str) -> str | None:
    """The requirement with what remains of its marker once the extra is known; None if it then never applies."""
    if (requirement := next(valid_requirements([line]), None)) is None:
        return None
    if requirement.marker is not None:
        remainder = _reduce(_TOKEN.findall(str(requirement.marker))[::-1], extra)
        if remainder is None:
            return None
        requirement.marker = Marker(remainder) if remainder else None
    return str(requirement)


def _reduce(tokens: list[str], extra: str) -> str | None:
    """Consume one bracket's worth of tokens, from the end. Always true is "", and never true is None."""
    alternatives: list[list[str | None]] = [[]]
    while tokens and (token := tokens.pop()) != ")":
        if token == "or":
            alternatives.append([])
        elif token == "(":
            inner = _reduce(tokens, extra)
            alternatives[-1].append(f"({inner})" if inner else inner)
        elif token.startswith("extra ") or token.endswith(" extra"):
            alternatives[-1].append("" if Marker(token).evaluate({"extra": extra}) else None)
        elif token != "and":
            alternatives[-1].append(token)
    possible = [" and ".join(filter(None, terms)) for terms in alternatives if None not in terms]
    if not possible:
        return None
    return "" if "" in possible else " or ".join(possible)
