"""The founding case: in December 2022 one line turned off loss scaling on XLA GPUs."""

import platform

import pytest

from tests.command_line import FEW_RUNS, find, only_change
from tests.end_to_end.installing import installed_copy
from tests.repos import CHECKOUT

pytestmark = [
    pytest.mark.torch,
    pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="no torch_xla wheel"),
]

LOSS_SCALE = ("--bench", "mlm", "--device", "xla-cpu", "--precision", "fp16", "--metric", "loss_scale", "--no-explain")


def assert_loss_scaling_was_lost(answer):
    change = only_change(answer)
    assert (change["revision"], change["kind"], change["before"], change["after"]) == ("4.26.0", "regression", 65536, 1)
    assert any("get_xla_device_type" in note for note in answer["notes"])
    (environment,) = answer["environments"]
    assert not {"transformers", "libtpu", "libtpu-nightly"} & environment["packages"].keys()


@pytest.mark.slow
def test_a_copy_that_is_installed_from_git_names_the_release(tmp_path):
    program = installed_copy(tmp_path, f"git+{CHECKOUT.as_uri()}") / "trainbisect"
    assert_loss_scaling_was_lost(find("4.24.0..4.27.4", *LOSS_SCALE, *FEW_RUNS, program=[program], cwd=tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ends", "culprit", "kind"),
    [("60d1f31bb..67c2dbdb5", "bcc069ddb", "regression"), ("7119bb052..5e89a435c", "d35f72964", "improvement")],
)
def test_the_history_names_the_commit_and_its_fix(transformers_repo, ends, culprit, kind):
    change = only_change(find(ends, "--repo", transformers_repo, *LOSS_SCALE))
    assert (change["revision"][:9], change["kind"]) == (culprit, kind)
