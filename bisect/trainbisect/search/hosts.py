"""Which hosts' readings can be used together. Two CPUs can round differently."""

from collections import defaultdict
from collections.abc import Sequence

from trainbisect.search.equality import same
from trainbisect.search.types import Positions, Reading, Request
from trainbisect.values.evidence import Evidence
from trainbisect.values.measurement import WorkerId
from trainbisect.values.metric import Value, finite, kind_of


def disagreeing_hosts(readings: Sequence[Reading], lead: str, ends: Positions, is_noisy: bool) -> frozenset[str]:
    """The hosts that contradict the lead worker's host, or an earlier host that does not."""
    hosts: dict[str, dict[int, list[Value]]] = defaultdict(lambda: defaultdict(list))
    for reading in readings:
        hosts[reading.group.worker.host][reading.position].append(reading.value)
    is_about_a_failure = any(values and not finite(values) for values in map(hosts[lead].get, ends))

    def agree(position: int, one: Value, other: Value) -> bool:
        if kind_of(one) != kind_of(other):  # in the middle, a stray failure only rules that revision out
            return not is_about_a_failure and position not in ends
        return is_noisy or same(one, other)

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
    return frozenset(others)


def calibration(readings: Sequence[Reading], workers: Sequence[WorkerId], ends: Positions) -> list[Request]:
    """The runs that check whether hosts agree before they share a range: each measures the same end."""
    end = ends[bool(finite(each.value for each in readings if each.position == ends[1]))]
    done = {each.group.worker.host for each in readings if each.position == end}
    firsts = {worker.host: worker for worker in reversed(workers)}
    if len(firsts) < 2 or firsts.keys() <= done:
        return []
    waiting = (worker for host, worker in firsts.items() if host not in done or worker is workers[0])
    return [Request(worker, end, None, Evidence.FULL) for worker in waiting]
