import pytest

from trainbisect_probe.guards import refusals


@pytest.mark.parametrize(
    ("hosts", "options", "is_refused"),
    [
        ("node-1 slots=8\nnode-2 slots=8\n", [], True),
        ("node-1 slots=8\nnode-2 slots=8\n", ["--num_nodes", "1"], False),
        ("# two once\nnode-1 slots=8\n\n", [], False),
    ],
)
def test_the_default_host_file_of_deepspeed_counts(tmp_path, monkeypatch, hosts, options, is_refused):
    (tmp_path / "hostfile").write_text(hosts)
    monkeypatch.setattr(refusals, "DEEPSPEED_HOSTS", str(tmp_path / "hostfile"))
    assert bool(refusals.launcher_refusal(["deepspeed", *options, "train.py"])) == is_refused
