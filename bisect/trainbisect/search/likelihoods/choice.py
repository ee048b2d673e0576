"""Which likelihoods fit the runs so far."""

import math

from trainbisect.search.belief import Likelihood
from trainbisect.search.likelihoods.exact import Exact
from trainbisect.search.likelihoods.failures import Failures
from trainbisect.search.likelihoods.noisy import Noisy
from trainbisect.search.table import Table
from trainbisect.values.metric import FINITE, Failure, Value, finite, is_broken, kind_of

_NOT_FINITE = frozenset(map(kind_of, (math.nan, math.inf, -math.inf)))


def likelihoods_for(table: Table, is_noisy: bool) -> list[Likelihood]:
    """One for the metric's value, if any fits, and then one for each failure that an end has at times."""
    if not all(map(table.at, table.ends)):
        return []
    usual = frozenset(kind_of(table.usual_at(end)) for end in table.ends)
    followed = usual | _NOT_FINITE
    for_value: list[Likelihood] = []
    if is_noisy and usual == {FINITE}:
        for_value = [Noisy()]
    elif _repeats(table, followed):
        with_errors = followed | _errors_before_the_last(table)
        for_value = [Exact(with_errors if _repeats(table, with_errors) else followed, by_kind=is_noisy)]
    elif usual == {FINITE}:
        for_value = [Exact(usual, by_kind=False)]
    else:
        usual = frozenset()
    failures = dict.fromkeys(kind_of(value) for end in table.ends for value in table.at(end) if is_broken(value))
    if not (failures and finite(reading.value for reading in table.readings)):
        return for_value
    return [*for_value, *(Failures(kind) for kind in failures if kind not in usual)]


def _repeats(table: Table, kinds: frozenset[str]) -> bool:
    return all(len(kinds & set(map(kind_of, values))) < 2 for values in table.values.values())


def _errors_before_the_last(table: Table) -> frozenset[str]:
    """Where the bad end fails, the errors since the last revision that worked. The first of them is the change."""
    worked = [at for at, values in table.values.items() if not all(isinstance(each, Failure) for each in values)]
    later = (each for at, values in table.values.items() if worked and at > max(worked) for each in values)
    return frozenset(kind_of(value) for value in later if _is_an_error(value))


def _is_an_error(value: Value) -> bool:
    return isinstance(value, Failure) and value.is_evidence
