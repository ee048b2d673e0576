"""What is public, and that it keeps step with the command line."""

import inspect
import subprocess
import sys

import pytest

import trainbisect
from trainbisect.cli.main import trainbisect as command_line

FUNCTIONS = ["compare", "explain", "find", "run"]
RESULTS = ["CompareResult", "ExplainResult", "FindResult", "RunResult"]
RENAMED = {"param": "params", "no_save": "save", "no_explain": "explain", "no_profile": "profile"}
RENAMED |= {"benches": "bench", "devices": "device", "precisions": "precision", "models": "model"}
OUTPUT_FORMS = {"as_json", "markdown", "html", "patch"}


def test_only_these_names_are_public():
    public = sorted([*FUNCTIONS, *RESULTS, "SetupError", "__version__"])
    assert sorted(trainbisect.__all__) == dir(trainbisect) == public
    assert all(callable(getattr(trainbisect, name)) for name in public if name != "__version__")
    assert not hasattr(trainbisect, "flags_from")


def test_importing_the_package_loads_no_other_module():
    code = "import sys; before = set(sys.modules); import trainbisect; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "trainbisect\n"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_flag_has_a_keyword(name):
    taken = [each.name for each in command_line.commands[name].params if each.expose_value]  # The rest only refuse.
    flags = {RENAMED.get(each, each) for each in taken} - OUTPUT_FORMS
    assert set(inspect.signature(getattr(trainbisect, name)).parameters) == flags | {"progress"}
