"""Chooses where a target's measurements run."""

from pathlib import Path

from trainbisect.driver.folders import cache_folder
from trainbisect.driver.observer import Observer
from trainbisect.driver.target import Target
from trainbisect.measure.runner import Runner


def runner_for(target: Target, observer: Observer) -> Runner:
    return Runner(cache_folder(), Path.cwd(), target.timeout)
