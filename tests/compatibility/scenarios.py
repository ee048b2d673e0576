"""Calls of the command line whose answers must stay as they were released. record.py stored those answers."""

import json
import re

import click

from tests.command_line import trainbisect
from tests.toys import LOSS, Toy
from trainbisect.cli.main import trainbisect as root

# These follow the machine, the clock or the temporary folder. Only their presence is pinned.
_VARYING = {"seconds", "machine", "environments", "python_version", "key"}


def project(path):
    """A history with a tag at each kind of change. Its hashes are the same everywhere."""
    toy = Toy(path)
    toy.tag("start")
    toy.filler(4)
    toy.tag("unchanged")
    toy.step(2.5, before=3, after=5)
    toy.tag("worse")
    toy.code("raise KeyError('weights')", "Break the import")
    toy.tag("crashing")
    toy.value(2.5, "Mend the import")
    toy.filler(2)
    toy.tag("mended")
    toy.git("checkout", "--quiet", "worse~2")
    return toy


REPO = ("--repo", "../toy")
SCENARIOS = {
    "find: found": ("find", "start..worse", *REPO, "--json", "--hunks", *LOSS),
    "find: no change": ("find", "start..unchanged", *REPO, "--json", *LOSS),
    "find: a crash": ("find", "worse..crashing", *REPO, "--json", *LOSS),
    "find: a fix": ("find", "crashing..mended", *REPO, "--json", *LOSS),
    "find: out of runs": ("find", "start..worse", *REPO, "--json", "--fresh", "--max-measurements", "4", *LOSS),
    "find: every option": (
        *("find", "start..worse", *REPO, "--json", "--cold", "--timeout", "60", "--jobs", "1", "--allow-trackers"),
        *("--allow-output-dir", "--higher-is-better", "--confidence", "0.9", "--min-effect", "2%", *LOSS),
    ),
    "find: no range": ("find", "start", *REPO, *LOSS),
    "compare: no regression": ("compare", "start", "unchanged", *REPO, "--json", *LOSS),
    "compare: regression": ("compare", "start", "worse", *REPO, "--json", "--find", *LOSS),
    "compare: broken": ("compare", "worse", "crashing", *REPO, "--json", *LOSS),
    "compare: out of runs": ("compare", "start", "worse", *REPO, "--json", "--max-measurements", "2", *LOSS),
    "compare: a range": ("compare", "start..worse", "main", *REPO, *LOSS),
    "check: good": ("check", "--like", "2.5", "--unlike", "1", *REPO, *LOSS),
    "check: bad": ("check", "--like", "start", "--unlike", "worse", *REPO, *LOSS),
    "check: neither": ("check", "--like", "2", "--unlike", "3", *REPO, *LOSS),
    "check: an error": ("check", "--like", "nowhere", "--unlike", "worse", *REPO, *LOSS),
    "explain: no model": ("explain", "start", "worse", *REPO, "--", "python", "bench.py"),
    "run: no such benchmark": ("run", "start..worse", *REPO, "--bench", "nothing"),
    "publish: nothing yet": ("publish",),
    "publish: no such folder": ("publish", "--results", "nowhere"),
    "serve: no site": ("serve", "--output", "nowhere"),
    "doctor": ("doctor",),
    "clean": ("clean", "--dry-run"),
    "clean: not a size": ("clean", "--keep", "plenty"),
    "version": ("--version",),
}


def answer(name):
    """The exit status and the JSON, from a folder that has bench.py and lies beside the project."""
    done = trainbisect(*SCENARIOS[name])
    printed = json.loads(done.stdout) if "--json" in SCENARIOS[name] else None
    return {"status": done.returncode, "json": _without_varying_values(printed)}


def _without_varying_values(data, varies=False):
    if isinstance(data, dict):
        return {key: _without_varying_values(item, varies or key in _VARYING) for key, item in data.items()}
    if isinstance(data, list):
        return [_without_varying_values(item, varies) for item in data]
    return "*" if varies else re.sub(r"/\S+\.log", "*", data) if isinstance(data, str) else data


def flags():
    """For each command, how each of its flags and arguments is given."""
    context = click.Context(root)
    return {
        name: {
            spelling: {
                "takes": 0 if getattr(parameter, "is_flag", False) else parameter.nargs,
                "repeatable": parameter.multiple,
                "required": parameter.required,
                "default": default if isinstance(default := parameter.default, str | int | float) and default else None,
            }
            for place, parameter in enumerate(_arguments_first(root.get_command(context, name).params))
            for spelling in (parameter.opts if isinstance(parameter, click.Option) else [f"argument {place + 1}"])
        }
        for name in root.list_commands(context)
    }


def _arguments_first(parameters):
    return sorted(parameters, key=lambda parameter: isinstance(parameter, click.Option))
