"""An ordinary Trainer script for `scripts/benchmark meta`: train.py MODEL PRECISION [lora] [padded] [checkpointing]."""

import sys
import tempfile

import torch
import transformers
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM, Trainer, TrainingArguments

name, precision, *options = sys.argv[1:]
SMALL = {"num_hidden_layers": 4, "num_key_value_heads": 8, "use_cache": False}
config, batch, length = {
    "llama-7b": lambda: (transformers.LlamaConfig(use_cache=False), 2, 1024),
    "llama-4-layers": lambda: (transformers.LlamaConfig(**SMALL), 2, 2048),
    "mixtral-2-layers": lambda: (transformers.MixtralConfig(num_hidden_layers=2, use_cache=False), 2, 1024),
    "gpt2": lambda: (transformers.GPT2Config(use_cache=False), 16, 512),
    "bert": lambda: (transformers.BertConfig(), 24, 512),
}[name]()
weights = torch.bfloat16 if name in ("llama-7b", "mixtral-2-layers") else torch.float32
with torch.device("cuda"):
    model = (AutoModelForMaskedLM if name == "bert" else AutoModelForCausalLM).from_config(config, torch_dtype=weights)
if "lora" in options:
    import peft

    model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj", "v_proj"]))

torch.manual_seed(0)
ids = torch.randint(3, 1000, (32 * batch, length))
mask = torch.arange(length) < (length // 2 if "padded" in options else length)
rows = [{"input_ids": row, "attention_mask": mask.long(), "labels": row} for row in ids]
arguments = TrainingArguments(
    tempfile.mkdtemp(),
    max_steps=12,
    per_device_train_batch_size=batch,
    learning_rate=1e-6,
    fp16=precision == "fp16",
    bf16=precision == "bf16",
    gradient_checkpointing="checkpointing" in options,
    logging_steps=1,
    save_strategy="no",
    report_to=[],
)
Trainer(model, arguments, train_dataset=rows).train()
