"""The files that are no inputs of a run: the system's, and the caches of libraries."""

import os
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
_LIBRARY_CACHES = ("huggingface", "torch", "torch_extensions", "matplotlib", "fontconfig", "wandb", "pip", "uv")


def download_folders() -> list[str]:
    caches = {"~/.cache", os.environ.get("XDG_CACHE_HOME") or "~/.cache"}
    chosen = filter(None, map(os.environ.get, _DOWNLOAD_VARIABLES))
    folders = map(_absolute, [*chosen, *(f"{cache}/{name}" for cache in caches for name in _LIBRARY_CACHES)])
    # With HF_HOME=. or the like, the user's own files lie there too.
    return [folder for folder in folders if not Path.cwd().is_relative_to(folder)]


def system_folders() -> list[str]:
    return [*_SYSTEM, *(_absolute(f"~/.{name}") for name in _SETTINGS)]


def is_declared_harmless(path: str) -> bool:
    patterns = map(_absolute, filter(None, os.environ.get(HARMLESS_FILES, "").split(",")))
    return any(path == each or fnmatch(path, each) or fnmatch(path, f"{each}/*") for each in patterns)


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path.strip()))
