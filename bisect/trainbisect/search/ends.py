"""The first runs of a search: enough of each end to know what it gives, and whether that repeats."""

from trainbisect.search.equality import same
from trainbisect.search.runs import Runs
from trainbisect.search.thresholds import DEFAULT_MIN_EFFECT, TRIES_OF_AN_END
from trainbisect.values.evidence import Evidence
from trainbisect.values.metric import Failure, finite, is_number
from trainbisect.values.progress import Phase, Progress


def run_the_ends(runs: Runs) -> str:
    """Returns why the range cannot be searched, if it cannot."""
    length = runs.table.length
    progress = Progress(Phase.COMPARING_ENDS, length, length.bit_length() + 8)
    while wanted := _end_to_run(runs):
        if not runs.make(runs.at([wanted[0]], wanted[1]), progress):
            break
    if not all(_is_known(runs, end, TRIES_OF_AN_END) for end in runs.table.ends):
        return runs.stopped
    good, bad = map(runs.table.usual_at, runs.table.ends)
    if isinstance(good, Failure) and isinstance(bad, Failure):
        return f"both ends of the range fail: {' and '.join(dict.fromkeys([good.signature, bad.signature]))}"
    for name, value in (("good", good), ("bad", bad)):
        if isinstance(value, Failure) and not value.is_evidence:
            return f"the {name} end of the range cannot be measured: {value.signature}"
    return ""


def _end_to_run(runs: Runs) -> tuple[int, Evidence] | None:
    """None once the ends are known well enough to choose a likelihood."""
    table, noisy = runs.table, runs.settings.noisy
    all_fail = all(table.at(end) and isinstance(table.usual_at(end), Failure) for end in table.ends)
    for end in table.ends:
        # If both fail, nothing else can be done, so they get a second chance.
        if not _is_known(runs, end, TRIES_OF_AN_END * (1 + all_fail)):
            return end, Evidence.FULL
    good, bad = map(table.usual_at, table.ends)
    # One repeat shows whether a value is exact. A noisy one needs a repeat of each end to show its noise.
    working = [end for end in reversed(table.ends) if is_number(table.usual_at(end))]
    unrepeated = [end for end in working if len(finite(table.at(end))) < 2 and len(table.at(end)) <= TRIES_OF_AN_END]
    if runs.is_noisy and len(working) == 2 and unrepeated:
        end = unrepeated[-1]
    elif noisy is None and not runs.is_noisy and working and unrepeated == working:
        end = unrepeated[0]
    else:
        return None
    # Only full evidence can rule a change out, so hints pay only where the ends seem to differ.
    least = runs.settings.min_effect or DEFAULT_MIN_EFFECT * runs.is_noisy
    return end, Evidence.FULL if same(good, bad, least) else Evidence.HINT


def _is_known(runs: Runs, end: int, tries: int) -> bool:
    values = runs.table.at(end)
    if not values or finite(values):
        return bool(values)
    is_certain = not values[-1].is_evidence if isinstance(values[-1], Failure) else runs.settings.noisy is False
    return is_certain or len(values) >= tries
