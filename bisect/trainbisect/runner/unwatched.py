"""The files that are no inputs of a run: the system's, and the caches of libraries, which runs share."""

import os
from collections.abc import Collection
from fnmatch import fnmatch
from pathlib import Path

HARMLESS_FILES = "TRAINBISECT_HARMLESS_FILES"
_SYSTEM = (
    *("/proc", "/sys", "/dev/fd", "/etc", "/run", "/var/run", "/bin", "/sbin", "/lib", "/lib64", "/System", "/Library"),
    *(f"/usr/{name}" for name in ("bin", "sbin", "include", "lib", "lib64", "share", "local/lib", "local/cuda")),
)
# In the home folder. Other programs rewrite these at any time, and most hold credentials.
_SETTINGS = (
    *("aws", "azure", "config", "databrickscfg", "docker", "git-credentials", "gitconfig", "gnupg", "huggingface"),
    *("ipython", "kaggle", "kube", "matplotlib", "netrc", "ssh", "triton"),
)
# Libraries keep downloads here, and caches that they check themselves.
_DOWNLOAD_VARIABLES = (
    *("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_MODULES_CACHE", "TRANSFORMERS_CACHE", "TORCH_HOME"),
    *("HF_DATASETS_CACHE", "TORCH_EXTENSIONS_DIR"),
    *("MPLCONFIGDIR", "NUMBA_CACHE_DIR", "TIKTOKEN_CACHE_DIR", "UV_CACHE_DIR"),
)
_OTHER_CACHES = ("torch_extensions", "matplotlib", "fontconfig", "wandb", "pip", "uv")
_LIBRARY_CACHES = ("huggingface", "torch", *_OTHER_CACHES)


def download_folders() -> list[str]:
    caches = {"~/.cache", os.environ.get("XDG_CACHE_HOME") or "~/.cache"}
    chosen = filter(None, map(os.environ.get, _DOWNLOAD_VARIABLES))
    folders = map(_absolute, [*chosen, *(f"{cache}/{name}" for cache in caches for name in _LIBRARY_CACHES)])
    return [folder for folder in folders if _is_apart(Path(folder))]


def shared_caches(named: Collection[Path]) -> list[Path]:
    """Where runs really write. Each is a folder that its library keeps to itself, and not one that may hold it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    homes = {
        Path(os.environ.get("HF_HOME") or cache / "huggingface"): ("hub", "xet", "assets", "datasets", "modules"),
        Path(os.environ.get("TORCH_HOME") or cache / "torch"): ("hub", "kernels"),
    }
    folders = [home / name for home, names in homes.items() if _is_apart(home) for name in names]
    chosen = (os.environ.get(name) for name in _DOWNLOAD_VARIABLES if not name.endswith("_HOME"))
    folders += [each for each in map(Path, filter(None, chosen)) if _is_apart(each, named)]
    # These are shared only once they exist, so that no folder is made for a library that the user does not have.
    others = [cache / "huggingface" / "transformers", Path("~/.nv"), *(cache / name for name in _OTHER_CACHES)]
    folders += [each for each in others if os.path.isdir(each.expanduser()) and _is_apart(each)]
    return [Path(_absolute(str(each))) for each in folders]


def _is_apart(folder: Path, named: Collection[Path] = ()) -> bool:
    """With HF_HOME=. or the like, the user's own files lie there too."""
    return not any(own.is_relative_to(_absolute(str(folder))) for own in (Path.cwd(), Path.home(), *named))


def system_folders() -> list[str]:
    return [*_SYSTEM, *(_absolute(f"~/.{name}") for name in _SETTINGS)]


def is_declared_harmless(path: str) -> bool:
    patterns = map(_absolute, filter(None, os.environ.get(HARMLESS_FILES, "").split(",")))
    return any(path == each or fnmatch(path, each) or fnmatch(path, f"{each}/*") for each in patterns)


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path.strip()))
