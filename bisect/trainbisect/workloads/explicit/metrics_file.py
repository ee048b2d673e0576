"""--metrics-file: a file that each run writes. What was in it before the run never counts."""

import glob
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.base.text import read_text
from trainbisect.workloads.explicit.documents import is_json, json_rows
from trainbisect.workloads.explicit.records import cases_apart
from trainbisect.workloads.explicit.rows import FileRow, is_value
from trainbisect.workloads.explicit.tables import table_rows

MOST_BYTES = 2**26
_BEFORE = "metrics-file-before"  # in the run's scratch folder: the file as it was, and as old as the run


@dataclass(frozen=True)
class MetricsFile:
    path: str  # as the user gave it: it may hold {tmp}, and * for any name
    folder: Path

    def lies_in(self, folder: Path) -> bool:
        return "{tmp}" not in self.path and (self.folder / os.path.expanduser(self.path)).is_relative_to(folder)

    def prepare(self, scratch: Path) -> None:
        """Call this before the run."""
        found = self._newest(scratch)
        if found and found.stat().st_size <= MOST_BYTES:
            shutil.copyfile(found, scratch / _BEFORE)
        else:
            (scratch / _BEFORE).touch()

    def rows(self, scratch: Path) -> Iterator[FileRow]:
        found = self._written(scratch)
        text, before = read_text(found), read_text(scratch / _BEFORE)
        is_appended = before.strip() and len(text) > len(before) and text.startswith(before)
        rows = list(islice(self._rows(text), len(list(self._rows(before))) if is_appended else 0, None))
        if not any(is_value(text) for row in rows for text in row.cells.values()):
            raise SetupError(
                f"the run wrote no number to {self.path}",
                next_step='write JSON such as {"loss": 1.5}, JSON lines, or CSV with a row of names',
            )
        return cases_apart(rows)

    def _rows(self, text: str) -> Iterator[FileRow]:
        return json_rows(text, self.path) if is_json(text) else table_rows(text, self.path)

    def _written(self, scratch: Path) -> Path:
        found = self._newest(scratch)
        if found is None:
            others = sorted(str(each.relative_to(scratch / "tmp")) for each in (scratch / "tmp").rglob("*.*"))
            there = f" (in {{tmp}} it wrote {listed(others, most=5)})" if others else ""
            raise SetupError(
                f"the run wrote no file {self.path}{there}", next_step="give the path that the script writes"
            )
        if found.stat().st_mtime_ns < (scratch / _BEFORE).stat().st_mtime_ns:
            raise SetupError(
                f"{self.path} is older than the run, so its values are not this run's",
                next_step="have the script write it every time",
            )
        if found.stat().st_size > MOST_BYTES:
            raise SetupError(f"{self.path} is larger than {MOST_BYTES // 2**20} MiB", next_step="log less often")
        return found

    def _newest(self, scratch: Path) -> Path | None:
        whole = os.path.join(self.folder, os.path.expanduser(self.path.replace("{tmp}", str(scratch / "tmp"))))
        places = (f"{scratch / 'copy'}{os.path.realpath(whole)}", whole)  # the run's own version first
        paths = (
            Path(each) for place in places for each in glob.glob(glob.escape(place).replace("[*]", "*"), recursive=True)
        )
        return max(filter(Path.is_file, paths), key=lambda path: path.stat().st_mtime_ns, default=None)
