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
    backend = table_in(document, "build-system").get("build-backend", "").partition(".")[0]
    tool = table_in(document, "tool")
    metadata = (
        _standard(table_in(document, "project"))
        .over(read_poetry(table_in(tool, "poetry")))
        .over(_setuptools(table_in(tool, "setuptools"), tree))
        .over(_other_tools(tool))
        .over(ProjectMetadata(compiled=backend in _COMPILING_BACKENDS))
    )
    return metadata, backend not in _OWN_BACKENDS


def build_requirements(tree: Path) -> tuple[str, ...]:
    path = tree / "pyproject.toml"
    document = tomli.loads(read_text(path)) if path.is_file() else {}
    return requirement_lines(table_in(document, "build-system").get("requires", ()))


def table_in(table: Table, *keys: str) -> Table:
    for key in keys:
        value = table.get(key)
        table = value if isinstance(value, dict) else {}
    return table


def _standard(project: Table) -> ProjectMetadata:
    extras = table_in(project, "optional-dependencies")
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

    folders = dict(table_in(table, "package-dir"))
    listed = table["packages"] if isinstance(table.get("packages"), list) else []
    dependencies = table_in(table, "dynamic", "dependencies")
    extras = table_in(table, "dynamic", "optional-dependencies")
    return ProjectMetadata(
        requirements=from_files(dependencies) if dependencies else None,
        extras={canonicalize_name(name): from_files(entry) for name, entry in extras.items()},
        roots=(folders.pop(""),) if "" in folders else tuple(table_in(table, "packages", "find").get("where", ())),
        packages=top_level([*listed, *table.get("py-modules", ())]),
        folders=folders,
        compiled=bool(table.get("ext-modules")),
    )


def _other_tools(tool: Table) -> ProjectMetadata:
    hatch = {**table_in(tool, "hatch", "build"), **table_in(tool, "hatch", "build", "targets", "wheel")}
    roots = (
        *(source for source in hatch.get("sources", ()) if isinstance(hatch["sources"], list)),
        *(source for source, target in table_in(hatch, "sources").items() if not target),
        table_in(tool, "maturin").get("python-source"),
        table_in(tool, "pdm", "build").get("package-dir"),
        table_in(tool, "uv", "build-backend").get("module-root"),
    )
    flit = table_in(tool, "flit", "metadata")
    return ProjectMetadata(
        name=flit.get("dist-name") or flit.get("module"),
        requirements=requirement_lines(flit["requires"]) if "requires" in flit else None,
        roots=tuple(root for root in roots if root),
        folders={PurePosixPath(folder).name: folder for folder in hatch.get("packages", ())},
        compiled=bool(table_in(tool, "setuptools-rust")),
    )
