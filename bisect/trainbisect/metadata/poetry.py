"""Poetry's own table, translated into standard requirements."""

import re
from collections.abc import Mapping
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from trainbisect.metadata.project import ProjectMetadata, top_level, with_marker


def read_poetry(table: Mapping[str, Any]) -> ProjectMetadata:
    dependencies = dict(table.get("dependencies", {}))
    python = dependencies.pop("python", "")
    required: list[str] = []
    by_name: dict[str, list[str]] = {}
    for name, value in dependencies.items():
        for entry in value if isinstance(value, list) else [value]:
            entry = {"version": entry} if isinstance(entry, str) else entry
            if "path" not in entry:  # a folder beside the project is nothing that an index can supply
                by_name.setdefault(canonicalize_name(name), []).append(requirement := _requirement(name, entry))
                if not entry.get("optional"):
                    required.append(requirement)
    packages = table.get("packages", ())
    build = table.get("build")
    return ProjectMetadata(
        name=table.get("name"),
        version=table.get("version"),
        requirements=tuple(required) if "dependencies" in table else None,
        extras={
            canonicalize_name(extra): tuple(line for name in names for line in by_name.get(canonicalize_name(name), ()))
            for extra, names in table.get("extras", {}).items()
        },
        requires_python=specifier(python),
        roots=tuple(dict.fromkeys(package.get("from", ".") for package in packages)),
        packages=top_level(package["include"] for package in packages),
        compiled=bool(build.get("script") if isinstance(build, dict) else build),
    )


def specifier(constraint: str) -> str:
    """A Poetry constraint as a standard specifier, which cannot say "or": the last alternative stands for all."""
    clauses = []
    for operator, number in re.findall(r"([<>=!~^]*)\s*(\d[\w.*+!-]*)", constraint.split("|")[-1]):
        if operator in ("^", "~"):
            release = Version(number.removesuffix(".*")).release
            first_nonzero = next((place for place, part in enumerate(release) if part), len(release) - 1)
            place = first_nonzero if operator == "^" else min(1, len(release) - 1)
            limit = ".".join(map(str, (*release[:place], release[place] + 1)))
            clauses += [f">={number.removesuffix('.*')}", f"<{limit}"]
        else:
            clauses.append(f"{'==' if operator in ('', '=') else operator}{number}")
    return ",".join(clauses)


def _requirement(name: str, entry: Mapping[str, Any]) -> str:
    text = name + (f"[{','.join(entry['extras'])}]" if entry.get("extras") else "")
    if "git" in entry:
        reference = entry.get("rev") or entry.get("tag") or entry.get("branch")
        text += f" @ git+{entry['git']}" + (f"@{reference}" if reference else "")
    elif "url" in entry:
        text += f" @ {entry['url']}"
    else:
        text += specifier(entry.get("version", ""))
    for clause in sorted(SpecifierSet(specifier(entry.get("python", ""))), key=str):
        variable = "python_full_version" if clause.version.count(".") > 1 else "python_version"
        text = with_marker(text, f'{variable} {clause.operator} "{clause.version}"')
    if "platform" in entry:
        text = with_marker(text, f'sys_platform == "{entry["platform"]}"')
    return with_marker(text, entry.get("markers", ""))
