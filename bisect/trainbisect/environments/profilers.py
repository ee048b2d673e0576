"""The profilers that `explain` uses. Neither becomes part of a measured environment."""

import shutil
import sysconfig
from importlib import metadata
from pathlib import Path

from trainbisect.base.atomic import build_folder_once
from trainbisect.base.digest import digest
from trainbisect.environments.installation import Installation
from trainbisect.environments.uv import Uv, refusal_means

# Its other dependencies serve only its own reports.
_MEMRAY = ("memray>=1.15,<2", "typing_extensions")


def py_spy() -> str:
    """It is a program that reads any Python from outside, so the tool's own copy serves."""
    files = (file.locate() for each in metadata.distributions(name="py-spy") for file in each.files or ())
    found = next((str(file) for file in files if Path(file).name == "py-spy" and Path(file).is_file()), None)
    return found or shutil.which("py-spy") or str(Path(sysconfig.get_path("scripts"), "py-spy"))


def memray_for(installation: Installation, uv: Uv) -> Path:
    """It runs inside the measured process, so each Python needs its own build."""

    def fill(target: Path) -> None:
        options = ("--no-deps", "--only-binary", ":all:", "--python", installation.python, "--target", target)
        with refusal_means("memray cannot be installed", "give an index that has it with --index-url"):
            uv.run("pip", "install", *options, *_MEMRAY)

    minor = installation.environment.python_version.split(".")[:2]
    return build_folder_once(uv.folder / "overlays" / digest(_MEMRAY, minor), fill)
