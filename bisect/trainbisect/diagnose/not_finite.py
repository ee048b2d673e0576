"""Names the operator that first gives a NaN or an infinity on one side only, and its line."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from trainbisect.base.codec import decode
from trainbisect.diagnose.incidents import located, unmatched
from trainbisect.diagnose.profile.edits import Edits
from trainbisect.diagnose.profile.frames import RawFrame
from trainbisect.diagnose.profile.hotspots import Located
from trainbisect.diagnose.watching import NotWatched, Watching
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.values.records.explanation import Explanation
from trainbisect.values.records.profile import Incident, IncidentKind

_NAN = "NaN"
_UNMASKED = ", as on the other side, where it is masked away"


@dataclass(frozen=True)
class _Origin:
    """The field names are those of the probe's report."""

    number: int
    value: str
    operator: str
    stack: tuple[RawFrame, ...]
    in_backward: bool
    was_given: bool
    infinity: int | None  # the number of the origin of an infinity that this NaN was computed from
    reach: int  # how many operators passed it on
    came_out: bool  # it was not masked away

    @property
    def text(self) -> str:
        operator = f"the backward pass's {self.operator}" if self.in_backward else self.operator
        return f"{operator} {'is given' if self.was_given else 'gives'} {self.value}"


def with_origin(
    watching: Watching, pair: Pair, so_far: Explanation, is_new: bool, most_operators: int | None = None
) -> Explanation:
    """Unless it `is_new`, the good side is the one that has the value.

    The sound side runs too, since masks and scalers make values that are not finite and do no harm.
    """
    sound, broken = pair if is_new else pair[::-1]
    origins, operators = _origins(watching, broken, most_operators)
    harmless, _ = _origins(watching, sound, 2 * operators)
    unlike = unmatched(list(harmless.values()), list(origins.values()))[1]
    found = [origins[each] for each in _chain([each for each in origins if origins[each] in unlike])]
    found = found or [_with_text(each, _UNMASKED) for each in unmatched(_came_out(harmless), _came_out(origins))[1][:1]]
    places = [replace(each, found=replace(each.found, is_new=is_new), is_growth=is_new) for each in found]
    edits = Edits(watching.experiment.history, pair.before.revision, pair.after.revision, places)
    return so_far.with_watched("the result of each operator", incidents=edits.linked(places))


def _came_out(origins: Mapping[_Origin, Located[Incident]]) -> list[Located[Incident]]:
    return [place for origin, place in origins.items() if origin.came_out]


def _with_text(place: Located[Incident], more: str) -> Located[Incident]:
    return replace(place, found=replace(place.found, text=place.found.text + more))


def _chain(own: Sequence[_Origin]) -> list[_Origin]:
    """Of the origins that the other side lacks, in the order in which they came.

    It ends with the NaN that reached farthest. Before that come the infinity that it was computed from, and the first
    one of all, since a division by it may have hidden it on the way.
    """
    last = next((each for each in own if each.value == _NAN), None) or next(iter(own), None)
    if last is None:
        return []
    first = min((each for each in own if each.reach), key=lambda each: each.number, default=last)
    numbers = {min(first.number, last.number), last.infinity, last.number}
    return sorted((each for each in own if each.number in numbers), key=lambda each: each.number)


def _origins(watching: Watching, side: Side, most: int | None) -> tuple[dict[_Origin, Located[Incident]], int]:
    """Those that reached farthest come first. With the number of operators that the run called."""
    run = watching.run(side, "checking each operator's result at", {"incidents.not_finite": {"most_operators": most}})
    report = max(run.events.of_kind("origins"), key=lambda each: each["operators"], default=None)
    if report is None:
        raise NotWatched("it takes a run that uses torch 1.13 or later")
    origins = decode(list[_Origin], report["origins"])
    found = {each: located(IncidentKind.NOT_FINITE, each.text, each.stack, run.names) for each in origins}
    return found, report["operators"]
