"""After a search over releases: the command that goes on into the commits of the release that was found."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from trainbisect.commands.repeat import find_command
from trainbisect.values.change import ChangeKind
from trainbisect.values.history import History
from trainbisect.values.options import FindRequest, HistoryOptions
from trainbisect.values.records.search import Change
from trainbisect.values.revision import Revision

_UNKNOWN_REPOSITORY = "REPOSITORY"
_COMPILED = "This package has compiled code. A search of its commits builds each one, and needs its compilers."


def into_commits(
    request: FindRequest, history: History, revisions: Sequence[Revision], changes: Sequence[Change]
) -> tuple[str | None, list[str]]:
    """The command, if there is one, and notes on it."""
    followed = most_important(changes)
    if followed is None or not revisions[-1].is_release:
        return None, []
    suspects, repo = followed.suspects, history.repository_url(followed.suspects[-1])
    metrics = tuple(dict.fromkeys(change.metric for change in changes if change.suspects == suspects))
    verdict = replace(request.options.verdict, metrics=metrics)
    options = replace(request.options, history=HistoryOptions(repo or _UNKNOWN_REPOSITORY), verdict=verdict)
    before = revisions[revisions.index(suspects[0]) - 1]
    notes = (
        [] if repo else [f"The release does not say where its source is: put that in place of {_UNKNOWN_REPOSITORY}."]
    )
    notes += [_COMPILED] * (history.source(revisions[-1]).install is not None)
    return find_command(replace(request, good=before.id, bad=suspects[-1].id, options=options)), notes


def most_important(changes: Iterable[Change]) -> Change | None:
    """A regression before any other, and then the largest."""
    # One suspect that is not blamed is a release whose dependencies made the change. Its commits would show nothing.
    worth_it = [change for change in changes if change.culprit or len(change.suspects) > 1]
    return max(worth_it, key=lambda each: (each.kind is ChangeKind.REGRESSION, abs(each.share or 0)), default=None)
