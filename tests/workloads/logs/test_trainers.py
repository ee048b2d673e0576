"""Lines in the shapes that widely used trainers print, each with all the metrics that it should give."""

import math

import pytest

from tests.observations import judged_values
from trainbisect.workloads.logs.reader import read_metrics
from trainbisect.workloads.logs.steps import lines_of_step

LOGS = {
    "nanoGPT": (
        "Overriding: batch_size = 4\nfound vocab_size = 65 (inside data/meta.pkl)\n"
        "step 0: train loss 4.2871, val loss 4.2810\niter 0: loss 4.2650, time 812.40ms, mfu -100.00%\n"
        "saving checkpoint to out\niter 10: loss 4.44, time 68.26ms, mfu 0.02%",
        {"train loss": 4.2871, "val loss": 4.281, "loss": 4.44, "time": (68.26, "ms"), "mfu": (0.02, "%")},
    ),
    "bars between fields": ("step 10 | loss 4.1 | lr 3e-4", {"loss": 4.1, "lr": 3e-4}),
    "llm.c": (
        "step   12/500 | train loss 5.031200 | norm 1.9000 | lr 6.00e-04 | (81.25 ms | 50412 tok/s)",
        {"train loss": 5.0312, "norm": 1.9, "lr": 6e-4, "time": (81.25, "ms"), "tok/s": (50412, "tok/s")},
    ),
    "torchtitan": (
        "[rank0]:[titan] 2025-03-01 09:10:11,120 - root - INFO - \x1b[31mstep: 20  \x1b[32mloss:  7.0312  "
        "\x1b[36mmemory: 31.50GiB(39.80%)  \x1b[34mtps: 6,120  \x1b[36mtflops: 1,020.25  \x1b[35mmfu: 35.80%\x1b[39m",
        {"step": 20, "loss": 7.0312, "memory": (31.5, "GiB"), "tps": 6120, "tflops": 1020.25, "mfu": (35.8, "%")},
    ),
    "Megatron": (
        " [2025-03-01 09:10:11] iteration       40/     900 | consumed samples:         1280 | elapsed time per "
        "iteration (ms): 512.5 | throughput per GPU (TFLOP/s/GPU): 140.2 | learning rate: 1.500000E-05 | global batch "
        "size:    32 | lm loss: 6.250000E+00 | loss scale: 1.0 | number of nan iterations:   0 |",
        {
            "consumed samples": 1280,
            "elapsed time per iteration (ms)": (512.5, "ms"),
            "throughput per GPU (TFLOP/s/GPU)": (140.2, "TFLOP/s/GPU"),
            "learning rate": 1.5e-5,
            "lm loss": 6.25,
            "loss scale": 1,
            "number of nan iterations": 0,
        },
    ),
    "early Megatron": (
        " iteration      40/    900 | learning rate 1.500E-05 | lm loss 6.250000E+00 | loss scale 4096.0 |",
        {"learning rate": 1.5e-5, "lm loss": 6.25, "loss scale": 4096},
    ),
    "Lightning": (
        "GPU available: False, used: False\nTPU available: False, using: 0 TPU cores\nLOCAL_RANK: 0 - CUDA: [0]\n"
        "Sanity Checking DataLoader 0: 100%|██| 2/2 [00:00<00:00, 91.20it/s]\r"
        "Epoch 0:  50%|█ | 4/8 [00:00<00:00, 250.10it/s, v_num=0, train_loss=0.912]\r"
        "Epoch 1: 100%|██| 8/8 [00:00<00:00, 284.45it/s, v_num=0, train_loss=0.455]\n"
        "`Trainer.fit` stopped: `max_epochs=2` reached.\n"
        "Restoring states from the checkpoint path at /tmp/a/checkpoints/epoch=0-step=8-train_loss=0.91.ckpt\n"
        "┃   Test metric   ┃    DataLoader 0    ┃\n│    test_acc     │       0.8125       │\n",
        {"it/s": (284.45, "it/s"), "train_loss": 0.455, "test_acc": 0.8125},
    ),
    "Lightning with rich": (
        "Epoch 1/1  ━━━━━━━━━━ 8/8 0:00:01 • 0:00:00 41.50it/s v_num: 0.000 loss: 0.250",
        {"it/s": (41.5, "it/s"), "loss": 0.25},
    ),
    "Lightning without rich": ("  Test metric      DataLoader 0\n   test_loss         0.3125\n", {"test_loss": 0.3125}),
    "timm": (
        "Train: 2 [  50/312 ( 16%)]  Loss: 3.21 (3.40)  Time: 0.250s,  512.00/s  (0.260s,  492.31/s)  LR: 1.000e-02  "
        "Data: 0.011 (0.014)",
        {"Train": 2, "Loss": 3.21, "Time": (0.25, "s"), "rate": (512, "/s"), "LR": 0.01, "Data": 0.011},
    ),
    "torchtune": (
        "INFO:torchtune.utils._logging:Running a recipe with resolved config:\n\nbatch_size: 2\noptimizer:\n"
        "  lr: 2.0e-05\nlora_rank: 8\nlora_alpha: 16\n\n"
        "Step 3 | loss:1.625 lr:1e-05 tokens_per_second_per_gpu:410.5 \n"
        "1|3|Loss: 1.625:  30%|███   | 3/10 [00:06<00:14,  2.00s/it]",
        {"loss": 1.625, "lr": 1e-5, "tokens_per_second_per_gpu": 410.5, "Loss": 1.625},
    ),
    "PyTorch's MNIST": (
        "Train Epoch: 1 [640/60000 (1%)]\tLoss: 0.912000\n\nTest set: Average loss: 0.0310, Accuracy: 9897/10000 (99%)",
        {"Train Epoch": 1, "Loss": 0.912, "Average loss": 0.031, "Accuracy": 0.9897},
    ),
    "PyTorch's ImageNet": (
        "Epoch: [0][ 10/500]\tTime  0.310 ( 0.420)\tData  0.012 ( 0.090)\tLoss 6.9000e+00 (7.0100e+00)\t"
        "Acc@1   1.56 (  0.40)\n *   Acc@1 12.500 Acc@5 31.250",
        {"Time": 0.31, "Data": 0.012, "Loss": 6.9, "Acc@1": 12.5, "Acc@5": 31.25},
    ),
    "PyTorch's language model": (
        "| epoch   1 |   200/ 2983 batches | lr 20.00 | ms/batch 14.25 | loss  7.60 | ppl  1998.20\n"
        "| end of epoch   1 | time: 44.10s | valid loss  5.50 | valid ppl   244.69",
        {
            "lr": 20,
            "ms/batch": 14.25,
            "loss": 7.6,
            "ppl": 1998.2,
            "time": (44.1, "s"),
            "valid loss": 5.5,
            "valid ppl": 244.69,
        },
    ),
    "fairseq": (
        "2025-03-01 09:10:11 | INFO | train | epoch 002 | loss 6.5 | nll_loss 5.25 | wps 9100.5 | bsz 64 | gnorm 1.5",
        {"loss": 6.5, "nll_loss": 5.25, "wps": 9100.5, "gnorm": 1.5},
    ),
    "Keras": (
        "Epoch 2/2\n50/50 ━━━━━━━━━━━━ 1s 20ms/step - accuracy: 0.7500 - loss: 0.5000",
        {"step/s": (50, "step/s"), "accuracy": 0.75, "loss": 0.5},
    ),
    "the Trainer": (
        "Map: 100%|██| 64/64 [00:00<00:00, 9000.10 examples/s]\n100%|██| 8/8 [00:02<00:00,  3.90it/s]"
        "{'train_runtime': 2.05, 'train_loss': 1.5, 'epoch': 1.0}",
        {"train_runtime": 2.05, "train_loss": 1.5, "epoch": 1},
    ),
}
SENTENCES = {
    "initial loss: 9.1\niter 1: loss 5.0\niter 2: loss 4.4": {"initial loss": 9.1, "loss": 4.4},
    "iter 1: loss 5.0\nfinal loss: 1.2": {"final loss": 1.2, "loss": 1.2},
    "val_loss: 0.5\nbest val_loss 0.25": {"val_loss": 0.5, "best val_loss": 0.25},
    "loss\u00a04.4 n:\u00a01\u00a0234": {"loss": 4.4, "n": 1234},
    "1200 tok/s": {"tok/s": (1200, "tok/s")},
    "12.5 ms ± 1.5 ms per loop (mean ± std. dev. of 7 runs)": {"time/loop": (12.5, "ms")},
    "GPU memory used 1234 MB": {"GPU memory used": (1234, "MB")},
    "Iter 10: Trained Tokens 640, loading part 3": {"Trained Tokens": 640},
    "Results: {'seed': 1, 'batch_size': 4, 'zork': 3}": {"zork": 3},
    "lookup took 0.43 ms": {"lookup": (0.43, "ms")},
    "INFO Epoch 3 took 2 min 5 s": {"Epoch": (125, "s")},
    "It took 3 seconds.": {"time": (3, "seconds")},
    "Trained 100 steps in 3.5s": {"Trained steps time": (3.5, "s")},
    "Rows (8, 2). Mean time of one take() call: 0.018 seconds": {"Mean time of one take() call": (0.018, "seconds")},
    "The final accuracy is 91.5%": {"final accuracy": (91.5, "%")},
    "loss at step 10: 2.5": {"loss": 2.5},
    "epoch 1 loss 2 entropy 0.5 tok/s 900": {"loss": 2, "entropy": 0.5, "tok/s": 900},
    "loss 2.5 time 5 ms acc: 0.5": {"loss": 2.5, "time": (5, "ms"), "acc": 0.5},
    "forward 12 ms, backward 20 ms": {"forward": (12, "ms"), "backward": (20, "ms")},
    "running at 1.5 GB/s": {"B/s": (1.5, "GB/s")},
    "step 10: 900 tokens per second": {"tokens/second": (900, "tokens/second")},
    "val_loss=0.5\nSaved best-val_loss=0.25.ckpt\nsaving model with val_loss 0.25": {"val_loss": 0.5},
    "Config:\n  depth: 3\n  grad_acc: 4\nzork: 5": {"zork": 5},
    "Settings:\ndepth = 3\nloss = 5": {"loss": 5},
    '{"config": {"max_time": 3, "name": "a}"}, "zork": 5}': {"zork": 5},
    "args = {'cut': 1\nzork: 5": {"zork": 5},
    "batch_size: 32\nbatch_size: 16": {"batch_size": 16},
    "skipped: 3 steps": {"skipped": 3},
    "Evaluating:  50%|█ | 1/2 [00:02<00:02,  2.00s/it]": {"Evaluating it/s": (0.5, "it/s")},
    "12it [00:03,  4.00it/s]": {"it/s": (4, "it/s")},
}


def judged(text):
    printed = read_metrics([text.encode()])
    return {
        name: (each.value, each.unit) if each.unit else each.value
        for name, each in printed.metrics.items()
        if not each.by_name_only
    }


@pytest.mark.parametrize("trainer", LOGS)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_trainers_log_gives_its_metrics_and_no_others(trainer, ending):
    text, metrics = LOGS[trainer]
    assert judged(text.replace("\n", ending)) == metrics


@pytest.mark.parametrize("text", SENTENCES)
def test_a_scripts_own_lines_give_their_metrics_and_no_others(text):
    assert judged(text) == SENTENCES[text]


@pytest.mark.parametrize(
    "text",
    [
        "Loaded 5 files with 2 workers on rank 0",
        "Epoch 3/10\nstep 5 of 100\nSeed set to 1",
        "Resuming from step 10, saving checkpoint 3",
        "HTTP error 404. Retrying in 5 s, waiting 3 seconds",
        "val_loss improved from 0.5 to 0.4",
        "Epoch 0, global step 8: 'val_loss' reached 0.31 (best 0.31), saving model",
        "Llama 7B",
        "Reducing loss scale to 32768.0",
        "Tried to allocate 20.00 MiB",
        "Python 3.11\ntorch 2.1.0",
        "[ 0.5 0.25 1.5 ]",
        "  0 | net | Linear | 40 | train",
        "  0%|   | 0/8 [00:00<?, ?it/s]",
    ],
)
def test_a_number_in_a_sentence_is_no_metric(text):
    assert judged(text) == {}


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("TPU available: False, using: 0 TPU cores", "using", 0),
        ("saved to out/epoch=0-step=2.ckpt", "step", 2),
        ("writing to runs/dropout_rate=0.5/", "runs/dropout_rate", 0.5),
        ("grad_acc = 4", "grad_acc", 4),
        ("{'lr': 0.1, 'grad_acc': 4, 'depth': 3}", "depth", 3),
        ("config: depth=3, width=8", "width", 8),
        ("Namespace(depth=3, max_time=60)", "max_time", 60),
        ('Model config BertConfig {\n  "summary_loss": 3\n}', "summary_loss", 3),
        ("Parameters TrainingArguments(\n_n_gpu=0,\nddp_bucket_cap_mb=25,\n)", "ddp_bucket_cap_mb", 25),
        ("------ arguments ------\n  depth: 3", "depth", 3),
        ("Net(\n  (0): Linear(in_features=4, bias=True)\n)", "in_features", 4),
        ("a.py:3: UserWarning: too slow, try prefetch=4", "prefetch", 4),
        ("Loading weights: 100%|██| 2/2 [00:00<00:00, 9.5it/s]", "Loading weights it/s", 9.5),
        ("entropy 1.5", "entropy", 1.5),
    ],
)
def test_what_is_no_metric_is_not_judged_but_can_be_named(text, name, value):
    assert judged(text) == {}
    assert read_metrics([text.encode()]).metrics[name].value == value


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        ("Mean time of one take() call: 0.018 seconds", "call", 0.018),
        ("time 5 ms loss: 3", "ms loss", 3),
        ("iter 1: train loss 4.4\nfinal loss: 1.5", "loss", 1.5),
        ("step_seconds=0.5\n100%|██| 8/8 [00:04<00:00,  2.00it/s]", "it/s", 2),
    ],
)
def test_a_second_name_still_gives_its_value(text, name, value):
    printed = read_metrics([text.encode()])
    assert (printed.metrics[name].value, printed.metrics[name].by_name_only) == (value, True)


def test_an_initial_loss_does_not_stand_for_the_later_ones():
    printed = read_metrics([b"initial loss: 9.1\nstep 1: train loss 4.4"])
    assert '"initial loss" or "train loss"' in printed.unread["loss"]


def test_a_value_keeps_its_line_or_its_part_of_a_long_one():
    printed = read_metrics([b"  iter 1: loss 4.4\n" + b"x" * 200 + b" | lm loss:    6.25 | secret"])
    origins = {name: each.origin for name, each in printed.metrics.items()}
    assert origins == {"loss": "iter 1: loss 4.4", "lm loss": "... lm loss: 6.25 ..."}


@pytest.mark.parametrize(
    "form",
    [
        "iter {}: x {}, time 68.26ms",
        "step {} | x {} | lr 3e-4",
        "step {} x = {}",
        "step{} x: {}",
        " iteration {:8d}/     900 | x: {} |",
        "Step [{}/900], x: {}",
        "{{'global_step': {}, 'x': {}}}",
        "x at step {}: {}",
    ],
)
def test_a_step_is_read_from_its_own_line(tmp_path, form):
    lines = [form.format(step, step + 0.5) for step in (1, 10, 100)]
    (tmp_path / "log").write_text("\n".join([*lines, "x: 7 ms/step: 10"]))
    assert read_metrics(lines_of_step(tmp_path / "log", 10)).metrics["x"].value == 10.5


@pytest.mark.parametrize(
    ("text", "values"),
    [
        (
            "Train Loss: 0.25 Acc: 91.2% | Val Loss: 0.5 Acc: 88.0%",
            {"Train Loss": 0.25, "Train Acc": 91.2, "Val Loss": 0.5, "Val Acc": 88},
        ),
        ("[train] loss=3.0\n[val] loss=2.5\n[train] loss=2.0", {"train loss": 2, "val loss": 2.5}),
        ("loss: 2.0\nEvaluating: loss: 2.5", {"train loss": 2, "Evaluating loss": 2.5}),
        ("loss: 2.0\nTraining finished, loss: 1.5", {"loss": 1.5}),
        ("loss: 2.0\nwrote data/test/a.txt, loss: 1.5", {"loss": 1.5}),
        ("loss: 2.3026 -> 0.4321", {"loss": 0.4321}),
        ("loss 2.3026 → nan", {"loss": math.nan}),
        ("loss: 2.3026\nloss: [0.4321]", {"loss": 0.4321}),
        ("loss: 2.3026\nloss: [0.4321, 0.5]", {}),
        ("Accuracy of the net on the 10000 test images: 54 %", {"Accuracy of the net on the test images": 54}),
    ],
)
def test_no_value_is_hidden_behind_another(text, values):
    printed = read_metrics([text.encode()])
    assert judged_values(printed) == pytest.approx(values, nan_ok=True)


def test_an_initial_loss_is_never_the_loss():
    assert "initial loss" in read_metrics([b"initial loss: 9.1\nEpoch 9 0.43"]).unread["loss"]
