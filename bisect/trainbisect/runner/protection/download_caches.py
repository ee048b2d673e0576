"""The caches of libraries, where runs really write so that nothing is downloaded twice.

A variable such as HF_HUB_CACHE often names a folder that holds the user's own files too. Then only the library's
entries in it are shared.
"""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ANY = ".*"
_HUB = r"(?:models|datasets|spaces|kernels)--.+|\.locks|version\w*\.txt|CACHEDIR\.TAG|tmp\w{8}|[0-9a-f]{64}.*"
_DATASETS = r"downloads|.+\.lock|CACHEDIR\.TAG"
_MODULES = r"__init__\.py|__pycache__|\w+_modules"
# A variable, the cache's place under the folder that it names, and the names of the library's entries there.
_CHOSEN = (
    *((name, "", _HUB) for name in ("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "TRANSFORMERS_CACHE")),
    *(("HF_HOME", "hub", _HUB), ("HF_HOME", "datasets", _DATASETS), ("HF_HOME", "modules", _MODULES)),
    *(("HF_HOME", "xet", _ANY), ("HF_DATASETS_CACHE", "", _DATASETS), ("HF_MODULES_CACHE", "", _MODULES)),
    *(("TORCH_HOME", "hub", _ANY), ("TIKTOKEN_CACHE_DIR", "", "[0-9a-f]{40}")),
)
_HOMES = {"HF_HOME": "huggingface", "TORCH_HOME": "torch"}  # in ~/.cache, where the variable is not set
# These are shared only once they exist, so that no folder is made for a library that the user does not have.
_OTHERS = ("huggingface/transformers", "torch/kernels", "matplotlib", "fontconfig", "pip", "uv")
_MOST_ENTRIES, _MOST_ENTRIES_BELOW = 2000, 8


def shared_caches() -> list[Path]:
    """One that does not exist yet is the library's alone, and is for the caller to make."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    folders = [each for each in (Path("~/.nv").expanduser(), *(usual / name for name in _OTHERS)) if each.is_dir()]
    for variable, inside, names in _CHOSEN:
        if chosen := os.environ.get(variable):
            folders += _of_the_library(Path(chosen, inside).expanduser().absolute(), names)
        elif variable in _HOMES:
            folders.append(usual / _HOMES[variable] / inside)
    return folders


def _of_the_library(folder: Path, names: str) -> list[Path]:
    entries = list(_entries(folder, _MOST_ENTRIES))
    own = [
        entry for entry in entries if re.fullmatch(names, entry.name) or (names == _DATASETS and _is_data_set(entry))
    ]
    if len(own) == len(entries) < _MOST_ENTRIES:
        return [folder]
    return [entry for entry in own if entry.is_dir() and entry.name != "downloads"]  # which may be the user's


def _is_data_set(folder: Path) -> bool:
    """It may have any name, and lies in NAME/CONFIG/VERSION/HASH."""
    configs = _entries(folder, _MOST_ENTRIES_BELOW)
    below = (each for config in configs for each in _entries(config, _MOST_ENTRIES_BELOW))
    versions = (each for each in below if re.fullmatch(r"\d+\.\d+\.\d+", each.name))
    places = (place for version in versions for place in (version, *_entries(version, _MOST_ENTRIES_BELOW)))
    return any(os.path.exists(place / "dataset_info.json") for place in places)


def _entries(folder: Path, most: int) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from map(Path, itertools.islice(entries, most))
