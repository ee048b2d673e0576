"""Runs the setup.py in the current folder, and writes what it passes to setup() and what it looked at, as JSON.

This file is run as a script, with no site-packages. Build tools are replaced by stand-ins, and what the script
writes is discarded. That keeps an ordinary setup.py from changing the tree; it is not a sandbox.
"""

import builtins
import functools
import importlib.machinery
import io
import json
import os
import runpy
import shutil
import subprocess
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

TREE = os.getcwd()
UNKNOWN = "(unknown)"
BUILD_TOOLS = ("setuptools", "distutils", "pkg_resources", "skbuild")
looked_at: set[tuple[str, str]] = set()
roots: list[str] = []


class Anything:
    """Stands in for anything from a module that is not installed. It can be called, compared and inherited from."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __call__(self, *arguments: Any, **keywords: Any) -> "Anything":
        return self

    def __getattr__(self, name: str) -> "Anything":
        return self

    def __mro_entries__(self, bases: Any) -> tuple[type, ...]:
        return (type("Base", (), {"__init__": Anything.__init__, "user_options": [], "sub_commands": []}),)

    def __iter__(self) -> Iterator["Anything"]:
        return iter([self])

    def __str__(self) -> str:
        return UNKNOWN

    def __int__(self) -> int:
        return 0

    def __lt__(self, other: object) -> bool:
        return False

    def __gt__(self, other: object) -> bool:
        return True

    __le__, __ge__, __fspath__ = __lt__, __gt__, __str__
    __getitem__ = __setitem__ = __add__ = __radd__ = __truediv__ = __enter__ = __exit__ = __call__


class Declared(BaseException):
    """Ends the script at setup(), past any `except Exception`."""


class StandIn(types.ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        return REPLACEMENTS.get(name, Anything()) if self.__name__.startswith(BUILD_TOOLS) else Anything()


class StandInImporter:
    def __init__(self, is_last_resort: bool) -> None:
        self.is_last_resort = is_last_resort

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        frame = sys._getframe(1)
        while frame.f_back and "importlib" in frame.f_code.co_filename:
            frame = frame.f_back
        # The standard library probes for modules of other platforms, and must go on not finding them.
        is_for_the_project = os.path.abspath(frame.f_code.co_filename).startswith(TREE + os.sep)
        if name.partition(".")[0] in BUILD_TOOLS or (self.is_last_resort and is_for_the_project):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> StandIn:
        return StandIn(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        module.__dict__["__all__"] = list(REPLACEMENTS)


def setup(**keywords: Any) -> None:
    raise Declared(keywords)


def find_packages(where: Any = ".", *arguments: Any, **keywords: Any) -> list[str]:
    roots.append(os.path.relpath(where, TREE))
    return []


def parse_requirements(lines: Any) -> list[str]:
    stripped = (line.strip() for line in (lines.splitlines() if isinstance(lines, str) else lines))
    return [line for line in stripped if line and not line.startswith("#")]


REPLACEMENTS: dict[str, Any] = {
    "setup": setup,
    "find_packages": find_packages,
    "find_namespace_packages": find_packages,
    "parse_requirements": parse_requirements,
    "convert_path": str,
    "strtobool": lambda text: text.lower() in ("y", "yes", "t", "true", "on", "1"),
    "Command": Anything(),
    "Extension": Anything(),
}


def note(kind: str, path: Any) -> None:
    if isinstance(path, str | bytes | os.PathLike):
        full = os.path.abspath(os.fsdecode(path))
        if (full + os.sep).startswith(TREE + os.sep):
            looked_at.add((kind, os.path.relpath(full, TREE)))


def audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("os.listdir", "os.scandir"):
        note("listing", arguments[0] or ".")
    elif event == "open" and not isinstance(arguments[0], int) and arguments[0] != os.devnull:
        if arguments[2] & (os.O_WRONLY | os.O_RDWR) and os.path.abspath(os.fsdecode(arguments[0])).startswith(TREE):
            raise PermissionError(f"setup.py may not write {arguments[0]}")
        note("content", arguments[0])


def watch_and_discard_writes() -> None:
    real_open, real_start = io.open, subprocess.Popen.__init__

    def open_to_read(file: Any, mode: str = "r", *arguments: Any, **keywords: Any) -> Any:
        if not isinstance(file, int) and set(mode) & set("wax"):
            file, mode = os.devnull, mode.replace("x", "w")
        return real_open(file, mode, *arguments, **keywords)

    def noting(stat: Callable[..., Any]) -> Callable[..., Any]:
        def noted(path: Any, **keywords: Any) -> Any:
            note("kind", path)
            return stat(path, **keywords)

        return functools.partial(noted)

    def start_nothing(self: Any, args: Any, *arguments: Any, **keywords: Any) -> None:
        # Every program fails, as git does in a source archive, which scripts are written to survive.
        keywords.pop("executable", None)
        real_start(self, ["false"], *arguments, **keywords)

    # Python 3.10's pathlib keeps these in a class, where a plain function would become a method.
    vars(builtins)["open"] = vars(io)["open"] = functools.partial(open_to_read)
    vars(os).update(stat=noting(os.stat), lstat=noting(os.lstat), system=lambda command: 1)
    subprocess.Popen.__init__ = start_nothing  # type: ignore[method-assign]
    changes = ("chmod", "link", "mkdir", "remove", "rename", "replace", "rmdir", "symlink", "unlink", "utime")
    vars(os).update(dict.fromkeys(changes, Anything()))
    vars(shutil).update(dict.fromkeys(("copy", "copy2", "copyfile", "copytree", "move", "rmtree"), Anything()))
    sys.addaudithook(audit)


def plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, Anything) or not hasattr(value, "__iter__") or isinstance(value, str):
        return None if value is None or UNKNOWN in str(value) else str(value)
    return [item for item in map(plain, value) if item is not None]


def main() -> None:
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.argv = ["setup.py", "egg_info"]
    sys.path.insert(0, TREE)
    sys.pycache_prefix = os.devnull  # so that the sources are read, and never bytecode that lies in the tree
    sys.meta_path[:] = [StandInImporter(False), *sys.meta_path, StandInImporter(True)]
    watch_and_discard_writes()
    keywords: dict[str, Any] = {}
    try:
        runpy.run_path(os.path.join(TREE, "setup.py"), run_name="__main__")
    except Declared as declared:
        keywords = declared.args[0]
    wanted = ("name", "version", "install_requires", "extras_require", "python_requires")
    declared_values = {key: plain(keywords.get(key)) for key in (*wanted, "package_dir", "packages", "py_modules")}
    builds = any(keywords.get(key) for key in ("ext_modules", "rust_extensions", "cffi_modules", "libraries"))
    declared_values.update(roots=roots, compiled=builds or "skbuild" in sys.modules)
    json.dump({"declared": declared_values, "looked_at": sorted(looked_at)}, answer)
    answer.close()


if __name__ == "__main__":
    main()
