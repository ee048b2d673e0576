"""A culprit and its parent, each with the environment to run it in."""

from dataclasses import dataclass

from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.selector import EnvironmentChoice
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class Side:
    revision: Revision
    choice: EnvironmentChoice


def sides_of(experiment: Experiment, parent: Revision, culprit: Revision) -> tuple[Side, Side]:
    """In one environment where both have been seen to run in one, and otherwise each in its own."""
    own = experiment.placement_of(parent), experiment.placement_of(culprit)
    if own[0].installation != own[1].installation:
        usable = {
            (each.revision, each.environment)
            for each in experiment.measurements
            if each.failure is None or each.failure.is_evidence
        }
        for old, new in experiment.common_placements(parent, culprit):
            key = new.installation.environment.key
            if {(parent.id, key), (culprit.id, key)} <= usable:
                return Side(parent, old), Side(culprit, new)
    return Side(parent, own[0]), Side(culprit, own[1])
