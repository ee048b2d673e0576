"""What one place says about indexes: a file, or the variables of one tool."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Configured:
    default: str | None = None
    no_index: bool = False
    extra: tuple[str, ...] = ()
    explicit: tuple[tuple[str, str], ...] = ()  # a package, and the index that is for it alone
    strategy: str | None = None
    find_links: tuple[str, ...] = ()
    torch_backend: str | None = None
    proxy: str | None = None
    authority: str | None = None
    client_certificate: str | None = None
    insecure_hosts: tuple[str, ...] = ()
    offline: bool = False


def is_true(text: str | None) -> bool:
    return (text or "").lower() in ("1", "true", "yes", "on", "y", "t")


def users_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config").expanduser()


def systems_folders() -> list[Path]:
    return [Path(each) for each in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep) if each]
