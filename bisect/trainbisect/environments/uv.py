"""Runs uv, and tells a network failure from a refusal."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import redact

DOWNLOADS = "uv"  # uv's cache lies inside ours, so that our limit covers it, unless UV_CACHE_DIR names another

_UNREACHABLE = re.compile(r"Failed to fetch|Failed to download `|error sending request|dns error|Request failed after")
# These would aim uv at the user's own environment, or change a resolution without changing its name in the cache.
_MISLEADING = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_SYSTEM_PYTHON", "UV_EXCLUDE_NEWER", "PYTHONPATH")


Announce = Callable[[str], None]  # tells the user of a step that takes a while


class UvRefused(Exception):
    """uv ran and said no. The text is its explanation."""


@contextmanager
def refusal_means(cause: str, next_step: str) -> Iterator[None]:
    try:
        yield
    except UvRefused as refusal:
        raise SetupError(cause, str(refusal), next_step=next_step) from None


@dataclass(frozen=True)
class Uv:
    folder: Path  # the cache. uv runs there, so that the settings of the user's project do not apply
    index_url: str | None = None

    def run(self, *arguments: str | Path, variables: dict[str, str] | None = None) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        inherited = {name: value for name, value in os.environ.items() if name not in _MISLEADING}
        inherited.setdefault("UV_CACHE_DIR", str(self.folder / DOWNLOADS))
        if self.index_url:
            inherited["UV_DEFAULT_INDEX"] = self.index_url  # not an argument: `ps` would show its password
        done = subprocess.run(
            [find_uv_bin(), "--color=never", "--no-progress", *map(str, arguments)],
            cwd=self.folder,
            env=inherited | {"UV_NO_WRAP": "1", "UV_PYTHON_DOWNLOADS": "manual"} | (variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode == 0:
            return done.stdout
        explanation = _shortened(done.stderr)
        if "No space left on device" in done.stderr:
            raise SetupError(
                f"the disk that holds {self.folder} is full",
                next_step="free some of it (`trainbisect clean`), or set TRAINBISECT_CACHE, and run this again",
            )
        if _UNREACHABLE.search(done.stderr):
            raise SetupError(
                "the package index, or a file that it lists, cannot be reached",
                explanation,
                next_step="check the network, or name a mirror with --index-url",
            )
        raise UvRefused(explanation)


def _shortened(output: str) -> str:
    lines = [line.strip(" ×╰─▶├│") for line in redact(output).splitlines()]
    lines = [line[:400] for line in lines if line and not line.startswith(("warning:", "Using ", "Resolved "))]
    return "\n".join(lines if len(lines) <= 8 else [*lines[:3], "...", *lines[-4:]])
