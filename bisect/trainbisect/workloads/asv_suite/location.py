"""Finds the asv.conf.json that --asv means."""

import os
from collections.abc import Iterator
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed

CONFIG_NAMES = ("asv.conf.json", "asv.conf.jsonc")
# Deep enough for python/benchmarks/asv/asv.conf.json, and shallow enough not to walk a folder of data.
_DEEPEST = 3
_OTHERS_CODE = ("node_modules", "site-packages", "third_party", "vendor")


def config_in(tree: Path) -> Path | None:
    """The nearest above the current folder, if that is in the tree. Otherwise the one that is least deep."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if folder.is_relative_to(tree) and (found := _configs([folder])):
            return found[0]
    level = [tree]
    for _ in range(_DEEPEST + 1):
        if found := _configs(level):
            return _only([each for each in found if each.is_relative_to(here)] or found, tree)
        level = [inner for folder in level for inner in _subfolders(folder)]
    return None


def _configs(folders: list[Path]) -> list[Path]:
    return [folder / name for folder in folders for name in CONFIG_NAMES if os.path.isfile(folder / name)]


def _only(found: list[Path], tree: Path) -> Path:
    if len({each.parent for each in found}) > 1:
        raise SetupError(
            f"the project has several asv suites: {listed(str(each.relative_to(tree)) for each in found)}",
            next_step="run this in a clone, from the folder of the one that you mean",
        )
    return found[0]


def _subfolders(folder: Path) -> Iterator[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError:
        return
    for entry in entries:
        is_plain = not (entry.name.startswith(".") or entry.name in _OTHERS_CODE or entry.is_symlink())
        if is_plain and os.path.isdir(entry) and not is_foreign(entry):
            yield entry


def is_foreign(folder: Path) -> bool:
    """Whether it is an environment or another clone, as asv itself makes beside a suite."""
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta", ".git", "packed-refs"))
