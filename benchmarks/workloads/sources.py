"""Fetches models and text. What cannot be had is unavailable, never a failure of the revision."""

from __future__ import annotations

import importlib
import json
from pathlib import Path
from typing import Sequence

from .protocol import Request, Unavailable, summary

# run_mlm.py keeps 5% of a single file for evaluation.
_EVAL_SHARE = 0.05
# Configuration, weight indexes and the vocabularies of every kind of tokenizer.
_SMALL_FILES = ("*.json", "*.txt", "*.model")


def refuse_model_and_data(request: Request) -> None:
    if request.model is not None or request.data is not None:
        raise Unavailable("this size has its own model and text", next_step="add --size full to use --model or --data")


def file_text(path: Path) -> tuple[list[str], list[str]]:
    """The lines for training, and the last ones for evaluation."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise Unavailable(
            f"cannot read {path} ({summary(error)})", next_step="give --data a UTF-8 text file"
        ) from error
    split = int(len(lines) * (1 - _EVAL_SHARE))
    return lines[:split], lines[split:]


def hub_text(name: str, subset: str) -> tuple[list[str], list[str]]:
    import datasets

    try:
        splits = datasets.load_dataset(name, subset)
    except Exception as error:  # No code of the revision runs here, and the error types vary with the client.
        raise Unavailable(
            f"cannot fetch the dataset {name} ({summary(error)})",
            next_step="check the connection to the Hugging Face Hub, or give a text file with --data",
        ) from error
    return list(splits["train"]["text"]), list(splits["validation"]["text"])


def model_folder(name: str, weight_patterns: Sequence[str]) -> Path:
    """A folder with the model's configuration, its tokenizer and weights that match one of the patterns.

    The revision only ever sees a folder, so a network error cannot be mistaken for its crash.
    """
    for pattern in weight_patterns:
        folder = Path(name) if Path(name).is_dir() else _download(name, pattern)
        if not (folder / "config.json").is_file():
            raise Unavailable(f"{name} has no config.json", next_step="give --model a model that transformers saved")
        if any(folder.glob(pattern)):
            return folder
    raise Unavailable(
        f"{name} has no weights that this revision can read ({' or '.join(weight_patterns)})",
        next_step="give --model a folder with pytorch_model.bin; safetensors needs that package and transformers 4.23",
    )


def model_type(folder: Path) -> str:
    config = folder / "config.json"
    try:
        return str(json.loads(config.read_text(encoding="utf-8"))["model_type"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise Unavailable(
            f"{config} names no model type ({summary(error)})", next_step="give --model a model that transformers saved"
        ) from error


def _download(name: str, weight_pattern: str) -> Path:
    snapshot_download = importlib.import_module("huggingface_hub").snapshot_download

    try:
        # Subfolders hold exports for other runtimes.
        return Path(snapshot_download(name, allow_patterns=[*_SMALL_FILES, weight_pattern], ignore_patterns=["*/*"]))
    except Exception as error:  # As for the dataset.
        raise Unavailable(
            f"cannot fetch the model {name} ({summary(error)})",
            next_step="check the name and the connection to the Hugging Face Hub, or give --model a folder",
        ) from error
