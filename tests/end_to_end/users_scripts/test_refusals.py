import pytest

from tests.command_line import FEW_RUNS
from tests.end_to_end.users_scripts.toys import toy_history
from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.workloads.command.checks import check_command

pytestmark = pytest.mark.usefixtures("small_cache")


def check(project, command, files=None):
    write_files(project, files or {})
    check_command(command.split() if isinstance(command, str) else command, project)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("torchrun --nnodes 2 train.py", {}),
        ("python -m torch.distributed.run --nnodes=1:4 train.py", {}),
        ("accelerate launch --num-machines 2 train.py", {}),
        ("accelerate launch --config_file two.yaml train.py", {"two.yaml": "num_processes: 8\nnum_machines: 2\n"}),
        ("deepspeed --hostfile hosts train.py", {}),
        ("mpirun -H first,second python train.py", {}),
        ("torchrun --rdzv_endpoint head:29400 train.py", {}),
        ("sbatch job.sh", {}),
        ("sh run.sh", {"run.sh": "export A=1; torchrun --nnodes 2 train.py\n"}),
    ],
)
def test_a_launcher_that_reaches_other_machines_is_refused(project, command, files):
    with pytest.raises(SetupError, match=r"multi-node|cluster"):
        check(project, command, files)


def test_what_only_looks_like_trouble_is_let_through(project):
    script = '# torchrun --nnodes 2 train.py\npython train.py\necho "it\'s\ndone"\n'
    for command in (
        "torchrun --nnodes 1 --master_addr localhost --rdzv_endpoint 127.0.0.1:0 train.py --num_nodes 100",
        "bash run.sh",
    ):
        assert check(project, command, {"run.sh": script}) is None


def test_a_node_count_that_a_shell_works_out_is_refused(find, tmp_path):
    arguments, _ = toy_history(tmp_path / "repo", "A = 1", "A = 2")
    files = {"run.sh": "N=2\npython torchrun --nnodes $N train.py\n", "torchrun": "import toy"}
    assert "multi-node runs cannot be bisected" in find(*arguments, "--", "sh", "run.sh", files=files).stderr


@pytest.mark.parametrize(("flag", "complaint"), [("", None), ("-I", "rank 1 of 2")])
def test_every_rank_must_be_seen_to_run_the_revision(find, tmp_path, flag, complaint):
    arguments, commits = toy_history(tmp_path / "repo", "A = 1", "A = 2")
    files = {
        "run.sh": f"export WORLD_SIZE=2\nRANK=0 LOCAL_RANK=0 python rank.py\nRANK=1 LOCAL_RANK=1 python {flag} -c 1\n",
        "rank.py": "import toy\nprint('loss =', toy.A)",
    }
    finished = find(*arguments, *FEW_RUNS, "--metric", "loss", "--", "sh", "run.sh", files=files)
    if complaint:
        assert (finished.code, complaint in finished.stderr) == (2, True)
    else:
        assert finished.culprits == [commits[1]]
        assert "each of the 2 ranks" in " ".join(finished.report["notes"])


def test_stopping_early_is_an_error_where_there_is_no_trainer(find, tmp_path):
    arguments, _ = toy_history(tmp_path / "repo", "A = 1", "A = 2")
    finished = find(*arguments, "--stop-after-steps", 3, "--", "python", "-c", "import toy")
    assert (finished.code, "trained with none" in finished.stderr) == (2, True)


@pytest.mark.parametrize(("flags", "online"), [([], 0), (["--allow-trackers"], 1)])
def test_trackers_are_off_unless_allowed(find, tmp_path, monkeypatch, flags, online):
    monkeypatch.setenv("WANDB_MODE", "online")
    arguments, _ = toy_history(tmp_path / "repo", "A = 0", "A = 10")
    script = "import os, toy; print('count =', toy.A + (os.environ['WANDB_MODE'] == 'online'))"
    report = find(*arguments, *flags, *FEW_RUNS, "--metric", "count", "--", "python", "-c", script).report
    assert report["changes"][0]["before"] == online
