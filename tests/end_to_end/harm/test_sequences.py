"""Seeded sequences of writes, renames, links and deletions."""

import json
import random
import subprocess
import sys

from tests.end_to_end.harm import operations
from tests.end_to_end.harm.conftest import ALL, KERNELS, contents, on
from tests.repos import write_files

FILES = {name: f"mine: {name}" for name in ("a", "b", "out/a", "out/b", "out/deep/a", "data/a")}
PATHS = [
    *FILES,
    "out",
    "out/deep",
    "data",
    "new",
    "new/a",
    "out/new",
    "empty",
    "latest",
    "latest/a",
    "best",
    "out/../a",
]


def prepared(folder, kinds, sequences):
    draw = random.Random("sequences")
    plan = []
    for number in range(sequences):
        case = write_files(folder / f"case{number}", FILES)
        (case / "empty").mkdir()
        (case / "latest").symlink_to("out/deep")
        (case / "best").symlink_to(case / "out/b")
        steps = [(draw.choice(kinds), *draw.sample(PATHS, 2)) for _ in range(draw.randint(1, 20))]
        plan.append((case.name, number % 2, steps))
    return write_files(folder, {"plan.json": json.dumps(plan)}) / "plan.json"


def outcomes_on(machine, plan, may_be_stopped=False):
    before, outcomes = contents(plan.parent), machine.home / "outcomes.json"
    command = ("python", operations.__file__, plan, outcomes)
    done = machine.run("metrics", "--python", sys.executable, "--allow-write", outcomes, "--", *command)
    assert done.returncode == 0 or (may_be_stopped and "error: Python wrote" in done.stderr), done.stderr
    assert contents(plan.parent) == before
    return json.loads(outcomes.read_text())


@on(ALL)
def test_python_sees_what_it_would_without_protection_and_changes_nothing(machine, desk, tmp_path):
    kinds, real = sorted(operations.PYTHON), tmp_path / "real"
    words = [sys.executable, operations.__file__, prepared(real, kinds, 150), tmp_path / "real.json"]
    subprocess.run(words, cwd=real, check=True)
    expected = json.loads((tmp_path / "real.json").read_text())
    outcomes = outcomes_on(machine, prepared(desk, kinds, 150))
    differing = [f"{got}\n{right}" for got, right in zip(outcomes, expected, strict=True) if got != right]
    assert not differing, min(differing, key=len)


@on(KERNELS)
def test_shell_commands_among_pythons_change_nothing(machine, desk):
    plan = prepared(desk, [*sorted(operations.PYTHON), *operations.SHELL * 2], 40)
    # Without mounts, some of these shells reach an original that Python has replaced, which the command must refuse.
    outcomes = outcomes_on(machine, plan, may_be_stopped=machine.protection != "mounts")
    worked = {step[0] for steps, _ in outcomes for step, has_worked in steps if has_worked}
    assert worked >= set(operations.SHELL)
