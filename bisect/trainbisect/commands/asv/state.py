"""What the processes of one asv command share.

asv starts a process for each metric of each configuration. The first to need a run makes it, and the others read it
here. `setup_cache` cannot do that: it knows nothing of `--bench`, so it would have to run every configuration.
"""

import json
import os
from dataclasses import astuple, dataclass
from pathlib import Path

from trainbisect.base.atomic import write_file
from trainbisect.base.codec import decode, encode
from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.values.measurement import Measurement
from trainbisect.values.options import HistoryOptions, Options, RunOptions, WorkloadOptions
from trainbisect.values.workload import Configuration

VARIABLE = "TRAINBISECT_ASV_SITTING"
# A run of the suite takes seconds. A revision that hangs is stored as failed, and does not hold up the others.
_RUN_TIMEOUT_SECONDS = 1800.0


@dataclass(frozen=True)
class AsvState:
    folder: Path

    @staticmethod
    def current() -> "AsvState":
        if VARIABLE not in os.environ:
            raise SetupError(
                "the suite needs trainbisect's asv plugin",
                next_step='"plugins": [".trainbisect.asv_plugin"] in asv.conf.json',
            )
        return AsvState(Path(os.environ[VARIABLE]))

    def note_revision(self, repo: str, commit: str) -> None:
        write_file(self.folder / "revision.json", json.dumps([repo, commit]))

    def note_gate(self) -> None:
        (self.folder / "gate").touch()

    @property
    def is_gate(self) -> bool:
        return (self.folder / "gate").exists()

    @property
    def commit(self) -> str | None:
        return self._revision()[1] if (self.folder / "revision.json").exists() else None

    def options_for(self, configuration: Configuration) -> Options:
        workload = WorkloadOptions(configuration.bench, params=configuration.params)
        run = RunOptions(timeout=_RUN_TIMEOUT_SECONDS, fresh=True)
        return Options(HistoryOptions(repo=self._revision()[0]), workload, run=run)

    def measurement(self, configuration: Configuration, metric: str) -> Measurement:
        """The current revision's one run in this configuration. The first process to ask for it makes it."""
        commit = self._revision()[1]
        with (self.folder / "asked.jsonl").open("a") as asked:
            asked.write(json.dumps([metric, *astuple(configuration)]) + "\n")
        path = self._path(commit, configuration)
        if not path.exists():
            from trainbisect.commands.asv.runs import measure_commit  # slow to import, and most processes only read

            try:
                outcome = {
                    "measurement": encode(measure_commit(commit, configuration, self.options_for(configuration)))
                }
            except SetupError as error:
                outcome = {"error": [error.cause, *error.details], "next_step": error.next_step}
            write_file(path, json.dumps(outcome))
        return self.recall(commit, configuration)

    def recall(self, commit: str, configuration: Configuration) -> Measurement:
        outcome = json.loads(self._path(commit, configuration).read_text(encoding="utf-8"))
        if "error" in outcome:
            raise SetupError(*outcome["error"], next_step=outcome["next_step"])
        return decode(Measurement, outcome["measurement"])

    def asked(self) -> dict[Configuration, set[str]]:
        """The metrics that `--bench` selected."""
        path = self.folder / "asked.jsonl"
        asked: dict[Configuration, set[str]] = {}
        for metric, *fields in map(json.loads, path.read_text().splitlines() if path.exists() else ()):
            asked.setdefault(Configuration(*fields), set()).add(metric)
        return asked

    def _path(self, commit: str, configuration: Configuration) -> Path:
        return self.folder / f"{digest(commit, astuple(configuration))}.json"

    def _revision(self) -> tuple[str, str]:
        try:
            repo, commit = json.loads((self.folder / "revision.json").read_text(encoding="utf-8"))
        except FileNotFoundError:
            raise SetupError(
                "only the environment type trainbisect tells the suite which revision to measure",
                next_step="leave out --environment and --python",
            ) from None
        return repo, commit
