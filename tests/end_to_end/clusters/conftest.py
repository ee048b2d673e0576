"""A private package with a dependency, on a machine that has no index settings but those that a test makes."""

import os

import pytest

from tests.command_line import FEW_RUNS, find, only_change
from tests.indexes import wheel

SEARCH = ("1.0..3.0", "--package", "secret", *FEW_RUNS, "--metric", "loss", "--", "python", "bench.py")
HELPER = wheel("helper", "1.0", uploaded="2023-01-01")
RELEASES = [
    wheel("secret", f"{n}.0", {"secret.py": f"import helper\nVALUE = {value}"}, requires=["helper"])
    for n, value in ((1, 1.0), (2, 2.5), (3, 2.5))
]
# Nothing listens there, so whatever is not meant for loopback fails at once.
NO_INTERNET = {"HTTPS_PROXY": "http://127.0.0.1:9", "NO_PROXY": "127.0.0.1"}


@pytest.fixture
def home(desk, own_cache, tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "SSL_", "XDG_")) or name.upper().endswith(("_PROXY", "_CA_BUNDLE")):
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    variables = {"XDG_CONFIG_HOME": home, "XDG_CONFIG_DIRS": home / "system"}
    (home / "pip").mkdir(parents=True)
    (home / "pip/pip.conf").write_text("[global]\nextra-index-url =\nfind-links =\n")
    for name, value in (variables | NO_INTERNET).items():
        monkeypatch.setenv(name, str(value))
    (desk / "bench.py").write_text("import secret\nprint('loss =', secret.VALUE)")
    return home


def found(*options, **variables):
    answer = find(*options, *SEARCH, variables=variables)
    assert only_change(answer)["revision"] == "2.0"
    return answer
