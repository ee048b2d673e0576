"""One side of a reproduction: the packages that it ran with, as lines that another machine can install."""

import json
import re
import subprocess
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.utils import canonicalize_name

from trainbisect.base.text import web_address
from trainbisect.environments.frozen import FreezeInstaller
from trainbisect.environments.uv import Uv
from trainbisect.experiment.selector import Side
from trainbisect.values.environment import Runtime
from trainbisect.values.records.reproduction import LeftOut, SideRecipe

# The first distribution of a name on the path is the one that is imported.
_LISTS_PACKAGES = """
import json, sys
from importlib import metadata
found = metadata.distributions(path=[*sys.argv[1:], *sys.path])
listed = [(d.metadata["Name"], d.version, json.loads(d.read_text("direct_url.json") or "{}")) for d in found]
print("\\n" + json.dumps([sys.path, [entry for entry in listed if entry[0]][::-1]]))
"""
_TORCH_BUILD = re.compile(r"\+(cpu|cu\d+|rocm[\d.]+|xpu)$")


@dataclass(frozen=True)
class PinnedSide:
    recipe: SideRecipe
    left_out: tuple[LeftOut, ...]
    code_folders: tuple[Path, ...]  # where it may import the user's own code from, as with an editable install


def pinned_side(side: Side, runtime: Runtime, uv: Uv) -> PinnedSide:
    revision, source = side.revision, runtime.source
    search_path, installed = _installed(runtime.python, side.choice.installation.overlay)
    for name in ("trainbisect", *(each.project.canonical_name for each in (source, *source.siblings))):
        installed.pop(name, None)
    editable = {name: origin["url"] for name, (_, origin) in installed.items() if "dir_info" in origin}
    pins = {name: _pin(name, *installed[name], uv) for name in installed.keys() - editable.keys()}
    left_out = [LeftOut(name, "this package was installed from a folder") for name in sorted(editable)]
    if runtime.read_only:  # the user's own environment may have packages of conda or of the system
        minor = int(runtime.environment.python_version.split(".")[1])
        ordinary = sorted(pin for pin in pins.values() if "==" in pin and not _TORCH_BUILD.search(pin))
        for pin in FreezeInstaller(uv, uv.folder, runtime.python, minor, date.today()).unavailable(ordinary):
            del pins[pin.partition("==")[0]]
            left_out.append(LeftOut(pin, "it could not be had from the package index"))
    if revision.is_release:
        pins[source.project.canonical_name] = f"{source.project.canonical_name}=={revision.id}"
    projects = (source, *source.siblings) if revision.is_commit else ()
    roots = (root for root in source.import_roots if projects and root.is_relative_to(source.tree))
    pure = (each.project for each in projects if each.install is None)
    torch_build = _TORCH_BUILD.search(pins.get("torch", ""))
    recipe = SideRecipe(
        revision=revision,
        label=f"{source.project.name} {revision.id}" if revision.is_release else revision.label,
        python_version=runtime.environment.python_version,
        pins=tuple(pins[name] for name in sorted(pins)),
        torch_backend=torch_build[1] if torch_build else "",
        declared={**side.choice.waived, **{each.name: each.version or "0" for each in pure if each.name}},
        import_roots=tuple(root.relative_to(source.tree).as_posix() for root in roots),
        builds=tuple(Path(each.install).relative_to(source.tree).as_posix() for each in projects if each.install),
        version=source.project.version or "0",
    )
    folders = (*search_path, *(unquote(urlsplit(url).path) for url in editable.values()))
    return PinnedSide(recipe, tuple(left_out), tuple(Path(each) for each in folders if each.startswith("/")))


def _installed(python: Path, overlay: Path | None) -> tuple[list[str], dict[str, tuple[str, dict[str, Any]]]]:
    """Its sys.path, and each package's version with the place that it was installed from, if that is no index."""
    command = [str(python), "-B", "-E", "-c", _LISTS_PACKAGES, *([str(overlay)] if overlay else [])]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd="/", check=True)
    search_path, listed = json.loads(done.stdout.splitlines()[-1])
    return search_path, {str(canonicalize_name(name)): (version, origin) for name, version, origin in listed}


def _pin(name: str, version: str, origin: dict[str, Any], uv: Uv) -> str:
    """By its address only where that is on the web, has no password, and is not on the host of one of the indexes."""
    url = web_address(origin.get("url"))
    index_hosts = {urlsplit(each).hostname for each in uv.indexes.all_urls}
    if url is None or urlsplit(url).hostname in index_hosts or urlsplit(url).query:
        return f"{name}=={version}"
    if commit := origin.get("vcs_info"):
        url = f"{commit['vcs']}+{url}@{commit['commit_id']}"
    return f"{name} @ {url}" + (f"#subdirectory={origin['subdirectory']}" if origin.get("subdirectory") else "")
