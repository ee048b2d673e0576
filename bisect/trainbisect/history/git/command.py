"""Running git so that it goes where it is told and never waits for a person."""

import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import redact

# Hooks and `git bisect run` export these, and they outrank the folder that git is run in.
_MISDIRECTING = re.compile(
    r"GIT_(?:ALTERNATE_OBJECT_DIRECTORIES|COMMON_DIR|CONFIG|DIR|GRAFT_FILE|IMPLICIT_WORK_TREE|INDEX_FILE|NAMESPACE"
    r"|INTERNAL_SUPER_PREFIX|LITERAL_PATHSPECS|OBJECT_DIRECTORY|PREFIX|QUARANTINE_PATH|SHALLOW_FILE|WORK_TREE)"
)
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GCM_INTERACTIVE": "never",
    # Unlike BatchMode, this leaves the user's own ssh command in place.
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.warnAmbiguousRefs=true",
    "gc.auto=0",
    "maintenance.auto=false",
    # Git waits for ever on a silent server. A minute is longer than GitHub takes to start sending a large pack.
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)


@dataclass(frozen=True)
class GitResult:
    ok: bool
    output: str
    errors: str  # without credentials


@dataclass(frozen=True)
class Git:
    folder: Path
    options: tuple[str, ...] = ()
    # A partial clone downloads what it lacks into itself, which must not happen to the user's.
    may_download: bool = False
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # unlike options, `ps` does not show these

    def attempt(self, *arguments: str, stdin: str | None = None) -> GitResult:
        try:
            import git  # Here, because importing it fails on a machine without git, where releases can be searched.
        except ImportError:
            raise SetupError("git is not installed", next_step="install git, and put it on PATH") from None
        # GitPython can add variables but not remove them.
        inherited = os.environ.keys() - self.variables.keys()
        unset = [word for name in inherited if _MISDIRECTING.fullmatch(name) for word in ("-u", name)]
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        command = ["git", "-C", str(self.folder), *settings, *self.options, *arguments]
        lazy_fetch = {"GIT_NO_LAZY_FETCH": "0" if self.may_download else "1"}
        with _holding(stdin) as istream:
            status, output, errors = git.Git().execute(
                ["env", *unset, *command] if unset else command,
                istream=istream,
                with_extended_output=True,
                with_exceptions=False,
                env={**_NO_PROMPTS, "GIT_OPTIONAL_LOCKS": "0", **lazy_fetch, **self.variables},
            )
        return GitResult(status == 0, output, redact(errors).strip())

    def run(self, *arguments: str, stdin: str | None = None) -> str:
        result = self.attempt(*arguments, stdin=stdin)
        if not result.ok:
            raise SetupError(
                f"git {arguments[0]} failed in {self.folder}",
                result.errors,
                next_step="check that the disk has room, and the repository with `git fsck`",
            )
        return result.output


@contextmanager
def _holding(text: str | None) -> Iterator[BinaryIO | None]:
    """GitPython takes input only from a file."""
    if text is None:
        yield None
        return
    with tempfile.TemporaryFile() as file:
        file.write(os.fsencode(text))
        file.seek(0)
        yield file
