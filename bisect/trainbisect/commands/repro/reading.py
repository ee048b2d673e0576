"""Works out the options with which measure.py finds a metric's value."""

import math
import re
from collections.abc import Callable

from trainbisect.commands.repro.draft import NoScript
from trainbisect.report.for_others import without_local_paths
from trainbisect.values.measurement import (
    ALWAYS_MEASURED,
    MEAN_LOSS,
    NONFINITE_LOSSES,
    PEAK_GPU_MEMORY,
    SAMPLE_RATE,
    STEP_SECONDS,
    STEPS_TRAINED,
    Measurement,
    Observation,
)
from trainbisect.values.quantity import Quantity, meaning_of
from trainbisect.values.workload import PlainCommand
from trainbisect.workloads.command.metrics import base_name, step_of
from trainbisect.workloads.command.step_metrics import HOOKS, LOSS_SCALE, TOKEN_RATE
from trainbisect.workloads.command.training_run import STEP_LOSS
from trainbisect_probe.repro.measure import NUMBER

_VALUE = "(?P<value>NUMBER)"
_OF_STEPS = (STEP_SECONDS, MEAN_LOSS, f"{STEP_LOSS}:mean", LOSS_SCALE, STEPS_TRAINED, NONFINITE_LOSSES, PEAK_GPU_MEMORY)
_SEVERAL_LINES = re.compile(r"^[\d,]+ lines such as: ")  # how an origin begins where the value sums up many
_WORD = re.compile(r"(?<!\w)[^\W\d]\w*")
_MOST_WORDS = 3  # before the number. Further back, a line tends to have what differs between runs


def reading_options(
    metric: str, run: Measurement, command: PlainCommand, observe: Callable[[], Measurement]
) -> tuple[list[str], bool]:
    """Also returns whether the training's steps must be watched.

    `run` is one of the search's that has the metric. Those keep no output, so `observe` makes one that does.
    """
    seen = run.metrics[metric]
    if metric in ALWAYS_MEASURED and not seen.printed:
        return [], False
    if not run.from_script:
        return ["--file", str(command.metrics_file), "--pattern", _of_a_key(metric)], False
    if seen.printed or (seen.origin and seen.origin not in HOOKS):
        return _of_the_script(metric, base_name(metric) if not seen.printed else metric, command, observe()), False
    if metric in (SAMPLE_RATE, TOKEN_RATE):
        return ["--per-step", f"{seen.value * run.metrics[STEP_SECONDS].value:.6g}"], True
    if metric in _OF_STEPS or (step_of(metric) and base_name(metric) in ("loss", STEP_LOSS)):
        return [], True
    raise NoScript(f"only trainbisect can measure {metric}; have the script print it, and search for that")


def _of_the_script(metric: str, name: str, command: PlainCommand, run: Measurement) -> list[str]:
    """`name` is what the script calls it, and so has no @STEP or :mean."""
    step = step_of(metric) if name != metric else 0
    if (seen := run.metrics.get(metric if step else name)) is None:
        raise NoScript(f"a run that was made to find the line of {metric} did not print it")
    take = "mean" if name != metric and not step else _summary(name, seen)
    own = next((each for each in command.patterns if f"(?P<{name}>" in each), None)
    is_in_file = command.metrics_file and command.metrics_file in seen.origin
    if (own or is_in_file) and step:
        raise NoScript(f"it cannot pick out a step with --pattern or --metrics-file; search for {name}")
    if own:
        pattern = own if name == "value" else own.replace("(?P<value>", "(").replace(f"(?P<{name}>", "(?P<value>")
        return ["--pattern", pattern, "--take", take]
    if is_in_file:
        return ["--file", str(command.metrics_file), "--pattern", _of_a_key(name), "--take", take]
    sums_up = take == "mean" or _SEVERAL_LINES.match(seen.origin)
    return ["--pattern", line_pattern(name, seen, step), *(["--take", take] if sums_up else [])]


def _summary(name: str, seen: Observation) -> str:
    """Close to the search's own rule for a name that is printed many times. A median leaves out the warm-up."""
    quantity = meaning_of(name, seen.unit).quantity
    return "max" if quantity is Quantity.MEMORY else "median" if quantity in (Quantity.TIME, Quantity.RATE) else "last"


def _of_a_key(name: str) -> str:
    """In JSON, where a nested key goes by its last part, and a column's name may end with a unit."""
    return rf'[".]{re.escape(name.rpartition(".")[2])}(?: [(\[][^"]*)?": *"?{_VALUE}'


def line_pattern(name: str, seen: Observation, step: int = 0) -> str:
    """A regular expression for the number that the metric was read from, by the words beside it."""
    line = without_local_paths(_SEVERAL_LINES.sub("", seen.origin))
    numbers = list(re.finditer(rf"(?<![\w.]){NUMBER}", line))
    starts = [0, *(each.end() for each in numbers)]
    leads = [
        [each[0] for each in _WORD.finditer(line, start, n.start())] for start, n in zip(starts, numbers, strict=False)
    ]
    name_words = set(_WORD.findall(name.lower()))

    def evidence(at: int) -> tuple[bool, int, bool]:
        has_unit = bool(seen.unit) and line[numbers[at].end() :].lstrip().startswith(seen.unit)
        return _is_the_value(numbers[at][0], seen.value), len(name_words & set(map(str.lower, leads[at]))), has_unit

    at = max(reversed(range(len(numbers))), key=evidence, default=None)
    if at is not None and any(evidence(at)):
        unit = r" ?(?P<unit>[^\W\d][\w/]*|%)?" if evidence(at)[2] else ""
        following = _WORD.search(line[numbers[at].end() :])
        words = r"\W+".join(leads[at][-_MOST_WORDS:])
        # The first keeps "loss" from matching "val loss" too.
        patterns = [rf"{start}\b{words}\W+?{_VALUE}{unit}" for start in ("(?<![a-z] )", "")] if words else []
        patterns += [rf"(?<![\w.]){_VALUE}(?=\W*{following[0]}\b){unit}"] if following else [rf"{_VALUE}\W*$"]
        for pattern in (rf"(?<![\w.])0*{step}\b(?!\.\d).*?{each}" if step else each for each in patterns):
            found = re.finditer(pattern.replace("NUMBER", NUMBER), line)
            if any(each.start("value") == numbers[at].start() for each in found):
                return pattern
    raise NoScript(f"the line that gives {name} has no words to find it by; say where it is with --pattern")


def _is_the_value(text: str, value: float) -> bool:
    try:
        number = float(text.replace(",", ""))
    except ValueError:  # a duration
        return False
    return math.isclose(number, value) or (math.isnan(number) and math.isnan(value))
