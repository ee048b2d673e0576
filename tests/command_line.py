"""Runs the real command line."""

import json
import os
import subprocess
import sys
import time

import psutil

from tests.forked_command import SERVERS

PROGRAM = (sys.executable, "-m", "trainbisect")
# For a test of something else, whose runs are slow: three runs then prove an exact change, in place of seven.
FEW_RUNS = ("--confidence", "0.8")
TIME_TO_EXPLAIN = ("--explain-seconds", "900")  # so that no test depends on how long its search took


def trainbisect(*arguments, cwd=None, variables=None, program=PROGRAM):
    arguments, variables = list(map(str, arguments)), os.environ | (variables or {})
    if tuple(program) == PROGRAM and SERVERS.can_run(arguments, variables):
        done = SERVERS.run(arguments, cwd, variables)
    else:
        done = subprocess.run([*program, *arguments], cwd=cwd, env=variables, capture_output=True, text=True)
    assert "fault in trainbisect" not in done.stderr, done.stderr
    return done


def find(*arguments, status=0, explained=False, **options):
    """An explanation takes runs of its own, so only the tests that read it ask for one."""
    done = trainbisect("find", "--json", *(TIME_TO_EXPLAIN if explained else ["--no-explain"]), *arguments, **options)
    assert done.returncode == status, done.stderr + done.stdout
    return json.loads(done.stdout)


def only_change(answer):
    (change,) = answer["changes"]
    return change


def assert_refused(done, *words, status=2):
    """A short error with its cause and a next step."""
    assert done.returncode == status, done.stderr + done.stdout
    message = done.stderr[done.stderr.index("error: ") :]
    assert "\n  try: " in message
    assert "\nTraceback" not in message
    assert len(message.splitlines()) <= 12
    for word in words:
        assert word in message, message


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
