"""Trainings in the shape of public reports of a cost on a GPU: meta_reports.py NAME. See docs/counts.md."""

import sys

import torch
import transformers


def train(model, **batch):
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad], fused=True)
    batch = {name: each.cuda() for name, each in batch.items()}
    for _ in range(3):
        model.train()(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


def made(config, kind=transformers.AutoModelForCausalLM):
    with torch.device("cuda"):
        return kind.from_config(config, torch_dtype=torch.bfloat16)


def text(batch, length):
    ids = torch.randint(3, 1000, (batch, length))
    return {"input_ids": ids, "labels": ids}


def no_cache():
    train(made(transformers.LlamaConfig(use_cache=False)), **text(2, 2048))


def wide_heads():
    sizes = {"num_hidden_layers": 8, "num_attention_heads": 8, "num_key_value_heads": 2, "head_dim": 512}
    train(made(transformers.LlamaConfig(**sizes, use_cache=False)), **text(1, 8192))


def images():
    rope = {"type": "mrope", "mrope_section": [16, 24, 24]}
    sizes = {"hidden_size": 3584, "intermediate_size": 18944, "num_attention_heads": 28, "num_key_value_heads": 4}
    config = transformers.Qwen2_5_VLConfig(
        **sizes, num_hidden_layers=28, vocab_size=152064, rope_scaling=rope, use_cache=False
    )
    config.vision_start_token_id, config.image_token_id, config.video_token_id = 1001, 1002, 1003
    batch = text(2, 1024)
    batch["input_ids"][:, 0], batch["input_ids"][:, 1:257] = 1001, 1002
    batch |= {"pixel_values": torch.zeros(2 * 32 * 32, 1176), "image_grid_thw": torch.tensor([[1, 32, 32]] * 2)}
    train(made(config, transformers.AutoModelForImageTextToText), **batch)


def entropy():
    import datasets
    import trl

    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    rows = datasets.Dataset.from_dict({"input_ids": text(64, 1024)["input_ids"].tolist()})
    arguments = trl.SFTConfig("out", bf16=True, gradient_checkpointing=True, report_to=[])
    trl.SFTTrainer(name, arguments, train_dataset=rows).train()


def expert_adapters():
    import peft

    config = transformers.Qwen3MoeConfig(num_hidden_layers=2, vocab_size=1000, use_cache=False)
    lora = peft.LoraConfig(r=16, target_modules=[], target_parameters=["experts.gate_up_proj", "experts.down_proj"])
    train(peft.get_peft_model(made(config), lora, autocast_adapter_dtype=False), **text(1, 4096))


def no_sync():
    import accelerate

    sharding = accelerate.FullyShardedDataParallelPlugin(fsdp_version=2, auto_wrap_policy="transformer_based_wrap")
    accelerator = accelerate.Accelerator(gradient_accumulation_steps=4, fsdp_plugin=sharding)
    model = made(transformers.LlamaConfig(num_hidden_layers=8, use_cache=False))
    model, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters()))
    for _ in range(12):
        with accelerator.accumulate(model):
            accelerator.backward(model(**{name: each.cuda() for name, each in text(1, 512).items()}).loss)
            optimizer.step()
            optimizer.zero_grad()


globals()[sys.argv[1]]()
