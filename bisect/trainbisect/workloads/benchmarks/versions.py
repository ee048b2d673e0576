"""A benchmark's version: results are compared only with others of the same version."""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from trainbisect.base.digest import digest
from trainbisect.config.installed import PROBE, WORKLOADS
from trainbisect.workloads.benchmarks.spec import load_spec

# Every run goes through these, and they load each other by name.
_ENTRY_MODULES = ("launch", "dispatch", "devices")


@cache
def version_of(name: str) -> str:
    """The version that the benchmark declares, or else the digest of its code, which any edit changes."""
    return str(load_spec(name).version) or code_digest(name)


def code_digest(name: str | None = None) -> str:
    """Digest a benchmark's TOML file and every module that it imports. With no name, all benchmarks and the probe."""
    folders = (WORKLOADS, PROBE)
    everything = (path for folder in folders for suffix in ("py", "toml") for path in folder.rglob(f"*.{suffix}"))
    files = _files_of(name) if name else set(everything)
    texts = {path: path.read_text(encoding="utf-8") for path in files}
    return digest(
        sorted(
            (folder == PROBE, str(path.relative_to(folder)), text)
            for folder in folders
            for path, text in _in_layout_of_first_release(texts).items()
            if path.is_relative_to(folder)
        )
    )


def _in_layout_of_first_release(texts: dict[Path, str]) -> dict[Path, str]:
    """Stored versions cover the files' paths, so a module that has only moved counts where it stood."""
    moved = PROBE / "training.py"
    if moved not in texts:
        return texts
    forwarder = (
        '"""Users\' benchmarks import these under this name, so it must stay."""\n\n'
        "from trainbisect_probe.steps.first_step import FirstBackward, FirstStep\n\n"
        '__all__ = ["FirstBackward", "FirstStep"]\n'
    )
    return texts | {moved: forwarder, PROBE / "steps/first_step.py": texts[moved]}


@cache
def packages_imported_by(name: str) -> frozenset[str]:
    """The top-level names in the import statements of a benchmark's own code."""
    modules = (path for path in _files_of(name) if path.suffix == ".py" and path.is_relative_to(WORKLOADS))
    nodes = [node for path in modules for node in ast.walk(ast.parse(path.read_bytes()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return frozenset(each.partition(".")[0] for each in names)


def _files_of(name: str) -> set[Path]:
    files = {WORKLOADS / f"{name}.toml"}
    pending = [WORKLOADS / module for module in (*_ENTRY_MODULES, name.replace("-", "_"))]
    while pending:
        module = pending.pop()
        for path in (module.with_suffix(".py"), module / "__init__.py"):
            if path not in files and path.is_file():
                files.add(path)
                pending += _imported_by(path)
    return files


def _imported_by(path: Path) -> Iterator[Path]:
    """The modules and packages that its import statements may name, as paths without a suffix."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            level, module = (node.level, node.module or "") if isinstance(node, ast.ImportFrom) else (0, "")
            start = path.parents[level - 1] if level else PROBE.parent
            for alias in node.names:
                named = start.joinpath(*module.split("."), *alias.name.split("."))
                yield from (each for each in (named, *named.parents) if {WORKLOADS, PROBE} & {*each.parents})
