import json
import math
import tracemalloc
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.observations import judged_values, second_names, sums, units_of, values_of
from trainbisect.workloads.logs.reader import MOST_NAMES, TooManyNames, read_metrics


def read(text):
    return read_metrics([text.encode() if isinstance(text, str) else text])


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-1.5e-3", -0.0015),
        ("+.5", 0.5),
        ("−2", -2),
        ("1.E+05", 1e5),
        ("0.5.", 0.5),
        ("1.234", 1.234),
        ("'0.25'", 0.25),
        ("1,234.5", 1234.5),
        ("1,234,567", 1234567),
        ("1.234,5", 1234.5),
        ("1_000", 1000),
        ("1\u202f234,5", 1234.5),
        ("0:04:58.00", 298),
        ("1 day, 0:00:01", 86401),
        ("1m30.5s", 90.5),
        ("2min 5s", 125),
        ("1h 2m", 3720),
        ("12.5ms", 12.5),
        ("3.4 it/s", 3.4),
        ("95%", 95),
        ("1.5k", 1500),
        ("12MB", 12),
        ("123GF", 123),
        ("2.5x", 2.5),
        ("1.5 ± 0.2", 1.5),
        ("3/10", 3),
        ("inf", math.inf),
        ("-Infinity", -math.inf),
        ("tensor(1.5, device='cuda:0', grad_fn=<NllLossBackward0>)", 1.5),
        ("tensor(65536.)", 65536),
        ("tensor([2.5000e-01])", 0.25),
        ("np.float32(1.5)", 1.5),
        ("Array(1.5, dtype=float32)", 1.5),
    ],
)
@pytest.mark.parametrize("form", ["x = {}", "x: {}\r\n", "a=1 x={} b=2", "{{'x': {}, 'b': 2}}"])
def test_numbers_are_read_as_people_print_them(form, text, value):
    printed = read(form.format(text))
    assert printed.metrics["x"].value == value
    assert set(printed.metrics) <= {"x", "a", "b"}
    assert not printed.unread


@pytest.mark.parametrize("text", ["nan", "NaN", "'nan'", "-nan", "tensor(nan, grad_fn=<X>)", "np.float64(nan)"])
def test_nan_is_a_value(text):
    assert math.isnan(read(f"loss: 1\nloss: {text}").metrics["loss"].value)


@pytest.mark.parametrize(
    ("text", "metrics"),
    [
        (
            "***** train metrics *****\n  epoch                    =        3.0\n  train_runtime = 0:04:58.00\n",
            {"epoch": 3, "train_runtime": 298},
        ),
        ("{'loss': '0.6931', 'learning_rate': '5e-05', 'ok': True}", {"loss": 0.6931, "learning_rate": 5e-5}),
        ('{"a":1,"b":234,"url":"http://h/?c=3","d":4}', {"a": 1, "b": 234, "d": 4}),
        ('{"train": {"loss": 1}, "eval": {"loss": 2}, "n": 3}', {"train.loss": 1, "eval.loss": 2, "n": 3}),
        ("{'cut': {'a': 1\nlater\n{'b': 2}", {"cut.a": 1, "b": 2}),
        ("eval/loss=0.5 samples/sec: 12 | Acc@1: 7", {"eval/loss": 0.5, "samples/sec": 12, "Acc@1": 7}),
        ("time: 5 s loss: 3", {"time": 5, "loss": 3}),
        ("n=5 s=3 m = 2", {"n": 5, "s": 3, "m": 2}),
        ("a=1,b=2;c:3", {"a": 1, "b": 2, "c": 3}),
        ("Peak memory (MB): 12", {"Peak memory (MB)": 12}),
        ("error: 0.003", {"error": 0.003}),
        ("epoch 3 loss: 1", {"loss": 1}),
        ("finished with step_ms=4", {"step_ms": 4}),
        ("train step_ms=4\neval step_ms=2", {"train step_ms": 4, "eval step_ms": 2}),
        ("[INFO|trainer.py:1234] 2024-01-01 12:30:45,123 >>   Num examples = 4627", {"Num examples": 4627}),
        ("01/02/2024 12:30:45 - INFO - __main__ - loss: 1", {"loss": 1}),
        ("2024-01-01T12:30:45Z INFO loss: 1", {"loss": 1}),
        ("INFO:root:loss:0.5", {"loss": 0.5}),
        ("INFO:root:steps:5", {"steps": 5}),
        ("2024-01-01 12:30:45.123 | INFO     | __main__:train:42 - loss=1", {"loss": 1}),
        ("[rank0]:I0101 12:30:45.123456 140 train.py:12] loss=1", {"loss": 1}),
        ("\x1b[1;32mloss\x1b[0m: \x1b[1m1\x1b[0m.5\x1b[K", {"loss": 1.5}),
        ("Map: 50%|█ | 1/2 [00:01<00:01, 3.4it/s, loss=2]\rMap: 100%|██| 2/2 [00:02<00:00]n: 1", {"loss": 2, "n": 1}),
        (b"\xff\xfe\x80 caf\xe9\n\xffloss: 1.5\xff", {"loss": 1.5}),
        ("loss: 1.5\r\n".encode("utf-16"), {"loss": 1.5}),
        ("\ufeffloss:\t1.5", {"loss": 1.5}),
    ],
)
def test_pairs_are_found_among_the_rest_of_a_log(text, metrics):
    assert judged_values(read(text)) == metrics


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-01 12:30:45,123 starting",
        "Started at: 12:30:45",
        "when: 2024-01-01T12:30:45",
        "day: 12/25/2024",
        '{"time": 1700000000.5, "timestamp": 12}',
        "INFO: 5 files",
        "INFO:root:3 files",
        "ValueError: 3 is too many",
        "/a/train.py:12: UserWarning: 2 things",
        "see https://example.com:8080/a?page=2&b=3",
        "on localhost:8080, example.com:80 and 127.0.0.1:80",
        "device: cuda:0",
        "torch: 2.1.0+cpu",
        "torch==2.1 numpy>=1.2",
        "CUDA Version: 12.2",
        "python=3.10",
        "commit: 3fa9c01 size=3x224 address=0x7f",
        "python train.py --lr=0.1",
        "mode: inference, name: nano",
        "losses: tensor([1.5, 2.5]) shape: [2, 3]",
        "loss:\n5",
    ],
)
def test_the_rest_of_a_log_gives_no_metric(text):
    printed = read(text)
    assert (printed.metrics, printed.unread) == ({}, {})


@pytest.mark.parametrize("text", ["1,234", "1,5", "0,123", "1 234", "1,2,3", "04:58", "12:30:45", "None", "1.2.3"])
def test_an_unclear_last_value_gets_a_message_and_displaces_the_older_one(text):
    printed = read(f"time: 7\ntime: {text}\n")
    assert (printed.metrics, printed.series) == ({}, {})
    assert f'"{text}' in printed.unread["time"]


def test_a_message_gives_both_readings():
    assert "1.234 or 1234" in read("n = 1,234").unread["n"]


def test_a_clear_last_value_ends_the_doubt():
    printed = read("n: 3\nn: 1,234\nn: 5")
    assert (sums(printed), printed.unread) == ({"n": (1, 5)}, {})


def test_the_last_value_wins_and_the_series_keeps_all():
    printed = read("loss: 3\rloss: 2\nloss: 1.50")
    assert (values_of(printed), sums(printed)) == ({"loss": 1.5}, {"loss": (3, 6.5)})


def test_resolution_is_the_unit_of_the_last_digit():
    printed = read("a=1.50 b=12 c=1.5e3 d=5e-05 e=0:04:58.00 f=nan")
    assert [printed.metrics[name].resolution for name in "abcdef"] == [0.01, 1, 100, 1e-5, 0.01, None]


def test_a_series_is_in_its_last_unit_and_goes_back_as_far_as_that_converts():
    printed = read("t: 5%\nt: 900 ms\nt: 1.2 s")
    assert (printed.series["t"].mean("s"), units_of(printed)) == (1.05, {"t": "s"})


def test_a_last_word_names_a_metric_only_where_it_can_mean_no_other():
    printed = read("Final throughput: 12\ntrain loss: 1\neval loss: 2\nsamples per second: 3")
    assert second_names(printed) == {"throughput": "Final throughput"}
    assert printed.metrics["throughput"].value == 12
    assert '"train loss" or "eval loss"' in printed.unread["loss"]


NAMES = st.from_regex(r"m_[a-z]{1,3}(/[a-z]{1,3})?", fullmatch=True).filter(
    lambda name: not name.endswith(("pid", "_at"))
)


@given(st.dictionaries(NAMES, st.floats(allow_nan=False) | st.integers(-(10**9), 10**9), max_size=5))
def test_whatever_python_prints_is_read_back_exactly(values):
    pairs = " ".join(f"{name}={value}" for name, value in values.items())
    for text in (repr(values), json.dumps(values, separators=(",", ":")), json.dumps(values, indent=2), pairs):
        assert values_of(read(text)) == values


def unquoted(printed):
    return replace(printed, metrics={name: replace(each, origin="") for name, each in printed.metrics.items()})


def test_a_pair_reads_the_same_wherever_the_output_is_cut():
    tail = "\n{'é': {'l\x1b[1mo\x1b[0mss': 1,234.5}} https://h/?a=1 b: 1,5 t=0:00:01.5\n".encode()
    expected = unquoted(read(tail))
    assert judged_values(read(tail)) == {"é.loss": 1234.5, "t": 1.5}
    for edge in (2**15 - 4096, 2**15):  # where an endless line is cut, and where a window ends
        for offset in range(len(tail)):
            output = b"." * (edge - offset) + tail + b"." * 5000
            assert unquoted(read(output)) == expected
    assert unquoted(read_metrics(bytes([byte]) for byte in tail)) == expected


@given(st.lists(st.sampled_from([*"a1 :=,.-e'\"{}()[]\n\r%/_", "nan", "tensor(", "\x1b[", "00:", "²", "k", "999"])))
def test_no_output_makes_it_fail(pieces):
    printed = read("x: " + "".join(pieces))
    assert printed.metrics.keys() == printed.series.keys()
    assert printed.metrics.keys().isdisjoint(printed.unread)


@pytest.mark.parametrize("filler", [b"a", b"1", b" ", b"a ", b"\x1b[", b"\xff"])
def test_an_endless_line_takes_bounded_memory(filler):
    tracemalloc.start()
    printed = read_metrics([b"first: 1 | x=", *[filler * 100_000] * 30, b" | last: 2"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (printed.metrics["first"].value, printed.metrics["last"].value) == (1, 2)
    assert peak < 2_000_000


def test_too_many_names_are_refused_and_none_is_forgotten():
    names = "".join(f"n{number}=1\n" for number in range(MOST_NAMES - 1))
    assert values_of(read(f"eval_loss=2\n{names}"))["eval_loss"] == 2
    with pytest.raises(TooManyNames):
        read(f"eval_loss=2\n{names}one_more=1\n")


def test_a_configuration_may_name_any_number_of_classes():
    classes = "".join(f'  "class{number}": {number},\n' for number in range(3 * MOST_NAMES))
    assert judged_values(read(f"eval_loss=2\nViTConfig {{\n{classes}}}\n")) == {"eval_loss": 2}


@pytest.mark.parametrize(
    ("log", "name", "expected"),
    [
        ("mem: 2Gi", "mem", (2, "Gi")),
        ("peak memory 512Mi", "peak memory", (512, "Mi")),
        ("image mean tensor(nan)", "image mean", (pytest.approx(math.nan, nan_ok=True), "")),
        ("image mean tensor(0.25)", "image mean", (0.25, "")),
    ],
)
def test_sizes_as_kubernetes_spells_them_and_printed_tensors_are_read(log, name, expected):
    seen = read(log).metrics[name]
    assert (seen.value, seen.unit) == expected
