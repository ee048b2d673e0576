"""Where a reading was made, when several workers measure at once, and which hosts can be believed together."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from trainbisect.search.equality import same
from trainbisect.search.types import Reading
from trainbisect.values.metric import Value, finite

_CROWDED = "/shared"


@dataclass(frozen=True)
class WorkerId:
    """One device of one host. Its runs in one call of the tool are a sitting: CALL/HOST/DEVICE."""

    host: str
    device: str
    worker: int = field(default=0, compare=False)

    def sitting(self, call: str, crowded: bool = False) -> str:
        return "/".join(part.replace("/", "_") for part in (call, self.host, self.device)) + _CROWDED * crowded


def seat_of(sitting: str) -> WorkerId:
    """The host is empty where nothing ran."""
    _, host, device, *_ = [*sitting.split("/"), "", ""]
    return WorkerId(host, device)


def call_of(sitting: str) -> str:
    return sitting.partition("/")[0]


def is_crowded(sitting: str) -> bool:
    """Whether other runs used the device meanwhile, so that times and memory mean nothing."""
    return sitting.count("/") == 3


def repeats(readings: Sequence[Reading]) -> bool:
    """Whether no host has given two different numbers for one revision."""
    numbers = (finite(values) for host in _by_host(readings).values() for values in host.values())
    return all(same(each[0], other) for each in numbers for other in each)


def dissenters(readings: Sequence[Reading], lead: str, agree: Callable[[int, Value, Value], bool]) -> set[str]:
    """The hosts that contradict the lead, or an earlier host that does not. Two CPUs can round differently."""
    hosts = _by_host(readings)
    believed: dict[int, list[Value]] = defaultdict(list)
    others = set()
    for host in sorted(filter(None, hosts), key=lambda host: (host != lead, host)):
        if all(
            not believed[at] or any(agree(at, one, other) for one in values for other in believed[at])
            for at, values in hosts[host].items()
        ):
            for at, values in hosts[host].items():
                believed[at] += values
        else:
            others.add(host)
    return others


def _by_host(readings: Sequence[Reading]) -> dict[str, dict[int, list[Value]]]:
    hosts: dict[str, dict[int, list[Value]]] = defaultdict(lambda: defaultdict(list))
    for reading in readings:
        hosts[seat_of(reading.sitting).host][reading.position].append(reading.value)
    return hosts
