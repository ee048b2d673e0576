"""What a folder of source code provides and needs."""

import configparser
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.text import read_text
from trainbisect.metadata.layout import find_packages, import_name
from trainbisect.metadata.project import ProjectMetadata, read_requirements
from trainbisect.metadata.pyproject import read_pyproject
from trainbisect.metadata.setup_cfg import read_setup_cfg
from trainbisect.metadata.setup_py import read_setup_py
from trainbisect.values.revision import Project, Source

VERSION_MODULES = ("__init__.py", "version.py", "_version.py", "__version__.py", "__about__.py")


def describe(tree: Path, cache: Path) -> Source:
    """Describe any folder, without writing in it. A compiled project has `install` set and no import roots."""
    tree = tree.absolute()
    if not tree.is_dir():
        raise SetupError(f"{tree} is not a folder", next_step="name the top folder of the project")
    metadata = _project_metadata(tree, cache)
    roots, packages = find_packages(tree, metadata, cache.absolute())
    requirements = metadata.requirements
    project = Project(
        name=metadata.name,
        version=metadata.version or (_stated_version(roots, packages) if metadata.name else None),
        requirements=read_requirements(tree / "requirements.txt") if requirements is None else requirements,
        extras=metadata.extras,
        requires_python=metadata.requires_python,
    )
    if not metadata.compiled:
        return Source(tree, roots, packages, project)
    if not packages and metadata.name:
        packages = (import_name(metadata.name),)
    return Source(tree, (), packages, project, install=str(tree))


def _project_metadata(tree: Path, cache: Path) -> ProjectMetadata:
    with reading("pyproject.toml"):
        metadata, uses_setuptools = read_pyproject(tree)
    if uses_setuptools:
        with reading("setup.py"):
            metadata = metadata.over(read_setup_py(tree, cache))
        with reading("setup.cfg"):
            metadata = metadata.over(read_setup_cfg(tree))
    return metadata


@contextmanager
def reading(file: str) -> Iterator[None]:
    try:
        yield
    # The last three come from a file that parses but holds, say, a number where a table belongs.
    except (ValueError, configparser.Error, AttributeError, KeyError, TypeError) as error:
        raise SetupError(
            f"this revision's {file} cannot be read", str(error), next_step="choose a revision that can be installed"
        ) from None


def _stated_version(roots: Sequence[Path], packages: Sequence[str]) -> str | None:
    names = [file for name in packages for file in (f"{name}.py", *(f"{name}/{m}" for m in VERSION_MODULES))]
    for path in (root / name for root in roots for name in names):
        if path.is_file() and (match := re.search(r"""(?m)^__version__\b[^=\n]*=\s*["'](\d[^"']*)""", read_text(path))):
            return match[1]
    return None
