"""How much would be downloaded to install some locks."""

from collections.abc import Sequence
from pathlib import Path

from trainbisect.environments.installation import folder_for
from trainbisect.environments.locks import Lock
from trainbisect.indexes.client import IndexClient
from trainbisect.indexes.wheels import best_wheel
from trainbisect.metadata.versions import parse_version


def missing_files(locks: Sequence[Lock], environments: Path, client: IndexClient) -> dict[str, int | None]:
    """By name. It is an upper bound, since uv's cache may have some of them from other environments."""
    missing = [lock for lock in locks if not folder_for(environments, lock).with_suffix(".complete").exists()]
    # The name of one that comes from a URL may be private.
    names = {name for lock in missing for name in lock.pins if f"\n{name}==" in f"\n{lock.text}"}
    listings = {name: client.files(name) for name in sorted(names)}
    sizes: dict[str, int | None] = {}
    for lock in missing:
        for name, version in lock.pins.items():
            files = (
                file for file in listings.get(name, ()) if parse_version(file.version or "") == parse_version(version)
            )
            wheel = best_wheel(files, lock.minor)
            sizes[wheel.filename if wheel else f"{name} {version}"] = wheel.size if wheel else None
    return sizes
