"""Real regressions, each found through a script that knows nothing of the tool, with no pins given."""

import pytest

from tests.command_line import find

pytestmark = [pytest.mark.torch, pytest.mark.slow]


@pytest.mark.parametrize(
    ("script", "ends", "metric", "culprits"),
    [
        ("grad_accum_loss", "baa765f81..1fb575fcf", "train_loss", ["6ba31a8a9"]),
        ("grad_accum_loss", "9bee9ff5d..ff9141bb8", "train_loss", ["a928d9c12", "1ccca8f48"]),
        ("llama_long_context_memory", "cef2e40e0..9fe360883", "peak_rss_growth_mb", ["115ac94d0"]),
        ("slow_tokenizer_len", "50573c648..b0d1d7f71", "len_call_us", ["2da885377"]),
        ("layoutlmv3_train_step", "de8bec6df..d788d37d2", "train_step_ms", ["a7e0ed829"]),
    ],
)
def test_the_culprit_is_found(transformers_repo, shared_file, script, ends, metric, culprits):
    answer = find(
        ends, "--repo", transformers_repo, "--metric", metric, "--", "python", shared_file(f"probes/{script}.py")
    )
    # A range may hold smaller steps too.
    assert set(culprits) <= {change["revision"][:9] for change in answer["changes"]}
