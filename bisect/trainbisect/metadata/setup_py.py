"""Reading setup.py, which takes running it. The answer is kept for as long as what it looked at stays the same."""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from trainbisect.base.atomic import write_file
from trainbisect.metadata.project import ProjectMetadata, requirement_lines, top_level, with_marker

_STAND_IN = Path(__file__).with_name("setup_standin.py")
_FORMAT = 1
# With nothing to build or import, a setup.py takes well under a second, even on a busy machine.
_TIMEOUT_SECONDS = 60
# One setup.py has several answers where a file that it reads changes. A search visits a few dozen revisions.
_ANSWERS_KEPT = 32


def read_setup_py(tree: Path, cache: Path) -> ProjectMetadata:
    """Raises ValueError for a script that fails."""
    script = tree / "setup.py"
    if not script.is_file():
        return ProjectMetadata()
    key = hashlib.sha256(script.read_bytes() + _STAND_IN.read_bytes() + sys.version.encode()).hexdigest()[:32]
    path = cache / "projects" / f"{key}.json"
    answers = []
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):  # A damaged entry is made again.
        stored = json.loads(path.read_bytes())
        for answer in stored["answers"] if stored["version"] == _FORMAT else ():
            if all(_state(kind, tree / name) == state for kind, name, state in answer["looked_at"]):
                return _project_metadata(answer["declared"])
            answers.append(answer)
    answer = _run(tree)
    answer["looked_at"] = [(kind, name, _state(kind, tree / name)) for kind, name in answer["looked_at"]]
    write_file(path, json.dumps({"version": _FORMAT, "answers": [answer, *answers][:_ANSWERS_KEPT]}))
    return _project_metadata(answer["declared"])


def _state(kind: str, path: Path) -> str:
    try:
        if kind == "kind":
            return "folder" if path.is_dir() else "file" if path.exists() else "absent"
        content = os.fsencode("/".join(sorted(os.listdir(path)))) if kind == "listing" else path.read_bytes()
    except OSError:
        return "absent"
    return hashlib.sha256(content).hexdigest()[:32]


def _run(tree: Path) -> dict[str, Any]:
    try:
        finished = subprocess.run(
            [sys.executable, "-I", "-S", "-B", "-X", "utf8", str(_STAND_IN)],
            cwd=tree,
            # The answer is kept, so it may not depend on the variables of one shell.
            env={name: os.environ[name] for name in ("PATH", "HOME", "LD_LIBRARY_PATH") if name in os.environ},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise ValueError(f"it did not finish in {_TIMEOUT_SECONDS} seconds") from None
    if finished.returncode != 0 or not finished.stdout:
        lines = finished.stderr.decode(errors="replace").strip().splitlines()
        raise ValueError(lines[-1] if lines else f"it exited with status {finished.returncode} before setup()")
    return dict(json.loads(finished.stdout))


def _project_metadata(declared: Mapping[str, Any]) -> ProjectMetadata:
    required = declared["install_requires"]
    requirements = None if required is None else requirement_lines(required)
    extras: dict[str, tuple[str, ...]] = {}
    for key, value in (declared["extras_require"] or {}).items():
        # The old way to give a marker: {"name:marker": ...}, or {":marker": ...} for what is always needed.
        name, _, marker = key.partition(":")
        lines = tuple(with_marker(line, marker) for line in requirement_lines(value or ()))
        if name:
            extras[canonicalize_name(name)] = extras.get(canonicalize_name(name), ()) + lines
        else:
            requirements = (requirements or ()) + lines
    folders = dict(declared["package_dir"] or {})
    return ProjectMetadata(
        name=declared["name"],
        version=declared["version"],
        requirements=requirements,
        extras=extras,
        requires_python=declared["python_requires"] or "",
        roots=(folders.pop(""),) if "" in folders else tuple(dict.fromkeys(declared["roots"])),
        # Beside find_packages(), a list names only some of them.
        packages=top_level(
            [*(() if declared["roots"] else declared["packages"] or ()), *(declared["py_modules"] or ())]
        ),
        folders=folders,
        compiled=declared["compiled"],
    )
