"""The packages of an environment, each with the files that it owns."""

import csv
import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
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
    build: str  # differs between two of one version that came from other places, or hold other files
    site: Path
    files: tuple[str, ...]  # relative to `site`

    def is_like(self, other: "Distribution | None") -> bool:
        return other is not None and (self.project.version, self.build) == (other.project.version, other.build)


def distributions_of(python: Path) -> dict[str, Distribution]:
    command = [str(python), "-B", "-E", "-c", _LISTS_DISTRIBUTIONS]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", text=True, errors="replace")
    if done.returncode != 0:
        raise SetupError(
            f"the packages of {python} cannot be listed",
            *done.stderr.splitlines()[-1:],
            next_step="give a file from `pip freeze` in its place",
        )
    listed = json.loads(done.stdout.splitlines()[-1])
    return {str(canonicalize_name(entry[0])): _distribution(*entry) for entry in listed}


def _distribution(
    name: str, version: str, requires: list[str], origin: str | None, site: str, record: str
) -> Distribution:
    rows = [row for row in csv.reader(record.splitlines()) if row and "__pycache__" not in row[0]]
    # Programs name their interpreter, and each installer leaves its own files among the metadata.
    contents = sorted(row[:2] for row in rows if not re.match(r"\.\./|/|[^/]*\.(?:dist|egg)-info", row[0]))
    # `setup.py develop` leaves the package in its checkout, and records neither that place nor any file's hash.
    place = origin or ("" if Path(site).name.endswith("-packages") else site)
    project = Project(name, version, tuple(requires))
    return Distribution(project, digest(place, contents), Path(site), tuple(row[0] for row in rows))
