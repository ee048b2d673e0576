"""Which of the user's files a reproduction needs, and where it has them."""

import os
from collections.abc import Sequence
from pathlib import Path

from trainbisect.base.text import read_text
from trainbisect.commands.repro.copying import SCRIPT_SUFFIXES, USERS_FILES, copy_files
from trainbisect.commands.repro.layout import Layout, is_of_the_system
from trainbisect.values.environment import Runtime
from trainbisect.values.measurement import Measurement
from trainbisect.values.records.reproduction import LeftOut
from trainbisect.values.workload import PlainCommand, Workload

_PROJECT = "project"  # where a commit's files go, unless the command ran in a clone


class UsersFiles:
    """Its names are relative to the reproduction's folder of files."""

    def __init__(
        self,
        workload: Workload,
        command: PlainCommand,
        runs: Sequence[Measurement],
        runtime: Runtime,
        code_folders: Sequence[Path],
    ) -> None:
        """`code_folders` are those that the environment imports from."""
        self._command, self._start = command, workload.working_folder or Path.cwd()
        programs, clones = runtime.python.parent, [each.top for each in runtime.source.followed]
        held = (path for top in workload.held for path in (top, *top.rglob("*")) if "__pycache__" not in path.parts)
        read = {*(Path(name) for run in runs for name in run.inputs), *held}
        self._read = sorted(each for each in read if not (is_of_the_system(each) or each.parent == programs))
        named = [each for each in workload.named_paths() if not (is_of_the_system(each) or each.parent == programs)]
        self._scripts = [path for path in named if path.suffix in SCRIPT_SUFFIXES]
        imported_from = self._used_for_imports(code_folders, clones)
        wholes = [*clones, *imported_from, *(script.parent for script in self._scripts)]
        wholes += [
            path for path in self._paths_in_words() if os.path.isdir(path) and not self._start.is_relative_to(path)
        ]
        # A benchmark brings files of its own, which expect its data beside them.
        is_benchmark = bool(command.files)
        self.layout = layout = Layout(self._start, [] if is_benchmark else [*self._read, *named], wholes, programs)
        self.originals = {path.name if is_benchmark else layout.place(path): path for path in self._read}
        self.start = layout.place(self._start)
        self.project = layout.place(clones[0]) if clones else _PROJECT
        self.python_path = (self.start,) if is_benchmark else tuple(map(layout.place, imported_from))
        self.scripts = tuple(map(layout.place, self._scripts))

    @property
    def folders(self) -> tuple[str, ...]:
        """Those that the command names, or names a new file in."""
        paths = (path for path in self._paths_in_words() if not os.path.isfile(path))
        places = (
            self.layout.place(path) if os.path.isdir(path) else os.path.dirname(self.layout.place(path))
            for path in paths
        )
        return tuple(sorted(set(places) - {"", ".", self.start}))

    def copy_to(self, folder: Path) -> list[LeftOut]:
        for name, text in self._command.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        return copy_files(self.originals, folder, USERS_FILES, self._command.argv)

    def code(self) -> list[str]:
        """The texts of the user's scripts and modules."""
        paths = (path for path in {*self._read, *self._scripts} if path.suffix in SCRIPT_SUFFIXES and path.is_file())
        return [read_text(path, USERS_FILES.each) for path in paths]

    def moved_if_read(self, path: str) -> str | None:
        return self.layout.moved(path) if any(each.is_relative_to(path) for each in self._read) else None

    def _paths_in_words(self) -> list[Path]:
        """The command's words that lead into a folder which exists."""
        texts = (text for word in self._command.argv for text in (word, word.partition("=")[2]) if text)
        paths = (Path(os.path.abspath(self._start / text)) for text in texts)
        return [
            path for path in paths if len(path.parts) > 2 and os.path.isdir(path.parent) and not is_of_the_system(path)
        ]

    def _used_for_imports(self, code_folders: Sequence[Path], clones: Sequence[Path]) -> list[Path]:
        """Those folders, and the ones of PYTHONPATH, that hold a module which the runs read or lie in a clone."""
        own = (Path(os.path.abspath(each)) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each)
        modules = [path for path in self._read if path.suffix == ".py"]
        return [
            folder
            for folder in dict.fromkeys([*own, *code_folders])
            if any(path.is_relative_to(folder) for path in modules)
            or (any(map(folder.is_relative_to, clones)) and not folder.name.endswith("-packages"))
        ]
