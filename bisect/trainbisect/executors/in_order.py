"""Has runs that are made at once take effect in the order asked for, whichever ends first.

The first run decides much: a metric's unit, the environment of other revisions, whether shortcuts pay. If timing chose
that run, a search would not repeat, and a resumed one would ask for runs that the journal does not have.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from trainbisect.executors.worker import TurnLock

_LOOK_EVERY_SECONDS = 0.2  # for a stop, after which a call may never begin


class InOrder:
    """For the calls of one `Executor.at_once`, which hold the turn lock."""

    def __init__(self, turn: TurnLock, count: int) -> None:
        self._stop, self._changed = turn.stop, threading.Condition(turn.lock)
        self._running, self._unfinished = set(range(count)), set(range(count))

    @contextmanager
    def call(self, number: int) -> Iterator[Callable[[], None]]:
        """Gives a function that waits until every call has made its first run, and the earlier calls are over."""
        try:
            yield partial(self._wait, number)
        finally:
            self._running.discard(number)
            self._unfinished.discard(number)
            self._changed.notify_all()

    def _wait(self, number: int) -> None:
        self._running.discard(number)
        self._changed.notify_all()
        while (self._running or min(self._unfinished) < number) and not self._stop.is_set():
            self._changed.wait(_LOOK_EVERY_SECONDS)
