"""The counts of one training step, which stand for what it costs on a GPU, and how a run is asked for them."""

from collections.abc import Mapping
from dataclasses import dataclass

from trainbisect.base.errors import SetupError
from trainbisect.values.metric import Direction, Metric
from trainbisect_probe.counts import names
from trainbisect_probe.meta.gpus import DEFAULT_GPU, GPUS, NO_GPU

META = "meta"  # the device that is only pretended
GPU_MEMORY, GRAPH_BREAKS = names.GPU_MEMORY, names.GRAPH_BREAKS
LEAST_MOVE = 0.01  # of a count that nobody named. Less is no cause of anything
NOT_MEASURED = "counts and estimates, not measurements of a GPU"


def _count(name: str, tolerance: float, unit: str = "") -> Metric:
    return Metric(name, Direction.LOWER_IS_BETTER, unit, noisy=False, tolerance=tolerance)


_FLOP = "FLOP"
_IN_FP32, *_IN_HALF = names.FLOPS_BY_DTYPE.values()
COUNTS = {
    metric.name: metric
    for metric in (
        _count(GPU_MEMORY, 0.05, "bytes"),
        _count(names.FLOPS, 0.02, _FLOP),
        _count(_IN_FP32, 0.02, _FLOP),
        # A fall in these may be less work, or lost mixed precision.
        *(Metric(name, unit=_FLOP, noisy=False) for name in _IN_HALF),
        _count(names.MASKED_ATTENTION, 0.0),
        _count(names.HOST_READS, 0.0),
        _count(names.COLLECTIVES, 0.0),
        _count(names.PEAK_ALLOCATED, 0.1, "bytes"),
        _count(names.BYTES_MOVED, 0.1, "bytes"),
        _count(names.OPERATORS, 0.1),
        _count(GRAPH_BREAKS, 0.0),
    )
}


@dataclass(frozen=True)
class Counting:
    """Makes a run one that ends after its second step, and gives the counts and nothing else."""

    gpu: str | None = None  # the one that is pretended; None on a real device
    by_line: bool = False

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """Those that every such run gives."""
        return tuple(COUNTS[name] for name in (*([GPU_MEMORY] if self.gpu else []), *names.OF_A_STEP))

    @property
    def params(self) -> dict[str, str]:
        return {"device": META, "gpu": self.gpu} if self.gpu else {}


def pretended(params: Mapping[str, str], wanted: tuple[str, ...]) -> Counting | None:
    """What `--device meta` and `--gpu` ask for. None on a real device."""
    if params.get("device") != META:
        if GPU_MEMORY in wanted:
            raise SetupError(f"{GPU_MEMORY} is worked out only on a pretended GPU", next_step="add --device meta")
        return None
    counting = Counting(params.get("gpu", DEFAULT_GPU).lower())
    if counting.gpu not in (*GPUS, NO_GPU):
        raise SetupError(f"there is no --gpu {counting.gpu!r}", next_step=f"one of {', '.join([*GPUS, NO_GPU])}")
    known = [metric.name for metric in counting.metrics]
    for name in (each for each in wanted if each not in known):
        raise SetupError(
            f"--device meta gives no {name}: nothing is timed or compiled there, and a loss has no value",
            f"it gives: {', '.join(known)}",
            next_step="one of those, or leave out --metric",
        )
    return counting
