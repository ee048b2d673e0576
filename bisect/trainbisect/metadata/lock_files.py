"""The versions that a project's lock file pins."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import tomli
from packaging.requirements import Requirement
from uv import find_uv_bin

from trainbisect.base.digest import digest
from trainbisect.base.redaction import redact
from trainbisect.base.text import read_text
from trainbisect.metadata.project import read_requirements, requirement_lines
from trainbisect.metadata.pyproject import Table
from trainbisect.metadata.requirements import requirement_name
from trainbisect.metadata.sources import url_of

LOCK_FILES = ("uv.lock", "pylock.toml", "poetry.lock", "requirements.lock", "requirements.txt")  # the first counts
_exported: dict[str, tuple[str, ...]] = {}  # by a digest of the uv.lock, which most commits of a range share


def lock_file_in(tree: Path) -> Path | None:
    return next(filter(Path.is_file, (tree / name for name in LOCK_FILES)), None)


def read_pins(path: Path) -> tuple[str, ...]:
    """As requirements. A build such as +cpu is left out, since the machine decides that."""
    if path.name == "uv.lock":
        lines = _from_uv(path)
    elif path.name.startswith("requirements"):
        constraints = re.findall(r"(?m)^\s*(?:-c|--constraint)[\s=]*(\S+)", read_text(path))
        lines = tuple(line for name in (path.name, *constraints) for line in read_requirements(path.parent / name))
    else:
        document = tomli.loads(read_text(path))
        packages = document.get("packages" if path.name == "pylock.toml" else "package", ())
        # Poetry may list two versions with nothing to say where each applies. The later one is then taken.
        lines = requirement_lines({(each["name"], _marker(each)): _line(each) for each in packages}.values())
    return tuple(sorted({pin for line in lines for pin in _pin(Requirement(line))}))


def _from_uv(lock: Path) -> tuple[str, ...]:
    """Extras that exclude each other, as for a CPU and a GPU, pin several versions of a package. None then counts."""
    if (key := digest(read_text(lock))) not in _exported:
        usual = _export(lock.parent)
        wider: tuple[str, ...] = ()
        with suppress(ValueError):  # older versions of uv refuse such extras
            wider = _export(lock.parent, "--all-extras", "--all-groups")
        counts = Counter(map(requirement_name, (*usual, *wider)))
        _exported[key] = (*usual, *(line for line in wider if counts[requirement_name(line)] == 1))
    return _exported[key]


def _export(folder: Path, *options: str) -> tuple[str, ...]:
    alone = ("--frozen", "--offline", "--no-config", "--no-cache", "--color=never")
    command = [find_uv_bin(), "export", *alone, "--no-hashes", "--all-packages", *options]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode != 0:
        raise ValueError(redact(done.stderr.strip()))
    return requirement_lines(done.stdout)


def _marker(package: Table) -> str:
    given = package.get("marker") or package.get("markers") or ""
    marker = given.get("main", "") if isinstance(given, dict) else given
    return "" if any(word in marker for word in ("extra", "dependency_groups")) else str(marker)


def _line(package: Table) -> str:
    """Empty for a package that comes from a folder."""
    source = package.get("source") or package.get("vcs") or package.get("archive") or {}
    if "directory" in package or "path" in source or source.get("type") in ("directory", "file"):
        return ""
    pin = f"=={package.get('version')}"
    if source.get("type") == "git":
        commit = source.get("resolved_reference") or source.get("commit-id")
        pin = f" @ {url_of({'git': source['url'], 'rev': commit, 'subdirectory': source.get('subdirectory')})}"
    elif source and source.get("type") != "legacy":  # which is Poetry's word for another index
        pin = f" @ {url_of(source)}"
    return str(package["name"]) + pin + (f" ; {marker}" if (marker := _marker(package)) else "")


def _pin(requirement: Requirement) -> Iterator[str]:
    marker = f" ; {requirement.marker}" if requirement.marker else ""
    if requirement.url and not requirement.url.startswith("file:"):
        yield f"{requirement.name} @ {requirement.url}{marker}"
    for each in requirement.specifier:
        if each.operator in ("==", "==="):
            yield f"{requirement.name}=={each.version.partition('+')[0]}{marker}"
