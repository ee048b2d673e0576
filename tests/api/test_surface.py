"""What is public, and that it keeps step with the command line."""

import inspect
import subprocess
import sys

import pytest

import trainbisect
from tests.repos import CHECKOUT
from trainbisect.cli.main import trainbisect as command_line

FUNCTIONS = ["compare", "explain", "find", "run"]
RESULTS = ["CompareResult", "ExplainResult", "FindResult", "RunResult"]
OUTPUT_FORMS = {"as_json", "markdown", "html", "patch"}


def test_only_these_names_are_public():
    public = sorted([*FUNCTIONS, *RESULTS, "SetupError", "__version__"])
    assert sorted(trainbisect.__all__) == dir(trainbisect) == public
    assert all(callable(getattr(trainbisect, name)) for name in public if name != "__version__")
    assert not hasattr(trainbisect, "keywords_for")


def test_importing_the_package_loads_no_other_module():
    code = "import sys; before = set(sys.modules); import trainbisect; print(*set(sys.modules) - before)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "trainbisect\n"


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_flag_has_a_keyword(name):
    taken = [each.name for each in command_line.commands[name].params if each.expose_value]  # The rest only refuse.
    flags = set(taken) - OUTPUT_FORMS
    assert set(inspect.signature(getattr(trainbisect, name)).parameters) == flags | {"progress"}


def test_editors_see_the_keywords_that_the_functions_take():
    stub = "bisect/trainbisect/api/__init__.pyi"
    current = subprocess.check_output([sys.executable, CHECKOUT / "scripts/api_stub.py"], text=True)
    assert (CHECKOUT / stub).read_text() == current, f"run: python scripts/api_stub.py > {stub}"
