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
from trainbisect.values.change import Outcome
from trainbisect.values.records.comparison import is_open, is_regression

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
            judgements = _judgements(base, head, factor)
        except SetupError as error:
            _stop(str(error))
        for judgement in judgements:
            _show(judgement)
        comparisons = [each for judgement in judgements for each in judgement.comparisons]
        if not comparisons:
            _stop("Nothing was compared: every selected benchmark was skipped.")
        if unclear := dict.fromkeys(each.metric.name for each in comparisons if is_open(each)):
            log.warning(f"No verdict on {', '.join(unclear)}. Only a proven regression fails this command.")
        log.flush()
        judged = [each.outcome for each in comparisons if each.metric.tolerance is not None]
        return any(map(is_regression, comparisons)), Outcome.BETTER in judged or Outcome.FIXED in judged


def _judgements(base: str, head: str, factor: float) -> list[AsvVerdict]:
    if factor < 1:
        raise SetupError(f"a factor of {factor:g} is below 1", next_step="--factor 1.2, say")
    state = AsvState.current()
    timing_tolerance = None if factor == DEFAULT_FACTOR else 1 - 1 / factor
    judgements = []
    for configuration, selected in state.asked().items():
        gated = [each.name for each in configuration.metrics if each.name in selected and each.tolerance is not None]
        with ProgressDisplay(gated) as progress:
            judgements.append(judge(state, base, head, configuration, selected, timing_tolerance, progress))
    return judgements


def _show(judgement: AsvVerdict) -> None:
    if judgement.record:
        print_comparison(judgement.record)
    elif judgement.comparisons:
        print_table(str(judgement.configuration), judgement.comparisons, Settings.confidence)
    else:
        log.info(f"Skipped {judgement.configuration}: {judgement.skipped}")
        log.flush()


def _stop(message: str) -> NoReturn:
    log.error(message)
    sys.exit(_COULD_NOT_RUN)
