"""Reads uv's variables, and its files: the project's, the user's and the system's."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli

from trainbisect.base.codec import decode
from trainbisect.base.digest import digest
from trainbisect.base.errors import SetupError
from trainbisect.base.text import read_text
from trainbisect.indexes.configured import Configured, is_true, systems_folders, users_folder

# uv reads these by itself. The first name files.
_FILE_VARIABLES = ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE", "UV_BUILD_CONSTRAINT")
_RESOLUTION_VARIABLES = ("UV_RESOLUTION", "UV_PRERELEASE", "UV_NO_BINARY", "UV_NO_BUILD")
_RESOLUTION_KEYS = (
    *("constraint-dependencies", "override-dependencies", "exclude-dependencies", "dependency-metadata"),
    *("resolution", "prerelease", "no-binary", "only-binary", "no-build", "torch-backend"),
)


@dataclass(frozen=True)
class _Entry:
    url: str
    name: str = ""
    default: bool = False
    explicit: bool = False  # only for the packages that `sources` sends to it
    format: str = "simple"


@dataclass(frozen=True)
class _Table:
    index: list[_Entry] = field(default_factory=list)
    index_url: str | None = None
    extra_index_url: list[str] = field(default_factory=list)
    no_index: bool = False
    find_links: list[str] = field(default_factory=list)
    index_strategy: str | None = None
    torch_backend: str | None = None
    https_proxy: str | None = None
    http_proxy: str | None = None
    allow_insecure_host: list[str] = field(default_factory=list)
    offline: bool = False
    sources: dict[str, dict[str, Any] | list[dict[str, Any]]] = field(default_factory=dict)


def uv_variables() -> Configured:
    def words(*names: str) -> tuple[str, ...]:
        return tuple(word for name in names for word in os.environ.get(name, "").split())

    return Configured(
        default=os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL"),
        extra=words("UV_INDEX", "UV_EXTRA_INDEX_URL"),
        strategy=os.environ.get("UV_INDEX_STRATEGY"),
        find_links=tuple(filter(None, os.environ.get("UV_FIND_LINKS", "").split(","))),
        torch_backend=os.environ.get("UV_TORCH_BACKEND"),
        client_certificate=os.environ.get("SSL_CLIENT_CERT"),
        insecure_hosts=words("UV_INSECURE_HOST"),
        offline=is_true(os.environ.get("UV_OFFLINE")),
    )


def uv_files() -> list[Configured]:
    """The one that counts most comes first."""
    return [_configured(path, table) for path, table in _tables(with_project=True)]


def resolution_settings() -> str:
    """Empty where there are none."""
    files = (Path(each) for name in _FILE_VARIABLES for each in os.environ.get(name, "").split())
    found = [
        *(path.read_bytes() if os.path.isfile(path) else path for path in files),
        *((name, os.environ[name]) for name in _RESOLUTION_VARIABLES if name in os.environ),
        *((key, table[key]) for _, table in _tables(with_project=False) for key in _RESOLUTION_KEYS if key in table),
        *filter(None, [exclude_newer()]),
    ]
    return digest(found) if found else ""


def exclude_newer() -> str:
    """The user's limit on upload times, as they wrote it. Empty where there is none."""
    in_files = (table.get("exclude-newer") for _, table in _tables(with_project=True))
    return str(next(filter(None, [os.environ.get("UV_EXCLUDE_NEWER"), *in_files]), ""))


def with_absolute_paths() -> dict[str, str]:
    """Those of the user's variables that name files, for a uv that runs in another folder."""
    names = (name for name in (*_FILE_VARIABLES, "UV_CONFIG_FILE") if os.environ.get(name))
    parts = {name: [os.environ[name]] if name == "UV_CONFIG_FILE" else os.environ[name].split() for name in names}
    return {name: " ".join(each if "://" in each else os.path.abspath(each) for each in parts[name]) for name in parts}


def _tables(with_project: bool) -> Iterator[tuple[Path, dict[str, Any]]]:
    if named := os.environ.get("UV_CONFIG_FILE"):
        groups = [[Path(named)]]
    elif is_true(os.environ.get("UV_NO_CONFIG")):
        return
    else:
        project = [each / name for each in (Path.cwd(), *Path.cwd().parents) for name in ("uv.toml", "pyproject.toml")]
        system = [each / "uv/uv.toml" for each in (*systems_folders(), Path("/etc"))]
        groups = [project * with_project, [users_folder() / "uv/uv.toml"], system]
    for paths in groups:
        tables = ((path, _table(path)) for path in paths if os.path.isfile(path))
        if found := next(((path, table) for path, table in tables if table is not None), None):
            yield found


def _table(path: Path) -> dict[str, Any] | None:
    is_project = path.name == "pyproject.toml"
    try:
        document = tomli.loads(read_text(path))
        table = document.get("tool", {}).get("uv") if is_project else document
        return table and {**table, **table.get("pip", {})}
    except (ValueError, AttributeError, TypeError) as error:
        if is_project:  # uv passes over it too, and it may be the very file that a search is about
            return None
        raise _unreadable(path, error) from None


def _configured(path: Path, spelled: dict[str, Any]) -> Configured:
    try:
        table = decode(_Table, {key.replace("-", "_"): value for key, value in spelled.items()})
    except ValueError as error:
        raise _unreadable(path, error) from None

    def placed(url: str) -> str:
        return url if ":" in url else str(path.parent / os.path.expanduser(url))

    def named(entry: _Entry) -> str:
        return f"{entry.name}=" * bool(entry.name) + placed(entry.url)

    urls = {entry.name: named(entry) for entry in table.index if entry.explicit}
    sources = ((name, given if isinstance(given, list) else [given]) for name, given in table.sources.items())
    explicit = [(name, urls[each["index"]]) for name, given in sources for each in given if each.get("index") in urls]
    used = [entry for entry in table.index if not entry.explicit]
    simple = [entry for entry in used if entry.format != "flat"]
    default = next((named(entry) for entry in simple if entry.default), table.index_url and placed(table.index_url))
    return Configured(
        default=default,
        no_index=table.no_index,
        extra=(*(named(entry) for entry in simple if not entry.default), *map(placed, table.extra_index_url)),
        explicit=tuple(explicit),
        strategy=table.index_strategy,
        find_links=(*(named(entry) for entry in used if entry not in simple), *map(placed, table.find_links)),
        torch_backend=table.torch_backend,
        proxy=table.https_proxy or table.http_proxy,
        insecure_hosts=tuple(table.allow_insecure_host),
        offline=table.offline,
    )


def _unreadable(path: Path, error: Exception) -> SetupError:
    return SetupError(f"uv's settings in {path} cannot be read", str(error), next_step="correct that file")
