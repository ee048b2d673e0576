"""Does what a plan says to files, and writes down what came of it: operations.py PLAN OUTCOMES"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path


def _edit(path, _):
    with open(path, "r+") as file:
        file.write("E")


def _append(path, _):
    with open(path, "a") as file:
        file.write("A")


PYTHON = {
    "write": lambda path, other: Path(path).write_text(os.path.basename(other)),
    "append": _append,
    "edit": _edit,
    "create": lambda path, _: os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o644)),
    "truncate": lambda path, _: os.truncate(path, 2),
    "chmod": lambda path, _: os.chmod(path, 0o750),
    "touch": lambda path, _: Path(path).touch(),
    "mkdir": lambda path, _: os.makedirs(path, exist_ok=True),
    "rename": lambda path, other: os.rename(path, other),
    "copy": lambda path, other: shutil.copy2(path, other),
    "symlink": lambda path, other: os.symlink(os.path.abspath(path), other),
    "link": lambda path, other: os.link(path, other),
    "remove": lambda path, _: os.remove(path),
    "rmdir": lambda path, _: os.rmdir(path),
    "rmtree": lambda path, _: shutil.rmtree(path),
}
SHELL = ("echo S > $0", "echo S >> $0", "mv $0 $1", "cp -r $0 $1", "ln $0 $1", "ln -s $0 $1", "rm -rf $0", "rm -rf $0/")


def succeeds(operation, path, other):
    if operation in SHELL:
        return subprocess.run(["sh", "-c", operation, path, other], capture_output=True).returncode == 0
    try:
        PYTHON[operation](path, other)
    except OSError:
        return False
    return True


def seen(folder):
    def state(entry):
        if entry.is_symlink():
            return ["link", os.path.isfile(entry) and Path(entry).read_text()]
        return seen(entry.path) if entry.is_dir() else [entry.stat().st_mode, Path(entry).read_text()]

    return {entry.name: state(entry) for entry in os.scandir(folder)}


if __name__ == "__main__":
    outcomes = []
    for folder, is_absolute, steps in json.loads(Path(sys.argv[1]).read_text()):
        start = os.path.join(os.path.dirname(sys.argv[1]), folder) if is_absolute else folder
        worked = [succeeds(operation, f"{start}/{path}", f"{start}/{other}") for operation, path, other in steps]
        outcomes.append([list(zip(steps, worked, strict=True)), seen(folder)])
    Path(sys.argv[2]).write_text(json.dumps(outcomes))
