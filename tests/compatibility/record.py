"""Writes the fixtures in released/. Run it with the released trainbisect installed, and never with a later one:

RELEASED/.venv/bin/python -m tests.compatibility.record TRANSFORMERS_CLONE
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import trainbisect as package
from tests.command_line import find, trainbisect
from tests.compatibility import scenarios
from tests.compatibility.fixtures import FIXTURES
from tests.toys import LOSS, SCRIPT

UPSTREAM = "https://github.com/huggingface/transformers"
SCALING = ("--bench", "mlm", "--device", "xla-cpu", "--precision", "fp16")


def save(name, data):
    (FIXTURES / name).write_text(json.dumps(data, indent=1, ensure_ascii=False) + "\n")


def record_toy(folder):
    scenarios.project(folder / "toy")
    (folder / "desk").mkdir()
    (folder / "desk/bench.py").write_text(SCRIPT)
    os.chdir(folder / "desk")
    answers = {}
    for number, name in enumerate(scenarios.SCENARIOS):
        os.environ["TRAINBISECT_JOURNAL"] = str(folder / f"journal-{number}")
        answers[name] = scenarios.answer(name)
    save("answers.json", answers)

    # One journal with runs of one worker, of two, of two that share a core, and of a crash.
    os.environ["TRAINBISECT_JOURNAL"] = str(folder / "journal")
    keep = ("--results", FIXTURES / "results", "--fresh", *scenarios.REPO)
    printed = [find("start..worse", *keep, "--hunks", *LOSS), find("worse..crashing", *keep, *LOSS)]
    printed.append(find("unchanged..worse", *keep, "--jobs", 2 * os.cpu_count(), *LOSS))
    (journal,) = (folder / "journal").iterdir()
    shutil.copy(journal, FIXTURES / "journal.jsonl")
    return printed


def record_transformers(folder, clone):
    """The commit that lost loss scaling and its parent, swept and then searched."""
    # Git fetches from the clone, and the fixtures name upstream.
    redirect = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{clone}.insteadOf", "GIT_CONFIG_VALUE_0": UPSTREAM}
    os.environ.update(redirect)
    keep = ("--repo", UPSTREAM, "--results", FIXTURES / "results", *SCALING)
    assert trainbisect("run", "bcc069ddb^..bcc069ddb", *keep).returncode == 0
    printed = find("bcc069ddb~2..bcc069ddb", *keep, "--metric", "loss_scale", "--hunks")
    assert trainbisect("publish", "--results", FIXTURES / "results", "--output", folder / "site").returncode == 0
    save("site.json", json.loads((folder / "site/data/results.json").read_text()))
    return printed


def record_asv_benchmarks(folder):
    suite, listing = Path(package.__file__).parents[2] / "benchmarks/suite", folder / "benchmarks.json"
    subprocess.run([sys.executable, "-m", "asv.benchmark", "discover", suite, listing], check=True)
    kept = ("version", "param_names", "params", "unit")
    lines = (
        f' "{each["name"]}": {json.dumps({key: each[key] for key in kept})}' for each in json.loads(listing.read_text())
    )
    (FIXTURES / "asv_benchmarks.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    shutil.rmtree(FIXTURES / "results", ignore_errors=True)
    os.environ["TRAINBISECT_MACHINE"] = "example"
    save("flags.json", scenarios.flags())
    with tempfile.TemporaryDirectory() as name:
        record_asv_benchmarks(Path(name))
        cache = os.environ.pop("TRAINBISECT_CACHE", "")
        os.environ["TRAINBISECT_CACHE"] = f"{name}/cache"
        of_toy = record_toy(Path(name))
        os.environ["TRAINBISECT_CACHE"] = cache
        save("searches.json", [*of_toy, record_transformers(Path(name), Path(sys.argv[1]).absolute())])
    (FIXTURES / "results/.writing.lock").unlink(missing_ok=True)
