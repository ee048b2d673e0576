"""Which of an upgrade's packages the workload imports."""

from trainbisect.commands.upgrade.mixes import Upgrade, for_mixes
from trainbisect.experiment.opening import open_experiment
from trainbisect.experiment.selector import Side
from trainbisect.values.budget import Budget
from trainbisect.values.options import Options
from trainbisect.values.progress import Observer

_FEWEST_MOVES = 5  # among fewer, the two runs that this takes would save none


def packages_imported(upgrade: Upgrade, options: Options, budget: Budget, observer: Observer) -> set[str] | None:
    """In a run of either end. None where that is not known."""
    if len(upgrade.groups) < _FEWEST_MOVES:
        return None
    observer.say("looking which of the packages a run imports")
    modules: set[str] = set()
    with (
        open_experiment(for_mixes(options), budget, observer, (upgrade, upgrade.pool)) as experiment,
        budget.until_interrupted(),
    ):
        for end in (upgrade.revisions[0], upgrade.revisions[-1]):
            choice = next(experiment.selector.candidates(end, experiment.source_of))
            reports = experiment.observe(Side(end, choice), {"modules": {}})[1].of_kind("modules")
            if not reports:  # it was killed
                return None
            modules.update(name for each in reports for name in each["names"])
        both = (*upgrade.mixer.good.items(), *upgrade.mixer.bad.items())
        # A .pth file runs, or adds to the path, without any import.
        return {
            name
            for name, found in both
            if any(file.endswith(".pth") or file.partition("/")[0].partition(".")[0] in modules for file in found.files)
        }
    return None
