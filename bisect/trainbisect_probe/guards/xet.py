"""Stops the uploads of hf_xet, the Hub's compiled client for large files. Its downloads are left alone."""

from __future__ import annotations

from collections.abc import Callable, Sized
from typing import Any

from trainbisect_probe.wrapping import wrap_function


def stop_uploads(xet: dict[str, Any]) -> None:
    for name in ("upload_files", "upload_bytes"):
        wrap_function(xet, name, _upload_none)
    if session := xet.get("XetSession"):
        xet["XetSession"] = lambda *args, **kwargs: _Session(session(*args, **kwargs))


def _upload_none(_upload: Callable[..., Any], files: Sized, *_args: Any, **_kwargs: Any) -> list[_Upload]:
    return [_Upload()] * len(files)


class _Session:
    """A compiled class may refuse to have a method replaced, so this stands in front of it."""

    def __init__(self, session: Any) -> None:
        self._session = session

    def __getattr__(self, name: str) -> Any:
        return _Upload() if "upload" in name else getattr(self._session, name)


class _Upload:
    """Stands for a commit, a file in it and that file's result. Callers use only the hashes and the size."""

    hash = sha256 = "0" * 64
    file_size = filesize = 0

    def __getattr__(self, name: str) -> _Upload:
        return self

    def __call__(self, *_args: Any, **_kwargs: Any) -> _Upload:
        return self

    def __enter__(self) -> _Upload:
        return self

    def __exit__(self, *_error: object) -> None:
        pass
