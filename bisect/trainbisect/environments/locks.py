"""Turns requirements into exact versions and a Python version, as the index stood on a given day."""

import json
import platform
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from urllib.parse import unquote

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import has_credentials
from trainbisect.environments import xla
from trainbisect.environments.interpreters import Interpreters, minors_for, no_such_python
from trainbisect.environments.requirements import Requirements
from trainbisect.environments.uv import Uv, UvRefused
from trainbisect.indexes.uv_config import with_absolute_paths
from trainbisect.values.environment import XLA_DEVICES

_SCHEMA = 1
WHEELS_ONLY = "--only-binary=:all:"


class Unresolvable(SetupError):
    @staticmethod
    def because(explanation: str) -> "Unresolvable":
        advice = "change the pins with --with, or use an environment that works with --python PATH"
        return Unresolvable("the dependencies cannot be resolved", explanation, next_step=advice)


@dataclass(frozen=True)
class Lock:
    python: Path
    minor: int
    text: str  # a requirements file with hashes

    @property
    def pins(self) -> dict[str, str]:
        return pins_in(self.text)

    def without(self, names: Collection[str]) -> "Lock":
        """To stay near, while these packages are free to move."""
        kept = (f"{name}=={version}" for name, version in self.pins.items() if name not in names)
        return self if self.pins.keys().isdisjoint(names) else replace(self, text="\n".join(kept))


def pins_in(text: str) -> dict[str, str]:
    """Each package's version. For a wheel that is given by its URL, it is read from the file's name."""
    found = re.findall(r"^([\w.-]+)(?:==(\S+)| @ \S*/[\w.]+-([^/-]+)-[^/\s]+\.whl)", text, re.MULTILINE)
    return {name: pinned or unquote(in_name) for name, pinned, in_name in found}


def for_python(minor: int) -> list[str]:
    return ["--python", sys.executable, f"--python-version=3.{minor}"]


def compile_requirements(
    uv: Uv,
    requirements: Iterable[str],
    day: date | None,
    *options: str | Path,
    excluded: Iterable[str] = (),
    preferred: Mapping[str, str] | None = None,
    constraints: Sequence[str] = (),
) -> str:
    """Run `uv pip compile`. Its answer or refusal is cached, so that an offline search gets what `prepare` got."""
    uv.indexes.refuse_explicit(requirements := list(requirements))
    files = [
        "\n".join(requirements),
        "\n".join(excluded),
        # uv keeps the versions in an existing output file wherever it can.
        "\n".join(f"{name}=={version.partition('+')[0]}" for name, version in (preferred or {}).items()),
        *["\n".join(constraints)] * bool(constraints),
    ]
    question = (files, day, [each for each in options if each != sys.executable], uv.indexes.key)
    kept = uv.folder / "locks" / f"{digest(question, platform.system(), platform.machine())}.answer"
    answer = _read_answer(kept) if uv.indexes.offline else None
    if answer is None:
        answer = _compiled(uv, files, day, options)
        if not has_credentials(answer.text):
            write_file(kept, json.dumps(encode(answer)))
    if answer.is_refusal:
        raise UvRefused(answer.text)
    return answer.text


@dataclass(frozen=True)
class _Answer:
    text: str
    is_refusal: bool = False
    schema: int = _SCHEMA


def _read_answer(path: Path) -> _Answer | None:
    with suppress(OSError, ValueError):
        answer = decode(_Answer, json.loads(path.read_bytes()))
        return answer if answer.schema == _SCHEMA else None
    return None


def _compiled(uv: Uv, files: Sequence[str], day: date | None, options: Sequence[str | Path]) -> _Answer:
    # uv takes a file from find-links whatever the day, and so would give an old revision today's torch.
    if day and uv.indexes.default and not any(str(each).endswith("=false") for each in options):
        uv = replace(uv, indexes=replace(uv.indexes, find_links=()))
    with tempfile.TemporaryDirectory(prefix="trainbisect-") as scratch:
        names = ("wanted.in", "excluded.in", "lock.txt", "constraints.in")
        wanted, left_out, output, constraints = paths = [Path(scratch, name) for name in names]
        for path, text in zip(paths, files, strict=False):
            path.write_text(text)
        limit = [f"--exclude-newer={latest}"] if (latest := _latest_upload(day, uv.indexes.exclude_newer)) else []
        # The flag takes the place of the user's variable.
        theirs = with_absolute_paths().get("UV_CONSTRAINT", "").split()
        limit += [f"--constraints={each}" for each in (constraints, *theirs) if constraints.exists()]
        plain = ("--no-header", "--no-annotate", "--generate-hashes")
        try:
            uv.run("pip", "compile", wanted, "--excludes", left_out, "-o", output, *plain, *limit, *options)
        except UvRefused as refusal:
            return _Answer(str(refusal), is_refusal=True)
        return _Answer(output.read_text())


def _latest_upload(day: date | None, users_limit: str) -> str:
    """The earlier of the two. The user's may be a span of time such as "7 days", which ends before today."""
    ours = f"{day.isoformat()}T23:59:59Z" if day else ""
    ends = users_limit if re.match(r"\d{4}-\d\d-\d\d", users_limit) else date.today().isoformat()
    return users_limit if users_limit and (not ours or ends < ours) else ours


def without_a_limit(needs: Requirements) -> list[str]:
    return [f"--exclude-newer-package={name}=false" for name in needs.undated]


class Resolver:
    def __init__(self, uv: Uv, folder: Path, preferred_minors: tuple[int, ...] = ()) -> None:
        self._uv = uv
        self._preferred = preferred_minors
        self._folder = folder
        self._interpreters = Interpreters(uv)

    def lock(self, needs: Requirements, day: date | None, near: Lock | None = None) -> Lock:
        """Resolve, staying as close to the lock `near` as the requirements allow."""
        # A day that is not over yet can still get new releases; such a lock lasts until the needs change.
        machine = (self._uv.indexes.key, platform.platform(), *self._preferred)
        conditions = (day or date.today(), near and near.text, *machine)
        path = self._folder / f"{digest(encode(needs), *conditions)}.json"
        if lock := _read(path):
            return lock
        earlier = self._folder / _lock_name_in_first_release(needs, conditions)
        lock = (None if needs.locked else _read(earlier)) or self._resolve(needs, day, near)
        # A branch of a repository (git+...) can move, so it is resolved each time.
        if not has_credentials(lock.text) and not re.search(r"@ \w+\+", lock.text):
            fields = {"schema": _SCHEMA, "python": str(lock.python), "minor": lock.minor, "text": lock.text}
            write_file(path, json.dumps(fields))
        return lock

    def _resolve(self, needs: Requirements, day: date | None, near: Lock | None) -> Lock:
        on_xla = needs.device in XLA_DEVICES
        if on_xla:
            xla.require_wheels()
        minors = [minor for minor in minors_for(day or date.today()) if needs.accepts_python(f"3.{minor}.99")]
        minors = [minor for minor in minors if minor not in needs.without_wheels]
        here = {minor for minor in minors if self._interpreters.installed(minor, on_xla)}
        minors.sort(key=lambda minor: minor not in self._preferred)
        minors.sort(key=lambda minor: (near is None or minor != near.minor, minor not in here))
        refusals: list[str] = []
        missing: list[int] = []
        # Building from source needs compilers and time, so it is tried only when no Python has wheels for everything.
        for builds in ([WHEELS_ONLY], []):
            for minor in minors:
                try:
                    text = self._compile(
                        needs, day, near, minor, [*for_python(minor), *builds, *without_a_limit(needs)]
                    )
                except UvRefused as refusal:
                    refusals.append(f"with Python 3.{minor}: {refusal}")
                    continue
                if python := self._interpreters.obtain(minor, on_xla):
                    return Lock(python, minor, text)
                missing.append(minor)
            if missing:
                raise no_such_python("these dependencies need", missing[0], on_xla)
        refusals.append(
            f"no Python from 3.8 on satisfies {needs.requires_python or 'them'}, with a wheel of each release"
        )
        raise Unresolvable.because(refusals[0])

    def _compile(self, needs: Requirements, day: date | None, near: Lock | None, minor: int, options: list[str]) -> str:
        wanted = [*needs.requirements, *self._framework(needs, day, minor, options)]
        excluded, preferred = [*needs.provided, *xla.NEVER_INSTALLED], near.pins if near else None
        return compile_requirements(
            self._uv, wanted, day, *options, excluded=excluded, preferred=preferred, constraints=needs.locked
        )

    def _framework(self, needs: Requirements, day: date | None, minor: int, options: list[str]) -> tuple[str, ...]:
        if needs.device not in XLA_DEVICES:
            return ()
        pinned = [line for line in needs.requirements if re.match(r"torch[-_]xla\b", line, re.IGNORECASE)]
        # A pin on torch decides torch_xla too, as their versions go together.
        follows = [f"torch-xla=={m[1]}.*" for line in needs.requirements if (m := re.match(r"torch==(\d+\.\d+)", line))]
        text = compile_requirements(self._uv, ["torch-xla", *pinned, *follows], day, "--no-deps", *options)
        if "torch-xla==" not in text:  # the user named a wheel of their own
            return ()
        newest = pins_in(text)["torch-xla"]
        requirements = xla.requirements(needs.device, newest, minor)
        if requirements is None:
            raise UvRefused(f"torch_xla {newest} has no CUDA build")
        return requirements


def _lock_name_in_first_release(needs: Requirements, conditions: Sequence[object]) -> str:
    """The file in which the first release kept this lock.

    Resolving again could pick another Python or other versions, and so change the environment of a series.
    """
    spelled = (
        f"Needs(requirements={needs.requirements!r}, requires_python={needs.requires_python!r}, "
        f"provided={needs.provided!r}, device={needs.device!r})"
    )
    return f"{digest(spelled, *conditions, *needs.without_wheels, *needs.undated)}.json"


def _read(path: Path) -> Lock | None:
    try:
        fields = json.loads(path.read_text())
        lock = Lock(Path(fields["python"]), fields["minor"], fields["text"])
        return lock if fields["schema"] == _SCHEMA and lock.python.exists() else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
