"""A small Llama with seeded weights, and LoRA for it."""

from __future__ import annotations

import importlib
from typing import Any

import transformers

from .generated_text import VOCABULARY
from .protocol import Unavailable
from .seeded_weights import seed_weights

_RANK = 8
# As in real models, far more than is used. Whatever a revision allocates by this limit then shows.
_POSITIONS = 2048


def require_sdpa() -> None:
    if not hasattr(transformers.PreTrainedModel, "_supports_sdpa"):
        raise Unavailable(
            f"transformers {transformers.__version__} cannot choose its attention", next_step="start from 4.36"
        )


def small_llama(layers: int, hidden: int, heads: int, attention: str) -> Any:
    require_sdpa()
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY.size,
        hidden_size=hidden,
        intermediate_size=2 * hidden,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=heads // 2,
        max_position_embeddings=_POSITIONS,
        use_cache=False,
    )
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    seed_weights(model.named_parameters(), hidden)
    return model


def with_lora(model: Any, checkpointing: bool) -> Any:
    peft = importlib.import_module("peft")
    if checkpointing:  # which otherwise sees only frozen inputs, and keeps no gradient
        model.enable_input_require_grads()
    targets = ["q_proj", "k_proj", "v_proj", "o_proj"]
    config = peft.LoraConfig(task_type="CAUSAL_LM", r=_RANK, lora_alpha=2 * _RANK, target_modules=targets)
    tuned = peft.get_peft_model(model, config)
    seed_weights((each for each in tuned.named_parameters() if "lora_A" in each[0]), model.config.hidden_size)
    return tuned
