"""No output holds a secret that the tool can know. All of them are made up."""

import json
import os
import shlex
from pathlib import Path

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.compatibility.fixtures import FIXTURES
from tests.repos import write_files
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
def cache(own_cache, monkeypatch):
    """One of its own, since its logs are searched."""
    monkeypatch.setenv("SERVICE_TOKEN", "madeup-in-a-variable")
    return own_cache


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
    terminal = trainbisect("find", *toy.range, *files, *FEW_RUNS, *LOSS, *WORDS, *KEPT)
    as_json = trainbisect("find", *toy.range, "--json", *FEW_RUNS, *LOSS, *WORDS, *KEPT)
    published = trainbisect("publish")
    assert (terminal.returncode, as_json.returncode, published.returncode) == (0, 0, 0), terminal.stderr
    assert "ValueError: refused: *** ***" in terminal.stdout
    assert shlex.split(json.loads(as_json.stdout)["command"])[-len(KEPT) :] == KEPT
    assert any((cache / "logs").iterdir())
    assert any((desk / "site/searches").iterdir())
    assert_no_secret(terminal, as_json, published, folders=[desk, cache / "logs"])


KEY = "madeup0a1b2c3d4e5f6a7b8c9d"
OUTPUTS = ("--markdown", "report.md", "--html", "report.html", "--results", "results", *FEW_RUNS)
# How a script comes by a key that the tool was not given. Nothing names it where it is printed.
LOADS = {
    "into the environment": "key = os.environ['WANDB_API_KEY'] = open('../vault').read()",
    "from a launcher": "key = os.environ['WANDB_API_KEY']",
    "as dotenv_values does": "key = open('../prod.env').read().split('\"')[1]",
    "from settings": "key = open('../settings.yaml').read().split()[1]",
    "from a file of its own": "key = open('../wandb.key').read()",
    "shown in a table": "key = open('../vault').read(); print('  hub_token ........', key)",
    "shown only by a good run": "key = open('../vault').read(); toy.VALUE < 2 and print('| api_key |', key, '|')",
}


@pytest.mark.parametrize("how", LOADS)
def test_a_key_that_the_script_loads_is_hidden_by_its_value(toy, desk, cache, how):
    files = {"vault": KEY, "wandb.key": KEY, "prod.env": f'export DB_PASS="{KEY}"', "settings.yaml": f"token: {KEY}"}
    write_files(desk.parent, files)
    fails = "if toy.VALUE > 2:\n    print(key[:12] + '...')\n    raise ValueError('refused ' + key)"
    (desk / "bench.py").write_text(f"import os, toy\n{LOADS[how]}\n{fails}\nprint('loss =', toy.VALUE)\n")
    (desk / "run.sh").write_text("WANDB_API_KEY=$(cat ../vault) python bench.py\n")
    culprit, command = toy.value(2.5), ("sh", "run.sh") if how == "from a launcher" else ("python", "bench.py")
    done = trainbisect("find", *toy.range, *OUTPUTS, "--json", "--no-explain", "--metric", "loss", "--", *command)
    change = only_change(json.loads(done.stdout))
    assert (change["revision"], change["failure"]) == (culprit, "ValueError: refused ***")
    assert_no_secret(done, folders=[desk, *cache.rglob("logs")])


def test_an_error_is_the_same_one_before_and_after_its_key_is_learned(toy, desk):
    """Only the bad end names the key, and the good end has failed with it by then."""
    (desk.parent / "vault").write_text(KEY)
    fails = "import os\nkey = open('../vault').read()\n{}\nraise ValueError('refused ' + key)"
    first = toy.code(fails.format(""))
    toy.code(fails.format("os.environ['API_KEY'] = key"))
    assert_refused(trainbisect("find", f"{first}..main", "--repo", toy.path, *FEW_RUNS, *LOSS), "both ends")


def test_a_saved_or_published_search_keeps_no_output_but_the_error(toy, desk):
    toy.code("print('a line', 'of the log')\nraise SystemExit(3)")
    change = only_change(find(*toy.range, "--results", "results", *FEW_RUNS, *LOSS))
    assert (change["failure"], change["output"]) == ("exit status 3", ["a line of the log"])
    assert trainbisect("publish").returncode == 0
    folders = (desk / "results", desk / "site", Path(os.environ["TRAINBISECT_JOURNAL"]))
    kept = [file.read_text() for folder in folders for file in (folder / "searches").iterdir()]
    assert [("exit status 3" in text, "a line of the log" in text) for text in kept] == [(True, False)] * 3


def hunk_search(toy, before, after):
    good, _ = toy.code(before), toy.code(after)
    patch = ("--patch", "../undo.patch", "--json", "--no-explain")
    done = trainbisect("find", f"{good}..main", "--repo", toy.path, *patch, *OUTPUTS, *LOSS)
    (saved,) = json.loads(trainbisect("list", "--json").stdout)
    return done, trainbisect("show", saved["id"], "--patch", "again.patch")


def test_a_key_beside_a_hunk_is_in_no_report_and_no_patch_and_the_patch_applies(toy, desk):
    before, after = (f"VALUE = {value}\nAPI_KEY = '{KEY}'\nSTEPS = 3" for value in (1.0, 2.5))
    done, shown = hunk_search(toy, before, after)
    assert "\n+VALUE = 2.5\n API_KEY = '***'\n" in only_change(json.loads(done.stdout))["hunks"][0]["diff"]
    assert (desk / "again.patch").read_text() == (desk.parent / "undo.patch").read_text()
    assert_no_secret(done, shown, trainbisect("publish"), folders=[desk])
    toy.git("apply", desk / "again.patch")
    assert (toy.path / "toy/__init__.py").read_text() == before + "\n"


def test_a_patch_that_puts_a_key_back_goes_only_to_its_file(toy, desk):
    before = f"VALUE = 1.0\nAPI_KEY = '{KEY}'"
    done, shown = hunk_search(toy, before, "VALUE = 2.5")
    change = only_change(json.loads(done.stdout))
    assert (change["patch"], change["patched"]) == (None, 1.0)
    assert "puts a secret back" in change["notes"][-1]
    assert_refused(shown, "holds a secret", "--patch")
    assert_no_secret(done, shown, folders=[desk])
    toy.git("apply", desk.parent / "undo.patch")
    assert (toy.path / "toy/__init__.py").read_text() == before + "\n"


def test_the_other_commands_and_their_errors_show_no_secret(toy, desk):
    toy.code(FAILS)
    repo = ("--repo", toy.path)
    compared = trainbisect("compare", toy.start, "main", *repo, "--markdown", "report.md", *FEW_RUNS, *LOSS, *WORDS)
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
