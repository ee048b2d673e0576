"""The functions, on real repositories."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import trainbisect
from tests import command_line
from tests.end_to_end.explain.conftest import MODEL
from tests.end_to_end.explain.conftest import SCRIPT as TRAINING
from tests.end_to_end.loops.environments import TORCH_ALONE, TORCH_ALONE_DAY
from tests.repos import CHECKOUT, Repo
from tests.toys import SCRIPT

EXAMPLE = re.search(r"```python\n(.*?)```", (CHECKOUT / "docs/reference.md").read_text(), re.DOTALL)[1]
FEW_RUNS = {"command": ["python", "bench.py"], "metrics": "loss", "confidence": 0.8}


def process_state():
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD)]
    return os.getcwd(), dict(os.environ), handlers, list(sys.argv), sys.stdout, sys.excepthook


def in_a_thread(function, *arguments, **keywords):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *arguments, **keywords).result()


@pytest.mark.parametrize("execute", [exec, lambda *code: in_a_thread(exec, *code)], ids=["main thread", "other thread"])
def test_the_example_names_the_culprit_in_silence_and_leaves_the_process_as_it_was(toy, monkeypatch, capfd, execute):
    toy.commit("Add the script", {"train.py": SCRIPT})
    toy.git("tag", "v1.0")
    culprit = toy.step(before=1, after=0)
    monkeypatch.chdir(toy.path)
    capfd.readouterr()
    before, names = process_state(), {}
    execute(EXAMPLE, names)
    result = names["result"]
    assert (result.verdict, result.changes[0].revision) == ("found", culprit)
    assert (process_state(), capfd.readouterr(), toy.git("status", "--porcelain")) == (before, ("", ""), "")
    assert json.loads(command_line.trainbisect("show", result.id, "--json").stdout) == result.to_json()
    assert culprit[:9] in result._repr_html_()


def test_a_comparison_hides_its_secrets_and_lets_go_of_the_cache(toy, desk, monkeypatch, capfd):
    monkeypatch.setenv("TRAINBISECT_CACHE", str(desk.parent / "cache"))
    toy.code("import sys\nraise ValueError('refused ' + sys.argv[-1])")
    keywords = FEW_RUNS | {"command": ["python", "bench.py", "--db_password", "madeup-sesame"]}
    result = trainbisect.compare(toy.start, "main", repo=toy.path, progress=True, **keywords)
    assert (result.verdict, result.metrics[0].failure) == ("regression", "ValueError: refused ***")
    out, err = capfd.readouterr()
    assert (out, "refused ***" in err) == ("", True)
    folders = (Path(os.environ["TRAINBISECT_JOURNAL"]), desk.parent / "cache/trainbisect/logs")
    stored = [path.read_text() for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert "sesame" not in "".join([*stored, err, repr(result), result.to_markdown()])
    assert command_line.trainbisect("clean").returncode == 0


@pytest.mark.slow
def test_calls_from_two_threads_both_finish_and_a_failed_save_is_only_logged(toy, desk, caplog):
    culprit = toy.step(before=0, after=0)
    (Path(os.environ["TRAINBISECT_JOURNAL"]) / "searches").write_text("in the way")
    keywords = FEW_RUNS | {"repo": toy.path}
    with ThreadPoolExecutor(2) as pool:
        search = pool.submit(trainbisect.find, toy.range[0], hunks=True, results="results", save=False, **keywords)
        gate = pool.submit(trainbisect.compare, toy.start, "main", find=True, **keywords)
    assert (search.result().id, search.result().changes[0].hunks[0].path) == (None, "toy/__init__.py")
    assert (gate.result().id, gate.result().find.changes[0].revision) == (None, culprit)
    assert caplog.text.count("this was not saved") == len(list(desk.glob("results/searches/*"))) == 1


def test_a_sweep_stores_its_results_and_names_the_step(toy, desk):
    (desk / "trainbisect.toml").write_text(
        '[benchmarks.fit]\ncommand = "python bench.py {n}"\nparams.n = [1, 2]\nmetrics = "loss"'
    )
    culprit = toy.step(before=1, after=0)
    keywords = {"repo": toy.path, "bench": "fit", "params": {"n": [2]}, "min_effect": "30%", "confidence": 0.8}
    result = in_a_thread(trainbisect.run, toy.range[0], find=True, **keywords)
    assert [(task.params, task.status) for task in result.tasks] == [({"n": "2"}, "measured")] * 3
    assert [change.revision for search in result.searches for change in search.changes] == [culprit]
    assert "1 new regression" in result._repr_html_()
    assert len(list(desk.glob("results/searches/*"))) == 1


def test_what_the_machine_refuses_is_a_setup_error_and_the_next_call_still_runs(toy, desk, monkeypatch):
    with pytest.raises(trainbisect.SetupError, match="nowhere"):
        trainbisect.find("nowhere..main", repo=toy.path, **FEW_RUNS)
    monkeypatch.setenv("TRAINBISECT_CACHE", str(desk / "bench.py/cache"))
    with pytest.raises(trainbisect.SetupError, match="Not a directory"):
        trainbisect.find(toy.range[0], repo=toy.path, **FEW_RUNS)


@pytest.mark.slow
def test_a_cluster_is_used_twice_in_one_process_and_off_the_main_thread(toy):
    pytest.importorskip("ray")
    culprit = toy.step(before=1, after=1)
    # In a process of its own, since Ray keeps state that other tests would meet.
    script = f"""
import trainbisect
from tests.end_to_end.python.test_calls import FEW_RUNS, in_a_thread, process_state
before, keywords = process_state(), dict(FEW_RUNS, repo={str(toy.path)!r}, ray="local", fresh=True)
print(in_a_thread(trainbisect.find, {toy.range[0]!r}, **keywords).changes[0].revision)
print(trainbisect.find({toy.range[0]!r}, **keywords).changes[0].revision)
assert process_state() == before, [each for each, was in zip(process_state(), before) if each != was]
"""
    code = f"import sys; sys.path.append({str(CHECKOUT)!r})\n{script}"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, [culprit, culprit]), done.stderr


@pytest.mark.slow
@pytest.mark.torch
def test_an_explanation_says_what_differs(tmp_path, monkeypatch):
    repo = Repo(tmp_path / "toy", TORCH_ALONE_DAY)
    for code in (MODEL, MODEL.replace("enabled=False", "enabled=True")):
        repo.commit("Change the model", {"toy/__init__.py": code})
    (desk := tmp_path / "desk").mkdir()
    (desk / "train.py").write_text(TRAINING)
    monkeypatch.chdir(desk)
    needs = list(TORCH_ALONE)
    result = trainbisect.explain("main~1", "main", repo=repo.path, command=["python", "train.py"], requirements=needs)
    assert "autocast" in [each.aspect for each in result.differences]
    assert "<table>" in result._repr_html_()
