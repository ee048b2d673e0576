"""The environment variables of a run."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from trainbisect.base.digest import digest
from trainbisect.config.installed import PROBE
from trainbisect.values.environment import Runtime
from trainbisect.values.revision import Revision
from trainbisect.values.workload import Watchers

# These differ between two terminals, or two starts of a job, and cannot move a metric. Any other might.
# A journal's name covers the others, so a change here needs a migration.
_INCIDENTAL = re.compile(
    r"_|PWD|OLDPWD|SHLVL|COLUMNS|LINES|DISPLAY|WINDOW\w*|STY|PS\d|PROMPT\w*|\w*COLORS?\w*|INVOCATION_ID|JOURNAL_STREAM"
    r"|(?:TERM|TMUX|SSH|XDG|DBUS|GPG|GNOME|KONSOLE|VTE|KITTY|ITERM|WT|WSL|VSCODE|HIST|GIT|GITHUB|ACTIONS|RUNNER)\w*"
    r"|SLURM_(?:JOB|STEP|TASK|LAUNCH|SRUN)\w*|PYTEST_\w+|TRAINBISECT_\w+|VIRTUAL_ENV\w*|UV_\w+"
    r"|SLURM_(?:RESTART_COUNT|NODELIST|NODE_ALIASES|TOPOLOGY\w*|SUBMIT\w*|ARRAY_JOB_ID|PRIO_PROCESS|PTY\w*|UMASK)"
    r"|(?:SLURMD|SRUN|CI_JOB|CI_PIPELINE|CI_RUNNER|CI_CONCURRENT)_\w+|PBS_(?:JOBID|JOBCOOKIE|NODEFILE)|LSB_JOB\w+"
    r"|HOSTNAME|TMPDIR|KRB5CCNAME"
)
OFFLINE = dict.fromkeys(("HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "TRANSFORMERS_OFFLINE"), "1")
_PREPARE_DATA = {"datasets", "pyarrow", "pandas"}
COMPILE_CACHES = {
    "TORCHINDUCTOR_CACHE_DIR": "inductor",
    "TRITON_CACHE_DIR": "triton",
    "TORCH_EXTENSIONS_DIR": "extensions",
}


def variables_that_matter() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _INCIDENTAL.fullmatch(name)}


def compile_caches(revision: Revision, runtime: Runtime, cache: Path) -> dict[str, str]:
    """Their keys miss some of what a revision can change, such as a custom operator, so none is shared."""
    folder = cache / "compiled" / digest(runtime.source.packages, revision.id, runtime.environment.key)
    with suppress(FileNotFoundError):  # the compilers make it, if they run
        os.utime(folder)  # `clean` drops what was used longest ago
    return {variable: str(folder / name) for variable, name in COMPILE_CACHES.items()}


def data_sharing(runtime: Runtime, scratch: Path) -> Watchers:
    """Runs share the user's prepared data sets, unless what prepares them may be what differs."""
    if runtime.environment_is_revision or not _PREPARE_DATA.isdisjoint(runtime.source.packages):
        return {}
    shared, changing = (
        os.environ.get("HF_DATASETS_CACHE"),
        [scratch, (scratch / "tmp").resolve().parent, runtime.source.tree],
    )
    return {"prepared_data": {"shared": shared, "private": scratch / "datasets", "changing": changing}}


def variables_for(runtime: Runtime, scratch: Path, cache: Path) -> dict[str, str]:
    variables = {name: value for name, value in os.environ.items() if name not in ("PYTHONHOME", "VIRTUAL_ENV")}

    def put_first(name: str, paths: Iterable[Path]) -> None:
        if parts := [*map(str, paths), *filter(None, [variables.get(name)])]:
            variables[name] = os.pathsep.join(parts)

    put_first("PATH", _programs(runtime.python, scratch))
    search_path = [*runtime.source.import_roots, PROBE / "boot", *runtime.extra_paths]
    put_first("PYTHONPATH", search_path)
    put_first("LD_LIBRARY_PATH", runtime.library_paths)
    variables.pop("PYTHONDONTWRITEBYTECODE", None)  # every run would compile all of torch again
    if (runtime.python.parent.parent / "pyvenv.cfg").exists():
        variables["VIRTUAL_ENV"] = str(runtime.python.parent.parent)
    return variables | {
        "TRAINBISECT_PATH": os.pathsep.join(map(str, search_path)),
        "TRAINBISECT_SOURCE": str(runtime.source.tree),
        "TRAINBISECT_TMP": str((scratch / "tmp").resolve()),
        "LC_MESSAGES": "C",  # errors are recognised by their words
        "TMPDIR": str(scratch),
        "PYTHONPYCACHEPREFIX": str(_bytecode(cache, runtime.source.tree)),
        "PYTHONUNBUFFERED": "1",  # the last value printed wins, so the two streams must keep their order
        "HF_DATASETS_CACHE": str(scratch / "datasets"),  # datasets.map would serve one revision's tokens to the next
    }


def _bytecode(cache: Path, tree: Path) -> Path:
    """Bytecode outlasts the run, except the tree's: Python tells an edit only by a file's size and second of change."""
    folder = cache / "bytecode" / "by-path"
    shutil.rmtree(folder / tree.relative_to(tree.anchor), ignore_errors=True)
    return folder


def _programs(python: Path, scratch: Path) -> list[Path]:
    """Folders in which `python` and `python3` are this interpreter, which is not so for /usr/bin/python3.11."""
    siblings = [python.with_name(name) for name in ("python", "python3")]
    if all(sibling.exists() and sibling.samefile(python) for sibling in siblings):
        return [python.parent]
    aliases = scratch / "bin"
    aliases.mkdir(exist_ok=True)
    for sibling in siblings:
        (aliases / sibling.name).write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n')
        (aliases / sibling.name).chmod(0o755)
    return [aliases, python.parent]
