"""Compares the tensors of one call on two sides: their dtypes, and the first place where their values part."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from trainbisect.diagnose.behaviour.recording import Call, RecordedEvent
from trainbisect.values.records.explanation import Aspect, Difference

# Relative distances that the same arithmetic in another order stays under: some units of the last place for the
# half types, and far more for float32, whose errors build up unrounded over many layers.
_TOLERANCES = {"float16": 5e-3, "bfloat16": 4e-2}
_FLOAT32_TOLERANCE = 1e-4
# Some gradients, such as a key bias's, are zero but for rounding. They are measured against this share of the largest.
_GRADIENT_FLOOR = 1e-2

_Pairs = Sequence[tuple[RecordedEvent, RecordedEvent]]


def tensor_differences(good: Call, bad: Call) -> Iterator[Difference]:
    earlier = {event.key: event for event in good.events}
    pairs = [(earlier[event.key], event) for event in bad.events if event.key in earlier]
    yield from _dtypes(pairs)
    broken = next((pair for pair in pairs if bool(pair[0].not_finite) != bool(pair[1].not_finite)), None)
    if broken:
        yield _not_finite(*broken)
    # What follows the first place is its effect.
    if parted := _divergence(pairs[: pairs.index(broken)] if broken else pairs, good, bad):
        yield parted


def place(module: str, kind: str) -> str:
    return f"{module} ({kind})" if module else f"{kind} itself"


def _dtypes(pairs: _Pairs) -> Iterator[Difference]:
    outputs = [(old, new) for old, new in pairs if new.what == "output" and new.turn == 1]
    for (before, after), count in Counter((old.dtype, new.dtype) for old, new in outputs).items():
        if before != after:
            first = next(new for old, new in outputs if (old.dtype, new.dtype) == (before, after))
            summary = (
                f"{count} of {len(outputs)} modules now give{'s' * (count == 1)} {after} in place of {before}, "
                f"starting with {place(first.module, first.kind)}."
            )
            yield Difference(Aspect.DTYPE, summary, before, after, first.module, first.kind)


def _not_finite(old: RecordedEvent, new: RecordedEvent) -> Difference:
    before, after = (f"{event.not_finite:.1%} not finite" if event.not_finite else "finite" for event in (old, new))
    if new.not_finite:
        summary = f"{_subject(new)} first stop being finite {_where(new)}."
    else:
        summary = f"{_subject(new)} now stay finite. They used to stop being finite {_where(new)}."
    return Difference(Aspect.NOT_FINITE, summary, before, after, new.module, new.kind)


def _divergence(pairs: _Pairs, good: Call, bad: Call) -> Difference | None:
    dtypes = {event.dtype for pair in pairs for event in pair}
    tolerance = max((_TOLERANCES.get(dtype, _FLOAT32_TOLERANCE) for dtype in dtypes), default=0.0)
    scales = [_usable(call.loss_scale) if good.loss_scale and bad.loss_scale else 1.0 for call in (good, bad)]
    largest = max((old.size for old, _ in pairs if old.what == "weight-gradient"), default=0.0) / scales[0]
    for old, new in pairs:
        aspect = Aspect.GRADIENTS if new.is_gradient else Aspect.ACTIVATIONS
        if math.prod(old.shape) != math.prod(new.shape):
            summary = f"{_subject(new)} first differ in shape {_where(new)}."
            was, now = str(list(old.shape)), str(list(new.shape))
            return Difference(aspect, summary, was, now, new.module, new.kind, is_of_shape=True)
        if old.shape != new.shape:  # the same values may only be laid out in another way
            continue
        before, after = (
            [value / (scale if event.is_gradient else 1.0) for value in event.sketch]
            for event, scale in zip((old, new), scales, strict=True)
        )
        floor = _GRADIENT_FLOOR * largest if new.what == "weight-gradient" else 0.0
        size = max(math.hypot(*before), math.hypot(*after), floor)
        if (distance := math.dist(before, after)) > tolerance * size:
            summary = f"{_subject(new)} first diverge {_where(new)}, by about {100 * distance / size:.3g}%."
            return Difference(aspect, summary, module=new.module, module_class=new.kind)
    return None


def _usable(scale: float | None) -> float:
    return abs(scale) if scale and math.isfinite(scale) else 1.0


def _subject(event: RecordedEvent) -> str:
    return "Gradients" if event.is_gradient else "Activations"


def _where(event: RecordedEvent) -> str:
    where = place(event.module, event.kind)
    if event.what == "input":
        return f"in {where}, before it calls {event.name.removeprefix(event.module + '.')}"
    if event.what == "weight-gradient":
        return f"at {event.name.rpartition('.')[2]} of {where}"
    return f"on the way back into {where}" if event.is_gradient else f"in {where}"
