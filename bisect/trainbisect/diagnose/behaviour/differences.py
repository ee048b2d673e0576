"""Lists the differences between the recordings of two revisions."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

from trainbisect.base.formatting import listed
from trainbisect.diagnose.behaviour.recording import Behaviour, Call, Mismatches, Usage
from trainbisect.diagnose.behaviour.tensors import place, tensor_differences
from trainbisect.diagnose.behaviour.training import training_differences
from trainbisect.values.records.explanation import Aspect, Difference, Operator

# Scalers start at 65536 and seldom fall under this. Averaging over a batch or steps gives a factor under 1.
_LEAST_SCALING = 128
# One watched run times an operator badly: a slowdown counts from this factor, this long, and this share of the whole.
# On a crowded machine, a first call that loads its kernel can stall for a tenth of a second, run after run.
_SLOWER, _LEAST_SECONDS, _LEAST_SHARE = 3.0, 0.25, 0.2
_LEAST_MORE_CALLS = 0.1  # as a share. Nearly every release moves a few
_MOST_NAMES = 3
_MOST_OPERATORS = 12


def differences(good: Behaviour, bad: Behaviour, by_chance: Collection[Aspect] = ()) -> list[Difference]:
    """Further runs may have shown that inputs or weights differ `by_chance`."""
    found: dict[tuple[Aspect, str | None, str, str], Difference] = {}
    for number, (old, new) in enumerate(zip(good.calls, bad.calls, strict=False), 1):
        for each in _in_call(old, new, by_chance):
            summary = f"{each.summary} (Call {number} of the model.)" if number > 1 else each.summary
            found.setdefault((each.aspect, each.module, each.good, each.bad), replace(each, summary=summary))
    everything = [*found.values()]
    # A side that stopped early has made fewer calls of everything, which is no news.
    if not _errors_differ(good, bad):
        everything += [*_calls(good, bad), *_xla(good, bad), *_counts(good, bad), *_times(good, bad)]
        everything += training_differences(good, bad, same_start=not by_chance)
    return sorted(everything, key=lambda each: list(Aspect).index(each.aspect))


def mismatched(good: Behaviour, bad: Behaviour) -> set[Aspect]:
    """Whether the inputs, the weights or both were not the same in spite of the same seed."""
    calls = bad.calls[: len(good.calls)]
    return {aspect for call in calls for aspect, found in call.mismatches.items() if found != Mismatches()}


def operators(good: Behaviour, bad: Behaviour) -> list[Operator]:
    def interest(each: Operator) -> tuple[int, float]:
        return -abs(each.bad_calls - each.good_calls), -max(each.good_seconds, each.bad_seconds)

    return sorted(_operators(good, bad), key=interest)[:_MOST_OPERATORS]


def _in_call(old: Call, new: Call, by_chance: Collection[Aspect]) -> Iterator[Difference]:
    yield from _error(old, new)
    yield from _loss_scale(old.loss_scale, new.loss_scale)
    if old.autocast != new.autocast:
        if not new.autocast:
            summary = f"Autocast is gone: the model ran under it ({old.autocast}), and now runs without."
        elif not old.autocast:
            summary = f"Autocast is now on ({new.autocast}), and was not before."
        else:
            summary = f"Autocast changed from {old.autocast} to {new.autocast}."
        yield Difference(Aspect.AUTOCAST, summary, old.autocast or "off", new.autocast or "off")
    for aspect, mismatches in new.mismatches.items():
        yield from _mismatches(aspect, replace(mismatches, replaced=()) if aspect in by_chance else mismatches)
    yield from tensor_differences(old, new)


def _errors_differ(good: Behaviour, bad: Behaviour) -> bool:
    return any(old.error != new.error for old, new in zip(good.calls, bad.calls, strict=False))


def _error(old: Call, new: Call) -> Iterator[Difference]:
    if (error := new.error or old.error) and old.error != new.error:
        when = "now raises" if new.error else "no longer raises"
        summary = f"{place(error.module, error.kind)} {when} {error.message.rstrip('.')}."
        before, after = (call.error.type if call.error else "runs" for call in (old, new))
        yield Difference(Aspect.ERROR, summary, before, after, error.module, error.kind)


def _loss_scale(old: float | None, new: float | None) -> Iterator[Difference]:
    if old is None or new is None or math.isclose(old, new, rel_tol=1e-3) or (math.isnan(old) and math.isnan(new)):
        return
    detail = f"the gradient that reaches the loss was {old:.6g}, and is now {new:.6g}"
    if old >= _LEAST_SCALING and new <= 1:
        summary = f"Loss scaling is gone: {detail}."
    elif new >= _LEAST_SCALING and old <= 1:
        summary = f"Loss scaling is now on: {detail}."
    else:
        summary = f"The loss is scaled differently: {detail}."
    yield Difference(Aspect.LOSS_SCALE, summary, f"{old:.6g}", f"{new:.6g}")


def _mismatches(aspect: Aspect, mismatches: Mismatches) -> Iterator[Difference]:
    if mismatches.replaced:
        summary = (
            f"The {aspect.value} differ in spite of the same seed: {listed(mismatches.replaced, _MOST_NAMES)}. "
            "To compare the rest, both sides were given the good side's."
        )
        yield Difference(aspect, summary, bad="other values")
    if mismatches.unmatched:
        summary = (
            f"Some {aspect.value} still differ, being on one side only or of another shape: "
            f"{listed(mismatches.unmatched, _MOST_NAMES)}. Differences in values may come from that."
        )
        yield Difference(aspect, summary, bad="other names or shapes", is_of_shape=True)


def _calls(good: Behaviour, bad: Behaviour) -> Iterator[Difference]:
    before, after = (", ".join(map(_call_name, side.calls)) or "none" for side in (good, bad))
    if before != after:
        yield Difference(
            Aspect.CALLS, f"The models that were called differ: {before} before, {after} now.", before, after
        )


def _call_name(call: Call) -> str:
    return call.model + (" with backward" if any(event.is_gradient for event in call.events) else "")


def _xla(good: Behaviour, bad: Behaviour) -> Iterator[Difference]:
    for name in {**good.xla, **bad.xla}:
        before, after = good.xla.get(name, 0), bad.xla.get(name, 0)
        if before != after:
            yield Difference(Aspect.XLA, f"XLA {name} went from {before} to {after}.", str(before), str(after))


def _counts(good: Behaviour, bad: Behaviour) -> Iterator[Difference]:
    before, after = (sum(usage.calls for usage in side.operators.values()) for side in (good, bad))
    if abs(after - before) > _LEAST_MORE_CALLS * min(before, after):
        changed = [each for each in operators(good, bad) if each.good_calls != each.bad_calls]
        most = ", ".join(f"{each.name} {each.good_calls} → {each.bad_calls}" for each in changed[:_MOST_NAMES])
        summary = f"Operator calls went from {before} to {after}. The largest changes: {most}."
        yield Difference(Aspect.OPERATORS, summary, str(before), str(after))


def _times(good: Behaviour, bad: Behaviour) -> Iterator[Difference]:
    whole = max(sum(usage.seconds for usage in side.operators.values()) for side in (good, bad))
    for each in _operators(good, bad):
        least, most = sorted((each.good_seconds, each.bad_seconds))
        if most > _SLOWER * least and most - least > max(_LEAST_SECONDS, _LEAST_SHARE * whole):
            before, after = (f"{seconds * 1000:.0f} ms" for seconds in (each.good_seconds, each.bad_seconds))
            summary = f"{each.name} takes far {'longer' if each.bad_seconds == most else 'less time'}."
            yield Difference(Aspect.TIME, summary, before, after)


def _operators(good: Behaviour, bad: Behaviour) -> Iterator[Operator]:
    for name in sorted({*good.operators, *bad.operators}):
        old, new = (side.operators.get(name, Usage()) for side in (good, bad))
        yield Operator(name, old.calls, new.calls, old.seconds, new.seconds)
