"""Gives each of the user's paths a place in the reproduction, whose names say nothing about this machine."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

_OUTSIDE = "outside"
_LEVELS_UP = 2  # a script may reach its neighbours by a path of its own, such as ../data
_ON_EVERY_MACHINE = ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/dev", "/proc", "/sys", "/etc")
_PATH_START = r"(?:/(?!/)|\.\./|~/)"
_PATH_IN_TEXT = re.compile(rf"""(?<![^\s"'`=(\[,:<>]){_PATH_START}[^\s"'`;,:)\]|&<>]+""")


def is_of_the_system(path: Path) -> bool:
    is_python = path.parent.name == "bin" and re.fullmatch(r"python[\d.]*", path.name) is not None
    return is_python or any(map(path.is_relative_to, _ON_EVERY_MACHINE))


class Layout:
    """What lies near the working folder keeps its position beside it. The rest goes under outside/."""

    def __init__(self, start: Path, used: Collection[Path], wholes: Iterable[Path], programs: Path) -> None:
        """`wholes` are folders whose files must stay together. `programs` is the folder of the environment's own."""
        self._start, self._programs = start, programs
        self._wholes = sorted(filter(_is_personal, wholes), key=lambda folder: len(folder.parts))
        near = [start, *(each for each in start.parents[:_LEVELS_UP] if _is_personal(each) and each != Path.home())]
        needed = (next((each for each in near if path.is_relative_to(each)), start) for path in used)
        enclosing = (each for each in self._wholes if start.is_relative_to(each))
        self._root = min([start, *needed, *enclosing], key=lambda folder: len(folder.parts))
        self._outside: list[Path] = []

    def place(self, path: Path) -> str:
        if path.is_relative_to(self._root):
            return path.relative_to(self._root).as_posix()
        whole = next((each for each in self._wholes if path.is_relative_to(each)), path.parent)
        if whole not in self._outside:
            self._outside.append(whole)
        return Path(_OUTSIDE, str(self._outside.index(whole) + 1), path.relative_to(whole)).as_posix()

    def moved(self, word: str) -> str:
        """A word of the command, with each of its paths leading to the new place from the working folder."""
        path = re.sub(r"^[\w.+-]+=", "", word)
        if re.match(_PATH_START, path) and os.path.exists(self._start / os.path.dirname(path)):
            return word.removesuffix(path) + self._from_start(path)  # it may hold spaces
        if len(self._root.parts) > 1:
            word = word.replace(f"{self._root}/", f"{os.path.relpath(self._root, self._start)}/")
        return _PATH_IN_TEXT.sub(lambda found: self._from_start(found[0]), word)

    def _from_start(self, text: str) -> str:
        path = Path(os.path.abspath(self._start / os.path.expanduser(text)))
        if path.parent == self._programs or (is_of_the_system(path) and path.name.startswith("python")):
            return path.name
        if is_of_the_system(path) or len(path.parts) < 2 or not os.path.exists(Path(*path.parts[:2])):
            return text  # or it is no path, as in --route /api/v1
        place = os.path.relpath(f"/{self.place(path)}", f"/{self.place(self._start)}")
        is_program = "/" not in place and os.path.isfile(path) and os.access(path, os.X_OK)
        return f"{'./' if is_program else ''}{place}{'/' if text.endswith('/') else ''}"


def _is_personal(folder: Path) -> bool:
    """Not for one such as /tmp or /home, within which a path would still give the names of users."""
    return len(folder.parts) > 2 and folder not in Path.home().parents
