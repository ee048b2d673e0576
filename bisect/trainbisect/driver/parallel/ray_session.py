"""Connects to a Ray cluster, or starts one on loopback, and says quickly why when it cannot."""

import importlib.util
import ipaddress
import logging
import os
import re
import signal
import socket
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from trainbisect.driver.parallel.ray_node import ON_LOOPBACK, loopback_node, new_token
from trainbisect.errors import SetupError

_CONNECT_SECONDS = 5
_QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # under `uv run`, Ray would upload the user's whole folder
    # Where something else than Ray listens, Ray would go on trying for many minutes.
    "RAY_py_gcs_connect_timeout_s": "5",
    "NUM_REDIS_GET_RETRIES": "2",
}


@contextmanager
def connected(address: str) -> Iterator[None]:
    if importlib.util.find_spec("ray") is None:
        raise SetupError("--ray needs Ray, which is not installed", next_step="pip install 'trainbisect[ray]'")
    with ExitStack() as stack:
        if address == "local":
            token = new_token()
            address = stack.enter_context(loopback_node(token)).address
            variables = _QUIET | ON_LOOPBACK | token
        else:
            variables = _QUIET | (ON_LOOPBACK if _reach(address) else {})
        # Only while connecting: the journal is named after the variables that a run may see.
        with _variables(variables):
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
    """Returns whether it is on loopback."""
    parts = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if parts is None or int(parts[2]) > 65535:
        raise SetupError(
            f"--ray {address} is not the address of a cluster's head",
            next_step="--ray HOST:PORT, as `ray start --head` printed it, or --ray local",
        )
    try:
        with socket.create_connection((parts[1], int(parts[2])), _CONNECT_SECONDS) as connection:
            return ipaddress.ip_address(connection.getpeername()[0]).is_loopback
    except OSError as error:
        raise SetupError(
            f"no Ray cluster answers at {address}",
            error.strerror or str(error),
            next_step="check it with `ray status`, or start one on this machine with --ray local",
        ) from None


@contextmanager
def _variables(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
