"""The fields of a request that protocol.py lacks.

That file stays as it is: it is part of the version of every benchmark that declares none.
"""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Mapping


@dataclass(frozen=True)
class FurtherRequest:
    parameters: Mapping[str, str]  # the size by its declared name, and the benchmark's own parameters
    named: frozenset[str]  # the metrics that the user named, even where all are wanted
    watched: bool  # by `explain`, which needs the training and not its metrics

    def names(self, *names: str) -> bool:
        return not self.named.isdisjoint(names)


def further_request() -> FurtherRequest:
    fields = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    return FurtherRequest(
        fields.get("parameters", {}), frozenset(fields.get("named", ())), fields.get("watched", False)
    )
