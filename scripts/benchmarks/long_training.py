"""An ordinary Trainer script whose whole run takes about two minutes on one core. It knows nothing of trainbisect."""

import tempfile

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments, set_seed

set_seed(0)
starts, strides = torch.randint(512, (4096, 1)), torch.randint(1, 9, (4096, 1))
rows = [{"input_ids": row, "labels": row} for row in (starts + strides * torch.arange(64)) % 512]
model = GPT2LMHeadModel(GPT2Config(vocab_size=512, n_embd=128, n_layer=2, n_head=4, n_positions=64))
with tempfile.TemporaryDirectory() as folder:
    arguments = TrainingArguments(folder, num_train_epochs=6, learning_rate=1e-4, report_to=[], save_strategy="no")
    trainer = Trainer(model=model, args=arguments, train_dataset=rows[256:], eval_dataset=rows[:256])
    for name, value in {**trainer.train().metrics, **trainer.evaluate()}.items():
        print(name, "=", value)
