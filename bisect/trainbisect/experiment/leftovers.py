"""What to make of a file that one revision's run wrote, and that another revision's run loaded.

While every run loads the same one it is an input like any other, and a change that is found is real. It only hides
the changes to the code that makes it.
"""

import os
from collections.abc import Sequence

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import listed
from trainbisect.runner.unwatched import HARMLESS_FILES, is_declared_harmless
from trainbisect.values.measurement import Measurement

_MOST_NAMED = 8
_NEXT_STEP = "keep it under {tmp} ($TRAINBISECT_TMP); or, if no revision can change what it holds, set "


def leftovers_in(runs: Sequence[Measurement]) -> list[str]:
    return list(dict.fromkeys(path for run in runs for path in run.leftovers if not is_declared_harmless(path)))


def require_same_leftovers(runs: Sequence[Measurement]) -> None:
    """Otherwise the commit that renames a cache, or stops using it, would be blamed for what the cache had hidden."""
    writers = {path: writer for run in runs for path, writer in run.leftovers.items()}
    for path, writer in writers.items():
        loaded = {
            run.inputs.get(path) for run in runs if path in run.leftovers or not (run.failure or run.revision == writer)
        }
        if len(loaded) > 1 and not is_declared_harmless(path):
            raise leftovers_error([path])


def refuse_leftovers(runs: Sequence[Measurement]) -> None:
    """For a command that is about to say that nothing is wrong."""
    if paths := leftovers_in(runs):
        raise leftovers_error(paths)


def leftovers_doubt(runs: Sequence[Measurement]) -> str | None:
    paths = leftovers_in(runs)
    hidden = "which hides any change to the code that makes it; keep it under {tmp}"
    return f"the runs loaded {listed(paths, most=3)} as an earlier run left it, {hidden}" if paths else None


def written_note(runs: Sequence[Measurement]) -> str | None:
    """One note for all the runs, since each may number a folder of its own."""
    paths = list(dict.fromkeys(path for run in runs for path in run.written))
    if not paths:
        return None
    here = os.path.join(os.getcwd(), "")
    names = listed((path.removeprefix(here) for path in paths), most=_MOST_NAMED)
    unnamed = [os.path.dirname(path) for path in paths[_MOST_NAMED:]]
    where = f" under {os.path.commonpath(unnamed)}" if unnamed else ""
    return f"The command wrote outside {{tmp}}, and nothing was removed: {names}{where}."


def leftovers_error(paths: Sequence[str]) -> SetupError:
    shared = os.path.commonpath(paths)
    # A wider folder would also exempt the script and its data.
    exempt = ",".join(paths[:3]) if len(paths) <= 3 or os.getcwd().startswith(shared) else shared
    return SetupError(
        f"the command loads {listed(paths, most=3)}, which an earlier run of it wrote",
        "so one revision is measured with what another computed, and a change there cannot be seen",
        next_step=f"{_NEXT_STEP}{HARMLESS_FILES}={exempt}",
    )
