"""The `half-parity` benchmark: a model in half precision against itself in fp32."""

from __future__ import annotations

from . import parity, small_models
from .protocol import Answer, Request


def run(request: Request) -> Answer:
    return parity.compare(request, small_models.build)
