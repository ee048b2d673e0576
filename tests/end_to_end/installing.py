"""Installs the tool as a user would, away from the checkout."""

import subprocess
import sys

from uv import find_uv_bin

from tests.repos import CHECKOUT


def installed_copy(folder, requirement=None):
    """The folder of programs of a new environment. Without a requirement, it gets a wheel built from the checkout."""

    def uv(*arguments):
        subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], cwd=folder, check=True)

    if requirement is None:
        uv("build", "--wheel", "--out-dir", "dist", CHECKOUT)
        (requirement,) = folder.glob("dist/*.whl")
    uv("venv", "--python", sys.executable, "tool")
    uv("pip", "install", "--python", "tool", requirement)
    return folder / "tool/bin"
