"""Decides which runs an explanation takes, and joins what they show."""

from collections.abc import Iterator
from dataclasses import replace

from trainbisect.diagnose.behaviour.runs import compare_behaviour
from trainbisect.diagnose.counts import with_counts
from trainbisect.diagnose.profile.runs import with_profile
from trainbisect.experiment.experiment import Experiment
from trainbisect.experiment.pairs import Pair
from trainbisect.experiment.selector import Side
from trainbisect.values.records.explanation import Aspect, Explanation

_APART = "The two sides ran in different environments, so a difference may come from a dependency."
_NOT_PROFILED = "time and memory"


def explain_in_full(experiment: Experiment, good: Iterator[Side], bad: Iterator[Side], profile: bool) -> Explanation:
    """Each side runs in the first of its environments that can start it."""
    if experiment.workload.counting:
        return _of_counts(experiment, Pair(next(good), next(bad)), experiment.workload.wanted)
    pair, explanation = compare_behaviour(experiment, good, bad)
    with experiment.budget.until_interrupted():
        return _finished(experiment, pair, explanation, profile, expected=False)
    return replace(_finished(experiment, pair, explanation, profile=False, expected=False), interrupted=True)


def explain_culprit(
    experiment: Experiment, pair: Pair, is_about_cost: bool, counts: tuple[str, ...] = ()
) -> Explanation | None:
    """Only a change in time or memory is worth profiling. None for any other, where there can be no model to watch.

    `counts` are those that the culprit changed.
    """
    if experiment.workload.counting:
        found, said = (
            _of_counts(experiment, pair, counts),
            {note for run in experiment.measurements for note in run.notes},
        )
        return replace(found, notes=tuple(note for note in found.notes if note not in said))
    if all("torch" in side.choice.environment.packages for side in pair):
        explanation = compare_behaviour(experiment, iter([pair.before]), iter([pair.after]))[1]
    elif is_about_cost:
        explanation = Explanation(pair.before.revision, pair.after.revision, experiment.workload.description, "")
    else:
        return None
    explanation = with_counts(experiment, pair, explanation, counts) if counts else explanation
    return _finished(experiment, pair, explanation, is_about_cost, expected=True, is_counted=bool(counts))


def _of_counts(experiment: Experiment, pair: Pair, first: tuple[str, ...]) -> Explanation:
    nothing = Explanation(pair.before.revision, pair.after.revision, experiment.workload.description, "")
    found = with_counts(experiment, pair, nothing, first)
    return replace(found, not_watched=("values and times",), notes=(*found.notes, *[_APART] * pair.is_apart))


def _finished(
    experiment: Experiment, pair: Pair, found: Explanation, profile: bool, expected: bool, is_counted: bool = False
) -> Explanation:
    if profile and not any(each.aspect is Aspect.ERROR for each in found.differences):
        has_called_a_model = bool(found.watched)
        found = with_counts(experiment, pair, found) if has_called_a_model and not is_counted else found
        found = with_profile(experiment, pair, found, expected)
    else:
        found = replace(found, not_watched=(*found.not_watched, _NOT_PROFILED))
    # One watched run is too little to time an operator, unless the profiles bear it out.
    believed = (each for each in found.differences if each.aspect is not Aspect.TIME or found.hotspots)
    differences = sorted(believed, key=lambda each: list(Aspect).index(each.aspect))
    return replace(found, differences=tuple(differences), notes=(*found.notes, *[_APART] * pair.is_apart))
