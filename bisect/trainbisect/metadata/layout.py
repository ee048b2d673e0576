"""Finds the packages in a tree."""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from trainbisect.base.atomic import build_folder_once
from trainbisect.metadata.project import ProjectMetadata

USUAL_ROOTS = ("src", "lib", "python", ".")
_NEVER = re.compile(
    r"tests?|test_\w*|\w*_tests?|docs?|examples?|setup|conftest|noxfile|versioneer|build|dist|node_modules|__\w*__"
)
# Python files in these do not make a namespace package.
_LOOSE_SCRIPTS = ("benchmark", "benchmarks", "bin", "ci", "notebooks", "scripts", "tools")
# Deep enough for google/cloud/storage/x.py, and shallow enough not to walk a folder of data.
_NAMESPACE_DEPTH = 3


def find_packages(tree: Path, metadata: ProjectMetadata, cache: Path) -> tuple[tuple[Path, ...], tuple[str, ...]]:
    """The folders to put on the import path, and the top-level names that they provide."""
    found: dict[Path, list[str]] = {}
    renamed = {}
    for name, relative in metadata.folders.items():
        folder = _inside(tree, relative)
        if folder is None or not name.isidentifier():
            continue
        if folder.name == name and folder != tree:
            found.setdefault(folder.parent, []).append(name)
        else:
            renamed[name] = folder
    if renamed:
        found[_link_folder(renamed, cache)] = list(renamed)
    for relative in metadata.roots:
        root = _inside(tree, relative)
        if root is not None and root not in renamed.values() and (names := _provided(root, tree, metadata)):
            found.setdefault(root, []).extend(names)
    if not found:
        found = _by_convention(tree, metadata)
    elif beside := [name for name in metadata.packages if name not in metadata.folders and _has(tree, name)]:
        found.setdefault(tree, []).extend(beside)
    return tuple(found) or (tree,), tuple(sorted({name for names in found.values() for name in names}))


def installed_packages(folder: Path) -> tuple[str, ...]:
    """The top-level names in an unpacked wheel."""
    entries = list(folder.iterdir())
    modules = {entry.name.partition(".")[0] for entry in entries if entry.suffix in (".py", ".so", ".pyd")}
    packages = {e.name for e in entries if e.is_dir() and (_holds_python(e, _NAMESPACE_DEPTH) or any(e.glob("*.so")))}
    return tuple(sorted(filter(_is_candidate, modules | packages)))


def import_name(project: str | None) -> str:
    return re.sub(r"[-.]", "_", project or "").lower()


def _by_convention(tree: Path, metadata: ProjectMetadata) -> dict[Path, list[str]]:
    roots = [tree / name for name in USUAL_ROOTS]
    # With an __init__.py, src or lib is itself the package, unless the project's own package is inside it.
    own = import_name(metadata.name)
    roots = [root for root in roots if root == tree or not (root / "__init__.py").exists() or _has(root, own)]
    found = {root: names for root in roots if root.is_dir() and (names := _provided(root, tree, metadata))}
    if metadata.name is None:
        # Scripts import from loose folders as `from src.model import ...` too.
        return {**found, tree: found.get(tree, [])} if any(any(root.glob("*.py")) for root in found) else found
    best = next((root for root, names in found.items() if own in map(str.lower, names)), next(iter(found), None))
    return {} if best is None else {best: found[best]}


def _provided(root: Path, tree: Path, metadata: ProjectMetadata) -> list[str]:
    entries = [entry for entry in sorted(root.iterdir()) if _is_candidate(entry.name.removesuffix(".py"))]
    modules = [entry.stem for entry in entries if entry.suffix == ".py"]
    folders = [entry for entry in entries if entry.is_dir() and not (entry / "pyvenv.cfg").exists()]
    packages = [folder.name for folder in folders if (folder / "__init__.py").exists()]
    others = [folder for folder in folders if folder.name not in packages]
    if root != tree:
        return packages + modules + [folder.name for folder in others if _holds_python(folder, _NAMESPACE_DEPTH)]
    # At the top of a tree, modules and folders without __init__.py are mostly scripts. They count when the
    # project names them or has nothing else.
    named = {*map(str.lower, metadata.packages), import_name(metadata.name)}
    namespaces = [
        folder.name
        for folder in others
        if (folder.name.lower() in named or not (packages or folder.name in (*USUAL_ROOTS, *_LOOSE_SCRIPTS)))
        and _holds_python(folder, _NAMESPACE_DEPTH)
    ]
    chosen = packages + [name for name in modules + namespaces if name.lower() in named]
    return chosen if chosen and metadata.name else packages + modules + namespaces


def _is_candidate(name: str) -> bool:
    return name.isidentifier() and not _NEVER.fullmatch(name.lower())


def _has(root: Path, name: str) -> bool:
    return _is_candidate(name) and ((root / name).is_dir() or (root / f"{name}.py").is_file())


def _holds_python(folder: Path, depth: int) -> bool:
    try:
        entries = list(os.scandir(folder))
    except OSError:
        return False
    inner = (Path(entry.path) for entry in entries if depth > 1 and entry.name.isidentifier() and entry.is_dir())
    return any(entry.name.endswith(".py") for entry in entries) or any(_holds_python(f, depth - 1) for f in inner)


def _inside(tree: Path, relative: str) -> Path | None:
    folder = Path(os.path.normpath(tree / relative))
    return folder if folder.is_relative_to(tree) and folder.is_dir() else None


def _link_folder(packages: Mapping[str, Path], cache: Path) -> Path:
    """A folder through which packages can be imported whose own folders have other names."""

    def fill(folder: Path) -> None:
        for name, target in packages.items():
            (folder / name).symlink_to(target)

    key = hashlib.sha256(repr(sorted(packages.items())).encode()).hexdigest()[:16]
    return build_folder_once(cache / "links" / key, fill)
