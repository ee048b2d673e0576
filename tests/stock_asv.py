"""Runs stock asv with the project's configuration."""

import json
import os
import subprocess
import sys

import pytest

from tests.repos import CHECKOUT
from trainbisect.config.folders import cache_folder
from trainbisect.store.asv.reader import read_results

MACHINE = "test-machine"


class Asv:
    """Stock asv with the root asv.conf.json, in a folder of its own so that the checkout's results stay as they are."""

    def __init__(self, folder):
        self.folder = folder
        self.results = folder / "results"
        config = json.loads((CHECKOUT / "asv.conf.json").read_text())
        self.upstream = config["repo"]
        config["benchmark_dir"] = str(CHECKOUT / config["benchmark_dir"])
        folder.mkdir()
        (folder / "asv.conf.json").write_text(json.dumps(config))
        (folder / ".asv-machine.json").write_text(json.dumps({MACHINE: {"machine": MACHINE}, "version": 1}))

    def __call__(self, *arguments, repo="", **variables):
        # asv keeps its machine file in the home folder and nowhere else. What is shared stays where it is.
        home = os.path.expanduser("~")
        shared = {"PYENV_ROOT": f"{home}/.pyenv", "XDG_CACHE_HOME": f"{home}/.cache"}
        shared |= {"XDG_DATA_HOME": f"{home}/.local/share", "XDG_CONFIG_HOME": f"{home}/.config"}
        private = {"HOME": str(self.folder), "TRAINBISECT_CACHE": str(cache_folder()), "TRAINBISECT_REPO": str(repo)}
        done = subprocess.run(
            [sys.executable, "-m", "asv", *arguments],
            cwd=self.folder,
            env=shared | os.environ | private | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert "Traceback" not in done.stdout, done.stdout
        return done

    def stored(self, commit, metric, *params):
        (file,) = (file for file in read_results(self.results).files if file.revision.id == commit)
        wanted = (f"mlm.Mlm.track_{metric}", tuple(map(repr, params)))
        (result,) = (result for result in file.results if (result.benchmark, result.params) == wanted)
        return result


@pytest.fixture
def asv(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINBISECT_MACHINE", MACHINE)
    return Asv(tmp_path / "suite")
