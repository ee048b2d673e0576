"""No output holds a secret that was given in the command. All of them are made up."""

import json
import os
import shlex
from pathlib import Path

import pytest

from tests.command_line import assert_refused, trainbisect
from tests.compatibility.fixtures import FIXTURES
from tests.spellings import ANY_VALUE, HARMLESS, ONE_WORD, words_of
from tests.toys import LOSS

# Each has a number that stands alone, which a failure's signature blanks out.
SECRETS = {spelling: f"madeup-{number}-sesame" for number, spelling in enumerate(ANY_VALUE + ONE_WORD)}
SECRETS["--admin_password SECRET"] = "madeup, it's open sesame"
# In the others, SECRET is only a part of the password.
ECHOED = [secret for spelling, secret in SECRETS.items() if "@" not in spelling or ":SECRET@" in spelling]
WORDS = [word for spelling, secret in SECRETS.items() for word in words_of(spelling, secret)]
KEPT = [word for spelling in HARMLESS for word in words_of(spelling)]
FAILS = f"import sys\nprint(sys.argv, *sys.argv)\nraise ValueError('refused: ' + ' '.join({ECHOED!r}))"


@pytest.fixture
def cache(desk, tmp_path, monkeypatch):
    """One of its own, since its logs are searched."""
    monkeypatch.setenv("TRAINBISECT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SERVICE_TOKEN", "madeup-in-a-variable")
    return tmp_path / "cache/trainbisect"


def assert_no_secret(*calls, folders=()):
    texts = {f"call {number}": done.stdout + done.stderr for number, done in enumerate(calls)}
    for folder in (*folders, Path(os.environ["TRAINBISECT_JOURNAL"])):
        texts |= {str(path): path.read_text(errors="replace") for path in folder.rglob("*") if path.is_file()}
    for place, text in texts.items():
        for part in ("madeup", "sesame"):
            assert part not in text, f"{place}: {text[max(0, text.index(part) - 100) :][:200]}"


def test_a_search_shows_and_stores_no_secret_even_where_the_script_repeats_it(toy, desk, cache):
    toy.code(FAILS)
    files = ("--markdown", "report.md", "--html", "report.html", "--results", "results")
    terminal = trainbisect("find", *toy.range, *files, *LOSS, *WORDS, *KEPT)
    as_json = trainbisect("find", *toy.range, "--json", *LOSS, *WORDS, *KEPT)
    published = trainbisect("publish")
    assert (terminal.returncode, as_json.returncode, published.returncode) == (0, 0, 0), terminal.stderr
    assert "ValueError: refused: *** ***" in terminal.stdout
    assert shlex.split(json.loads(as_json.stdout)["command"])[-len(KEPT) :] == KEPT
    assert any((cache / "logs").iterdir())
    assert any((desk / "site/searches").iterdir())
    assert_no_secret(terminal, as_json, published, folders=[desk, cache / "logs"])


def test_the_other_commands_and_their_errors_show_no_secret(toy, desk):
    toy.code(FAILS)
    repo = ("--repo", toy.path)
    compared = trainbisect("compare", toy.start, "main", *repo, "--markdown", "report.md", *LOSS, *WORDS)
    checked = trainbisect("check", "--like", 1, "--unlike", 2, *repo, *LOSS, *WORDS)
    both_fail = trainbisect("compare", "main", "main", *repo, *LOSS, *WORDS)
    misplaced = trainbisect("publish", "hub.token=madeup")
    assert (compared.returncode, checked.returncode, misplaced.returncode) == (1, 125, 2)
    assert_refused(both_fail, "refused: ***")
    assert "hub.token=***" in misplaced.stderr
    assert_no_secret(compared, checked, both_fail, misplaced, folders=[desk])


def test_a_printed_option_is_not_taken_for_a_metric(toy, desk):
    lines = ["'loss =', toy.VALUE", "'secret_loss = 0.5'", "'db_password =', sys.argv[2]", "'api_key =', sys.argv[4]"]
    lines += ["'sent with', sys.argv[6] + ': 3'"]
    (desk / "bench.py").write_text("import sys, toy\n" + "".join(f"print({line})\n" for line in lines))
    secrets = ("--db_password", "73310571", "--api_key", "3madeup7sesame", "--hub_token", "madeup7sesame9")
    done = trainbisect("check", "--like", 1, "--unlike", 2, "--repo", toy.path, *LOSS, *secrets)
    assert done.returncode == 0, done.stderr
    journal = "".join(path.read_text() for path in Path(os.environ["TRAINBISECT_JOURNAL"]).rglob("*.jsonl"))
    assert "secret_loss" in journal
    assert "73310571" not in journal
    assert_no_secret(done)


def test_a_password_that_is_also_a_missing_module_does_not_turn_that_into_a_crash(toy):
    toy.code("import madeup")
    done = trainbisect("find", *toy.range, *LOSS, "--db_password", "madeup")
    assert_refused(done, "cannot start")
    assert_no_secret(done)


def test_the_site_hides_what_the_first_release_stored(desk):
    stored = (path.read_text() for path in sorted((FIXTURES / "results/searches").iterdir()))
    text = next(each for each in stored if "KeyError: 'weights'" in each)
    # That release hid the first word of a value of --password, and left the rest.
    command = f"python bench.py --password *** madeup sesame' {shlex.join(WORDS)} --max_tokens 512"
    text = text.replace("python bench.py", json.dumps(command)[1:-1])
    text = text.replace('"signature": "KeyError: \'weights\'"', '"signature": "KeyError: madeup-N-sesame"')
    (desk / "results/searches").mkdir(parents=True)
    (desk / "results/searches/old.search").write_text(text.replace("'weights'", "madeup-0-sesame"))
    done = trainbisect("publish")
    (page,) = (desk / "site/searches").iterdir()
    assert "--wandb_api_key ***" in page.read_text()
    assert "--max_tokens 512" in page.read_text()
    assert_no_secret(done, folders=[desk / "site"])
