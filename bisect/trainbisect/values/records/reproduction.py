"""What `find --repro` plans, and what came of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

from trainbisect.values.revision import Revision

SCRIPT = "repro.sh"
REPORT = "REPORT.md"
FILES = "files"  # the folder of what the command reads
SOURCES = "source"  # the folder of the two commits' files, where those cannot be fetched
RESULTS_HEADING = "== Results"  # the script prints a line for each run after it
SIDES = ("good", "bad")


class ReproductionStatus(Enum):
    WORKS = "works"  # the tool's one run of the script showed the change
    UNCONFIRMED = "unconfirmed"  # the script was written, but that run did not show it or was not made
    REPORT_ONLY = "report-only"  # no script can be made
    NOT_WRITTEN = "not-written"


@dataclass(frozen=True)
class LeftOut:
    """A file, package or setting that the search's runs had, and that the folder lacks."""

    name: str
    reason: str


@dataclass(frozen=True)
class Reproduction:
    folder: str
    status: ReproductionStatus
    reason: str = ""  # why it is not known to work
    printed: tuple[str, ...] = ()  # the script's results, in the tool's run of it
    left_out: tuple[LeftOut, ...] = ()
    log: str | None = None  # the file that holds that run's output, if it failed


@dataclass(frozen=True)
class SideRecipe:
    """How to set up the culprit, or its parent."""

    revision: Revision
    label: str
    python_version: str
    pins: tuple[str, ...]  # the lines of a requirements file
    torch_backend: str = ""  # such as cu126, for a build of torch that PyPI lacks
    declared: Mapping[str, str] = field(default_factory=dict)  # versions that importlib.metadata must give
    import_roots: tuple[str, ...] = ()  # within a commit's tree
    builds: tuple[str, ...] = ()  # likewise, the projects that have compiled code
    version: str = ""  # that a commit gives itself


@dataclass(frozen=True)
class Recipe:
    """All that the script is made from. Its paths are relative to the folder FILES, and none is this machine's."""

    good: SideRecipe
    bad: SideRecipe
    metric: str
    command: tuple[str, ...]  # with {seed}, {tmp}, {source}, and {SECRET_1} and so on, left in
    measuring: tuple[str, ...]  # the options of measure.py
    runs: int = 1  # of each side
    watches_steps: bool = False
    start: str = "."  # the folder that the command runs in
    folders: tuple[str, ...] = ()  # those that the command names, and so may need to exist
    project: str | None = None  # where a commit's files go
    repository: str | None = None  # where they are fetched from; None if they are in SOURCES
    python_path: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    needs_libpython: bool = False
    missing_files: tuple[str, ...] = ()  # which whoever runs it has to add
    left_out: tuple[LeftOut, ...] = ()  # those, and all else
    shown_script: str | None = None  # the file that a reader will want to see

    @property
    def sides(self) -> dict[str, SideRecipe]:
        return dict(zip(SIDES, (self.good, self.bad), strict=True))
