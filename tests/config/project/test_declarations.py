"""trainbisect.toml, as people save and type it."""

import contextlib
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.repos import CHECKOUT
from trainbisect.base.errors import SetupError
from trainbisect.config.project.declarations import DeclaredMetric, read_declarations
from trainbisect.config.project.file import find_file
from trainbisect.config.project.writer import with_benchmark
from trainbisect.values.metric import Direction, Metric
from trainbisect.values.options import Options, WorkloadOptions

CLEAN = re.search(r"```toml\n(.*?)```", (CHECKOUT / "docs/reference.md").read_text(), re.DOTALL)[1]
COMMAND = re.search("command = .*", CLEAN)[0]


def read(folder, content, name="trainbisect.toml"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [replace(each, file=None, place="") for each in read_declarations(folder / name)]


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new)


def test_the_manual_s_example(tmp_path):
    (lora,) = read(tmp_path, CLEAN)
    assert lora.options.command == ("python", "benchmarks/lora.py", "--rank", "{rank}", "--output_dir", "out")
    assert (lora.params, lora.requirements, lora.options.stop_after_steps) == (
        {"rank": ("8", "64")},
        ("transformers",),
        30,
    )
    assert lora.metrics == {
        "samples_per_second": DeclaredMetric(tolerance=0.1),
        "reward": DeclaredMetric(Direction.HIGHER_IS_BETTER, 0.02),
    }


SAME = {
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "PowerShell's redirection": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "Windows line ends": edited("\n", "\r\n"),
    "carriage returns": edited("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "indented, with trailing spaces": edited("\n", "  \n\t"),
    "a comment in Latin-1": f"# café\n{CLEAN}".encode("latin-1"),
    "single quotes": edited('"', "'"),
    "underscores": edited("stop-after-steps", "stop_after_steps"),
    "a command in one string": edited(COMMAND, 'command = "python benchmarks/lora.py --rank {rank} --output_dir out"'),
    "a command over lines": edited(
        COMMAND, "command = '''python benchmarks/lora.py \\\n --rank {rank} --output_dir out'''"
    ),
    "one requirement": edited('["transformers"]', '"transformers"'),
    "numbers in quotes": edited("[8, 64]", '["8", "64"]').replace("30", '"30"'),
    "a fraction": edited('"10%"', "0.1"),
    "a space before the sign": edited("10%", "10 %"),
    "a capital": edited("higher", "Higher"),
    "copied from pyproject.toml": edited("[benchmarks", "[tool.trainbisect.benchmarks"),
    "a format in quotes": f'format = "1"\n{CLEAN}',
    "a format": f"format = 1\n{CLEAN}",
    "the newer format": "format = 2\n" + edited("hold = []\n", ""),
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_it_reads_like_the_clean_file(tmp_path, content):
    assert read(tmp_path, content) == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("tolerance", "tolerence", ["benchmarks.lora.metrics.samples_per_second.tolerence", "write tolerance"]),
        ("command", "cmd", ["benchmarks.lora.cmd", "write command"]),
        ("[benchmarks.", "[benchmark.", ["benchmark is not a key", "write benchmarks"]),
        ("[benchmarks.lora]", "[benchmarks]", ["benchmarks.command", "[benchmarks.NAME]"]),
        ("lora.metrics", "lroa.metrics", ["benchmarks.lroa has no command"]),
        ("{rank}", "{rnak}", ["benchmarks.lora.command", "write {rank}"]),
        ('"{rank}"', '"8"', ["params.rank is not in the command"]),
        ("[8, 64]", "[]", ["has no value"]),
        ("[8, 64]", str(list(range(1001))), ["1,000 combinations"]),
        ('"10%"', "10%", ["line 9", "in quotes"]),
        ('"10%"', "10", ["is 10,", '"10%"']),
        ('"10%"', '"0,5%"', ["0,5%", '"0.5%"']),
        ('"higher"', "“higher”", ["straight quotes"]),
        ('"higher"', "higher", ["in quotes"]),
        ("higher", "hihger", ['write "higher"']),
        ("reward", "loss@20", ['"loss@20"']),
        ("with =", "with\u00a0=", ["only looks like one"]),
        ("with =", "with:", ["NAME = VALUE"]),
        ("transformers", "transformers torch", ["not a requirement"]),
        ('"out"', '"out", "|", "tee"', ["without a shell"]),
        ('"python"', '"A=1", "python"', ["the word env"]),
        ("[benchmarks.lora]\n", "[benchmarks.lora]\nenv = { A = 1 }\n", ["env A=1"]),
        ("reward =", "stop-after-steps = 3\nreward =", ["move it above"]),
        ("= 30", "= 0", ["whole number above 0"]),
        ("= 30", "= 30\nstop_after_steps = 5", ["repeats"]),
        ("[benchmarks.lora]\n", "```toml\n[benchmarks.lora]\n", ["Markdown fence"]),
        ("[benchmarks.lora]\n", "format = 3\n[benchmarks.lora]\n", ["upgrade trainbisect"]),
    ],
    ids=lambda each: str(each)[:20],
)
def test_a_mistake_names_the_file_the_place_and_the_cure(tmp_path, old, new, words):
    with pytest.raises(SetupError) as refusal:
        read(tmp_path, edited(old, new))
    assert [word for word in ["trainbisect.toml", *words] if word not in str(refusal.value)] == []


def test_a_number_reaches_the_command_as_it_was_typed(tmp_path):
    (lora,) = read(tmp_path, edited("[8, 64]", "[1e-4, 3.10, true]"))
    assert lora.params == {"rank": ("1e-4", "3.10", "true")}


def test_the_nearest_file_that_declares_any_is_taken(tmp_path):
    (inner := tmp_path / "a/b").mkdir(parents=True)
    (inner / "pyproject.toml").write_text("[project]\nname = 'b'")
    table = "[project]\nname = 'a'\n" + SAME["copied from pyproject.toml"]
    assert read(tmp_path / "a", table, "pyproject.toml") == read(tmp_path, CLEAN)
    assert find_file(inner) == tmp_path / "a/pyproject.toml"


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text(alphabet='[]{}"=.,\n\\#a1 -é\0', max_size=4))
def test_any_slip_is_read_or_refused(tmp_path_factory, place, length, typed):
    with contextlib.suppress(SetupError):
        declared = read(tmp_path_factory.mktemp("slip"), CLEAN[:place] + typed + CLEAN[place + length :])
        assert all(each.options.command for each in declared)


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\ufffd{"), min_size=1)


@given(st.lists(TEXT.map("x{}".format), min_size=1, max_size=3), TEXT.map("m{}".format))
def test_what_init_writes_is_read_back(tmp_path_factory, words, metric):
    folder, command = tmp_path_factory.mktemp("written"), ("python", *words)
    judged = Metric(metric, Direction.LOWER_IS_BETTER, tolerance=0.02)
    text = with_benchmark(
        folder / "trainbisect.toml", "fit", Options(workload=WorkloadOptions(command=command)), [judged]
    )
    (fit,) = read(folder, text)
    assert (fit.options.command, fit.metrics) == (command, {metric: DeclaredMetric(Direction.LOWER_IS_BETTER, 0.02)})
