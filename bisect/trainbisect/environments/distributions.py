"""The packages of an environment, each with the files that it owns."""

import csv
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from trainbisect.errors import SetupError
from trainbisect.values.revision import Project

# Packages from before wheels, and some of Debian's and conda's, list only their top-level names.
_LISTS_DISTRIBUTIONS = """
import json
from importlib import metadata
def record(d):
    tops = (d.read_text("top_level.txt") or d.metadata["Name"].replace("-", "_")).split()
    found = [path.name for top in tops for form in (top, top + ".*") for path in d.locate_file("").glob(form)]
    return "\\n".join([*found, d._path.name])
print("\\n" + json.dumps([
    [d.metadata["Name"], d.version, d.requires or [], d.read_text("direct_url.json"), str(d.locate_file("")),
     d.read_text("RECORD") or record(d)]
    for d in metadata.distributions() if d.metadata["Name"]
][::-1]))
"""


@dataclass(frozen=True)
class Distribution:
    project: Project
    origin: str | None  # set where it did not come from an index
    site: Path
    files: tuple[str, ...]  # relative to `site`

    def is_like(self, other: "Distribution | None") -> bool:
        return other is not None and (self.project.version, self.origin) == (other.project.version, other.origin)


def distributions_of(python: Path) -> dict[str, Distribution]:
    command = [str(python), "-B", "-E", "-c", _LISTS_DISTRIBUTIONS]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", text=True, errors="replace")
    if done.returncode != 0:
        raise SetupError(
            f"the packages of {python} cannot be listed",
            *done.stderr.splitlines()[-1:],
            next_step="give a file from `pip freeze` in its place",
        )
    return {
        str(canonicalize_name(name)): Distribution(
            Project(name, version, tuple(requires)),
            origin,
            Path(site),
            tuple(row[0] for row in csv.reader(record.splitlines()) if row and "__pycache__" not in row[0]),
        )
        for name, version, requires, origin, site, record in json.loads(done.stdout.splitlines()[-1])
    }
