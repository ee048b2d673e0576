"""Gives a lock the build of torch that was asked for, or that suits this machine.

The version is resolved as any other. Only then is a wheel of another build looked for, so that an index for torch is
asked about torch alone, and needs no upload times.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from packaging.version import Version

from trainbisect.base.errors import DownloadError, SetupError
from trainbisect.config.gpus import Gpu
from trainbisect.environments.locks import Lock, Resolver, Unresolvable
from trainbisect.environments.requirements import Requirements
from trainbisect.environments.torch_builds import CPU, PUBLIC, builds_for, nearest_public, public_torch, runs_on
from trainbisect.indexes.client import IndexClient
from trainbisect.indexes.session import CREDENTIALS_ADVICE
from trainbisect.indexes.settings import PYPI, TORCH_INDEX, IndexSettings, login_variable
from trainbisect.indexes.wheels import best_wheel
from trainbisect.values.environment import XLA_DEVICES

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_MAKERS_INDEX = "https://download.pytorch.org/whl"
_BUILT_TOGETHER = ("torch", "torchvision", "torchaudio")
_PINNED_BUILD = re.compile(rf"^((?:{'|'.join(_BUILT_TOGETHER)})==[^+,;]+)\+([\w.]+)")


@dataclass(frozen=True)
class TorchChoice:
    resolver: Resolver
    client: IndexClient
    gpu: Gpu | None
    runs_here: bool  # or else on other machines, whose GPUs are not known

    def lock(self, needs: Requirements, day: date | None, near: Lock | None) -> Lock:
        pinned = [match[2] for line in needs.requirements if (match := _PINNED_BUILD.match(line))]
        asked = next(iter(pinned), _asked_build(self.client.settings))
        needs = replace(needs, requirements=tuple(_PINNED_BUILD.sub(r"\1", line) for line in needs.requirements))
        lock = self.resolver.lock(needs, day, near)
        version = Version(lock.pins.get("torch", "0+none"))
        if version.local is not None and (version.local == asked or not pinned):
            return lock
        if asked:
            return self._as_asked(lock, needs, day, asked)
        if not self.runs_here or needs.device in XLA_DEVICES:  # torch_xla decides its own torch
            return lock
        return self._for_this_machine(lock, needs, day, version)

    def _as_asked(self, lock: Lock, needs: Requirements, day: date | None, build: str) -> Lock:
        version = Version(lock.pins["torch"])
        if built := self._with_build(lock, needs, day, build, may_ask_makers=True):
            return built
        if public_torch(version).build == build or (build == CPU and sys.platform == "darwin"):
            return lock
        raise Unresolvable(
            f"no index has torch {version.public}+{build} for Python 3.{lock.minor}",
            next_step=f"pin a version that has this build with --with, or name an index for it in {TORCH_INDEX}",
        )

    def _for_this_machine(self, lock: Lock, needs: Requirements, day: date | None, version: Version) -> Lock:
        settings, gpu = self.client.settings, self.gpu
        is_fine = gpu is None or runs_on(gpu, public_torch(version).build, version)
        builds = [CPU] if gpu is None else [each for each, _ in settings.torch_indexes if runs_on(gpu, each, version)]
        builds += [] if gpu is None or is_fine else builds_for(gpu, version)
        try:
            for build in dict.fromkeys(builds):
                with suppress(Unresolvable):
                    if built := self._with_build(lock, needs, day, build, not is_fine and settings.default == PYPI):
                        return built
        except DownloadError as error:  # an index that is out of reach leaves the usual build
            if error.next_step == CREDENTIALS_ADVICE:
                raise
        if gpu and not is_fine and (other := nearest_public(gpu, version)):
            with suppress(Unresolvable):  # a pin allows no other. The report then says that the GPU was not used
                needs = replace(needs, requirements=(*needs.requirements, other[0]))
                return self.resolver.lock(needs, day and max(day, other[1]), lock)
        return lock

    def _with_build(
        self, lock: Lock, needs: Requirements, day: date | None, build: str, may_ask_makers: bool
    ) -> Lock | None:
        lines = []
        for name in (each for each in _BUILT_TOGETHER if each in lock.pins):
            wanted = f"{Version(lock.pins[name]).public}+{build}"
            found = (
                (index, best_wheel((file for file in files if file.version == wanted), lock.minor))
                for index, files in self._listings(name, build, may_ask_makers)
            )
            url = next((_address(wheel, index) for index, wheel in found if wheel), None)
            if url is None:
                return None
            lines.append(f"{name} @ {url}")
        return self.resolver.lock(replace(needs, requirements=(*needs.requirements, *lines)), day, lock)

    def _listings(
        self, name: str, build: str, may_ask_makers: bool
    ) -> Iterator[tuple[str, Sequence[DistributionPackage]]]:
        settings = self.client.settings
        yield "", self.client.linked_files(name)
        root = settings.torch_root or (_MAKERS_INDEX if may_ask_makers else None)
        indexes = [url for each, url in settings.torch_indexes if each == build]
        indexes += [url for url in settings.in_order if url != PYPI]  # PyPI takes no such version
        for index in (*indexes, *([f"{root.rstrip('/')}/{build}"] if root else [])):
            yield index, self.client.files_at(index, name)


def torch_choice_text(settings: IndexSettings, gpu: Gpu | None) -> str:
    """What a search would take for a recent torch."""
    newest = PUBLIC[-1]
    if asked := _asked_build(settings):
        return f"the {asked} build, as uv's torch-backend says"
    if gpu is None:
        return "a CPU build where one of your indexes has it, or else PyPI's, which includes CUDA"
    if own := [build for build, _ in settings.torch_indexes if runs_on(gpu, build, newest.since)]:
        return f"the {own[0]} build, from your index for it"
    if runs_on(gpu, newest.build, newest.since):
        return f"PyPI's build ({newest.build} from torch {newest.since} on)"
    builds, other = builds_for(gpu, newest.since), nearest_public(gpu, newest.since)
    if not builds:
        raise SetupError("no build of torch runs on this GPU with this driver", next_step="update the driver")
    instead = f"; or else {other[0]}" if other else ""
    return f"a {' or '.join(builds[:3])} build, since PyPI's newest ({newest.build}) does not run here{instead}"


def _asked_build(settings: IndexSettings) -> str | None:
    return None if settings.torch_backend == "auto" else settings.torch_backend


def _address(wheel: DistributionPackage, index: str) -> str:
    """With its hash, and a variable for the credentials of an index that uv may not know."""
    (variable, login), host = login_variable(index), urlsplit(index).netloc.rpartition("@")[2]
    url = wheel.url.replace(f"://{host}/", f"://${{{variable}}}{host}/", 1) if login else wheel.url
    return url + (f"#sha256={wheel.digests['sha256']}" if "sha256" in wheel.digests else "")
