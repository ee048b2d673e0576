"""Lays a revision over an environment. Pure Python needs no build; compiled code is built once."""

import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.digest import digest
from trainbisect.base.formatting import listed
from trainbisect.base.text import read_text
from trainbisect.environments.installation import EnvironmentChoice, Installation
from trainbisect.environments.interpreters import libpython_folder
from trainbisect.environments.uv import Announce, Uv, refusal_means
from trainbisect.metadata.pyproject import build_requirements
from trainbisect.metadata.requirements import parse_requirement
from trainbisect.values.environment import Runtime
from trainbisect.values.revision import Project, Revision, Source


def runtime_for(uv: Uv, choice: EnvironmentChoice, revision: Revision, source: Source, announce: Announce) -> Runtime:
    installation, roots, declared = choice.installation, source.import_roots, dict(choice.waived)
    for each in (source, *source.siblings):
        if each.install is not None:
            roots += (_built(uv, installation, revision, each, announce),)
        elif each.project.name and revision.is_commit:
            # Libraries ask importlib.metadata whether, and which, transformers is installed. A release brings its own.
            declared[each.project.name] = each.project.version or "0"
    extra = [_metadata(uv.folder / "metadata", declared)] if declared else []
    # torch_xla links to libpython, which the linker does not find by itself outside the system's folders.
    libpython = libpython_folder(installation.python) if "torch-xla" in installation.environment.packages else None
    return Runtime(
        python=installation.python,
        environment=installation.environment,
        source=replace(source, import_roots=roots),
        extra_paths=(*extra, *([installation.overlay] if installation.overlay else [])),
        read_only=installation.lock is None,
        library_paths=(libpython,) if libpython else (),
    )


def _metadata(folder: Path, versions: Mapping[str, str]) -> Path:
    def fill(target: Path) -> None:
        for name, version in versions.items():
            info = target / f"{canonicalize_name(name).replace('-', '_').replace('/', '_')}-0.dist-info"
            info.mkdir()
            (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")

    return build_folder_once(folder / digest(versions), fill)


def _built(uv: Uv, installation: Installation, revision: Revision, source: Source, announce: Announce) -> Path:
    python, environment = installation.python, installation.environment
    tools = _tools_beside_torch(source) if "torch" in environment.packages else None

    def fill(target: Path) -> None:
        announce(f"building {revision.label}")
        with tempfile.TemporaryDirectory(prefix="trainbisect-") as scratch:
            what: str | Path = str(source.install)
            if Path(what).is_absolute():
                # A copy: building writes into the tree, and uv would take one path for one unchanged project.
                what = shutil.copytree(
                    what, Path(scratch, "tree"), symlinks=True, ignore=shutil.ignore_patterns(".git")
                )
            variables, options = {"SETUPTOOLS_SCM_PRETEND_VERSION": source.project.version or "0"}, []
            with refusal_means(*_why_not_built(revision, source.project, environment.python_version)):
                if tools is not None:
                    folder, options = Path(scratch, "tools"), ["--no-build-isolation"]
                    uv.run("pip", "install", "--python", python, "--target", folder, *tools)
                    variables["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, [installation.overlay, folder])))
                    variables["PATH"] = os.pathsep.join([str(folder / "bin"), *os.get_exec_path()])
                    variables["PYTHONDONTWRITEBYTECODE"] = "1"  # the environment may be the user's
                installing = ("pip", "install", "--no-deps", "--python", python, "--target", target)
                uv.run(*installing, *options, what, variables=variables)

    torch = [environment.packages["torch"]] if tools is not None else []
    name = digest(source.project.name, revision.id, environment.python_version, uv.indexes.key, *torch)
    return build_folder_once(uv.folder / "builds" / name, fill)


def _tools_beside_torch(source: Source) -> list[str] | None:
    """What else its build needs, if it is built against torch. Left alone, uv would fetch the newest torch for that."""
    if not Path(str(source.install)).is_absolute():
        return None
    needed = build_requirements(source.tree)
    others = [line for line in needed if canonicalize_name(parse_requirement(line).name) != "torch"]
    script = read_text(source.tree / "setup.py") if (source.tree / "setup.py").is_file() else ""
    uses_torch = len(others) < len(needed) or re.search(r"(?m)^\s*(import|from) torch\b", script)
    return (others or ["setuptools"]) if uses_torch else None


def _why_not_built(revision: Revision, project: Project, python: str) -> tuple[str, str]:
    """The cause, and the next step."""
    if not project.wheel_minors or int(python.split(".")[1]) in project.wheel_minors:
        return f"{revision.label} cannot be built", "install the compilers and libraries it needs"
    others = listed(f"3.{minor}" for minor in project.wheel_minors)
    return f"{revision.label} has no wheel for Python {python}", f"leave out --python, or give one of {others}"
