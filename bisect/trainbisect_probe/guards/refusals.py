"""Refuses a launcher that would reach other machines. The tool applies the same rules before it starts anything."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, NoReturn

LOOPBACK = re.compile(r"(?:localhost|127\.[\d.]+|\[?::1\]?|0\.0\.0\.0)?(?::\d+)?")
DEEPSPEED_HOSTS = "/job/hostfile"  # unless --hostfile names another

_LAUNCHERS = re.compile(
    r"torchrun|torch\.distributed\.(?:run|launch)|accelerate(?:-launch|\.commands\.launch)?|deepspeed"
)
_NODE_COUNTS = ("--nnodes", "--num_machines", "--num_nodes")
_ADDRESSES = ("--master_addr", "--rdzv_endpoint", "--main_process_ip")
_HOST_LISTS = ("--hostfile", "-hostfile", "--machinefile", "-machinefile", "--host", "-host", "-hosts", "-H")
_QUEUES = ("sbatch", "srun", "qsub", "bsub")
_ONE_MACHINE = "run it on one machine, such as: -- torchrun --nproc_per_node 2 train.py"


class Refusal(NamedTuple):
    cause: str
    detail: str
    next_step: str


def launcher_refusal(words: Sequence[str]) -> Refusal | None:
    """Another machine has neither the revision nor the probe, so its ranks would run some other code."""
    for index, word in enumerate(words):
        if word.endswith(".py"):  # what follows is the script's own
            break
        program, options = os.path.basename(word), _before_script(words[index + 1 :])
        if program in _QUEUES and index == 0:
            detail = "the revision is on this machine only"
            return Refusal(f"{program} hands the run to a cluster", detail, "start trainbisect inside a one-node job")
        if refusal := _beyond_this_machine(program, options):
            return refusal
    return None


def several_machines(setting: str) -> Refusal:
    return Refusal(
        f"multi-node runs cannot be bisected: {setting}", "the revision is on this machine only", _ONE_MACHINE
    )


def option_values(words: Sequence[str], names: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, [*words[1:], None]):
        flag, equals, value = word.partition("=")
        if flag[:2] + flag[2:].replace("-", "_") in names and (equals or following is not None):
            yield flag, value if equals else str(following)


def refuse(refusal: Refusal, report: Callable[..., None]) -> NoReturn:
    report("refusal", **refusal._asdict())
    os.write(2, f"trainbisect: {refusal.cause}\n  try: {refusal.next_step}\n".encode(errors="replace"))
    # At once, so that no `finally` saves anything; and with 0, since the revision has not failed.
    os._exit(0)


def start(options: dict[str, str], report: Callable[..., None]) -> None:
    """Look at this process's arguments, in which a shell has by now expanded its variables."""
    words = list(getattr(sys, "argv", []))
    if words[:1] == ["-m"] and len(getattr(sys, "orig_argv", [])) >= len(words):
        words[0] = sys.orig_argv[-len(words)]
    if refusal := launcher_refusal(words):
        refuse(refusal, report)


def _beyond_this_machine(program: str, options: Sequence[str]) -> Refusal | None:
    if program in ("mpirun", "mpiexec", "deepspeed"):
        for flag, hosts in option_values(options, _HOST_LISTS):
            if not all(LOOPBACK.fullmatch(host) for host in hosts.split(",")):
                return several_machines(f"{program} {flag} {hosts}")
    if program == "deepspeed" and _uses_default_hosts(options):
        return several_machines(f"deepspeed reads several hosts from {DEEPSPEED_HOSTS}; add --num_nodes 1")
    if not _LAUNCHERS.fullmatch(program):
        return None
    for flag, count in option_values(options, _NODE_COUNTS):
        if re.fullmatch(r"[\d:]*\d", count) and int(count.rpartition(":")[2]) > 1:
            return several_machines(f"{program} {flag} {count}")
    for flag, address in option_values(options, _ADDRESSES):
        if not LOOPBACK.fullmatch(address) and not re.search(r"[$`]", address):
            return Refusal(
                f"the ranks would meet at {address}, which may be another machine",
                "multi-node runs cannot be bisected",
                f"leave {flag} out, or give it 127.0.0.1",
            )
    return None


def _uses_default_hosts(options: Sequence[str]) -> bool:
    if any(option_values(options, [*_HOST_LISTS, "--num_nodes"])) or not os.path.isfile(DEEPSPEED_HOSTS):
        return False
    with open(DEEPSPEED_HOSTS, errors="replace") as file:
        return sum(bool(line.partition("#")[0].strip()) for line in file) > 1


def _before_script(words: Sequence[str]) -> Sequence[str]:
    return words[: next((index for index, word in enumerate(words) if word.endswith(".py")), len(words))]
