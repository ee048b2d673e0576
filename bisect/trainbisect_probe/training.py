"""Users' benchmarks import these under this name, so it must stay."""

from trainbisect_probe.steps.first_step import FirstBackward, FirstStep

__all__ = ["FirstBackward", "FirstStep"]
