import pytest

from tests.site.synthetic import sweep
from trainbisect.commands.publish import publish


@pytest.fixture(scope="session")
def swept(tmp_path_factory):
    """The folder of a published sweep, which tests must not change."""
    folder = tmp_path_factory.mktemp("swept")
    sweep(folder / "results")
    publish(folder / "results", folder / "site")
    return folder / "site"
