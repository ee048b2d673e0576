"""The tool's side of the probe: what to watch in a run, and whether what was seen lets the run count."""

import json
from pathlib import Path
from typing import Any

from trainbisect.base.errors import SetupError
from trainbisect.config.installed import PROBE
from trainbisect.runner.unwatched import download_folders, system_folders
from trainbisect.values.environment import Runtime
from trainbisect.values.probe_events import EVENTS_FILE, ProbeEvents
from trainbisect.values.workload import Launch
from trainbisect_probe.isolation.view import MOUNTS, View

_SCHEMA = 1
# The system's own tools, such as lsb_release, may be written in Python too.
_SYSTEM_PROGRAMS = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/snap/")


def request(runtime: Runtime, launch: Launch, view: View, scratch: Path, cache: Path) -> dict[str, str]:
    """Write the probe's request. Returns the variable that points to it."""
    source = runtime.source
    places = [source.tree, *(each.top for each in source.followed)]
    fields = {
        "schema": _SCHEMA,
        "packages": source.packages,
        "absent": [*source.dropped, *source.not_yet],
        "roots": source.import_roots,
        "bytecode": cache / "bytecode",
        "events": scratch / EVENTS_FILE,
        "user_folders": launch.user_folders,
        "ignored_folders": [cache, scratch.parent, PROBE, source.tree, *download_folders()],
        "system_folders": system_folders(),
        "uncommitted": [place / name for name in source.uncommitted for place in places],
        "view": vars(view.replaced(laid=()) if view.protection == MOUNTS else view),  # every process reads this
        "watchers": launch.watchers,
    }
    (scratch / "probe.json").write_text(json.dumps(fields, default=str))
    return {"TRAINBISECT_PROBE": str(scratch / "probe.json")}


def raise_refusal(events: ProbeEvents) -> None:
    """Raise if the probe stopped the script from doing harm. Such a run says nothing about the revision."""
    for entry in events.of_kind("refusal"):
        raise SetupError(entry["cause"], entry["detail"], next_step=entry["next_step"])


def prove(events: ProbeEvents, runtime: Runtime, launch: Launch) -> tuple[str, ...]:
    """Refuse a run that did not use the revision under test. Returns what a reader must be told."""
    if not runtime.has_revision:
        return ()
    if runtime.environment_is_revision:
        _prove_environment(events, runtime)
        return ()
    imports, packages = events.of_kind("import"), runtime.source.packages
    if not imports and not launch.uses_tree:
        raise SetupError(
            f"{launch.called} never imported {' or '.join(packages[:5]) or 'anything'} from the revision",
            "so no revision can change what it measures (replacing PYTHONPATH can hide the revision too)",
            next_step=launch.if_unused,
        )
    roots = [root.resolve() for root in runtime.source.import_roots]
    for entry in imports:
        if not any(Path(entry["file"]).parent.resolve().is_relative_to(root) for root in roots):
            raise SetupError(
                f"{entry['package']} was imported from {entry['file']}, not from the revision under test",
                next_step="remove what loads that copy first, such as a .pth file or a change to sys.modules",
            )
    return tuple(
        f"The command ran {python}, whose packages are not the ones recorded here. Name it with --python."
        for python in _other_pythons(imports, runtime)
    )


def _prove_environment(events: ProbeEvents, runtime: Runtime) -> None:
    processes = [each for each in events.of_kind("process") if not each["program"].startswith(_SYSTEM_PROGRAMS)]
    others = _other_pythons(processes, runtime)
    if others or not processes:
        raise SetupError(
            f"the command ran {others[0] if others else 'no Python'}, and not the environment under test",
            next_step="call python and launchers by their bare names, and activate no environment in the script",
        )


def _other_pythons(entries: list[dict[str, Any]], runtime: Runtime) -> list[str]:
    return sorted({each["python"] for each in entries if Path(each["python"]).parent != runtime.python.parent})
