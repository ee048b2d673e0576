"""Makes an environment with some packages from one environment and the rest from another, out of links.

Nothing is installed or copied, so it takes a moment, and works for builds that are on no index.
"""

import contextlib
import os
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.digest import digest
from trainbisect.environments.distributions import Distribution, distributions_of
from trainbisect.environments.installation import EnvironmentChoice, Installation, users_own
from trainbisect.environments.pool import EnvironmentPool
from trainbisect.environments.uv import Uv, refusal_means
from trainbisect.values.environment import Runtime
from trainbisect.values.measurement import Environment
from trainbisect.values.revision import Project, Revision, Source

# Installers use the second form where the interpreter's path is too long for the first.
_PYTHON_SCRIPT = re.compile(rb"#![^\n]*python[^\n]*\n|#!/bin/sh\n'''exec'[^\n]*\n' '''\n")


class EnvironmentMixer:
    def __init__(self, good: str, bad: str, cache: Path) -> None:
        """The two interpreters are of one minor version."""
        ends = users_own(good), users_own(bad)
        self.ends, self._cache = [end.python for end in ends], cache
        self.good, self.bad = (distributions_of(end.python) for end in ends)
        same = {name for name, found in self.good.items() if found.is_like(self.bad.get(name))}
        self.changed = sorted({*self.good, *self.bad} - same)
        self.are_users = [not end.python.is_relative_to(cache) for end in ends]
        # What every mix has in common.
        self.environment = Environment(
            digest([(end.python, end.environment.key) for end in ends], [self._builds(name) for name in self.changed]),
            ends[0].environment.python_version,
            {name: version for name, version in ends[0].environment.packages.items() if name in same},
        )

    def python(self, moved: Collection[str]) -> Path:
        chosen = {name: found for name, found in self.good.items() if name not in moved}
        chosen |= {name: found for name, found in self.bad.items() if name in moved}
        folder = self._cache / "mixes" / digest(self.environment.key, sorted(moved))
        return build_folder_once(folder, partial(self._fill, chosen)) / "bin" / "python"

    def _builds(self, name: str) -> list[str]:
        return [side[name].build for side in (self.good, self.bad) if name in side]

    def _fill(self, chosen: Mapping[str, Distribution], venv: Path) -> None:
        with refusal_means(f"no environment can be made from {self.ends[0]}", "give `pip freeze` files"):
            Uv(self._cache).run("venv", "--no-project", "--allow-existing", "--python", self.ends[0], venv)
        site = next(venv.glob("lib/*/site-packages"))
        for found in chosen.values():
            for path in {self._highest_own(file) for file in found.files if not file.startswith(("..", "/"))}:
                self._link(site / path, found.site / path)
            for file in found.files:
                if re.fullmatch(r"(?:\.\./)+bin/[^/]+", file):
                    _add_program(Path(os.path.normpath(found.site / file)), venv / "bin")
        for loose in self._loose_path_files:
            _symlink(site / loose.name, loose)

    @cached_property
    def _loose_path_files(self) -> list[Path]:
        """`conda develop` and people add folders to the path with .pth files that no package owns."""
        owned = {found.site / file for found in self.good.values() for file in found.files}
        sites = {found.site for found in self.good.values()}
        return sorted(path for site in sites for path in site.glob("*.pth") if path not in owned)

    def _link(self, link: Path, target: Path) -> None:
        _symlink(link, target)
        if target.is_dir():
            # Bytecode that must stay out of the user's environment is kept by path. Each mix would compile torch again.
            kept = self._cache / "bytecode" / "by-path"
            (kept / target.relative_to("/")).mkdir(parents=True, exist_ok=True)
            _symlink(kept / link.relative_to("/"), kept / target.relative_to("/"))

    def _highest_own(self, file: str) -> str:
        """The file's highest folder that no other package shares. Linked whole, its libraries find each other."""
        return next((folder for folder in _folders_of(file) if folder not in self._shared_folders), file)

    @cached_property
    def _shared_folders(self) -> set[str]:
        """Such as nvidia/ and google/, which several packages add to."""
        owners: dict[str, str] = {}
        return {
            folder
            for name, found in [*self.good.items(), *self.bad.items()]
            for folder in {folder for file in found.files for folder in _folders_of(file)}
            if owners.setdefault(folder, name) != name
        }


class MixedPool(EnvironmentPool):
    """For revisions that are environments themselves. The search takes them all to run in the packages they share."""

    def __init__(self, mixer: EnvironmentMixer, python_of: Callable[[Revision], Path]) -> None:
        self._mixer = mixer
        self._python_of = python_of

    def candidates(self, revision: Revision, project: Project, thorough: bool) -> Iterator[Installation]:
        yield Installation(self._mixer.ends[0], self._mixer.environment)

    def runtime(self, choice: EnvironmentChoice, revision: Revision, source: Source) -> Runtime:
        python, read_only = self._python_of(revision), any(self._mixer.are_users)
        return Runtime(python, choice.environment, source, read_only=read_only, environment_is_revision=True)


def _folders_of(file: str) -> Iterable[str]:
    return (file[: slash.start()] for slash in re.finditer("/", file))


def _symlink(link: Path, target: Path) -> None:
    # Through a link, this would write into the environment that it points to.
    if not any(parent.is_symlink() for parent in link.parents if "site-packages" in parent.parent.parts):
        link.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError):
            link.symlink_to(target)


def _add_program(program: Path, folder: Path) -> None:
    """Copy a launcher such as torchrun, so that it starts this environment's Python and not its original one."""
    copy = folder / program.name
    if not program.is_file() or os.path.lexists(copy):
        return
    with program.open("rb") as file:
        heading = _PYTHON_SCRIPT.match(file.read(2**12))
    if heading is None:
        copy.symlink_to(program)
        return
    start = f"#!/bin/sh\n'''exec' {shlex.quote(str(folder / 'python'))} \"$0\" \"$@\"\n' '''\n"
    copy.write_bytes(os.fsencode(start) + program.read_bytes()[heading.end() :])
    copy.chmod(0o755)
