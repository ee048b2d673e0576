"""What the user asked to have measured, and where: the options that the measuring commands share."""

from dataclasses import dataclass, fields
from pathlib import Path

from trainbisect.base.errors import SetupError

DEFAULT_PACKAGE = "transformers"


@dataclass(frozen=True)
class Target:
    """Each field is the flag of its name, but for `requirements` (--with) and `command` (after --)."""

    repo: str | None = None
    package: str | None = None
    good_env: str | None = None
    bad_env: str | None = None
    index_url: str | None = None
    bench: str | None = None
    device: str | None = None
    precision: str | None = None
    size: str | None = None
    model: str | None = None
    data: Path | None = None
    max_steps: int | None = None
    runtime: str | None = None
    stop_after_steps: int | None = None
    allow_output_dir: bool = False
    allow_trackers: bool = False
    python: str | None = None
    requirements: tuple[str, ...] = ()
    cold: bool = False
    timeout: float | None = None
    jobs: int | None = None
    ray: str | None = None
    command: tuple[str, ...] = ()

    def require_one_worker(self, command: str) -> None:
        if (self.jobs or 1) > 1 or self.ray:
            raise SetupError(f"{command} makes one run at a time, here", next_step="leave out --jobs and --ray")

    def arguments(self, *options: str) -> list[str]:
        """This target as command-line words, with a command's further options in their place."""
        words = []
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name == "requirements":
                words += [word for requirement in value for word in ("--with", requirement)]
            elif field.name != "command" and value is not None and value is not False:
                flag = "--" + field.name.replace("_", "-")
                words += [flag] if value is True else [flag, f"{value:g}" if isinstance(value, float) else str(value)]
        return [*words, *options, *(["--", *self.command] if self.command else [])]
