import json

import pytest

from tests.command_line import FEW_RUNS, assert_refused, find, only_change, trainbisect
from tests.end_to_end.clusters.gpus import torch_module, with_gpu
from tests.toys import LOSS, SEEDED

TRAINS = "import torch, toy\nif torch.cuda.is_available(): torch.allocate(int(toy.VALUE * 1000))\n"
PRINTS = SEEDED + "print('loss =', toy.VALUE)\nprint('step_ms =', toy.VALUE * random.gauss(1, 0.001))\n"


@pytest.fixture
def gpu(toy, desk, tmp_path):
    (desk / "bench.py").write_text(TRAINS + PRINTS)
    (desk / "torch.py").write_text(torch_module())
    toy.culprit = toy.step(before=1, after=0)
    return with_gpu(tmp_path / "driver")


def test_both_reports_say_where_the_workload_computed(toy, gpu):
    assert find(*toy.range, *FEW_RUNS, "--device", "cuda", *LOSS, variables=gpu)["device"] == "cuda"
    compare = ("compare", toy.start, "main", "--repo", toy, *FEW_RUNS)
    assert json.loads(trainbisect(*compare, "--json", *LOSS, variables=gpu).stdout)["device"] == "cuda"
    assert "computed on cuda" in trainbisect(*compare, *LOSS, variables=gpu).stdout


@pytest.mark.parametrize(("cuda", "why"), [(None, "built without CUDA"), ("13.0", "with driver 580.65.06")])
def test_a_torch_that_cannot_use_the_gpu_is_a_warning_and_if_one_was_asked_for_an_error(toy, desk, gpu, cuda, why):
    (desk / "torch.py").write_text(torch_module(cuda=cuda, works=False))
    answer = find(*toy.range, *FEW_RUNS, *LOSS, variables=gpu)
    assert answer["device"] == "cpu"
    assert any("not on the Test GPU" in note and why in note for note in answer["notes"])
    done = trainbisect("find", *toy.range, "--device", "cuda", *LOSS, variables=gpu)
    assert_refused(done, "a GPU was asked for, but the run computed on cpu", why)


@pytest.mark.parametrize(("device", "status"), [((), 3), (("--device", "cpu"), 0)])
def test_a_gate_passes_without_the_machine_s_gpu_only_if_that_is_asked_for(toy, desk, gpu, device, status):
    (desk / "torch.py").write_text(torch_module(cuda=None, works=False))
    done = trainbisect("compare", toy.start, "main~1", "--repo", toy, *FEW_RUNS, *device, *LOSS, variables=gpu)
    assert (done.returncode, "add --device cpu" in done.stdout) == (status, bool(status))


def test_a_revision_that_leaves_the_gpu_is_pointed_out(toy, desk, gpu):
    (desk / "bench.py").write_text(TRAINS.replace("torch.cuda.is_available()", "toy.VALUE < 2") + PRINTS)
    answer = find(*toy.range, *FEW_RUNS, *LOSS, variables=gpu)
    assert answer["device"] == "mixed"
    assert any("did not all compute on one device" in note for note in answer["notes"])


@pytest.mark.parametrize("reset", ["reset_peak_memory_stats", "reset_max_memory_allocated"])
def test_gpu_memory_comes_from_the_process_itself_and_outlasts_a_reset(toy, desk, gpu, tmp_path, reset):
    (desk / "bench.py").write_text(f"{TRAINS}torch.cuda.{reset}()")
    change = only_change(find(*toy.range, *FEW_RUNS, "--metric", "peak_gpu_memory_bytes", *LOSS[2:], variables=gpu))
    assert (change["revision"], change["before"], change["after"]) == (toy.culprit, 1000, pytest.approx(2500))
    calls = (tmp_path / "driver/nvidia-smi.calls").read_text().split()
    assert len(calls) == len(set(calls))  # so none was made beside a run


@pytest.mark.parametrize(
    ("state", "said"),
    [
        ({"GPU0": "process"}, "another job was using the GPU"),
        ({"GPU0": "memory"}, "another job was using the GPU"),
        ({"GPU0": "hot"}, "because of heat"),
        ({"GPU0": "capped"}, "at its power limit"),
        ({"GPU1": "process"}, None),
    ],
)
def test_what_disturbs_the_gpu_of_a_timed_search_is_told(toy, gpu, state, said):
    options = ("--max-measurements", 3, "--metric", "step_ms", *LOSS[2:])
    notes = find(*toy.range, *options, variables=gpu | state, status=3)["notes"]
    assert [said in note for note in notes if "In 3 of 3 runs" in note] == [True] * bool(said)


OUT_OF_MEMORY = "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.15 GiB."
NEIGHBOUR = " Process 4194303 has 70.00 GiB memory in use. Including non-PyTorch memory, this process has 8.00 GiB."


@pytest.mark.parametrize(
    ("error", "state", "said"),
    [
        (OUT_OF_MEMORY, {}, None),
        (OUT_OF_MEMORY, {"GPU1": "memory"}, None),
        (OUT_OF_MEMORY, {"GPU0": "memory"}, "other jobs held 8.0 GiB"),
        (OUT_OF_MEMORY + NEIGHBOUR, {}, "other jobs held 70.0 GiB"),
        ("CUDA error: uncorrectable ECC error encountered", {}, "the GPU failed"),
        ("CUDA error: an illegal memory access was encountered", {}, None),
    ],
)
def test_a_fault_of_the_card_or_of_a_neighbour_is_not_the_revision_s(toy, desk, gpu, error, state, said):
    (desk / "bench.py").write_text(f"{TRAINS}if toy.VALUE > 2: raise RuntimeError({error!r})\n{PRINTS}")
    done = trainbisect("compare", toy.start, "main", "--repo", toy, *FEW_RUNS, *LOSS, variables=gpu | state)
    if said:
        assert_refused(done, said, "a free and sound GPU")
    else:
        assert (done.returncode, "the head is broken" in done.stdout) == (1, True)


def test_a_launcher_may_not_move_a_run_off_its_workers_gpu(toy, gpu):
    command = ("env", "CUDA_VISIBLE_DEVICES=0", "python", "bench.py")  # as deepspeed --num_gpus 1 starts its rank
    done = trainbisect("find", *toy.range, "--jobs", 2, *LOSS[:3], *command, variables=gpu)
    assert_refused(done, "was given GPU 1, but its command chose GPU 0", "--num_gpus")


def test_doctor_shows_the_driver_the_build_and_the_toolkit(tmp_path, home):
    variables = with_gpu(tmp_path / "driver", "550.54.15", "7.0") | {"XLA_FLAGS": f"--xla_gpu_cuda_data_dir={home}"}
    for folder in ("nvvm/libdevice", "bin/ptxas"):
        (home / folder).mkdir(parents=True)
    shown = trainbisect("doctor", "--offline", variables=variables).stdout
    assert "Test GPU, driver 550.54.15, compute capability 7.0" in shown
    assert "a cu126 or" in shown
    assert f"CUDA toolkit in {home}" in shown or "built only for Linux" in shown
