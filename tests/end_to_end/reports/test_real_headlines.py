"""Real regressions of other projects, searched with no --metric."""

import re

import pytest

from tests.command_line import trainbisect
from trainbisect.environments.interpreters import Interpreters
from trainbisect.environments.uv import Uv
from trainbisect.indexes.settings import index_settings

pytestmark = pytest.mark.slow


def report(folder, *arguments):
    done = trainbisect("find", *arguments, cwd=folder)
    assert done.returncode == 0, done.stderr + done.stdout
    print(done.stdout)
    return done.stdout


@pytest.mark.torch
def test_lightnings_command_line_stops_resuming(tmp_path, shared_file):
    source = ("2.5.0..2.5.6", "--package", "pytorch-lightning", "--with", "jsonargparse[signatures]==4.41.0")
    text = report(tmp_path, *source, "--hunks", "--", "python", shared_file("probes/cli_resume.py"))
    assert text.startswith("\nRegression: the run fails (exit status 2)\n  culprit      release 2.5.5\n")
    assert "ckpt_path" in text.partition("  output ")[2].partition("  cause ")[0]
    assert "self._parse_ckpt_path()" in text


def test_arrow_takes_a_row_more_slowly(tmp_path, shared_file):
    uv = Uv(tmp_path / "uv", index_settings())
    python = Interpreters(uv).obtain(10, shared_library=False)
    if python is None:
        pytest.skip("pyarrow 7 has no wheel for a Python after 3.10, and there is no 3.10 here")
    uv.run("venv", "--python", str(python), str(tmp_path / "venv"))
    uv.run("pip", "install", "--python", str(tmp_path / "venv"), "numpy<2")
    source = ("7.0.0..17.0.0", "--package", "pyarrow", "--python", tmp_path / "venv/bin/python")
    text = report(tmp_path, *source, "--", "python", shared_file("probes/arrow_take.py"))
    headline, culprit = text.split("\n")[1:3]
    assert re.match(r"Regression: Mean time of one take\(\) call [\d.]+ ms → [\d.]+ ms ", headline)
    assert culprit == "  culprit      release 8.0.0"
