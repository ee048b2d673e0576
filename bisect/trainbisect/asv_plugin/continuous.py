"""Gives `asv continuous` the verdict of `trainbisect compare`. asv still selects, runs and stores."""

import sys
from typing import Any, NoReturn

from asv.commands import continuous
from asv.console import log

from trainbisect.asv_plugin.directions import DEFAULT_FACTOR
from trainbisect.base.errors import SetupError
from trainbisect.commands.asv.gate import AsvVerdict, judge
from trainbisect.commands.asv.state import AsvState
from trainbisect.report.compare.terminal import print_comparison, print_table
from trainbisect.report.progress import ProgressDisplay
from trainbisect.search.types import Settings
from trainbisect.values.records.comparison import GateVerdict, is_improvement, is_open, is_regression

_COULD_NOT_RUN = 2  # asv's own status for benchmarks that fail

_run = continuous.Continuous.run


def install() -> None:
    continuous.Continuous.run = staticmethod(_run_as_gate)
    continuous.Compare = _Gate


def _run_as_gate(*arguments: Any, **options: Any) -> Any:
    AsvState.current().note_gate()
    return _run(*arguments, **options)


class _Gate:
    @staticmethod
    def print_table(conf: Any, base: str, head: str, factor: float, **layout: Any) -> tuple[bool, bool]:
        """Whether anything got worse, and whether anything got better."""
        try:
            verdicts = _verdicts(base, head, factor)
        except SetupError as error:
            _stop(str(error))
        for verdict in verdicts:
            _show(verdict)
        comparisons = [each for verdict in verdicts for each in verdict.comparisons]
        if not comparisons:
            _stop("Nothing was compared: every selected benchmark was skipped.")
        has_regression = any(map(is_regression, comparisons))
        unsettled = (
            each.record for each in verdicts if each.record and each.record.verdict is GateVerdict.INCONCLUSIVE
        )
        if not has_regression and not all(record.is_only_noise for record in unsettled):
            _stop("A comparison was inconclusive, and not because of noise. Its report above says why.")
        if unclear := dict.fromkeys(each.metric.name for each in comparisons if is_open(each)):
            log.warning(f"No verdict on {', '.join(unclear)}. Noise alone does not fail this command.")
        log.flush()
        return has_regression, any(map(is_improvement, comparisons))


def _verdicts(base: str, head: str, factor: float) -> list[AsvVerdict]:
    if factor < 1:
        raise SetupError(f"a factor of {factor:g} is below 1", next_step="--factor 1.2, say")
    state, verdicts = AsvState.current(), []
    timing_tolerance = None if factor == DEFAULT_FACTOR else 1 - 1 / factor
    for configuration, selected in state.asked().items():
        with ProgressDisplay() as progress:
            verdicts.append(judge(state, base, head, configuration, selected, timing_tolerance, progress))
    return verdicts


def _show(verdict: AsvVerdict) -> None:
    if verdict.record:
        print_comparison(verdict.record)
    elif verdict.comparisons:
        print_table(str(verdict.configuration), verdict.comparisons, Settings.confidence)
    else:
        log.info(f"Skipped {verdict.configuration}: {verdict.skipped}")
        log.flush()


def _stop(message: str) -> NoReturn:
    log.error(message)
    sys.exit(_COULD_NOT_RUN)
