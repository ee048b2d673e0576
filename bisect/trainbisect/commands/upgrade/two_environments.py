"""Turns --good-env and --bad-env, each a freeze file or an interpreter, into two interpreters of one Python version."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.base.redaction import redact
from trainbisect.config.folders import cache_folder
from trainbisect.environments.frozen import FreezeInstaller, python_for
from trainbisect.environments.installation import Installation, users_own
from trainbisect.environments.requirements import shared_day
from trainbisect.environments.uv import Uv
from trainbisect.history.choice import releases_of
from trainbisect.indexes.settings import settings_for
from trainbisect.metadata.freezes import Freeze, UnusableLine, parse_freeze, read_freeze
from trainbisect.metadata.versions import parse_version
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer
from trainbisect.values.revision import Revision
from trainbisect.workloads.choice import workload_for


@dataclass
class _Side:
    name: str
    pins: dict[str, str]
    installation: Installation | None = None  # None until a freeze is built
    unusable: tuple[UnusableLine, ...] = ()

    @property
    def unknown(self) -> set[str]:
        """The packages of its unusable lines, whose versions cannot be installed."""
        return {line.package for line in self.unusable if line.package}

    @property
    def written(self) -> set[tuple[str, str]]:
        """Each package with its version, or with its whole line where that is unusable."""
        return {*self.pins.items(), *((line.name, line.text) for line in self.unusable if line.installs)}


@dataclass(frozen=True)
class TwoEnvironments:
    good: Path
    bad: Path
    notes: tuple[str, ...]  # all that was not taken as it was written
    unsearched: tuple[str, ...]  # the differences between the environments that these two do not have
    names: tuple[str, ...]  # of the two files or folders

    def titled(self, good: Revision, bad: Revision) -> tuple[Revision, Revision]:
        titles = self.names if all(self.names) and len(set(self.names)) > 1 else ("good", "bad")
        return replace(good, title=titles[0]), replace(bad, title=titles[1])

    @property
    def doubt(self) -> str | None:
        what = listed(self.unsearched)
        doubt = f"the environments also differ in {what}, which could not be searched (see the notes)"
        return doubt if what else None


def two_interpreters(options: Options, observer: Observer) -> TwoEnvironments:
    _check(options)
    workload_for(options.workload, options.verdict.metrics)  # refuses a bad command before anything is installed
    notes: list[str] = []

    def note(text: str) -> None:
        notes.append(redact(text))
        observer.say(notes[-1])

    given = (("--good-env", str(options.history.good_env)), ("--bad-env", str(options.history.bad_env)))
    (good, good_notes), (bad, bad_notes) = (_read(flag, name, options.environment.requirements) for flag, name in given)
    for text in (*good_notes, *bad_notes):
        note(text)
    differing = {name for name, _ in good.written ^ bad.written}
    unsearched = {line.name for side in (good, bad) for line in side.unusable} & differing
    if good.installation and bad.installation and _minor(good.installation) != _minor(bad.installation):
        old, new = _minor(good.installation), _minor(bad.installation)
        note(f"Python 3.{old} → 3.{new} was not searched: the packages of {bad.name} were installed for 3.{old}.")
        bad.installation = None
        unsearched.add("Python")
    if not (good.installation and bad.installation):
        _require_difference(good, bad, unsearched)
        installer, written = _installer(good, bad, options), [dict(side.pins) for side in (good, bad)]
        for text in _settle_pins(installer, good, bad, written):
            note(text)
        for side, pins in zip((good, bad), written, strict=True):
            unsearched |= {name for name in differing if side.pins.get(name) != pins.get(name)}
        _require_difference(good, bad, unsearched)
        for side, other in ((good, bad), (bad, good)):
            if side.installation is None:
                near = other.installation.environment.packages if other.installation else other.pins
                side.installation = installer.build(side.pins, near, observer.say)
                if added := sorted(side.installation.environment.packages.keys() - side.pins.keys()):
                    note(f"Added to {side.name}, since its packages need them: {listed(added)}.")
    assert good.installation is not None
    assert bad.installation is not None
    pythons, names = (good.installation.python, bad.installation.python), (os.path.basename(each) for _, each in given)
    return TwoEnvironments(*pythons, tuple(notes), tuple(sorted(unsearched)), tuple(names))


def _check(options: Options) -> None:
    if options.history.good_env is None or options.history.bad_env is None:
        raise SetupError("--good-env and --bad-env go together", next_step="--good-env old.txt --bad-env new.txt")
    given = {**vars(options.history), **vars(options.environment), **vars(options.workload), **vars(options.run)}
    for flag in ("repo", "package", "python", "bench", "ray"):
        if given[flag] is not None:
            raise SetupError(
                f"--{flag} cannot be used with --good-env and --bad-env",
                next_step="--good-env old.txt --bad-env new.txt -- python train.py",
            )
    if any("{source}" in word for word in options.workload.command):
        raise SetupError("{source} is a revision's tree, and an environment has none", next_step="copy the script")


def _read(flag: str, name: str, added: tuple[str, ...]) -> tuple[_Side, list[str]]:
    if os.path.isdir(name) or re.fullmatch(r"python[\d.]*", os.path.basename(name)):
        if added:
            raise SetupError(f"--with cannot add to {name}, which is never changed", next_step="install it there")
        try:
            own = users_own(name, flag)
        except SetupError as error:
            raise SetupError(error.cause, next_step="an environment's python, or a file from `pip freeze`") from None
        return _Side(name, dict(own.environment.packages), own), []
    freeze = read_freeze(Path(name).expanduser())
    extra = parse_freeze("\n".join(added), "--with") if added else Freeze({})
    for line in extra.unusable:
        raise SetupError(f"--with {line.shown}: {line.reason}", next_step="--with NAME==VERSION")
    side = _Side(name, {**freeze.pins, **extra.pins}, None, freeze.unusable)
    return side, [
        f"Line {line.number} of {name} was not used ({line.shown}): {line.reason}." for line in freeze.unusable
    ]


def _require_difference(good: _Side, bad: _Side, unsearched: set[str]) -> None:
    if good.pins == bad.pins and unsearched:
        raise SetupError(
            f"{good.name} and {bad.name} differ only in what cannot be searched: {listed(sorted(unsearched))}",
            next_step="give the two environments' pythons, of one version; or search commits with --repo",
        )
    if good.pins == bad.pins:
        raise SetupError(
            f"{good.name} and {bad.name} pin the same versions",
            next_step="freeze the environment from before the upgrade, and the one from after it",
        )


def _installer(good: _Side, bad: _Side, options: Options) -> FreezeInstaller:
    uv = Uv(cache_folder(), settings_for(options))
    day = _day({name: version for name, version in bad.pins.items() if good.pins.get(name) != version}, options)
    if own := good.installation or bad.installation:
        return FreezeInstaller(uv, cache_folder(), own.python, _minor(own), day)
    public = sorted({f"{name}=={_public(version)}" for side in (good, bad) for name, version in side.pins.items()})
    return FreezeInstaller(uv, cache_folder(), *python_for(uv, public, day), day)


def _day(pins: Mapping[str, str], options: Options) -> date:
    days = []
    for name, version in pins.items():
        with suppress(SetupError), closing(releases_of(name, options)) as releases:
            days.append(releases.resolve(_public(version)).date.date())
    return shared_day(max(days, default=date.today()))


def _settle_pins(installer: FreezeInstaller, good: _Side, bad: _Side, written: list[dict[str, str]]) -> Iterable[str]:
    """Replace or drop the pins that cannot be installed, without making the sides differ anew. Yields notes."""
    for side, theirs in ((good, written[1]), (bad, written[0])):
        pins = [] if side.installation else [f"{name}=={version}" for name, version in side.pins.items()]
        for pin in installer.unavailable(pins):
            name, _, version = pin.partition("==")
            if "+" in version and not installer.unavailable([f"{name}=={_public(version)}"]):
                side.pins[name] = _public(version)
                yield f"{pin}, in {side.name}, is not on the index; its ordinary {_public(version)} was used."
            elif theirs.get(name, version) != version:
                raise SetupError(
                    f"{pin}, in {side.name}, cannot be installed for Python 3.{installer.minor} on this machine",
                    "the two environments differ in it, so it may be the cause",
                    next_step="correct that line, name its index with --index-url, or give the environments' pythons",
                )
            else:
                del side.pins[name]
                yield f"{pin}, in {side.name}, was not used: it cannot be installed here."
    for side, other in ((good, bad), (bad, good)):
        for name in sorted((side.unknown & other.pins.keys()) - side.pins.keys()):
            side.pins[name] = other.pins[name]
            yield f"{name} was held at {other.pins[name]} in both environments, so it was not searched."


def _public(version: str) -> str:
    parsed = parse_version(version)
    return parsed.public if parsed else version


def _minor(installation: Installation) -> int:
    return int(installation.environment.python_version.split(".")[1])
