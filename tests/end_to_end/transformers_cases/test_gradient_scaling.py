"""The founding case: in December 2022 one line turned off loss scaling on XLA GPUs."""

import platform
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.command_line import FEW_RUNS, find, only_change
from tests.repos import CHECKOUT

pytestmark = [
    pytest.mark.torch,
    pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="no torch_xla wheel"),
]

LOSS_SCALE = ("--bench", "mlm", "--device", "xla-cpu", "--precision", "fp16", "--metric", "loss_scale", "--no-explain")


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_an_installed_copy_names_the_release(tmp_path, origin):
    def uv(*arguments):
        subprocess.run([find_uv_bin(), "--quiet", *map(str, arguments)], cwd=tmp_path, check=True)

    if origin == "wheel":
        uv("build", "--wheel", "--out-dir", "dist", CHECKOUT)
    uv("venv", "--python", sys.executable, "tool")
    uv("pip", "install", "--python", "tool", next(tmp_path.glob("dist/*.whl"), f"git+{CHECKOUT.as_uri()}"))
    answer = find("4.24.0..4.27.4", *LOSS_SCALE, *FEW_RUNS, program=[tmp_path / "tool/bin/trainbisect"], cwd=tmp_path)
    change = only_change(answer)
    assert (change["revision"], change["kind"], change["before"], change["after"]) == ("4.26.0", "regression", 65536, 1)
    assert any("get_xla_device_type" in note for note in answer["notes"])
    (environment,) = answer["environments"]
    assert not {"transformers", "libtpu", "libtpu-nightly"} & environment["packages"].keys()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ends", "culprit", "kind"),
    [("60d1f31bb..67c2dbdb5", "bcc069ddb", "regression"), ("7119bb052..5e89a435c", "d35f72964", "improvement")],
)
def test_the_history_names_the_commit_and_its_fix(transformers_repo, ends, culprit, kind):
    change = only_change(find(ends, "--repo", transformers_repo, *LOSS_SCALE))
    assert (change["revision"][:9], change["kind"]) == (culprit, kind)
