"""asv's environment: the interpreter that asv itself runs in, which holds trainbisect. Nothing is built."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.environment import Environment

from trainbisect.asv_plugin.repository import as_user_error, location
from trainbisect.commands.asv.runs import set_aside_corrupt
from trainbisect.commands.asv.state import AsvState
from trainbisect.values.results import ENVIRONMENT_NAME, PYTHON


class TrainbisectEnvironment(Environment):  # type: ignore[misc]
    tool_name = "trainbisect"
    matches_python_fallback = False

    def __init__(self, conf: Any, python: str, requirements: Any, tagged_env_vars: Any) -> None:
        if requirements:
            raise util.UserError("trainbisect resolves each revision's dependencies; take `req` out of the matrix")
        self._requirements = requirements  # the base class reads it before it sets it
        super().__init__(conf, PYTHON, requirements, tagged_env_vars)

    @property
    def name(self) -> str:
        # Variables of the matrix follow the Python's name, and keep their series apart.
        return str(super().name).replace(f"{self.tool_name}-py{PYTHON}", ENVIRONMENT_NAME)

    @property
    def installed_commit_hash(self) -> str | None:
        return AsvState.current().commit

    def check_presence(self) -> bool:
        return True

    def create(self) -> None:
        """The measured environments are made on first use, in trainbisect's cache."""

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        with as_user_error():
            for file in set_aside_corrupt(Path(conf.results_dir), commit_hash):
                log.warning(f"{file.path} is corrupt: {file.reason}")
        AsvState.current().note_revision(location(conf.repo), commit_hash)

    def run(self, args: Sequence[str], **options: Any) -> Any:
        return util.check_output([sys.executable, *args], **options)
