"""Makes stock asv measure as trainbisect does, and know which way each metric is good.

asv loads it from `"plugins": [".trainbisect.asv_plugin"]`. The environment and the repository are asv's own kinds of
plugin. asv has none for judging results, so `setup` wraps the few functions that do, for this process only.
"""

import atexit
import os
import shutil
import tempfile

from trainbisect.asv_plugin import continuous, directions
from trainbisect.asv_plugin.environment import TrainbisectEnvironment
from trainbisect.asv_plugin.repository import TrainbisectRepository
from trainbisect.commands.asv import state

__all__ = ["TrainbisectEnvironment", "TrainbisectRepository", "setup"]


def setup() -> None:
    folder = tempfile.mkdtemp(prefix="trainbisect-asv-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    os.environ[state.VARIABLE] = folder
    directions.install()
    continuous.install()
