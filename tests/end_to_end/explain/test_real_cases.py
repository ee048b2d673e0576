"""Real regressions, each through a script that knows nothing of the tool."""

import json

import pytest

from tests.command_line import find, only_change, trainbisect

pytestmark = [pytest.mark.torch, pytest.mark.slow]

PILLOW = ("--with", "pillow")


@pytest.fixture
def explain(transformers_repo, shared_file):
    def run(commit, script):
        command = ("--", "python", shared_file(f"probes/{script}.py"))
        done = trainbisect("explain", f"{commit}^", commit, "--repo", transformers_repo, "--json", *command)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.mark.parametrize(
    ("commit", "script", "function"),
    [
        ("2da885377", "slow_tokenizer_len", "PreTrainedTokenizer.__len__"),
        ("a7e0ed829", "layoutlmv3_train_step", "LayoutLMv3Encoder._cal_2d_pos_emb"),
    ],
)
def test_the_function_that_the_commit_changed_is_among_the_first_two_hotspots(explain, commit, script, function):
    assert (function, function) in [
        (each["function"], each["hunk_function"]) for each in explain(commit, script)["hotspots"][:2]
    ]


def test_llama_s_mask_is_named_with_its_bytes(explain):
    allocations = explain("115ac94d0", "llama_long_context_memory")["allocations"]
    (mask,) = (each for each in allocations if each["function"] == "LlamaModel.__init__")
    assert "torch.triu" in mask["code"]
    assert mask["bad_bytes"] == pytest.approx(8192 * 8192 * 8, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "script", "edited"),
    [
        (("4.49.0..4.50.0", "--metric", "Normed ED", *PILLOW), "ved_captioner", "self.loss_function("),
        (
            ("4.3.0..4.4.0", "--package", "datasets", "--metric", "query time", *PILLOW),
            "column_with_transform",
            "custom",
        ),
    ],
)
def test_a_release_is_narrowed_to_a_few_hunks(shared_file, arguments, script, edited):
    answer = find(*arguments, "--hunks", "--", "python", shared_file(f"probes/{script}.py"), explained=True)
    hunks = only_change(answer)["hunks"]
    assert len(hunks) <= 6
    assert any(edited in hunk["diff"] for hunk in hunks)


def test_across_a_major_version_the_dtype_is_named(shared_file):
    command = ("--", "python", shared_file("probes/bf16_checkpoint.py"))
    change = only_change(find("4.57.6..5.0.0", "--metric", "loss", "--hunks", *command, explained=True))
    assert ("dtype", "bfloat16") in [(each["aspect"], each["bad"]) for each in change["explanation"]["differences"]]
    assert any("dtype" in hunk["diff"] for hunk in change["hunks"] or change["unproved_hunks"])
