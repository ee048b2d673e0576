import pytest

from tests.end_to_end.users_scripts.toys import snapshot, toy_history
from tests.repos import write_files
from trainbisect.base.errors import SetupError
from trainbisect.workloads.command.checks import check_command


def check(project, command, files=None, allow=False):
    write_files(project, files or {})
    check_command(command.split() if isinstance(command, str) else command, project, allow)


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("python train.py --output_dir out", {}),
        ("python train.py --output-dir=out", {}),
        ("python train.py --output_dir {source}/out", {}),
        (["bash", "-c", "cd . && python train.py --output_dir 'out'"], {}),
        ("bash run.sh", {"run.sh": "python train.py \\\n  --output_dir out \\\n  --do_train\n"}),
        ("sh run.sh", {"run.sh": 'OUT=ckpt\nrm -rf "$OUT"\npython train.py --output_dir "$OUT"\n'}),
        ("sh run.sh", {"run.sh": "export BASE=${BASE:-runs}\nOUT=$BASE/a\npython train.py --output_dir ${OUT}\n"}),
        ("sh run.sh", {"run.sh": "python train.py --output_dir runs/$1\n"}),
        ("sh run.sh", {"run.sh": "python train.py --output_dir $HOME/runs\n"}),
        ("./run", {"run": "#!/usr/bin/env bash\npython train.py --output_dir={tmp}\n"}),
    ],
)
def test_a_literal_output_folder_is_refused_unless_allowed(project, command, files):
    check(project, command, files, allow=True)
    with pytest.raises(SetupError, match=r"(?s)same output folder.*\{tmp\}.*--allow-output-dir"):
        check(project, command, files)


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
    script = '# --output_dir old\npython train.py --output_dir "$TRAINBISECT_TMP"\necho "it\'s\ndone"\n'
    for command in (
        "python train.py --output_dir {tmp}/out",
        "torchrun --nnodes 1 --master_addr localhost --rdzv_endpoint 127.0.0.1:0 train.py --num_nodes 100",
        "bash run.sh",
    ):
        assert check(project, command, {"run.sh": script}) is None


@pytest.mark.parametrize(
    "lines",
    [
        "OUT=$(mktemp -d)",
        "OUT=$1",
        "OUT=${1:-ckpt}",
        "OUT=${TRAINBISECT_TMP:-ckpt}",
        "OUT=$TMPDIR/out",
        "OUT=$OUT",
        'if [ -n "$TRAINBISECT_TMP" ]; then OUT=$TRAINBISECT_TMP; else OUT=ckpt; fi',
    ],
)
def test_a_variable_that_may_be_the_runs_own_folder_is_left_to_the_probe(project, lines):
    assert check(project, "sh run.sh", {"run.sh": f'{lines}\npython train.py --output_dir "$OUT"\n'}) is None


def test_an_output_folder_that_a_shell_works_out_is_refused_before_the_script_starts(find, project, tmp_path):
    arguments, _ = toy_history(tmp_path / "repo", "A = 1", "A = 2")
    files = {
        "run.sh": "OUT=$(echo out)\npython train.py --output_dir $OUT\n",
        "train.py": "import shutil, sys, toy\nshutil.rmtree(sys.argv[2])",
        "out/checkpoint-5/weights": "mine",
    }
    before = snapshot(write_files(project, files) / "out")
    finished = find(*arguments, "--", "sh", "run.sh")
    assert finished.code == 2
    assert "same output folder: --output_dir out" in finished.stderr
    assert snapshot(project / "out") == before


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
    finished = find(*arguments, "--metric", "loss", "--", "sh", "run.sh", files=files)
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
    report = find(*arguments, *flags, "--metric", "count", "--", "python", "-c", script).report
    assert report["changes"][0]["before"] == online
