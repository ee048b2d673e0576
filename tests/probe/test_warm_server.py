import json
import os
import subprocess
import sys

import psutil

from tests.command_line import is_running, wait_until
from tests.repos import write_files
from trainbisect_probe.isolation.view import PYTHON, View


def test_a_child_that_ends_at_once_can_still_be_found_and_gives_its_status(tmp_path):
    (tmp_path / "quick.py").write_text("raise SystemExit(3)")
    variables = os.environ | {"PYTHONPATH": str(tmp_path)}
    common = View(protection=PYTHON, folder=str(tmp_path), shared=[str(tmp_path)], named=[], in_memory=[], hidden=[])
    views = [common.replaced(copy=str(tmp_path / name)) for name in ("server", "child")]
    for view in views:
        os.mkdir(view.copy)
    request = {
        "arguments": ["quick.py"],
        "variables": variables,
        "output": "log",
        "timed": False,
        "view": vars(views[1]),
    }
    command = [sys.executable, "-m", "trainbisect_probe.warm_server"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=variables, **pipes) as server:

        def ask(*lines):
            print(*map(json.dumps, lines), sep="\n", file=server.stdin, flush=True)
            return int(server.stdout.readline())

        assert ask({"view": vars(views[0]), "forks": True, "imports": {"blocked": [], "stages": []}}) == 0
        pid = ask(request)
        wait_until(lambda: not is_running(pid))
        assert psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        assert os.waitstatus_to_exitcode(ask("found")) == 3


def test_a_package_whose_import_failed_in_the_server_has_its_submodules_when_it_is_imported_again(tmp_path):
    write_files(tmp_path, {"lib/__init__.py": "import lib.config, os\nos.environ['READY']\n", "lib/config.py": "X = 7"})
    script = (
        "import os\nfrom trainbisect_probe.warm_server import _preload\n"
        "_preload({'blocked': [], 'stages': [{'variables': {}, 'modules': ['lib']}]}, [])\n"
        "os.environ['READY'] = '1'\nimport lib\nprint(lib.config.X)"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True).stdout == b"7\n"
