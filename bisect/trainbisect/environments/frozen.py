"""Builds the environment that pins describe, also where they conflict, as they do after `pip install -U`."""

import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.environments import xla
from trainbisect.environments.installation import Installation, install
from trainbisect.environments.interpreters import Interpreters, minors_for
from trainbisect.environments.locks import Lock, compile_requirements
from trainbisect.environments.uv import Uv, UvRefused

_WHEELS = "--only-binary=:all:"


@dataclass(frozen=True)
class FreezeInstaller:
    uv: Uv
    cache: Path
    python: Path
    minor: int
    day: date  # for the dependencies that the pins leave out

    def unavailable(self, pins: Sequence[str]) -> list[str]:
        return _refused(self.uv, _refused(self.uv, pins, self.minor, _WHEELS), self.minor)

    def build(self, pins: Mapping[str, str], near: Mapping[str, str], announce: Callable[[str], None]) -> Installation:
        """A dependency that is not pinned is taken from `near` where it fits."""
        lock = Lock(self.python, self.minor, self._completed(pins, near))
        return install(self.uv, self.cache / "environments", lock, announce)

    def _completed(self, pins: Mapping[str, str], near: Mapping[str, str]) -> str:
        lines = [f"{name}=={version}" for name, version in pins.items()]
        options = _for_python(self.minor)
        undated = [f"--exclude-newer-package={name}={date.today()}T23:59:59Z" for name in {**near, **pins}]
        excluded = [name for name in xla.NEVER_INSTALLED if name not in pins]
        with tempfile.NamedTemporaryFile("w", prefix="trainbisect-", suffix=".txt") as overrides:
            overrides.write("\n".join(lines))
            overrides.flush()
            for day, limits in ((self.day, undated), (None, [])):
                for forced in ([], ["--overrides", overrides.name]):
                    with suppress(UvRefused):
                        more = (*options, *limits, *forced)
                        return compile_requirements(self.uv, lines, day, *more, excluded=excluded, preferred=near)
        try:
            return compile_requirements(self.uv, lines, None, "--no-deps", *options)
        except UvRefused as refusal:
            raise SetupError(
                "the pinned packages cannot be installed", str(refusal), next_step="give the environment's python"
            ) from None


def python_for(uv: Uv, pins: Sequence[str], day: date) -> tuple[Path, int]:
    """A freeze file does not say which Python it was: take the one that has wheels for most of it."""
    interpreters = Interpreters(uv)
    lacking: dict[int, int] = {}
    for minor in sorted(minors_for(day), key=lambda minor: interpreters.installed(minor, False) is None):
        lacking[minor] = len(_refused(uv, pins, minor, _WHEELS))
        if not lacking[minor]:
            break
    best = min(lacking, key=lambda minor: lacking[minor])
    if python := interpreters.obtain(best, False):
        return python, best
    raise SetupError(
        f"these packages need Python 3.{best}",
        "it is not on this machine, and uv could not download it",
        next_step=f"install Python 3.{best} (uv, pyenv or the system's packages) and run this again",
    )


def _refused(uv: Uv, pins: Sequence[str], minor: int, *options: str) -> list[str]:
    """By halving, since uv names only the first pin that it cannot serve, and in prose."""
    names = [pin.partition("==")[0] for pin in pins]
    first = [pin for index, pin in enumerate(pins) if names.index(names[index]) == index]
    if len(first) < len(pins):  # two versions of one package cannot be asked about at once
        others = [pin for pin in pins if pin not in first]
        return _refused(uv, first, minor, *options) + _refused(uv, others, minor, *options)
    try:
        if pins:
            compile_requirements(uv, pins, None, "--no-deps", *_for_python(minor), *options)
    except UvRefused:
        halves = (pins[: len(pins) // 2], pins[len(pins) // 2 :])
        return list(pins) if len(pins) == 1 else [pin for half in halves for pin in _refused(uv, half, minor, *options)]
    return []


def _for_python(minor: int) -> list[str]:
    return ["--python", sys.executable, f"--python-version=3.{minor}"]
