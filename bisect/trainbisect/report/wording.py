"""Phrases that the reports of every command share."""

from trainbisect.base.formatting import counted
from trainbisect.values.counts import META
from trainbisect.values.measurement import Environment, Machine
from trainbisect.values.metric import Direction, Failure, Metric
from trainbisect.values.revision import Revision

# The packages that a reader of a training report asks about first.
NOTABLE_PACKAGES = ("torch", "torch-xla", "accelerate", "datasets", "tokenizers", "peft", "trl", "deepspeed", "numpy")
_OUTPUT_LINES = 6


def kind_of_revision(revision: Revision) -> str:
    """What goes before the label of one that is no commit."""
    return "the move to" if revision.is_environment else "release"


def environment_summary(environment: Environment) -> str:
    def versions(names: list[str]) -> list[str]:
        return [f"{name} {environment.packages[name]}" for name in names]

    others = {*environment.laid_over, *environment.replaced}
    held = [name for name in NOTABLE_PACKAGES if name in environment.packages and name not in others]
    summary = ", ".join([f"Python {environment.python_version}", *versions(held)])
    if not environment.laid_over:
        return summary
    return f"held fixed: {summary}; laid over: {', '.join(versions(list(environment.laid_over)))}"


def revision_name(revision: Revision) -> str:
    return (
        f"{revision.label}  {revision.subject}"
        if revision.is_commit
        else f"{kind_of_revision(revision)} {revision.label}"
    )


def direction_text(metric: Metric) -> str:
    """Which way is better, and how that was decided."""
    way = "unknown" if metric.direction is Direction.UNKNOWN else f"{metric.direction.value} is better"
    return f"{way} ({metric.direction_reason})" if metric.direction_reason else way


def last_output(failure: Failure) -> list[str]:
    """The end of a failed run's output, where it raised no error that says why."""
    return failure.detail.splitlines()[-_OUTPUT_LINES:] if failure.is_evidence and not failure.message else []


def machine_summary(machine: Machine) -> str:
    gpu = f", {machine.gpu} (driver {machine.gpu_driver})" if machine.gpu else ""
    return f"{machine.cpu}, {machine.cores} cores{gpu}"


def device_facts(device: str | None) -> list[tuple[str, str]]:
    if device == META:
        return [("device", f"{META}, which is only pretended")]
    return [("device", f"computed on {'several' if device == 'mixed' else device}")] if device else []


def length_facts(steps: int | None) -> list[tuple[str, str]]:
    return [("steps", f"each run ended after {counted(steps, 'step')}; later ones were not examined")] if steps else []
