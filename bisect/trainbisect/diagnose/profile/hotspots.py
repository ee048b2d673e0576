"""Says of each function that stands out which line, module, operator and kernel hold its change."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from trainbisect.diagnose.profile.narrowing import Limits, Place, SideCosts, narrowest, share_of
from trainbisect.diagnose.profile.operators import StepCosts
from trainbisect.diagnose.profile.stacks import Costs, Frame, FunctionKey, Stack, changes, grouped, mean_of
from trainbisect.values.records.profile import Allocation, CodePlace, Hotspot

_Found = TypeVar("_Found", bound=CodePlace, covariant=True)

_KERNELS = Limits(factor=1.15, amount=0.05)  # a kernel's time repeats to within a few percent
_MEMORY = Limits(factor=1.05, share=0.0, amount=2**20)
_LEAST_PART = 0.3  # of a function's change, for an operator or a kernel to be named
_LEAST_PART_FOR_A_LINE = 0.1


@dataclass(frozen=True)
class Located(Generic[_Found]):
    found: _Found
    frames: tuple[Frame, ...]  # its own and its callers', the innermost first
    is_growth: bool  # the frames are then the bad side's
    is_in_background: bool = False  # in a thread other than a process's main one


@dataclass(frozen=True)
class Steps:
    """What torch.profiler saw of the steps of the two sides."""

    good: Sequence[StepCosts] = ()
    bad: Sequence[StepCosts] = ()

    def runs(self, part: Callable[[StepCosts], Costs]) -> SideCosts:
        return SideCosts(*([part(step) for step in side] for side in (self.good, self.bad)))

    def means(self, part: Callable[[StepCosts], Costs], place: Place | None = None) -> list[Costs]:
        """With a place, only what is charged to it."""
        means = [mean_of([part(step) for step in side]) for side in (self.good, self.bad)]
        if place is None:
            return means
        inner = {stack.places[-1] for stack in (*place.good, *place.bad)}
        return [{stack: cost for stack, cost in each.items() if _is_in(stack, place, inner)} for each in means]

    @property
    def has_kernels(self) -> bool:
        return any(step.kernels for step in (*self.good, *self.bad))


def step_hotspots(
    host: SideCosts, limits: Limits, steps: Steps, believed: Callable[[Place], bool] = lambda _place: True
) -> list[Located[Hotspot]]:
    kernels = steps.runs(lambda step: step.kernels)
    on_gpu = list(hotspots(kernels, narrowest(kernels, _KERNELS), steps, lambda step: step.kernels))
    # The host then only waits longer, at whichever line reads a result next.
    if on_gpu and abs(kernels.change) >= abs(host.change) / 2:
        return on_gpu
    on_host = hotspots(host, list(filter(believed, narrowest(host, limits))), steps, lambda step: step.host)
    # The host and the GPU work at once, so a function that is slower on both costs the larger of the two.
    rising = sorted([*on_gpu, *on_host], key=lambda each: abs(each.found.bad_ms - each.found.good_ms))
    largest = {each.frames[0].key: each for each in rising}
    return [each for each in reversed(rising) if largest[each.frames[0].key] is each]


def hotspots(
    runs: SideCosts, places: Sequence[Place], steps: Steps, part: Callable[[StepCosts], Costs] = lambda step: step.host
) -> Iterator[Located[Hotspot]]:
    for place in places:
        good, bad = steps.means(part, place)
        waits = [round(sum(side.values()), 1) for side in steps.means(lambda step: step.waits, place)]
        frames = _frames(place, _largest(place, place.good, place.bad, _code_in(place.function), 0) or "")
        modules = grouped(bad if place.change > 0 else good, lambda stack: stack.module)
        hotspot = Hotspot(
            function=None,
            path=None,
            line=None,
            module=max(modules, key=modules.__getitem__, default="") or None,
            operator=_largest(place, good, bad, lambda stack: stack.operator),
            kernel=_largest(place, good, bad, lambda stack: stack.kernel),
            share=round(share_of(place, places, runs), 3),
            good_ms=round(place.before, 3),
            bad_ms=round(place.after, 3),
            backward=bool(_largest(place, place.good, place.bad, lambda stack: "backward" * stack.backward, 0.5)),
            good_waits=waits[0],
            bad_waits=waits[1],
        )
        aside = _largest(place, place.good, place.bad, lambda stack: "aside" * stack.is_in_background, 0.5)
        yield Located(_at(hotspot, frames[0]), frames, place.change > 0, bool(aside))


def allocations(runs: SideCosts, device: str) -> Iterator[Located[Allocation]]:
    """Line by line. Two revisions' lines match by their text."""
    # A peak that moves to another moment finds other lines alive, and those that go against it are no cause of it.
    places = [place for place in narrowest(runs, _MEMORY) if place.change * runs.change > 0]
    for place in places:
        code_of = _code_in(place.function)
        good, bad = grouped(place.good, code_of), grouped(place.bad, code_of)
        parts = {code: change / place.change for code, change in changes(place.good, place.bad, code_of).items()}
        whole = sum(part for part in parts.values() if part > 0)  # over 1 where a line that was edited counts twice
        for code, part in parts.items():
            if part / whole >= _LEAST_PART_FOR_A_LINE:
                share, frames = round(part / whole * share_of(place, places, runs), 3), _frames(place, code)
                before, after = (round(side.get(code, 0)) for side in (good, bad))
                found = Allocation(
                    function=None, path=None, line=None, share=share, good_bytes=before, bad_bytes=after, device=device
                )
                yield Located(_at(found, frames[0]), frames, place.change > 0)


def _is_in(stack: Stack, place: Place, inner: set[Frame]) -> bool:
    return any(frame.key == place.function for frame in stack.places) and stack.places[-1] in inner


def _largest(
    place: Place, good: Costs, bad: Costs, key: Callable[[Stack], str], least: float = _LEAST_PART
) -> str | None:
    parts = {name: change / place.change for name, change in changes(good, bad, key).items() if name}
    return max((name for name in parts if parts[name] > least), key=parts.__getitem__, default=None)


def _from_function(stack: Stack, function: FunctionKey) -> tuple[Frame, ...]:
    frames = stack.places[::-1]
    return tuple(frames[[frame.key for frame in frames].index(function) :])


def _code_in(function: FunctionKey) -> Callable[[Stack], str]:
    return lambda stack: _from_function(stack, function)[0].code


def _frames(place: Place, code: str) -> tuple[Frame, ...]:
    totals = grouped(place.bad if place.change > 0 else place.good, lambda stack: _from_function(stack, place.function))
    return max(totals, key=lambda frames: (frames[0].code == code, totals[frames]))


def _at(found: _Found, frame: Frame) -> _Found:  # type: ignore[misc]
    if not frame.path:
        return replace(found, operator=found.operator or frame.function)
    return replace(found, function=frame.function, path=frame.path, line=frame.line, code=frame.code or None)
