"""Reports each Python process with its rank, and keeps torch.distributed's rendezvous on loopback."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any

from trainbisect_probe.import_hooks import once_imported

_POSITIONAL = ("host_name", "port", "world_size", "is_master", "timeout", "wait_for_workers", "multi_tenant")


def start(options: Mapping[str, object], report: Callable[..., None]) -> None:
    launched = "LOCAL_RANK" in os.environ
    rank, world = (os.environ.get(name) if launched else None for name in ("RANK", "WORLD_SIZE"))
    program = next(iter(getattr(sys, "argv", [])), "")
    report("process", python=sys.executable, program=program, parent=os.getppid(), rank=rank, world=world)
    once_imported("torch.distributed", _confine)


def _confine(distributed: dict[str, Any]) -> None:
    store = distributed.get("TCPStore")
    if store is not None and "master_listen_fd" in (store.__init__.__doc__ or ""):  # from torch 2.1
        store.__init__ = _on_loopback(store.__init__)


def _on_loopback(initialise: Callable[..., None]) -> Callable[..., None]:
    """torch's store has no password, and listens on every interface whatever address it is given."""
    import socket  # only now that torch has: a benchmark may time imports

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        named = {**dict(zip(_POSITIONAL, args)), **kwargs}
        is_local = named.get("host_name") in ("localhost", "127.0.0.1") and named.get("master_listen_fd") is None
        if named.get("is_master") and is_local and len(args) <= len(_POSITIONAL):
            # A port that is taken is left to torch, which shares it between its stores or gives its usual error.
            with contextlib.suppress(OSError):
                listener = socket.create_server(("127.0.0.1", named["port"]), backlog=socket.SOMAXCONN)
                named.update(host_name="127.0.0.1", port=listener.getsockname()[1], master_listen_fd=listener.detach())
                if "use_libuv" in str(initialise.__doc__):  # that server may refuse a socket of ours
                    named["use_libuv"] = False
                args, kwargs = (), named
        initialise(self, *args, **kwargs)

    return __init__
