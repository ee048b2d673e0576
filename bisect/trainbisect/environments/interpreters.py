"""Finds a Python of a given minor version: on the machine if there is one, or else through uv."""

import json
import os
import re
import subprocess
import sys
from datetime import date
from functools import cache, cached_property
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.environments.uv import Uv, UvRefused

OLDEST_MINOR = 8  # the probe and the workloads need 3.8
# Compiled packages take about this long to publish wheels for a new Python.
_DAYS_TO_MATURE = 540

_FINDS_LIBPYTHON = """
import os, sys, sysconfig
name = sysconfig.get_config_var("INSTSONAME") or ""
folders = [os.path.join(sys.base_prefix, "lib"), sysconfig.get_config_var("LIBDIR") or ""]
print(next((f for f in folders if ".so" in name and os.path.exists(os.path.join(f, name))), ""))
"""


def minors_for(day: date) -> list[int]:
    """The Python 3 versions to try for the packages of a day: the established ones first, newest first."""

    def age(minor: int, on: date) -> int:
        return (on - date(2011 + minor, 10, 15)).days  # one release each October since 3.8

    released = [minor for minor in range(OLDEST_MINOR, 40) if age(minor, date.today()) > 0]
    mature = [minor for minor in released if age(minor, day) >= _DAYS_TO_MATURE]
    return mature[::-1] + [minor for minor in released if minor not in mature]


def no_such_python(who_needs: str, minor: int, shared_library: bool = False) -> SetupError:
    return SetupError(
        f"{who_needs} Python 3.{minor}{' with a shared libpython' * shared_library}",
        "it is not on this machine, and uv could not download it",
        next_step=f"install Python 3.{minor} (uv, pyenv or the system's packages) and run this again",
    )


@cache
def libpython_folder(python: Path) -> Path | None:
    found = subprocess.run([python, "-I", "-c", _FINDS_LIBPYTHON], capture_output=True, text=True).stdout.strip()
    return Path(found) if found else None


class Interpreters:
    def __init__(self, uv: Uv) -> None:
        self._uv = uv

    def installed(self, minor: int, shared_library: bool) -> Path | None:
        candidates = (python for found, python in self._on_machine if found == minor)
        return next((python for python in candidates if not shared_library or libpython_folder(python)), None)

    def obtain(self, minor: int, shared_library: bool) -> Path | None:
        if python := self.installed(minor, shared_library):
            return python
        try:
            self._uv.run("python", "install", "--no-bin", f"3.{minor}", variables={"UV_HTTP_RETRIES": "1"})
        except (UvRefused, SetupError):
            return None
        del self._on_machine
        return self.installed(minor, shared_library)

    @cached_property
    def _on_machine(self) -> list[tuple[int, Path]]:
        # pyenv's shims refuse every version but the active one, and are slow to ask, so its folders are read instead.
        pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
        path = os.pathsep.join(part for part in os.get_exec_path() if Path(part) != pyenv / "shims")
        listed = json.loads(
            self._uv.run("python", "list", "--only-installed", "--output-format=json", variables={"PATH": path})
        )
        found = [
            (entry["version_parts"]["minor"], Path(entry["path"]).resolve())
            for entry in listed
            if entry["implementation"] == "cpython"
            and entry["variant"] == "default"
            and re.fullmatch(r"3\.\d+\.\d+", entry["version"])
        ]
        for python in pyenv.glob("versions/*/bin/python"):
            if version := re.fullmatch(r"3\.(\d+)\.\d+", python.parent.parent.name):
                found.append((int(version[1]), python.resolve()))
        found.append((sys.version_info.minor, Path(sys.executable).resolve()))
        return sorted(set(found), key=lambda entry: (not _is_managed(entry[1]), str(entry[1])))


def _is_managed(python: Path) -> bool:
    return python.parent.parent.name.startswith("cpython-")
