"""Lays a revision over an environment. Pure Python needs no build; compiled code is built once."""

import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.digest import digest
from trainbisect.base.formatting import listed
from trainbisect.environments.installation import EnvironmentChoice, Installation
from trainbisect.environments.interpreters import libpython_folder
from trainbisect.environments.uv import Announce, Uv, refusal_means
from trainbisect.values.environment import Runtime
from trainbisect.values.revision import Project, Revision, Source


def runtime_for(uv: Uv, choice: EnvironmentChoice, revision: Revision, source: Source, announce: Announce) -> Runtime:
    installation, roots, declared = choice.installation, source.import_roots, dict(choice.waived)
    if source.install is not None:
        roots = (_built(uv, installation, revision, source, announce),)
    elif source.project.name and revision.is_commit:
        # Libraries ask importlib.metadata whether, and which, transformers is installed. A release brings its own.
        declared[source.project.name] = source.project.version or "0"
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
    def fill(target: Path) -> None:
        announce(f"building {revision.label}")
        with tempfile.TemporaryDirectory(prefix="trainbisect-") as scratch:
            what: str | Path = str(source.install)
            if Path(what).is_absolute():
                # A copy: building writes into the tree, and uv would take one path for one unchanged project.
                what = shutil.copytree(
                    what, Path(scratch, "tree"), symlinks=True, ignore=shutil.ignore_patterns(".git")
                )
            with refusal_means(*_why_not_built(revision, source.project, installation.environment.python_version)):
                uv.run(
                    *("pip", "install", "--no-deps", "--python", installation.python, "--target", target, what),
                    variables={"SETUPTOOLS_SCM_PRETEND_VERSION": source.project.version or "0"},
                )

    name = digest(source.project.name, revision.id, installation.environment.python_version, uv.indexes.key)
    return build_folder_once(uv.folder / "builds" / name, fill)


def _why_not_built(revision: Revision, project: Project, python: str) -> tuple[str, str]:
    """The cause, and the next step."""
    if not project.wheel_minors or int(python.split(".")[1]) in project.wheel_minors:
        return f"{revision.label} cannot be built", "install the compilers and libraries it needs"
    others = listed(f"3.{minor}" for minor in project.wheel_minors)
    return f"{revision.label} has no wheel for Python {python}", f"leave out --python, or give one of {others}"
