"""Builds the environment that pins describe, also where they conflict, as they do after `pip install -U`."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from trainbisect.environments import xla
from trainbisect.environments.installation import Installation, install
from trainbisect.environments.interpreters import Interpreters, minors_for, no_such_python
from trainbisect.environments.locks import WHEELS_ONLY, Lock, compile_requirements, for_python
from trainbisect.environments.uv import Announce, Uv, UvRefused, refusal_means


@dataclass(frozen=True)
class FreezeInstaller:
    uv: Uv
    cache: Path
    python: Path
    minor: int
    day: date  # for the dependencies that the pins leave out

    def unavailable(self, pins: Sequence[str]) -> list[str]:
        return _refused(self.uv, _refused(self.uv, pins, self.minor, WHEELS_ONLY), self.minor)

    def build(self, pins: Mapping[str, str], near: Mapping[str, str], announce: Announce) -> Installation:
        """A dependency that is not pinned is taken from `near` where it fits."""
        lock = Lock(self.python, self.minor, self._completed(pins, near))
        return install(self.uv, self.cache / "environments", lock, announce)

    def _completed(self, pins: Mapping[str, str], near: Mapping[str, str]) -> str:
        lines = [f"{name}=={version}" for name, version in pins.items()]
        options = for_python(self.minor)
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
        with refusal_means("the pinned packages cannot be installed", "give the environment's python"):
            return compile_requirements(self.uv, lines, None, "--no-deps", *options)


def python_for(uv: Uv, pins: Sequence[str], day: date) -> tuple[Path, int]:
    """A freeze file does not say which Python it was: take the one that has wheels for most of it."""
    interpreters = Interpreters(uv)
    lacking: dict[int, int] = {}
    for minor in sorted(minors_for(day), key=lambda minor: interpreters.installed(minor, False) is None):
        lacking[minor] = len(_refused(uv, pins, minor, WHEELS_ONLY))
        if not lacking[minor]:
            break
    best = min(lacking, key=lambda minor: lacking[minor])
    if python := interpreters.obtain(best, False):
        return python, best
    raise no_such_python("these packages need", best)


def _refused(uv: Uv, pins: Sequence[str], minor: int, *options: str) -> list[str]:
    """The pins that uv cannot serve. They are found by halving, since uv names only the first, and in prose."""
    names = [pin.partition("==")[0] for pin in pins]
    first = [pin for index, pin in enumerate(pins) if names.index(names[index]) == index]
    if len(first) < len(pins):  # two versions of one package cannot be asked about at once
        others = [pin for pin in pins if pin not in first]
        return _refused(uv, first, minor, *options) + _refused(uv, others, minor, *options)
    try:
        if pins:
            compile_requirements(uv, pins, None, "--no-deps", *for_python(minor), *options)
    except UvRefused:
        halves = (pins[: len(pins) // 2], pins[len(pins) // 2 :])
        return list(pins) if len(pins) == 1 else [pin for half in halves for pin in _refused(uv, half, minor, *options)]
    return []
