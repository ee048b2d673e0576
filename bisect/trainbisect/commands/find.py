"""`find`: which change moved the metric?"""

from dataclasses import replace

from trainbisect.commands.default_repository import with_default_repository
from trainbisect.commands.find_in_range import find_in_range
from trainbisect.commands.look_back import look_back
from trainbisect.commands.repro.finishing import finish_reproduction
from trainbisect.commands.repro.folder import require_own_folder
from trainbisect.commands.upgrade.packages import find_in_upgrade
from trainbisect.config.folders import cache_folder
from trainbisect.runner.protection.scratch import scratch_folder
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
    if request.repro is None:
        record = _search(request, budget, observer)
    else:
        require_own_folder(request.repro)
        # One command may make several searches. Each leaves a draft, and only that of the final culprit is finished.
        with scratch_folder(cache_folder()) as scratch:
            drafts = (scratch / "tmp").resolve()
            record = _search(replace(request, repro=drafts, hunks=True), budget, observer)
            reproduction = finish_reproduction(record, drafts, request.repro, options, budget, observer)
        record = replace(record, reproduction=reproduction)
    if not budget.interrupted:
        return record
    note = "The search was interrupted, and this is what it knew by then."
    return replace(record, interrupted=True, notes=(*record.notes, note))


def _search(request: FindRequest, budget: Budget, observer: Observer) -> SearchRecord:
    if request.options.history.is_upgrade:
        return find_in_upgrade(request, budget, observer)
    return find_in_range(request, budget, observer) if request.good else look_back(request, budget, observer)
