"""`find`: which change moved the metric?"""

from dataclasses import replace

from trainbisect.commands.default_repository import with_default_repository
from trainbisect.commands.find_in_range import find_in_range
from trainbisect.commands.look_back import look_back
from trainbisect.commands.upgrade.packages import find_in_upgrade
from trainbisect.search.types import Settings
from trainbisect.values.budget import Budget
from trainbisect.values.options import FindRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import SearchRecord


def find(request: FindRequest, observer: Observer) -> SearchRecord:
    options = with_default_repository(request.options)
    request = replace(request, options=options)
    budget = Budget(
        options.verdict.max_measurements or Settings.max_measurements, outlasts_interrupt=request.outlasts_interrupt
    )
    if options.history.is_upgrade:
        record = find_in_upgrade(request, budget, observer)
    elif request.good:
        record = find_in_range(request, budget, observer)
    else:
        record = look_back(request, budget, observer)
    if not budget.interrupted:
        return record
    note = "The search was interrupted, and this is what it knew by then."
    return replace(record, interrupted=True, notes=(*record.notes, note))
