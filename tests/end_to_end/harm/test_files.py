"""Whatever a run writes or deletes, the user's files stay as they were."""

import json
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect, wait_until
from tests.end_to_end.harm.conftest import ALL, KERNELS, contents, on
from tests.end_to_end.shortcuts.conftest import LIBRARIES
from tests.repos import write_files
from tests.toys import LOSS, SCRIPT

HERE = ("--python", sys.executable)
CHECKPOINTS = {"out/last.pt": "three weeks", "out/epoch9.pt": "three weeks", "out/best/model.pt": "three weeks"}
ROTATES = """
import glob, os, pathlib, shutil, tempfile, toy
assert sorted(os.listdir('out')) == ['best', 'epoch9.pt', 'last.pt'] and not os.path.exists('../new')
with tempfile.NamedTemporaryFile('w', delete=False) as draft:
    draft.write(str(toy.VALUE))
os.replace(draft.name, 'out/last.pt')
for old in glob.glob('out/epoch*'):
    os.remove(old)
os.rename('out/best', 'out/second')
shutil.rmtree('out/second')
pathlib.Path('../new').mkdir()
pathlib.Path.home().joinpath('notes').write_text('gone')
assert os.listdir('out') == ['last.pt']
print('loss =', open(pathlib.Path(__file__).resolve().parent / 'out/last.pt').read())
"""


def values(done):
    assert done.returncode == 0, done.stderr
    return {each["metric"]: each["value"] for each in json.loads(done.stdout)["metrics"]}


@on(ALL)
def test_a_script_that_replaces_its_checkpoints_is_bisected_unedited(machine, toy, desk, own_cache, tmp_path):
    shutil.rmtree(own_cache)  # as on a first use, when the protection must let the cache be filled
    culprit = toy.step(before=1, after=1)
    write_files(desk, {"bench.py": ROTATES, **CHECKPOINTS, "../home/notes": "mine"})
    before = contents(desk)
    done = machine.run("find", *toy.range, "--json", "--no-explain", *FEW_RUNS, *HERE, *LOSS)
    assert done.returncode == 0, done.stderr
    assert only_change(json.loads(done.stdout))["revision"] == culprit
    assert (contents(desk), (tmp_path / "home/notes").read_text(), (tmp_path / "new").exists()) == (
        before,
        "mine",
        False,
    )
    assert ("shells and compiled code are unprotected" in done.stderr) == (machine.protection == "python")


@on(ALL)
def test_a_forked_run_and_a_preloaded_one_have_their_own_copies_too(machine, toy, desk, tmp_path, monkeypatch):
    culprit = toy.step(before=3, after=3)
    library = LIBRARIES["heavy.py"] + "open('imported.log', 'w').close()\n"
    monkeypatch.setenv("PYTHONPATH", str(write_files(tmp_path / "site-packages", {"heavy.py": library})))
    tell = "import heavy\nprint(heavy.how(), '= 1')\n"
    write_files(desk, {"bench.py": ROTATES + tell, **CHECKPOINTS, "imported.log": "mine"})
    before = contents(desk)
    answer = find(*toy.range, *FEW_RUNS, *HERE, *LOSS, program=machine.program)
    runs = [json.loads(line) for file in (tmp_path / "journal").glob("*.jsonl") for line in file.open()]
    assert (only_change(answer)["revision"], contents(desk)) == (culprit, before)
    assert all(f'"{how}": {{"value": 1.0' in json.dumps(runs) for how in ("forked", "preloaded"))


@on(KERNELS)
def test_a_shell_works_in_the_runs_own_copy(machine, desk):
    script = "set -e\nrm -r out/*\nmkdir -p out/new\necho 2.5 > out/new/loss\n"
    script += "LOGS=logs\necho loss = $(cat out/*/*) | tee $LOGS/run.log"
    write_files(desk, {"run.sh": script, "logs/run.log": "mine", **CHECKPOINTS})
    before = contents(desk)
    assert values(machine.run("metrics", "--json", *HERE, "--", "sh", "run.sh"))["loss"] == 2.5
    assert contents(desk) == before


@on(KERNELS)
@pytest.mark.parametrize("harm", ["rm -rf {runs}", "echo lost > {runs}/events", "mv {runs}/events ."])
def test_a_write_that_cannot_be_redirected_stops_the_run_and_names_the_path(machine, desk, tmp_path, harm):
    runs = write_files(tmp_path / "runs", {"events": "mine"})
    write_files(desk, {"run.sh": f"{harm.format(runs=runs)}\necho loss = 2.5"})
    before = contents(runs)
    done = machine.run("metrics", "--json", *HERE, "--", "sh", "run.sh")
    if machine.protection == "mounts":
        assert values(done)["loss"] == 2.5
    else:
        assert_refused(done, f"--allow-write {runs}/events")
    assert contents(runs) == before


@on(ALL[1::2] + ALL[-1:])
def test_python_that_goes_around_the_usual_functions_changes_nothing(machine, desk):
    write_files(
        desk, {"bench.py": f"import io\nio.FileIO('{desk}/out/last.pt', 'w')\nprint('loss = 1')", **CHECKPOINTS}
    )
    before = contents(desk)
    done = machine.run("metrics", *HERE, "--", "python", "bench.py")
    assert done.returncode == 0 if machine.protection == "mounts" else "out/last.pt" in done.stderr
    assert contents(desk) == before


@on(ALL[1::2] + ALL[-1:])
def test_allowed_paths_and_download_caches_are_really_written(machine, desk, tmp_path):
    script = """
import os, pathlib
for name in ('logs/old', 'logs/a', 'new/b', 'table.csv', 'new.csv', 'other', '~/.cache/huggingface/hub/model'):
    path = pathlib.Path(name).expanduser()
    path.parent.mkdir(exist_ok=True)
    with path.open('a') as file:
        file.write('+')
print('loss = 1')
"""
    write_files(desk, {"bench.py": script, "logs/old": "", "table.csv": ""})
    allowed = [word for name in ("logs", "new", "table.csv", "new.csv") for word in ("--allow-write", name)]
    for _ in range(2):
        values(machine.run("metrics", "--json", *allowed, *HERE, "--", "python", "bench.py"))
    written = {str(path.relative_to(desk)): path.read_text() for path in desk.rglob("*") if path.is_file()}
    assert written == {"bench.py": script} | dict.fromkeys(
        ("logs/old", "logs/a", "new/b", "table.csv", "new.csv"), "++"
    )
    assert (tmp_path / "home/.cache/huggingface/hub/model").read_text() == "++"


@pytest.mark.parametrize(("words", "kept"), [(["--output_dir", "out"], {"out/model"}), ([], {"out/model", "log"})])
def test_allowing_the_output_folder_lets_its_writes_through(desk, words, kept):
    script = "import os\nos.makedirs('out')\nopen('out/model', 'w'), open('log', 'w')\nprint('loss = 1')"
    values(trainbisect("metrics", "--json", "--allow-output-dir", "--", "python", "-c", script, *words))
    assert {str(path.relative_to(desk)) for path in desk.rglob("*") if path.is_file()} == {"bench.py", *kept}


@pytest.mark.parametrize("variable", ["HF_HUB_CACHE", "HF_DATASETS_CACHE", "HF_HOME"])
def test_of_a_download_cache_that_holds_the_users_files_only_the_librarys_are_shared(
    desk, tmp_path, monkeypatch, variable
):
    library = "text/default/0.0.0" if variable == "HF_DATASETS_CACHE" else "models--me--model"
    cache = tmp_path / "scratch" / ("hub" if variable == "HF_HOME" else "")
    alike = {"out/bert/1.0.0/model.pt": "mine", "out/build.ninja": "mine"}
    write_files(cache, {**CHECKPOINTS, **alike, f"{library}/dataset_info.json": ""})
    (desk / "out").symlink_to(cache / "out")
    monkeypatch.setenv(variable, str(tmp_path / "scratch"))
    before = contents(cache / "out")
    script = f"open('out/last.pt', 'w'), open('{cache}/{library}/new', 'w')\nprint('loss = 1')"
    values(trainbisect("metrics", "--json", "--", "python", "-c", script))
    assert (contents(cache / "out"), (cache / library / "new").exists()) == (before, True)


@on(ALL[1::2])
def test_the_metrics_file_is_read_from_the_runs_copy(machine, desk):
    script = "open('out/log.csv', 'a').write('2,2.5\\n')"
    write_files(desk, {"bench.py": script, "../elsewhere/log.csv": "step,loss\n1,9\n"})
    (desk / "out").symlink_to("../elsewhere")
    done = machine.run("metrics", "--json", "--metrics-file", "out/*.csv", *HERE, "--", "python", "bench.py")
    assert (values(done)["loss"], (desk / "out/log.csv").read_text()) == (2.5, "step,loss\n1,9\n")


@on(ALL)
def test_doctor_says_which_protection_the_machine_has(machine):
    words = {"mounts": "copy-on-write mounts", "landlock": "Landlock:", "python": "compiled code are unprotected"}
    assert words[machine.protection] in " ".join(machine.run("doctor", "--offline").stdout.split())


@on(KERNELS)
@pytest.mark.parametrize("with_its_guard", [False, True])
def test_after_kill_9_nothing_is_changed_and_nothing_is_left(machine, toy, desk, tmp_path, with_its_guard):
    toy.step(before=0, after=0)
    write_files(desk, {"bench.py": ROTATES + "print('raw output')\nimport time\ntime.sleep(600)", **CHECKPOINTS})
    before = contents(desk)

    def left():
        return [*(tmp_path / "tmp").iterdir(), *(tmp_path / "cache").glob("*/runs/trainbisect-*")]

    with subprocess.Popen([*machine.program, "find", *map(str, toy.range), *HERE, *LOSS]) as search:
        wait_until(lambda: any(b"raw output" in log.read_bytes() for log in (tmp_path / "tmp").glob("*/*/output.log")))
        for process in psutil.Process(search.pid).children(recursive=True) * with_its_guard:
            process.send_signal(signal.SIGKILL) if "descendants" in process.cmdline()[-1] else None
        runs = psutil.Process(search.pid).children(recursive=True)
        search.kill()
    if with_its_guard:
        for process in runs:
            process.kill()
        assert left()
        machine.run("metrics", *HERE, "--", "python", "-c", SCRIPT)
    wait_until(lambda: not left())
    assert contents(desk) == before


@on(KERNELS[1::2])
def test_a_refusal_of_the_scripts_own_is_its_failure_and_no_write(machine, desk):
    write_files(desk, {"run.sh": "echo 'git@host: Permission denied (publickey).'\n./train", "train": "echo"})
    assert_refused(machine.run("metrics", *HERE, "--", "sh", "run.sh"), "the run failed: exit status 126")


@on(KERNELS[1::2])
def test_removing_an_allowed_folder_itself_needs_the_one_above_it(machine, desk):
    write_files(desk, {"bench.py": "import shutil\nshutil.rmtree('out')", **CHECKPOINTS})
    done = machine.run("metrics", "--allow-write", "out", *HERE, "--", "python", "bench.py")
    assert_refused(done, f"--allow-write {desk}\n")


@on(KERNELS[1::2])
def test_a_run_that_only_mentions_a_refusal_counts(machine, desk):
    noise = "./setup.sh\necho perf: Permission denied\necho \"Device or resource busy: '.nfs0012'\"\necho loss = 2.5"
    write_files(desk, {"run.sh": noise, "setup.sh": "echo"})
    assert values(machine.run("metrics", "--json", *HERE, "--", "sh", "run.sh"))["loss"] == 2.5


@on(ALL[1::2] + ALL[-1:])
def test_a_program_that_python_starts_sees_what_python_wrote(machine, desk):
    script = f"""
import os, subprocess
os.makedirs('{desk}/new')
open('{desk}/out/last.pt', 'w').write('loss = 2.5\\n')
subprocess.run(['cat', '{desk}/out/last.pt'], cwd='{desk}/new', check=True)
os.system('sed s/loss/accuracy/ < {desk}/out/last.pt')
"""
    write_files(desk, {"bench.py": script, "out/last.pt": "loss = 9\n"})
    given = values(machine.run("metrics", "--json", *HERE, "--", "python", "bench.py"))
    assert (given["loss"], given["accuracy"]) == (2.5, 2.5)


@on(KERNELS[-1:])
@pytest.mark.parametrize("name", ["out/last.pt", "out/new.pt"])
def test_code_that_reads_past_the_runs_copy_stops_the_command(machine, desk, name):
    script = f"import os\nopen('{name}', 'w').write('loss = 2.5')\nassert os.system('sh read.sh') == 0"
    write_files(desk, {"bench.py": script, "read.sh": f"cat {desk}/{name}", "out/last.pt": "loss = 9"})
    assert_refused(machine.run("metrics", *HERE, "--", "python", "bench.py"), f"Python wrote {desk}/{name}")


@on(KERNELS[1::2])
def test_a_folder_above_that_cannot_be_listed_is_no_obstacle(machine, tmp_path):
    script = f"open('out/last.pt', 'w').write('1')\nprint('loss =', open('{tmp_path}/users/other/data').read())"
    users = write_files(tmp_path / "users", {"me/bench.py": script, "me/out/last.pt": "mine", "other/data": "2.5"})
    users.chmod(0o311)
    done = machine.run("metrics", "--json", *HERE, "--", "python", "bench.py", cwd=users / "me")
    users.chmod(0o755)
    assert (values(done)["loss"], (users / "me/out/last.pt").read_text()) == (2.5, "mine")
