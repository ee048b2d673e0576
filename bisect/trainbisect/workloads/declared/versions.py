"""A declared benchmark's version, which an edit to its command or to a held file changes."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from trainbisect.base.digest import digest
from trainbisect.base.text import read_text
from trainbisect.config.project.declarations import Declaration
from trainbisect.metadata.layout import USUAL_ROOTS
from trainbisect.workloads.command.held import files_under
from trainbisect.workloads.command.shell import script_text
from trainbisect.workloads.guards import paths_from

_CODE_AND_SETTINGS = (".py", ".sh", ".bash", ".json", ".yaml", ".yml", ".toml", ".cfg", ".ini")
_MOST_BYTES = 2**22  # of each file, since a .json may be a data set


def declared_version(declaration: Declaration, files: Iterable[Path]) -> str:
    """The same in every clone. Tolerances, and more values of a parameter, leave it as it is."""
    if declaration.version:
        return declaration.version
    options = declaration.options
    texts = sorted(read_text(path, _MOST_BYTES).splitlines() for path in files)
    how = (options.command, options.stop_after_steps, options.pattern, options.metrics_file)
    return digest(how, sorted(declaration.requirements), declaration.python, texts)


def fixed_files(declaration: Declaration, commands: Iterable[tuple[str, ...]]) -> set[Path]:
    """The code and settings of which every revision runs the working tree's copy."""
    held = files_under(paths_from(declaration.file.parent, declaration.options.hold))
    return {path for path in held if path.name.endswith(_CODE_AND_SETTINGS)} | held_in_format_1(declaration, commands)


def held_in_format_1(declaration: Declaration, commands: Iterable[tuple[str, ...]]) -> set[Path]:
    """What `hold` means for a benchmark from before that key: the files that it names, and what those import."""
    if not declaration.predates_hold:
        return set()
    folder = declaration.file.parent
    files: set[Path] = set()
    pending = [(path, path.parent) for path in _named_in({word for each in commands for word in each}, folder)]
    while pending:
        path, root = pending.pop()
        if path not in files and os.path.isfile(path):
            files.add(path)
            pending += ((each, each.parent) for each in _named_in([script_text(path)], folder))
            # Modules in these folders are the project itself, which follows the revision.
            if path.suffix == ".py" and root not in (folder / name for name in USUAL_ROOTS):
                pending += ((each, root) for each in _imported_by(path, root))
    return files - {folder / (declaration.options.metrics_file or "")}


def _named_in(texts: Iterable[str], folder: Path) -> Iterator[Path]:
    words = (word for text in texts for word in (text, *re.split(r"[\s=;'\"<>]+", text)))
    return (Path(os.path.normpath(folder / word)) for word in words if word.endswith(_CODE_AND_SETTINGS))


def _imported_by(module: Path, root: Path) -> Iterator[Path]:
    """The files that its imports may mean, where `root` is the folder of the script that is run."""
    try:
        nodes = list(ast.walk(ast.parse(module.read_bytes())))
    except (SyntaxError, ValueError):  # it may be written for a newer Python
        return
    names = [(root, alias.name) for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    for node in (each for each in nodes if isinstance(each, ast.ImportFrom)):
        start = Path(os.path.normpath(module.joinpath(*[".."] * node.level))) if node.level else root
        names += [(start, f"{node.module or ''}.{alias.name}") for alias in node.names]
    for path, name in names:
        for part in filter(None, name.split(".")):
            yield from (path / f"{part}.py", path / part / "__init__.py")
            path /= part
