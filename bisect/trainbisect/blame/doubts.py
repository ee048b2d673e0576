"""Where two ends that agree prove nothing, the answer is "inconclusive" and not "no change"."""

import math
import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from trainbisect.base.formatting import listed
from trainbisect.config.project.file import repository_holding
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.working_files import is_under
from trainbisect.metadata.workspace import COMPILED_SOURCES
from trainbisect.values.measurement import FAILED_METRICS, NAN_STEP, Measurement
from trainbisect.values.records.search import MetricOutcome, Verdict
from trainbisect.values.revision import Revision

_COMPILED_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe")  # on Linux, and on macOS


def in_doubt(outcome: MetricOutcome, reason: str | None) -> MetricOutcome:
    if not reason or outcome.verdict is not Verdict.NO_CHANGE:
        return outcome
    return replace(outcome, verdict=Verdict.INCONCLUSIVE, reason=f"it is the same at both ends; {reason}")


def spoiled_ends(ends: Sequence[Measurement], metric: str) -> str | None:
    """Why two broken ends prove nothing. For one, a batch with no labels makes a mean loss NaN at every revision."""
    if all(metric in str(end.facts.get(FAILED_METRICS, "")).split() for end in ends):
        return "what it measures fails at both, so nothing was compared"
    steps = [int(end.facts[NAN_STEP]) for end in ends if NAN_STEP in end.facts]
    if len(steps) < len(ends) or not all(end.has(metric) and math.isnan(end.metrics[metric].value) for end in ends):
        return None
    first = min(steps)
    return (
        f"both are NaN, as the loss is not finite at step {first}, which hides any other difference; "
        f"compare one step, as with --metric loss@{first - 1 or first + 1}"
    )


def working_tree_doubt(
    experiment: Experiment, old: Revision, new: Revision, accepted: Collection[str] = ()
) -> str | None:
    """The runs may have used something of the user's in place of what the range changes."""
    read, files = files_read(experiment), experiment.working_files
    edited = files.unasked(experiment.history.edited_among(old, new, read))
    if names := [name for name in edited if not is_under(name, accepted)]:
        edits = f"the range edits {listed(names, most=3)}, but every run used your working tree's copy"
        return f"{edits}; {own_copy_advice(names)}"
    sources = [name for name in files.unasked(files.changed) if name.endswith(COMPILED_SOURCES)]
    sources = [name for name in sources if not is_under(name, accepted)]
    if sources and (built := sorted(filter(_is_compiled, read))):
        return (
            f"the range edits {listed(sources, most=3)}, but every run loaded {os.path.relpath(built[0])} as it was "
            "built beforehand; have the command build it, as in: sh -c 'make -B && python train.py'"
        )
    return None


def _is_compiled(path: str) -> bool:
    """A library or a program, in a working tree."""
    if repository_holding(Path(path).parent) is None or "-packages/" in path or "/bin/python" in path:
        return False
    with suppress(OSError), open(path, "rb") as file:
        return file.read(4) in _COMPILED_STARTS
    return False


def files_read(experiment: Experiment) -> set[str]:
    return {path for measurement in experiment.measurements for path in measurement.inputs}


def own_copy_advice(names: Sequence[str]) -> str:
    return f"name each revision's own as {{source}}/{names[0]}, or add --hold {names[0]} if that is meant"
