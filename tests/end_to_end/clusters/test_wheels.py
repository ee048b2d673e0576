import sys
import sysconfig

import pytest

from tests.command_line import assert_refused, find, only_change, trainbisect
from tests.end_to_end.clusters.conftest import SEARCH, found
from tests.indexes import serve_index, wheel
from trainbisect.environments.interpreters import Interpreters
from trainbisect.environments.uv import Uv

pytestmark = pytest.mark.usefixtures("home")
PLATFORM = sysconfig.get_platform().replace("-", "_").replace(".", "_")


def release(number, value, tag=f"cp38-abi3-{PLATFORM}"):
    return wheel("secret", f"{number}.0", {"secret.py": f"VALUE = {value}"}, tag=tag)


def test_a_pure_wheel_that_pip_would_pass_over_is_not_measured():
    with serve_index(*(release(n, 1.0) for n in (1, 2, 3)), release(2, 9.0, "py3-none-any")) as index:
        index.files.append(release(3, 9.0, "py3-none-any"))
        assert find("--index-url", index.url, *SEARCH, status=1)["verdict"] == "no-change"


def test_a_pure_wheel_is_measured_where_the_compiled_ones_are_for_other_machines():
    pure = [release(n, value, "py3-none-any") for n, value in ((1, 1.0), (2, 2.5), (3, 2.5))]
    with serve_index(*pure, release(2, 1.0, "cp38-abi3-win_amd64")) as index:
        assert found("--index-url", index.url)["notes"][1:] == []


def test_the_python_is_one_for_which_both_ends_have_wheels(tmp_path):
    interpreters = Interpreters(Uv(tmp_path / "cache"))
    others = [minor for minor in (13, 12, 11, 9, 8) if interpreters.installed(minor, False)]
    minor = next((each for each in others if each != sys.version_info.minor), None) or pytest.skip("one Python only")
    oldest = release(1, 1.0, f"cp3{minor}-cp3{minor}-{PLATFORM}")
    with serve_index(oldest, release(2, 2.5), release(3, 2.5)) as index:
        answer = found("--index-url", index.url)
        done = trainbisect("find", "--index-url", index.url, "--python", sys.executable, *SEARCH)
    assert [each["python_version"].split(".")[1] for each in answer["environments"]] == [str(minor)]
    assert any("builds each one" in note for note in answer["notes"])
    assert_refused(done, "1.0 has no wheel for Python", f"one of 3.{minor}")


def test_the_searched_package_is_not_called_held_fixed(desk):
    (desk / "bench.py").write_text("import numpy\nprint('loss =', numpy.VALUE)")
    releases = [wheel("numpy", f"{n}.0", {"numpy/__init__.py": f"VALUE = {n}"}) for n in (1, 3)]
    with serve_index(*releases) as index:
        options = (
            "--index-url",
            index.url,
            "--python",
            sys.executable,
            *(each.replace("secret", "numpy") for each in SEARCH),
        )
        shown = trainbisect("find", "--no-explain", *options).stdout
        assert only_change(find(*options))["revision"] == "3.0"
    (line,) = (line for line in shown.splitlines() if line.strip().startswith("environment"))
    assert "numpy" not in line
