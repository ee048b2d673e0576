"""A culprit and its parent, each with the environment to run it in."""

from dataclasses import dataclass

from trainbisect.driver.laboratory import Laboratory
from trainbisect.driver.placing import Placement
from trainbisect.values.revision import Revision


@dataclass(frozen=True)
class Side:
    revision: Revision
    placement: Placement


def sides_of(laboratory: Laboratory, parent: Revision, culprit: Revision) -> tuple[Side, Side]:
    """In one environment where both have been seen to run in one, and otherwise each in its own."""
    own = laboratory.placement_of(parent), laboratory.placement_of(culprit)
    if own[0].installation != own[1].installation:
        usable = {
            (each.revision, each.environment)
            for each in laboratory.measurements
            if each.failure is None or each.failure.is_evidence
        }
        for old, new in laboratory.common_placements(parent, culprit):
            key = new.installation.environment.key
            if {(parent.id, key), (culprit.id, key)} <= usable:
                return Side(parent, old), Side(culprit, new)
    return Side(parent, own[0]), Side(culprit, own[1])
