"""The errors that reach the user as a message instead of a traceback."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from trainbisect.base.redaction import redact


class SetupError(Exception):
    """Bad input, or something missing from the machine. Never evidence about a revision. Credentials are hidden."""

    def __init__(self, cause: str, *details: str, next_step: str) -> None:
        self.cause, self.details, self.next_step = redact(cause), tuple(map(redact, details)), redact(next_step)
        super().__init__(self.cause)

    def __str__(self) -> str:
        lines = [line for detail in self.details for line in detail.splitlines()]
        return "\n  ".join([self.cause, *lines, f"try: {self.next_step}"])

    @staticmethod
    def from_system(error: OSError) -> "SetupError":
        return SetupError(str(error), next_step="check that the path exists, is writable and has room")

    def __reduce__(self) -> tuple[object, ...]:
        return partial(type(self), next_step=self.next_step), (self.cause, *self.details)


class NotPossible(Exception):
    """A step that is not essential cannot be taken. The message says why, in words for a report."""


def reason_of(error: Exception) -> str:
    """For a report, where a step that is not essential has failed."""
    if isinstance(error, SetupError):
        return error.cause
    return str(error) if isinstance(error, NotPossible) else f"{type(error).__name__}: {error}"


class DownloadError(SetupError):
    """Something could not be fetched. Another try may get it, so this ends the command and rules out no revision."""

    @staticmethod
    def not_cached(what: str, *details: str) -> "DownloadError":
        advice = "`trainbisect prepare` with the same arguments and cache, where there is a network"
        return DownloadError(f"this is offline, and the cache lacks {what}", *details, next_step=advice)


class RevisionSetupError(SetupError):
    """A revision has no environment, or cannot be put on disk or built. That rules out this revision and no other."""

    @classmethod
    @contextmanager
    def from_errors(cls) -> Iterator[None]:
        try:
            yield
        except DownloadError:
            raise
        except SetupError as error:
            raise cls(error.cause, *error.details, next_step=error.next_step) from None


class UnreadableError(ValueError):
    """A file that cannot be used here. It may be sound, so it must not be replaced."""


class CorruptError(UnreadableError):
    """A file that nothing could use."""
