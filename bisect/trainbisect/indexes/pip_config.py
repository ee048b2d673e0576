"""Reads pip's variables, and its files in the places and the order that pip's manual gives."""

import configparser
import os
from collections.abc import Mapping
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.text import read_text
from trainbisect.indexes.configured import Configured, is_true, systems_folders, users_folder


def pip_config() -> tuple[Configured, Configured]:
    """Its variables, and its files."""
    variables = {name.removeprefix("PIP_"): value for name, value in os.environ.items() if name.startswith("PIP_")}
    files = list(map(_parsed, filter(os.path.isfile, _files())))
    sections = (file[name] for name in ("global", "install") for file in files if file.has_section(name))
    return _configured(variables), _configured({key: value for each in sections for key, value in each.items()})


def _files() -> list[Path]:
    """Each overrides those before it."""
    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return []
    on_a_mac = "Library/Application Support/pip"
    system = [*(each / "pip" for each in systems_folders()), Path("/etc"), Path("/", on_a_mac)]
    user = [Path.home() / ".pip", users_folder() / "pip", Path.home() / on_a_mac]
    active = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")
    folders = [*system, *([] if named and os.path.exists(named) else user), *([Path(active)] if active else [])]
    return [*(folder / "pip.conf" for folder in folders), *([Path(named)] if named else [])]


def _parsed(path: Path) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser()
    try:
        parser.read_file(read_text(path).splitlines())
    except (configparser.Error, ValueError) as error:
        # Its message quotes the line, which may hold a password.
        cause = f"pip's settings in {path} cannot be read ({type(error).__name__})"
        raise SetupError(cause, next_step="correct that file; `pip config list` shows what is wrong") from None
    return parser


def _configured(spelled: Mapping[str, str]) -> Configured:
    values = {key.lower().replace("_", "-").removeprefix("--"): value for key, value in spelled.items() if value}
    return Configured(
        default=values.get("index-url"),
        no_index=is_true(values.get("no-index")),
        extra=tuple(values.get("extra-index-url", "").split()),
        find_links=tuple(values.get("find-links", "").split()),
        proxy=values.get("proxy"),
        authority=values.get("cert"),
        client_certificate=values.get("client-cert"),
        insecure_hosts=tuple(values.get("trusted-host", "").split()),
    )
