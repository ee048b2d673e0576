"""A declared benchmark's version, which an edit to its command or its script changes."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from trainbisect.base.digest import digest
from trainbisect.base.text import read_text
from trainbisect.config.project.declarations import Declaration
from trainbisect.workloads.command.shell import script_text

_CODE_AND_SETTINGS = (".py", ".sh", ".bash", ".json", ".yaml", ".yml", ".toml", ".cfg", ".ini")
_MOST_BYTES = 2**22  # of each file, since a .json may be a data set


def declared_version(declaration: Declaration, commands: Iterable[tuple[str, ...]]) -> str:
    """The same in every clone. Tolerances, and more values of a parameter, leave it as it is."""
    if declaration.version:
        return declaration.version
    options, folder = declaration.options, declaration.file.parent
    output = folder / (options.metrics_file or "")
    files = _files_behind({word for command in commands for word in command}, folder) - {output}
    texts = sorted(read_text(path, _MOST_BYTES).splitlines() for path in files)
    how = (options.command, options.stop_after_steps, options.pattern, options.metrics_file)
    return digest(how, sorted(declaration.requirements), declaration.python, texts)


def _files_behind(words: Iterable[str], folder: Path) -> set[Path]:
    files: set[Path] = set()
    pending = list(_named_in(words, folder))
    while pending:
        if (path := pending.pop()) not in files and os.path.isfile(path):
            files.add(path)
            pending += _named_in([script_text(path)], folder)
            # Modules at the top are the project itself, which follows the revision.
            pending += _imported_beside(path) if path.suffix == ".py" and path.parent != folder else ()
    return files


def _named_in(texts: Iterable[str], folder: Path) -> Iterator[Path]:
    words = (word for text in texts for word in (text, *re.split(r"[\s=;'\"<>]+", text)))
    return (Path(os.path.normpath(folder / word)) for word in words if word.endswith(_CODE_AND_SETTINGS))


def _imported_beside(script: Path) -> Iterator[Path]:
    try:
        nodes = list(ast.walk(ast.parse(script.read_bytes())))
    except (SyntaxError, ValueError):  # it may be written for a newer Python
        return
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    yield from (script.parent / f"{name}.py" for name in names)
