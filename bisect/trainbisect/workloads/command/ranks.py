"""Checks that every rank of a run had the probe in it."""

from trainbisect.base.errors import SetupError
from trainbisect.values.probe_events import ProbeEvents


def proved_ranks(events: ProbeEvents) -> int:
    """How many ranks a launcher started. Raises unless the probe ran, and so checked the imports, in them all."""
    started = [entry for entry in events.of_kind("process") if f"{entry['rank']}{entry['world']}".isdigit()]
    world = max((int(entry["world"]) for entry in started), default=0)
    if missing := sorted(set(range(world)) - {int(entry["rank"]) for entry in started}):
        raise SetupError(
            f"rank {missing[0]} of {world} cannot be shown to have run the revision under test",
            "it ran on another machine, or without this run's variables (python -I, -E and -S drop them)",
            next_step="start every rank on this machine, and let it inherit PYTHONPATH",
        )
    return world
