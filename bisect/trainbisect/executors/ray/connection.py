"""Connects to a Ray cluster, or starts one on loopback, and says quickly why when it cannot."""

import importlib.util
import ipaddress
import logging
import os
import re
import signal
import socket
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from trainbisect.base.errors import SetupError
from trainbisect.executors.ray.node import ON_LOOPBACK, loopback_node, own_token

_CONNECT_SECONDS = 5
# Ray's head speaks HTTP/2, where each side opens with a frame of type 4. Its dashboard, on another port, does not.
_SETTINGS_FRAME = b"\4"
_GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0" + _SETTINGS_FRAME + bytes(5)
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the user's whole folder
    "RAY_NUM_REDIS_GET_RETRIES": "4",  # with its usual 20, a head that does not answer takes five minutes to tell
}


@contextmanager
def connected(address: str) -> Iterator[None]:
    if importlib.util.find_spec("ray") is None:
        raise SetupError("--ray needs Ray, which is not installed", next_step="pip install ray, beside trainbisect")
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():  # leaving would end the caller's own session
        advice = "ray.shutdown() first, or use the command line"
        raise SetupError("this process is already connected to a Ray cluster", next_step=advice)
    with _stdout_to_stderr(), ExitStack() as stack:
        if address == "local":
            token = own_token()
            address = stack.enter_context(loopback_node(token)).address
            variables = _QUIET | ON_LOOPBACK | token
        else:
            variables = _QUIET | (ON_LOOPBACK if _reach(address) else {})
        # Only while connecting: the journal is named after the variables that a run may see.
        with _variables(variables):
            stack.callback(setattr, sys, "excepthook", sys.excepthook)  # importing Ray replaces it
            import ray

            stack.callback(ray.shutdown)
            _join(address)
        yield


def _join(address: str) -> None:
    import ray

    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, log_to_driver=False, logging_level=logging.CRITICAL)
    except Exception as error:  # Ray raises many kinds, from ConnectionError to a RuntimeError for another version
        raise SetupError(
            f"cannot join the Ray cluster at {address}",
            *str(error).strip().splitlines()[:5],
            next_step="run this on one of its nodes, with the cluster's own Python, Ray and RAY_AUTH_TOKEN",
        ) from None
    finally:
        with suppress(ValueError):  # only the main thread has handlers
            signal.signal(signal.SIGTERM, on_terminate)


def _reach(address: str) -> bool:
    """Check that a cluster's head answers at the address. Returns whether that is on loopback."""
    parts = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if parts is None or int(parts[2]) > 65535:
        raise SetupError(
            f"--ray {address} is not the address of a cluster's head",
            next_step="--ray HOST:PORT, as `ray start --head` printed it, or --ray local",
        )
    try:
        with socket.create_connection((parts[1], int(parts[2])), _CONNECT_SECONDS) as connection:
            if os.environ.get("RAY_USE_TLS", "0").lower() not in ("1", "true"):
                connection.sendall(_GREETING)
                if connection.recv(4)[3:] != _SETTINGS_FRAME:
                    raise OSError("something else than Ray's head listens there")
            return ipaddress.ip_address(connection.getpeername()[0]).is_loopback
    except OSError as error:
        raise SetupError(
            f"no Ray cluster answers at {address}",
            error.strerror or str(error),
            next_step="check it with `ray status`, or start one on this machine with --ray local",
        ) from None


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Ray prints its news, such as a lost node, on stdout, which is kept for the report."""
    sys.stdout.flush()
    usual = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(usual, 1)
        os.close(usual)


@contextmanager
def _variables(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update({name: value for name, value in before.items() if os.environ.get(name) != value})
