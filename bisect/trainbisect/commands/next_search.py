"""Which change of a search over releases is worth following into the commits."""

from collections.abc import Iterable

from trainbisect.values.change import ChangeKind
from trainbisect.values.records.search import Change

UNKNOWN_REPOSITORY = "REPOSITORY"


def weightiest(changes: Iterable[Change]) -> Change | None:
    """A regression before any other, and then the largest."""
    # One suspect that is not blamed is a release whose dependencies made the change. Its commits would show nothing.
    worth_it = [change for change in changes if change.culprit or len(change.suspects) > 1]
    return max(worth_it, key=lambda each: (each.kind is ChangeKind.REGRESSION, abs(each.share or 0)), default=None)
