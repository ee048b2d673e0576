"""Which hosts' readings can be used together. Two CPUs can round differently."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from trainbisect.search.equality import same
from trainbisect.search.types import Reading
from trainbisect.values.metric import Value, finite


def repeats(readings: Sequence[Reading]) -> bool:
    """Whether no host has given two different numbers for one revision."""
    numbers = (finite(values) for host in _by_host(readings).values() for values in host.values())
    return all(same(each[0], other) for each in numbers for other in each)


def disagreeing_hosts(readings: Sequence[Reading], lead: str, agree: Callable[[int, Value, Value], bool]) -> set[str]:
    """The hosts that contradict the lead worker's host, or an earlier host that does not."""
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
        hosts[reading.group.worker.host][reading.position].append(reading.value)
    return hosts
