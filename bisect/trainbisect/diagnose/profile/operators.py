"""From the events of torch.profiler to the costs of each step. Backward work is charged to its forward line."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from trainbisect.diagnose.profile.frames import RawFrame
from trainbisect.diagnose.profile.stacks import Frame, Stack
from trainbisect.diagnose.profile.trace_file import TraceEvent

# Older versions of torch have other names for the categories.
_OPERATORS = ("cpu_op", "operator")
_LAUNCHES = ("cuda_runtime", "cuda_driver", "runtime")
_ON_DEVICE = ("kernel", "gpu_memcpy", "gpu_memset", "memcpy", "memset")
_PYTHON = "python_function"
_STEP, _MARK, _MODULE = "ProfilerStep#", "trainbisect#", "nn.Module: "
_WAIT = re.compile(r"(?:cuda|hip)(?:(?:Stream|Device|Event)Synchronize|Memcpy)")
_FUNCTION = re.compile(r"(.+)\((\d+)\): (.+)")

Mark = tuple[str, Sequence[RawFrame]]  # from the probe: a module's class, and the frames that called torch
Naming = Callable[[Iterable[RawFrame]], tuple[Frame, ...]]
_Costs = dict[Stack, float]


def _costs() -> _Costs:
    return defaultdict(float)


@dataclass(frozen=True)
class StepCosts:
    host: _Costs = field(default_factory=_costs)  # ms, which profiling makes longer
    kernels: _Costs = field(default_factory=_costs)  # ms
    calls: _Costs = field(default_factory=_costs)  # of operators
    waits: _Costs = field(default_factory=_costs)


@dataclass(slots=True, eq=False)
class _Span:
    event: TraceEvent
    parent: "_Span | None"
    end: float
    forward: "_Span | None" = None  # for a node of the backward pass, the operator that made it
    mark: Mark | None = None
    context: "_Context | None" = None


@dataclass(frozen=True)
class _Context:
    frames: tuple[RawFrame, ...] = ()
    module: str = ""
    operator: str = ""
    backward: bool = False


def has_operators(events: Iterable[TraceEvent]) -> bool:
    return any(each.cat.lower() in (*_OPERATORS, *_ON_DEVICE) for each in events)


def step_bounds(events: Iterable[TraceEvent]) -> list[tuple[float, float]]:
    steps = (each for each in events if each.name.startswith(_STEP) and not each.cat.startswith("gpu"))
    return sorted((each.ts, each.ts + each.dur) for each in steps if each.ph == "X")


def costs_of(events: Sequence[TraceEvent], naming: Naming, marks: Sequence[Mark] = ()) -> list[StepCosts]:
    """A trace that marks no steps counts as one."""
    bounds = step_bounds(events) or [(-float("inf"), float("inf"))]
    steps, stacks = [StepCosts() for _ in bounds], dict[_Context, Stack]()

    def step_at(time: float) -> StepCosts:
        place = bisect_right(bounds, (time, float("inf"))) - 1
        return steps[place] if place >= 0 and time < bounds[place][1] else StepCosts()

    def stack_of(span: _Span) -> Stack:
        context = _context_of(span)
        if context not in stacks:
            stacks[context] = Stack(naming(context.frames), context.module, context.operator, "", context.backward)
        return stacks[context]

    spans, own_times = _nested(events, marks)
    _tie_backward(events, spans)
    for span, start, length in _without_waits_for_backward(spans, own_times):
        step_at(start).host[stack_of(span)] += length / 1000
    calls = (span for span in spans if span.event.cat.lower() in _LAUNCHES)
    launches = {span.event.args.correlation: span for span in calls if span.event.args}
    for span in spans:
        event, stack = span.event, stack_of(span)
        if _WAIT.fullmatch(event.name) and stack.places:  # the profiler's own last wait has no place
            step_at(event.ts).waits[stack] += 1
        elif event.name.startswith("aten::") and not (span.parent and _context_of(span.parent).operator):
            step_at(event.ts).calls[stack] += 1
    for event in events:
        if event.cat.lower() in _ON_DEVICE and event.args and (launch := launches.get(event.args.correlation)):
            stack = stack_of(launch)._replace(kernel=_kernel_name(event.name))
            step_at(launch.event.ts).kernels[stack] += event.dur / 1000
    return steps


def _nested(
    events: Sequence[TraceEvent], marks: Sequence[Mark]
) -> tuple[list[_Span], list[tuple[_Span, float, float]]]:
    """The spans of the threads that ran torch, and each stretch of time with the innermost span that it lies in."""
    threads: dict[tuple[object, object], list[TraceEvent]] = defaultdict(list)
    for event in events:
        is_mark = marks and event.name.startswith(_MARK) and not event.cat.startswith("gpu")
        is_call = event.cat.lower() in (*_OPERATORS, *_LAUNCHES, _PYTHON) and not event.name.startswith(_STEP)
        if event.ph == "X" and (is_mark or is_call):
            threads[event.pid, event.tid].append(event)
    spans: list[_Span] = []
    own_times = []
    for thread in threads.values():
        if all(event.cat == _PYTHON for event in thread):
            continue
        current: _Span | None = None
        time = 0.0
        for event in [*sorted(thread, key=lambda each: (each.ts, -each.dur)), TraceEvent(ts=float("inf"))]:
            while current is not None:
                until = min(current.end, event.ts)
                own_times.append((current, time, until - time))
                if current.end > event.ts:
                    break
                time, current = until, current.parent
            time, current = (
                event.ts,
                _Span(event, current, min(event.ts + event.dur, current.end if current else 1e300)),
            )
            spans.append(current)
        spans.pop()
    _mark_all(spans, marks)
    return spans, own_times


def _without_waits_for_backward(
    spans: Sequence[_Span], own_times: Sequence[tuple[_Span, float, float]]
) -> Iterator[tuple[_Span, float, float]]:
    """On a GPU the backward pass has a thread of its own. The line that waits for it would count its time again."""
    passes = sorted((span.event.ts, span.end) for span in spans if span.parent is None and _is_engine(span))
    starts, ends = [start for start, _ in passes], sorted(end for _, end in passes)
    for span, start, length in own_times:
        first, last = bisect_left(starts, start), bisect_right(ends, start + length) - 1
        is_waiting = first <= last and not _is_engine(span)
        yield span, start, length - (ends[last] - starts[first] if is_waiting else 0)


def _is_engine(span: _Span) -> bool:
    return span.event.name.startswith("autograd::engine")


def _mark_all(spans: Sequence[_Span], marks: Sequence[Mark]) -> None:
    """Older torch lets no indexing be marked, so that takes the mark of the next call."""
    unmarked: list[_Span] = []
    for span in spans:
        if span.event.name.startswith(_MARK):
            for each in (span, *unmarked):
                _mark(each, marks[int(span.event.name.removeprefix(_MARK))])
            unmarked.clear()
        elif span.parent is None and span.event.name.startswith("aten::"):
            unmarked.append(span)


def _mark(span: _Span, mark: Mark) -> None:
    """A custom autograd function is called with no mark around it, so it takes the first one inside it."""
    outer: _Span | None = span
    while outer is not None and outer.mark is None:
        outer.mark, outer = mark, outer.parent


def _tie_backward(events: Sequence[TraceEvent], spans: Sequence[_Span]) -> None:
    operators = (span for span in spans if span.event.cat.lower() in _OPERATORS)
    starting = {(span.event.pid, span.event.tid, span.event.ts): span for span in operators}
    arrows = (each for each in events if each.cat in ("fwdbwd", "forward_backward"))
    ends = {(each.id, each.ph): starting.get((each.pid, each.tid, each.ts)) for each in arrows}
    for (arrow, end), node in ends.items():
        forward = ends.get((arrow, "s"))
        if end == "f" and node and forward and forward.event.ts < node.event.ts:
            # The engine's span around the node also adds up the gradients that come of it.
            (node.parent if node.parent and _is_engine(node.parent) else node).forward = forward


def _context_of(span: _Span) -> _Context:
    waiting = [span]  # not by recursion, since a stack can be deeper than Python allows
    while waiting:
        outer = waiting[-1].forward or waiting[-1].parent
        if waiting[-1].context is None and outer is not None and outer.context is None:
            waiting.append(outer)
        elif (last := waiting.pop()).context is None:
            last.context = _inside((outer and outer.context) or _Context(), last)
    return span.context or _Context()


def _inside(outer: _Context, span: _Span) -> _Context:
    frames, module, operator, name = outer.frames, outer.module, outer.operator, span.event.name
    if span.forward is not None:
        return _Context(frames, module, "", True)
    if span.mark is not None:
        module, frames = span.mark[0], tuple(span.mark[1])
    if name.startswith(_MODULE):
        module = name.removeprefix(_MODULE).rpartition("_")[0]
    elif span.event.cat == _PYTHON and (called := _FUNCTION.fullmatch(name)):
        frames = (*frames, (called[1], called[3], int(called[2])))
    elif name.startswith("aten::"):
        operator = operator or name
    return _Context(frames, module, operator, outer.backward)


def _kernel_name(name: str) -> str:
    """Without its namespaces, template arguments and parameters, which can run to thousands of characters."""
    if name.startswith(("Memcpy", "Memset")):
        return name
    return re.split(r"[<(]", name.removeprefix("void ").replace("(anonymous namespace)", ""))[0].rpartition("::")[2]
