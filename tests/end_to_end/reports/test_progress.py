"""What is shown while a run or an install goes on."""

import time

import pytest

from tests.command_line import wait_until
from tests.repos import START
from trainbisect.base.formatting import duration_text as duration
from trainbisect.environments.downloads import DownloadProgress
from trainbisect.report.progress import ProgressDisplay
from trainbisect.values.probe_events import StepProgress
from trainbisect.values.revision import Revision

REVISION = Revision("a" * 40, START)


@pytest.mark.parametrize(
    ("total", "limit", "on_a_terminal", "shown"),
    [
        (3000, None, False, "measuring aaaaaaaaa: step 601 of 3,000, 20 min left"),
        (3000, 768, False, "step 601 of 768, 84 s left"),
        (None, None, False, "step 601, 0 s so far"),
        (3000, None, True, "━━━━──────────────── step 601 of 3,000"),
    ],
)
def test_a_run_shows_its_step_its_total_and_the_time_left(capsys, monkeypatch, total, limit, on_a_terminal, shown):
    monkeypatch.setenv("TTY_COMPATIBLE", str(int(on_a_terminal)))
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("trainbisect.report.progress.duration_text", lambda s: duration(s if s > 60 else 0))
    seen = []
    with ProgressDisplay(seconds_between_lines=0.01) as display:
        display.measuring(REVISION)
        display.training(StepProgress(601, total, limit, 300.0, False, 1))
        wait_until(lambda: seen.append(capsys.readouterr().err) or shown in "".join(seen))
    assert "".join(seen).count(shown) >= 1


def test_a_silent_stage_is_told_again(capsys):
    seen = []
    with ProgressDisplay(seconds_between_lines=0.01) as display:
        display.say("installing 52 packages")
        wait_until(lambda: seen.append(capsys.readouterr().err) or "so far" in "".join(seen))
    assert "      installing 52 packages: " in "".join(seen)


def test_an_install_tells_how_much_it_has_downloaded(monkeypatch):
    monkeypatch.setattr(time, "monotonic", iter([0.0, 60.0, 90.0]).__next__)
    progress = DownloadProgress((said := []).append)
    lines = ["Resolved 2", "Downloading torch (768.0MiB)", "Downloading triton (256.0MiB)", " Downloaded triton"]
    assert list(map(progress.takes, lines)) == [False, True, True, True]
    monkeypatch.undo()
    assert said == ["downloaded 1 of 2 large files, 256.0 MiB of 1.0 GiB; at most 3 min left"]
