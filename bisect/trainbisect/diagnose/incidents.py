"""What happens at a line on one side only: an error, a warning, a graph break or a recompilation."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

from trainbisect.base.text import without_colours
from trainbisect.diagnose.profile.frames import FrameNames, RawFrame
from trainbisect.diagnose.profile.hotspots import Located
from trainbisect.runner.failures import frames_of_error
from trainbisect.values.metric import Failure
from trainbisect.values.probe_events import ProbeEvents
from trainbisect.values.records.profile import Incident, IncidentKind

_MOST_OF_A_KIND = 3
_PRINTED_WARNING = re.compile(r"^\W{0,3}warn(?:ing)?\b.*", re.IGNORECASE | re.MULTILINE)
_ABOUT_THE_FUTURE = re.compile(r"deprecat|FutureWarning|will be removed", re.IGNORECASE)

_Incidents = Sequence[Located[Incident]]


def incidents_of(events: ProbeEvents, failure: Failure | None, names: FrameNames) -> list[Located[Incident]]:
    seen = [(IncidentKind(each["what"]), each["text"], each["stack"]) for each in events.of_kind("incident")]
    output = without_colours(events.output)
    printed = (" ".join(line.split())[:300] for line in _PRINTED_WARNING.findall(output))
    seen += [(IncidentKind.WARNING, line, []) for line in printed if not any(text[:40] in line for _, text, _ in seen)]
    if failure and failure.is_evidence and (frames := frames_of_error(output)):
        seen.append((IncidentKind.ERROR, failure.text, frames))
    causes = (each for each in seen if not (each[0] is IncidentKind.WARNING and _ABOUT_THE_FUTURE.search(each[1])))
    return [located(kind, text, stack, names) for kind, text, stack in causes]


def located(kind: IncidentKind, text: str, stack: Sequence[RawFrame], names: FrameNames) -> Located[Incident]:
    """At the innermost line of the revision or the script, or else of a library."""
    everything = names.whole_stack(stack)[::-1]
    frames = tuple(each for each in everything if each.is_own) or everything[:1]
    found = Incident(function=None, path=None, line=None, kind=kind, text=text)
    for frame in frames[:1]:
        found = replace(found, function=frame.function, path=frame.path, line=frame.line, code=frame.code or None)
    return Located(found, frames, is_growth=True)


def one_sided(good: _Incidents, bad: _Incidents) -> list[Located[Incident]]:
    """A warning that is gone is left out, since it cannot say what the bad side does."""
    good, bad = unmatched(good, bad)
    gone = (replace(each, found=replace(each.found, is_new=False), is_growth=False) for each in good)
    found = [*bad, *(each for each in gone if each.found.kind is not IncidentKind.WARNING)]
    return [each for kind in IncidentKind for each in [it for it in found if it.found.kind is kind][:_MOST_OF_A_KIND]]


def unmatched(good: _Incidents, bad: _Incidents) -> tuple[_Incidents, _Incidents]:
    """In their order. Those that say the same match, also where the line was edited or moved."""
    good, bad = _each_once(good), _each_once(bad)
    for key in (_at_its_line, _saying):
        good, bad = list(_without(good, bad, key)), list(_without(bad, good, key))
    return good, bad


def _each_once(incidents: _Incidents) -> _Incidents:
    """The compiler meets one break again from each caller, and may then word it in another way."""
    firsts: dict[Hashable, Located[Incident]] = {}
    for each in incidents:
        found = each.found
        key = (found.path, found.line) if found.kind is IncidentKind.GRAPH_BREAK else _at_its_line(found)
        firsts.setdefault(key, each)
    return list(firsts.values())


def _without(own: _Incidents, others: _Incidents, key: Callable[[Incident], Hashable]) -> Iterator[Located[Incident]]:
    left = Counter(key(each.found) for each in others)
    for each in own:
        left[key(each.found)] -= 1
        if left[key(each.found)] < 0:
            yield each


def _saying(incident: Incident) -> Hashable:
    return incident.kind, re.sub(r"\S*/\S+|\b0x\w+|\d+", "", incident.text)


def _at_its_line(incident: Incident) -> Hashable:
    is_told_anywhere = incident.kind is IncidentKind.WARNING  # however many lines print it
    return _saying(incident), *(() if is_told_anywhere else (incident.function, incident.code))
