"""Lets runs share the data sets that `datasets` has prepared, and nothing that a revision computes from them.

A run starts with a cache of its own. It moves to the shared one only once these hooks are in place.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.wrapping import wrap


def start(options: Mapping[str, Any], report: Callable[..., None]) -> None:
    once_imported("datasets", _SharedData(options["shared"], options["private"], options["changing"]).attach)


class _SharedData:
    def __init__(self, shared: str | None, private: str, changing: list[str]) -> None:
        self._shared, self._private = shared, private
        self._changing = tuple(
            os.path.join(each, "") for folder in changing for each in (folder, os.path.realpath(folder))
        )

    def attach(self, datasets: dict[str, Any]) -> None:
        dataset, builder, config = (datasets.get(name, False) for name in ("Dataset", "DatasetBuilder", "config"))
        if not (builder and hasattr(dataset, "_get_cache_file_path") and hasattr(config, "DEFAULT_HF_DATASETS_CACHE")):
            return
        wrap([dataset], "_get_cache_file_path", self._computed_file)
        wrap([builder], "__init__", self._make_builder)
        shared = Path(self._shared or config.DEFAULT_HF_DATASETS_CACHE).expanduser()
        own = Path(config.HF_DATASETS_CACHE)
        for name, value in list(vars(config).items()):  # the folders of downloads follow from that one
            if (
                isinstance(value, (str, Path))
                and not name.startswith("DEFAULT")
                and own in (Path(value), *Path(value).parents)
            ):
                setattr(config, name, shared / Path(value).relative_to(own))

    def _computed_file(self, path_of: Callable[..., str], dataset: Any, *args: Any, **kwargs: Any) -> str:
        """Where `map`, `filter` and the like keep their result."""
        os.makedirs(self._private, exist_ok=True)
        return os.path.join(self._private, os.path.basename(path_of(dataset, *args, **kwargs)))

    def _make_builder(self, initialise: Callable[..., None], builder: Any, *args: Any, **kwargs: Any) -> None:
        # A loading script may call the revision's code, which the name of its cache does not cover.
        modules = {each.__module__ for each in type(builder).__mro__} - {"builtins", "abc"}
        runs_users_code = any(each.partition(".")[0] != "datasets" or "generator" in each for each in modules)
        files = repr([kwargs.get("data_files"), kwargs.get("data_dir")])
        is_private = runs_users_code or any(folder in files for folder in self._changing)
        if is_private and not args and kwargs.get("cache_dir") is None:
            kwargs["cache_dir"] = self._private
        initialise(builder, *args, **kwargs)
