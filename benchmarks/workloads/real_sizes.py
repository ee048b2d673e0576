"""Six architectures at the sizes of their best known checkpoints. Nothing is downloaded."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Dict

import torch
import transformers

from .protocol import Unavailable

Row = Dict[str, Any]
_IMAGE_TOKEN, _IMAGE_SIDE, _PATCHES = 32000, 336, 576


@dataclass(frozen=True)
class Architecture:
    model_class: str
    config: Any
    batch: int = 2
    length: int = 4096
    tuned: tuple[str, ...] = ("q_proj", "v_proj")  # by LoRA
    is_small: bool = False
    with_image: Callable[[Row], Row] | None = None


def _sizes(layers: int, width: int, heads: int, inner: int, **others: Any) -> dict[str, Any]:
    named = {"num_hidden_layers": layers, "hidden_size": width, "num_attention_heads": heads}
    return {**named, "intermediate_size": inner, **others}


_LLAMA_2_7B = _sizes(32, 4096, 32, 11008, vocab_size=32000, max_position_embeddings=4096, use_cache=False)
_MISTRAL_7B = {**_LLAMA_2_7B, "intermediate_size": 14336, "num_key_value_heads": 8, "max_position_embeddings": 32768}
_DECODERS = {
    "llama": ("Llama", _LLAMA_2_7B),
    "mistral": ("Mistral", {**_MISTRAL_7B, "sliding_window": 4096}),
    "mixtral": ("Mixtral", {**_MISTRAL_7B, "sliding_window": None, "num_local_experts": 8, "num_experts_per_tok": 2}),
    "gemma": ("Gemma", _sizes(28, 3072, 16, 24576, vocab_size=256000, head_dim=256, use_cache=False)),
}


def architecture(name: str) -> Architecture:
    if name in _DECODERS:
        family, sizes = _DECODERS[name]
        return Architecture(f"{family}ForCausalLM", _config(family, **sizes))
    if name == "bert":
        config = _config("Bert", **_sizes(24, 1024, 16, 4096, vocab_size=30522))
        return Architecture("BertForMaskedLM", config, 24, 512, ("query", "value"), is_small=True)
    vision = _sizes(24, 1024, 16, 4096, model_type="clip_vision_model", image_size=_IMAGE_SIDE, patch_size=14)
    text = {**_LLAMA_2_7B, "model_type": "llama", "vocab_size": 32064}
    config = _config("Llava", vision_config=vision, text_config=text, image_token_index=_IMAGE_TOKEN)
    # Before this setting, the model itself made room for the patches of an image.
    tokens = _PATCHES if hasattr(config, "image_seq_length") else 1
    length = 2048 - _PATCHES + tokens
    return Architecture("LlavaForConditionalGeneration", config, length=length, with_image=_adding_image(tokens))


def _config(family: str, **sizes: Any) -> Any:
    if not hasattr(transformers, f"{family}Config"):
        raise Unavailable(f"transformers {transformers.__version__} has no {family}", next_step="a later revision")
    return getattr(transformers, f"{family}Config")(**sizes)


def _adding_image(tokens: int) -> Callable[[Row], Row]:
    def with_image(row: Row) -> Row:
        row["input_ids"][:tokens], row["labels"][:tokens] = _IMAGE_TOKEN, -100
        return {**row, "pixel_values": torch.zeros(3, _IMAGE_SIDE, _IMAGE_SIDE)}

    return with_image
