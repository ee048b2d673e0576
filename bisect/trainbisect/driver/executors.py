"""Chooses where a target's measurements run."""

from pathlib import Path

from trainbisect.driver.folders import cache_folder
from trainbisect.driver.observer import Observer
from trainbisect.driver.target import Target
from trainbisect.measure.runner import Runner
from trainbisect.measure.warm import WarmStarts


def runner_for(target: Target, observer: Observer) -> Runner:
    cache = cache_folder()
    return Runner(cache, Path.cwd(), target.timeout, None if target.cold else WarmStarts(cache))
