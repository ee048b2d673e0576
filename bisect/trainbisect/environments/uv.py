"""Runs uv, and tells a network failure from a refusal."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from uv import find_uv_bin

from trainbisect.base.errors import DownloadError, SetupError
from trainbisect.base.redaction import redact
from trainbisect.environments.downloads import DownloadProgress
from trainbisect.indexes.certificates import trusted_bundle
from trainbisect.indexes.session import CERTIFICATE_ADVICE, CREDENTIALS_ADVICE, NETWORK_ADVICE
from trainbisect.indexes.settings import IndexSettings, login_variable
from trainbisect.indexes.uv_config import with_absolute_paths

DOWNLOADS = "uv"  # uv's cache lies inside ours, so that our limit covers it, unless UV_CACHE_DIR names another

_UNREACHABLE = re.compile(r"Failed to fetch|Failed to download `|error sending request|dns error|Request failed after")
# These would aim uv at the user's own environment.
_MISLEADING = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PYTHON", "UV_SYSTEM_PYTHON", "PYTHONPATH")
# The index settings have taken these into account.
_REPLACED = (
    *("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_TORCH_BACKEND", "UV_EXCLUDE_NEWER"),
    "SSL_CERT_DIR",
)
_REFUSED_CREDENTIALS = re.compile(r"401 Unauthorized|403 Forbidden|lack of valid authentication|Missing credentials")
_UNTRUSTED = re.compile(r"invalid peer certificate")
_NOT_CACHED = re.compile(r"Network connectivity is disabled|network was disabled")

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
    indexes: IndexSettings = field(default_factory=IndexSettings)

    def run(
        self, *arguments: str | Path, variables: dict[str, str] | None = None, announce: Announce | None = None
    ) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        # Cleaning asks no index, and must not put a file of certificates back into the cache.
        inherited = self.variables(with_indexes=arguments[0] != "cache")
        if arguments[0] == "pip" and self.indexes.default is None:
            arguments += ("--no-index",)
        command = [find_uv_bin(), "--color=never", *([] if announce else ["--no-progress"]), *map(str, arguments)]
        own = {"UV_NO_WRAP": "1", "UV_PYTHON_DOWNLOADS": "manual"}
        done = _run(command, self.folder, inherited | own | (variables or {}), announce)
        if done.returncode == 0:
            return done.stdout
        explanation = _shortened(done.stderr)
        if "No space left on device" in done.stderr:
            raise SetupError(
                f"the disk that holds {self.folder} is full",
                next_step="free some of it (`trainbisect clean`), or set TRAINBISECT_CACHE, and run this again",
            )
        if _NOT_CACHED.search(done.stderr):
            raise DownloadError.not_cached("a package", explanation.partition("\nhint:")[0])
        if _REFUSED_CREDENTIALS.search(done.stderr):
            cause = "a package index refuses the credentials, or their lack"
            raise DownloadError(cause, explanation, next_step=CREDENTIALS_ADVICE)
        if _UNREACHABLE.search(done.stderr):
            advice = CERTIFICATE_ADVICE if _UNTRUSTED.search(done.stderr) else NETWORK_ADVICE
            cause = "the package index, or a file that it lists, cannot be reached"
            raise DownloadError(cause, explanation, next_step=advice)
        raise UvRefused(explanation)

    def variables(self, with_indexes: bool = True) -> dict[str, str]:
        """The whole environment of a uv that is to use our cache and these indexes."""
        inherited = {name: value for name, value in os.environ.items() if name not in (*_MISLEADING, *_REPLACED)}
        inherited.setdefault("UV_CACHE_DIR", str(self.folder / DOWNLOADS))
        return inherited | with_absolute_paths() | (self._index_variables() if with_indexes else {})

    def _index_variables(self) -> dict[str, str]:
        """Not arguments, since `ps` would show their passwords."""
        settings = self.indexes
        variables = {
            "UV_INDEX": " ".join(settings.in_order[:-1]),
            "UV_DEFAULT_INDEX": "".join(settings.in_order[-1:]),
            "UV_INDEX_STRATEGY": "unsafe-best-match" if settings.merged else "first-index",
            "UV_FIND_LINKS": ",".join(settings.find_links),
            "UV_INSECURE_HOST": " ".join(settings.insecure_hosts),
            "UV_OFFLINE": "1" if settings.offline else "",
            "SSL_CERT_FILE": str(trusted_bundle(settings.authorities, self.folder)),
            "SSL_CLIENT_CERT": settings.client_certificate,
            **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), settings.proxy),
        }
        return {name: value for name, value in (*variables.items(), *map(login_variable, settings.all_urls)) if value}


def _run(
    command: list[str], folder: Path, variables: dict[str, str], announce: Announce | None
) -> subprocess.CompletedProcess[str]:
    downloads = DownloadProgress(announce or (lambda _message: None))
    with (
        tempfile.TemporaryFile("w+", errors="replace") as output,
        subprocess.Popen(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        ) as process,
    ):
        try:
            errors = "".join(line for line in process.stderr or () if not downloads.takes(line))
        except BaseException:
            process.kill()
            raise
        code = process.wait()
        output.seek(0)
        return subprocess.CompletedProcess(command, code, output.read(), errors)


def _shortened(output: str) -> str:
    lines = [line.strip(" ×╰─▶├│") for line in redact(output).splitlines()]
    lines = [line[:400] for line in lines if line and not line.startswith(("warning:", "Using ", "Resolved "))]
    return "\n".join(lines if len(lines) <= 8 else [*lines[:3], "...", *lines[-4:]])
