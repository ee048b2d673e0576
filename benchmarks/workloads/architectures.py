"""One small configuration for each model that the precision benchmarks take."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Mapping

WIDTH = 32
HEADS = 2
VOCABULARY = 64
PADDING = 0


@dataclass(frozen=True)
class Architecture:
    prefix: str
    """Of its classes' names: PREFIXConfig, PREFIXModel and so on."""
    settings: Mapping[str, Any]
    hears_audio: bool = False
    has_decoder_inputs: bool = False


_TEXT = {"vocab_size": VOCABULARY, "pad_token_id": PADDING}
_LAYERS = {"num_hidden_layers": 1, "hidden_size": WIDTH, "num_attention_heads": HEADS, "intermediate_size": 2 * WIDTH}
_BERT = {**_TEXT, **_LAYERS, "max_position_embeddings": 32}
# The published checkpoints use relative attention, which the configurations leave off by default.
_RELATIVE = {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "position_biased_input": False}
# With shared projections, large biases would overflow the position terms too, which no revision scales first.
_BUCKETS = {**_RELATIVE, "position_buckets": 8, "share_att_key": False, "norm_rel_ebd": "layer_norm"}
_CONVOLUTIONS = {
    "conv_dim": (WIDTH, WIDTH),
    "conv_stride": (4, 4),
    "conv_kernel": (8, 8),
    "num_conv_pos_embeddings": 8,
    "num_conv_pos_embedding_groups": 2,
    "apply_spec_augment": False,
}
_GPT2 = {"n_layer": 1, "n_embd": WIDTH, "n_head": HEADS, "n_positions": 32, "n_ctx": 32}
_T5 = {"num_layers": 1, "d_model": WIDTH, "num_heads": HEADS, "d_kv": WIDTH // HEADS, "d_ff": 2 * WIDTH}
# As in T5 1.1. Under ReLU, an input that rounds to the other side of zero changes a gradient by far more than rounding.
_SMOOTH = {"feed_forward_proj": "gated-gelu"}

ARCHITECTURES = {
    "bert": Architecture("Bert", _BERT),
    "roberta": Architecture("Roberta", _BERT),
    "gpt2": Architecture("GPT2", {**_TEXT, **_GPT2, "bos_token_id": 1, "eos_token_id": 2}),
    "t5": Architecture("T5", {**_TEXT, **_T5, **_SMOOTH}, has_decoder_inputs=True),
    "llama": Architecture("Llama", _BERT),
    "xlnet": Architecture("XLNet", {**_TEXT, "n_layer": 1, "d_model": WIDTH, "n_head": HEADS, "d_inner": 2 * WIDTH}),
    "deberta": Architecture("Deberta", {**_BERT, **_RELATIVE, "pooler_hidden_size": WIDTH}),
    "deberta-v2": Architecture("DebertaV2", {**_BERT, **_BUCKETS, "pooler_hidden_size": WIDTH}),
    "sew-d": Architecture("SEWD", {**_BERT, **_BUCKETS, **_CONVOLUTIONS}, hears_audio=True),
}
