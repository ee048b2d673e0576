"""Names the operator that first gives a NaN or an infinity on one side only, and its line."""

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

    @property
    def text(self) -> str:
        operator = f"the backward pass's {self.operator}" if self.in_backward else self.operator
        return f"{operator} is the first to {'be given' if self.was_given else 'give'} {self.value}"


def with_origin(watching: Watching, pair: Pair, so_far: Explanation, is_new: bool = True) -> Explanation:
    """Unless it `is_new`, the good side is the one that has the value.

    The sound side runs too, since masks and scalers make values that are not finite and do no harm.
    """
    sound, broken = pair if is_new else pair[::-1]
    origins, operators = _origins(watching, broken, None)
    harmless, _ = _origins(watching, sound, 2 * operators)
    own = unmatched(list(harmless.values()), list(origins.values()))[1]
    # A mask makes infinities that reach far. They are the answer only where there is no NaN at all.
    has_nan = any(each.value == _NAN for each in origins)
    suspects = [each for each in origins if (each.value == _NAN) == has_nan]
    found = next((each for each in suspects if origins[each] in own), suspects[0] if has_nan else None)
    chain = [*([found] if found else []), *(each for each in origins if found and each.number == found.infinity)]
    places = [replace(origins[each], found=replace(origins[each].found, is_new=is_new)) for each in chain]
    places = [replace(each, is_growth=is_new) for each in places]
    edits = Edits(watching.experiment.history, pair.before.revision, pair.after.revision, places)
    return so_far.with_watched("the result of each operator", incidents=edits.linked(places))


def _origins(watching: Watching, side: Side, most: int | None) -> tuple[dict[_Origin, Located[Incident]], int]:
    """Those that reached farthest come first. With the number of operators that the run called."""
    run = watching.run(side, "checking each operator's result at", {"incidents.not_finite": {"most_operators": most}})
    report = max(run.events.of_kind("origins"), key=lambda each: each["operators"], default=None)
    if report is None:
        raise NotWatched("it takes a run that uses torch 1.13 or later")
    origins = decode(list[_Origin], report["origins"])
    found = {each: located(IncidentKind.NOT_FINITE, each.text, each.stack, run.names) for each in origins}
    return found, report["operators"]
