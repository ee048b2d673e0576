"""What the tool asks of a benchmark, and what it gets back."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Mapping, Sequence

SCHEMA = 1


class Device(Enum):
    CPU = "cpu"
    CUDA = "cuda"
    XLA_CPU = "xla-cpu"
    XLA_GPU = "xla-gpu"

    @property
    def is_xla(self) -> bool:
        return self in (Device.XLA_CPU, Device.XLA_GPU)

    @property
    def is_gpu(self) -> bool:
        return self in (Device.CUDA, Device.XLA_GPU)


class Precision(Enum):
    FP32 = "fp32"
    FP16 = "fp16"
    BF16 = "bf16"


class Size(Enum):
    TINY = "tiny"
    FULL = "full"


class Unavailable(Exception):
    """What was asked for cannot run here. That is neither a value nor a failure of the revision."""

    def __init__(self, cause: str, *, next_step: str) -> None:
        super().__init__(f"{cause}; {next_step}")


def summary(error: BaseException) -> str:
    """One line of a library's error, to quote as the cause of an `Unavailable`."""
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


@dataclass(frozen=True)
class Request:
    benchmark: str
    device: Device
    precision: Precision
    size: Size
    tmp: Path
    answer: Path
    metrics: frozenset[str] | None = None
    model: str | None = None
    data: Path | None = None
    max_steps: int | None = None
    runtime: str | None = None

    @classmethod
    def read(cls, path: Path) -> Request:
        fields = json.loads(path.read_text(encoding="utf-8"))
        if fields.get("schema") != SCHEMA:
            raise ValueError(f"{path} has schema {fields.get('schema')!r}; this workload reads schema {SCHEMA}")
        options = {name: value for name, value in (fields.get("options") or {}).items() if value is not None}
        return cls(
            benchmark=fields["benchmark"],
            device=Device(fields["device"]),
            precision=Precision(fields["precision"]),
            size=Size(fields["size"]),
            tmp=Path(fields["tmp"]),
            answer=Path(fields["answer"]),
            metrics=None if fields.get("metrics") is None else frozenset(fields["metrics"]),
            model=options.get("model"),
            data=Path(options["data"]) if "data" in options else None,
            max_steps=int(options["max_steps"]) if "max_steps" in options else None,
            runtime=options.get("runtime"),
        )

    def wants(self, *names: str) -> bool:
        return self.metrics is None or not self.metrics.isdisjoint(names)

    def wants_only(self, *names: str) -> bool:
        return bool(self.metrics) and set(self.metrics or ()).issubset(names)


@dataclass(frozen=True)
class Answer:
    metrics: Mapping[str, float] = field(default_factory=dict)
    samples: Mapping[str, Sequence[float]] = field(default_factory=dict)
    facts: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    unavailable: str | None = None

    def write(self, path: Path) -> None:
        fields = {
            "schema": SCHEMA,
            "metrics": {name: _encoded(value) for name, value in self.metrics.items()},
            "samples": {name: [_encoded(value) for value in values] for name, values in self.samples.items()},
            "facts": dict(self.facts),
            "notes": list(self.notes),
            "unavailable": self.unavailable,
        }
        # A run that is stopped halfway must not leave half an answer.
        draft = path.with_name(path.name + ".partial")
        draft.write_text(json.dumps(fields, allow_nan=False), encoding="utf-8")
        draft.replace(path)


def _encoded(value: float) -> float | str:
    return float(value) if math.isfinite(value) else str(float(value))
