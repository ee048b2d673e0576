"""The rules of docs/architecture.md that import-linter cannot check."""

import ast
import re
import subprocess
import sys
from collections import Counter

from tests.repos import CHECKOUT

PACKAGE = CHECKOUT / "bisect/trainbisect"
MODULES = {path: ast.parse(path.read_text()) for path in (CHECKOUT / "bisect").rglob("*.py")}
CLASSES = [node for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef)]
OTHER_TESTS = {"benchmarks", "compatibility", "end_to_end", "probe"}


def test_no_public_class_name_is_used_twice():
    counts = Counter(node.name for node in CLASSES if not node.name.startswith("_"))
    assert [name for name, count in counts.items() if count > 1] == []


def test_nothing_tests_the_type_of_a_plug_in():
    plug_ins = {"History", "Workload", "Executor", "Worker", "EnvironmentPool"}
    for _ in range(3):
        plug_ins |= {node.name for node in CLASSES if plug_ins & set(map(ast.unparse, node.bases))}
    assert {"GitHistory", "Command", "WholeMachine"} <= plug_ins
    calls = (node for tree in MODULES.values() for node in ast.walk(tree) if isinstance(node, ast.Call))
    tests = [ast.unparse(call) for call in calls if ast.unparse(call.func) in ("isinstance", "issubclass")]
    assert [test for test in tests if plug_ins & set(re.findall(r"\w+", test))] == []


def test_the_client_for_indexes_is_loaded_only_when_one_is_asked():
    code = "import sys, trainbisect.cli.main, trainbisect.commands.find; print('pypi_simple' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_unit_tests_lie_in_folders_that_the_package_has():
    folders = {path.parent.relative_to(CHECKOUT / "tests") for path in (CHECKOUT / "tests").glob("*/**/test_*.py")}
    assert [each for each in folders if each.parts[0] not in OTHER_TESTS and not (PACKAGE / each).is_dir()] == []


def test_every_path_in_the_architecture_page_exists():
    paths = set(re.findall(r"`([\w.]+/[\w./]*)`", (CHECKOUT / "docs/architecture.md").read_text()))
    assert len(paths) > 50
    assert [path for path in paths if not (PACKAGE / path).exists() and not (CHECKOUT / path).exists()] == []
