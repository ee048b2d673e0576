"""Libraries that tell a script how it was started."""

import pytest

from tests.command_line import FEW_RUNS
from tests.indexes import serve_index, wheel

HOW = """
IS_AHEAD = sys.argv[0].endswith('warm_server.py')
def how():
    return 'forked' if IMPORTED_IN != os.getpid() else 'preloaded' if IS_AHEAD else 'cold'
"""
LIBRARIES = {
    "heavy.py": "import os, sys\nIMPORTED_IN, THREADS = os.getpid(), int(os.getenv('THREADS', 1))\n" + HOW,
    "extra.py": "import os, sys\nIMPORTED_IN = os.getpid()\n" + HOW,
    "peeking.py": "import threading, toy\nthreading.Thread(target=threading.Event().wait, daemon=True).start()\n",
    "locking.py": "import fcntl\nFILE = open(__file__)\nfcntl.flock(FILE, fcntl.LOCK_EX)\n",
    "heavy-1.0.dist-info/entry_points.txt": "[console_scripts]\nlaunch = launcher:main\n",
    "launcher.py": """
import heavy, os, subprocess, sys
def main():
    open('launches', 'a').write(heavy.how() + '\\n')
    return subprocess.call([sys.executable, *sys.argv[1:]])
""",
}


@pytest.fixture
def heavy(toy):
    toy.start = toy.code("def value():\n    return 1.0")
    with serve_index(wheel("heavy", "1.0", LIBRARIES)) as index:
        yield ("--index-url", index.url, "--with", "heavy", *FEW_RUNS)
