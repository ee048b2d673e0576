"""Whole searches over real releases and commits."""

import subprocess

import pytest
from uv import find_uv_bin

from tests.end_to_end.users_scripts.toys import snapshot
from tests.end_to_end.users_scripts.training import RELEASE, TRAIN
from tests.planted import plant, release_repo
from tests.repos import write_files

pytestmark = [pytest.mark.torch, pytest.mark.slow]

WORDS = ["the", "a", "cat", "dog", "sat", "ran", "on", "under", "mat", "tree"]
MODEL = {
    "vocab.txt": "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]),
    "config.json": '{"model_type": "bert", "vocab_size": 15, "hidden_size": 16, "intermediate_size": 16, '
    '"num_hidden_layers": 1, "num_attention_heads": 2}',
    "text.txt": "".join(" ".join(WORDS[line * word % 10] for word in range(40)) + "\n" for line in range(200)),
}
TOKENIZE = """
import sys, datasets, transformers
tokenizer = transformers.BertTokenizer(sys.argv[1] + "/vocab.txt")
lines = datasets.Dataset.from_text(sys.argv[1] + "/text.txt").map(lambda row: tokenizer(row["text"]))
print("tokens =", sum(map(len, lines["input_ids"])))
"""


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")


@pytest.fixture
def model(tmp_path):
    return write_files(tmp_path / "model", MODEL)


def uv(*arguments, stdin=None):
    return subprocess.run([find_uv_bin(), *arguments], input=stdin, check=True, capture_output=True, text=True).stdout


def test_upstreams_run_mlm_is_bisected_as_it_is(find, model, transformers_repo):
    script = (
        *("python", "{source}/examples/pytorch/language-modeling/run_mlm.py", "--output_dir", "{tmp}", "--do_train"),
        *("--config_name", model, "--tokenizer_name", model, "--train_file", model / "text.txt"),
        *("--max_seq_length", 32, "--gradient_accumulation_steps", 2, "--num_train_epochs", 1000),
    )
    options = ("--repo", transformers_repo, "--with", "evaluate", "--stop-after-steps", 4, "--metric", "loss@4")
    (culprit,) = find("baa765f81..1fb575fcf", *options, "--", *script).culprits
    assert culprit.startswith("6ba31a8a9")


def test_a_change_to_a_tokenizer_is_found_through_datasets_map(find, model, tmp_path):
    repo = release_repo(tmp_path / "repo", RELEASE)
    good = repo.head
    repo.filler(1)
    old = "return [self.cls_token_id] + token_ids_0 + [self.sep_token_id]"
    file = "src/transformers/models/bert/tokenization_bert.py"
    culprit = plant(repo, "Leave out the separator", file, old, "return [self.cls_token_id] + token_ids_0")
    repo.filler(1)
    command = ("--metric", "tokens", "--", "python", "count.py", model)
    assert find(f"{good}..main", "--repo", repo, *command, files={"count.py": TOKENIZE}).culprits == [culprit]


def test_the_users_own_environment_serves_both_ends_and_is_unchanged(find, tmp_path, shared_file):
    own = tmp_path / "own"
    uv("venv", "--no-project", "--python", "3.11", own)
    uv("pip", "install", "--python", own, "--exclude-newer", "2024-12-20", f"transformers[torch]=={RELEASE}")
    before = snapshot(own)
    command = ("--metric", "train_loss", "--", "python", shared_file("probes/grad_accum_loss.py"))
    report = find(f"{RELEASE}..4.47.0", "--python", own, *command).report
    assert [each["laid_over"] for each in report["environments"]] == [[], ["tokenizers"]]
    assert report["verdict"] == "found"
    assert snapshot(own) == before


def test_version_5_runs_over_a_version_4_environment_and_its_shorter_numbers_are_no_change(find, tmp_path):
    own = tmp_path / "own"
    uv("venv", "--no-project", "--python", "3.11", own)
    uv("pip", "install", "--python", own, "--exclude-newer", "2026-01-25", "torch==2.5.1", "transformers[torch]<5")
    metrics = [word for name in ("loss", "loss@8", "train_loss", "loss_scale") for word in ("--metric", name)]
    command = ("--stop-after-steps", 8, "--", "python", "train.py", "{tmp}")
    report = find("4.57.6..5.0.0", "--python", own, *metrics, *command, files={"train.py": TRAIN}).report
    assert report["verdict"] == "no-change"
    assert "huggingface-hub" in report["environments"][1]["laid_over"]
    assert {each["packages"]["torch"] for each in report["environments"]} == {"2.5.1"}


def test_two_freezes_lead_to_the_release_of_transformers_that_changed_the_loss(find, shared_file):
    def freeze(day, *pins):
        options = ("--python-version", "3.11", "--exclude-newer", day)
        return uv("pip", "compile", "-", *options, stdin="\n".join(["torch==2.5.1", *pins]))

    files = {
        "old.txt": freeze("2024-10-30", "transformers==4.45.2", "accelerate==0.34.2"),
        "new.txt": freeze("2024-12-01", "transformers==4.46.3", "accelerate"),
    }
    command = ("--metric", "train_loss", "--", "python", shared_file("probes/grad_accum_loss.py"))
    report = find("--good-env", "old.txt", "--bad-env", "new.txt", *command, files=files).report
    assert report["notes"][0].count("→") >= 5
    assert report["changes"][0]["subject"] == "transformers 4.46.0"  # which was yanked
