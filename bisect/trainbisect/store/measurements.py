"""A measurement as the journal and stored searches spell it.

Its timing group is the field `sitting`: CALL for the whole machine, or else CALL/HOST/DEVICE, with /shared after it
for a crowded run. Nothing outside this file knows that.
"""

from collections.abc import Mapping
from typing import Any

from trainbisect.base.codec import encode
from trainbisect.values.measurement import Measurement, TimingGroup, WorkerId


def to_stored(measurement: Measurement) -> dict[str, Any]:
    group = measurement.timing_group
    place = [group.worker.host, group.worker.device, *["shared"] * group.crowded] if group.worker.host else []
    data: dict[str, Any] = encode(measurement)
    del data["timing_group"]
    return data | {"sitting": "/".join(part.replace("/", "_") for part in (group.call, *place))}


def from_stored(data: Mapping[str, Any]) -> dict[str, Any]:
    """Data that decodes to a Measurement."""
    sitting: str = data.get("sitting", "")
    call, host, device, crowded, *_ = [*sitting.split("/"), "", "", ""]
    facts = {name: str(value) for name, value in data.get("facts", {}).items()}  # a benchmark may answer with numbers
    group = TimingGroup(call, WorkerId(host, device), bool(crowded), bool(data.get("warm")))
    return {**data, "facts": facts, "timing_group": encode(group)}
