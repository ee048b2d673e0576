import gzip
import json

import pytest

import trainbisect as api
from tests.command_line import assert_refused, trainbisect

MARKUP = "<b id=injected>"


def explain(good, bad, *options):
    done = trainbisect("explain", "--traces", good, bad, "--json", *options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def recorded(shared_file):
    return lambda *names: explain(*(shared_file(f"data/h200/{name}.json.gz") for name in names))


def test_a_backward_kernel_is_tied_to_the_functions_that_caused_it(recorded):
    hotspots = recorded("layoutlmv3-before", "layoutlmv3-after")["hotspots"]
    assert [each["function"] for each in hotspots] == ["_cal_2d_pos_emb", "_cal_1d_pos_emb"]
    assert {(each["kernel"], each["backward"]) for each in hotspots} == {
        ("indexing_backward_kernel_small_stride", True)
    }
    assert sum(each["bad_ms"] - each["good_ms"] for each in hotspots) == pytest.approx(264, rel=0.02)


def test_a_check_of_each_gradient_shows_as_waits(recorded):
    answer = recorded("gpt2-good", "gpt2-gradient-check")
    (hotspot,), (difference,) = answer["hotspots"], answer["differences"]
    assert (hotspot["function"], hotspot["path"]) == ("training_step", "transformers/trainer.py")
    assert (difference["aspect"], difference["good"], difference["bad"]) == ("waits", "5", "153")


def test_the_same_code_shows_nothing(recorded):
    answer = recorded("gpt2-good", "gpt2-good-again")
    assert (answer["hotspots"], answer["differences"]) == ([], [])


def trace(kernel_ms, stacks=True):
    """Two steps, in each of which `attend` indexes a tensor, whose backward pass runs a kernel from another thread."""

    def span(category, name, start, length, thread=1, **arguments):
        return {"ph": "X", "cat": category, "name": name, "tid": thread, "ts": start, "dur": length, "args": arguments}

    events = []
    for step, at in enumerate((0, 100_000), 1):
        events += [
            span("user_annotation", f"ProfilerStep#{step}", at, 90_000),
            *[span("python_function", f"model.py(7): attend{MARKUP}", at + 10, 100)] * stacks,
            span("cpu_op", "aten::index", at + 20, 50),
            span("cpu_op", "IndexBackward0", at + 200, 100, thread=2),
            span("cpu_op", "aten::index_put_", at + 210, 50, thread=2),
            span("cuda_runtime", "cudaLaunchKernel", at + 220, 5, thread=2, correlation=step),
            span("kernel", "void at::native::scatter<float>(int)", at + 300, kernel_ms * 1000, 7, correlation=step),
            {"ph": "s", "cat": "fwdbwd", "id": step, "tid": 1, "ts": at + 20},
            {"ph": "f", "cat": "fwdbwd", "id": step, "tid": 2, "ts": at + 200},
        ]
    return json.dumps({"traceEvents": events}).encode()


@pytest.fixture
def files(tmp_path):
    def write(good, bad):
        for name, content in (("good.json", good), ("bad.json", bad)):
            (tmp_path / name).write_bytes(content)
        return tmp_path / "good.json", tmp_path / "bad.json"

    return write


def test_a_trace_reads_alike_gzipped_or_not_and_its_text_stays_text(files, tmp_path, page):
    paths = files(b"\xef\xbb\xbf" + trace(1), gzip.compress(trace(30)))
    (hotspot,) = explain(*paths, "--html", tmp_path / "why.html")["hotspots"]
    named = [hotspot[key] for key in ("function", "line", "operator", "kernel", "good_ms", "bad_ms", "share")]
    assert named == [f"attend{MARKUP}", 7, "aten::index_put_", "scatter", 1, 30, 1]
    page.goto((tmp_path / "why.html").as_uri())
    assert page.locator("#injected").count() == 0
    assert page.locator(".flame .slower", has_text="scatter").inner_text() == "scatter 1 ms → 30 ms"
    assert api.explain(*paths, traces=True).hotspots[0].kernel == "scatter"


def test_traces_without_stacks_still_name_the_kernel(files):
    answer = explain(*files(trace(1, stacks=False), trace(30, stacks=False)))
    assert [(each["function"], each["kernel"]) for each in answer["hotspots"]] == [(None, "scatter")]
    assert any("with_stack=True" in text for text in answer["not_watched"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (trace(1)[:-50], "bad.json is cut short"),
        (gzip.compress(trace(1))[:-50], "bad.json is cut short"),
        (b"\x80\x04pickle", "not a trace of torch.profiler"),
        (b'{"loss": 1.5}', "not a trace of torch.profiler"),
        (b'{"traceEvents": [{"ph": "X", "name": "Paint", "ts": 1}]}', "it holds no operator"),
        (trace(1, stacks=False), "good.json has Python stacks"),
    ],
    ids=["cut", "cut gzip", "binary", "other JSON", "a browser's", "other settings"],
)
def test_a_file_that_is_no_such_trace_is_refused(files, content, cause):
    assert_refused(trainbisect("explain", "--traces", *files(trace(1), content)), cause)


def test_traces_take_no_workload_and_must_exist(files):
    paths = files(trace(1), trace(1))
    assert_refused(trainbisect("explain", "--traces", *paths, "--bench", "mlm"), "--traces runs nothing")
    assert_refused(trainbisect("explain", "--traces", paths[0], "../nowhere.json"), "nowhere.json cannot be read")
