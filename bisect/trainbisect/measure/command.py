"""The user's own command as a workload."""

import os
import shlex
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from trainbisect.digest import digest
from trainbisect.measure.printed import read_metrics
from trainbisect.measure.workload import Launch
from trainbisect.redaction import redact
from trainbisect.values.measurement import Measurement
from trainbisect.values.metric import Metric, metric_from_name
from trainbisect.values.runtime import Runtime


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    folder: Path

    @property
    def description(self) -> str:
        return redact(shlex.join(self.argv))

    @property
    def fingerprint(self) -> str:
        # The files that it reads are checked for each measurement, as only a run can tell which they are.
        return digest(self.argv, self.folder)

    def metric(self, name: str) -> Metric:
        return metric_from_name(name)

    def launch(self, runtime: Runtime, scratch: Path) -> Launch:
        tree, tmp = str(runtime.tree), str(scratch / "tmp")
        words = [word for argument in self.argv for word in (argument, argument.partition("=")[2], *argument.split())]
        paths = (Path(os.path.abspath(self.folder / word)) for word in words if word and "\0" not in word)
        named = tuple(dict.fromkeys(path for path in paths if os.path.isfile(path)))
        scripts = [path for path in named if path.suffix == ".py"]
        return Launch(
            argv=tuple(argument.replace("{source}", tree).replace("{tmp}", tmp) for argument in self.argv),
            named_files=named,
            user_folders=tuple(dict.fromkeys([self.folder, *(script.parent for script in scripts)])),
            uses_tree=any(map(_mentions_tree, [*self.argv, *map(_start_of, named)])),
        )

    def read(self, blank: Measurement, scratch: Path, output: Path) -> Measurement:
        with output.open("rb") as file:
            printed = read_metrics(iter(partial(file.read, 2**20), b""))
        ambiguous = {name: redact(why) for name, why in printed.ambiguous.items()}
        return replace(blank, metrics=printed.metrics, ambiguous=ambiguous, resolution=printed.resolution)


def _mentions_tree(text: str) -> bool:
    return "{source}" in text or "TRAINBISECT_SOURCE" in text


def _start_of(path: Path) -> str:
    try:
        with path.open(errors="replace") as file:
            return file.read(2**17)  # longer than a script; the file may be a data set
    except OSError:
        return ""
