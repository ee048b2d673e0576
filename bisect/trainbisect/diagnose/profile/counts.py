"""What can be counted in a profile, and so differs or not whatever the noise."""

from collections.abc import Iterator

from trainbisect.base.formatting import number_text
from trainbisect.diagnose.profile.hotspots import Steps
from trainbisect.diagnose.profile.stacks import changes
from trainbisect.values.records.explanation import Aspect, Difference


def count_difference(aspect: Aspect, what: str, before: float, after: float, detail: str = "") -> Iterator[Difference]:
    good, bad = number_text(before), number_text(after)
    if good != bad:
        yield Difference(aspect, f"{what} went from {good} to {bad}{detail}.", good, bad)


def wait_differences(steps: Steps) -> Iterator[Difference]:
    counts = [[sum(step.waits.values()) for step in side] for side in (steps.good, steps.bad)]
    # A step that logs has a few more than the others.
    if all(counts) and (min(counts[1]) > max(counts[0]) or min(counts[0]) > max(counts[1])):
        good, bad = steps.means(lambda step: step.waits)
        moved = changes(good, bad, lambda stack: stack.places[-1].key)
        path, function = most = max(moved, key=lambda each: abs(moved[each]))
        more = f"{number_text(abs(moved[most]))} {'more' if moved[most] > 0 else 'fewer'}"
        detail = f", with {more} in {function}" + f" ({path})" * bool(path)
        yield from count_difference(
            Aspect.WAITS, "Waits for the GPU in a step", sum(good.values()), sum(bad.values()), detail
        )
