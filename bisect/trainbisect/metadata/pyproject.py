"""Reading pyproject.toml: the standard table, and what each build tool adds to it."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import tomli
from packaging.utils import canonicalize_name

from trainbisect.base.text import read_text
from trainbisect.metadata.poetry import read_poetry
from trainbisect.metadata.project import ProjectMetadata, read_requirements, requirement_lines, top_level

_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build_core", "py_build_cmake", "sipbuild")
# These never run setup.py, so one that lies beside them is a leftover.
_OWN_BACKENDS = (*_COMPILING_BACKENDS, "flit", "flit_core", "hatchling", "pdm", "poetry", "uv_build")

Table = Mapping[str, Any]


def read_pyproject(tree: Path) -> tuple[ProjectMetadata, bool]:
    """What it declares, and whether setuptools' own files count too."""
    path = tree / "pyproject.toml"
    if not path.is_file():
        return ProjectMetadata(), True
    document = tomli.loads(read_text(path))
    backend = _table(document, "build-system").get("build-backend", "").partition(".")[0]
    tool = _table(document, "tool")
    metadata = (
        _standard(_table(document, "project"))
        .over(read_poetry(_table(tool, "poetry")))
        .over(_setuptools(_table(tool, "setuptools"), tree))
        .over(_other_tools(tool))
        .over(ProjectMetadata(compiled=backend in _COMPILING_BACKENDS))
    )
    return metadata, backend not in _OWN_BACKENDS


def _table(table: Table, *keys: str) -> Table:
    for key in keys:
        value = table.get(key)
        table = value if isinstance(value, dict) else {}
    return table


def _standard(project: Table) -> ProjectMetadata:
    extras = _table(project, "optional-dependencies")
    return ProjectMetadata(
        name=project.get("name"),
        version=project.get("version"),
        requirements=requirement_lines(project["dependencies"]) if "dependencies" in project else None,
        extras={canonicalize_name(name): requirement_lines(lines) for name, lines in extras.items()},
        requires_python=project.get("requires-python", ""),
    )


def _setuptools(table: Table, tree: Path) -> ProjectMetadata:
    def from_files(entry: Table) -> tuple[str, ...]:
        names = [entry["file"]] if isinstance(entry["file"], str) else entry["file"]
        return tuple(line for name in names for line in read_requirements(tree / name))

    folders = dict(_table(table, "package-dir"))
    listed = table["packages"] if isinstance(table.get("packages"), list) else []
    dependencies = _table(table, "dynamic", "dependencies")
    extras = _table(table, "dynamic", "optional-dependencies")
    return ProjectMetadata(
        requirements=from_files(dependencies) if dependencies else None,
        extras={canonicalize_name(name): from_files(entry) for name, entry in extras.items()},
        roots=(folders.pop(""),) if "" in folders else tuple(_table(table, "packages", "find").get("where", ())),
        packages=top_level([*listed, *table.get("py-modules", ())]),
        folders=folders,
        compiled=bool(table.get("ext-modules")),
    )


def _other_tools(tool: Table) -> ProjectMetadata:
    hatch = {**_table(tool, "hatch", "build"), **_table(tool, "hatch", "build", "targets", "wheel")}
    roots = (
        *(source for source in hatch.get("sources", ()) if isinstance(hatch["sources"], list)),
        *(source for source, target in _table(hatch, "sources").items() if not target),
        _table(tool, "maturin").get("python-source"),
        _table(tool, "pdm", "build").get("package-dir"),
        _table(tool, "uv", "build-backend").get("module-root"),
    )
    flit = _table(tool, "flit", "metadata")
    return ProjectMetadata(
        name=flit.get("dist-name") or flit.get("module"),
        requirements=requirement_lines(flit["requires"]) if "requires" in flit else None,
        roots=tuple(root for root in roots if root),
        folders={PurePosixPath(folder).name: folder for folder in hatch.get("packages", ())},
        compiled=bool(_table(tool, "setuptools-rust")),
    )
