"""What a call needs around it in a process that is the user's own, and that goes on afterwards."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

from trainbisect.api.keywords import words_in
from trainbisect.base.errors import SetupError
from trainbisect.base.redaction import secrets_of
from trainbisect.commands.clean import cache_kept_small, cache_limit
from trainbisect.commands.saved import save
from trainbisect.config.folders import close_caches
from trainbisect.report.progress import ProgressDisplay
from trainbisect.values.progress import Observer
from trainbisect.values.records.comparison import ComparisonRecord
from trainbisect.values.records.search import SearchRecord

# Two calls at once would disturb each other's timings, and a process has only one hold on the cache and on Ray.
_TURN = threading.Lock()


@contextmanager
def calling(flags: Mapping[str, Any]) -> Iterator[Observer]:
    with _TURN, secrets_of(list(words_in(flags))), ExitStack() as stack:
        stack.callback(close_caches)  # or an open notebook would keep `trainbisect clean` from ever running
        try:
            with cache_kept_small(cache_limit()):
                yield stack.enter_context(ProgressDisplay()) if flags["progress"] else Observer()
        except OSError as error:
            raise SetupError.from_system(error) from None


def saved_id(record: SearchRecord | ComparisonRecord, wanted: bool) -> str | None:
    try:
        return save(record) if wanted else None
    except SetupError as error:
        # Not warnings.warn, which a filter can turn into an exception that loses the result.
        logging.getLogger("trainbisect").warning("%s", error)
        return None
