"""What `metrics` finds in one run."""

from collections.abc import Mapping
from dataclasses import dataclass

from trainbisect.values.metric import Metric
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class ListedMetric:
    metric: Metric
    value: float
    origin: str  # the line, file or hook
    by_name_only: bool  # a search takes it only if --metric names it


@dataclass(frozen=True)
class MetricListing:
    workload: str
    revision: Revision | None  # None where the command ran as it is
    listed: tuple[ListedMetric, ...]
    unread: Mapping[str, str]  # for a name, why it has no value
    seconds: float
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class NewBenchmark:
    """What `init` declared from a listing."""

    name: str
    file: str
    judged: tuple[str, ...]
    listing: MetricListing
