"""A revision laid over an environment, ready to run."""

from dataclasses import dataclass
from pathlib import Path

from trainbisect.values.measurement import Environment


@dataclass(frozen=True)
class Runtime:
    python: Path
    environment: Environment
    tree: Path  # the revision's files
    import_roots: tuple[Path, ...]  # where its packages must come from
    packages: tuple[str, ...]
    dropped: tuple[str, ...] = ()  # these two as in Source
    not_yet: tuple[str, ...] = ()
    extra_paths: tuple[Path, ...] = ()  # its metadata, and dependencies laid over the environment
    read_only: bool = False  # the environment is the user's own
    library_paths: tuple[Path, ...] = ()  # for the dynamic linker
