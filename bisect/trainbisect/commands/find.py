"""`find`: which change moved the metric?"""

from dataclasses import replace

from trainbisect.commands.default_repository import with_default_repository
from trainbisect.commands.find_in_range import find_in_range
from trainbisect.commands.upgrade.packages import find_in_upgrade
from trainbisect.search.types import Settings
from trainbisect.values.budget import Budget
from trainbisect.values.options import FindRequest
from trainbisect.values.progress import Observer
from trainbisect.values.records.search import SearchRecord


def find(request: FindRequest, observer: Observer) -> SearchRecord:
    options = with_default_repository(request.options)
    request = replace(request, options=options)
    budget = Budget(options.verdict.max_measurements or Settings.max_measurements)
    if options.history.good_env is None and options.history.bad_env is None:
        return find_in_range(request, budget, observer)
    return find_in_upgrade(request, budget, observer)
