"""A user's training script, small enough to run in seconds."""

# Its environment is that of 2024-12-20, with torch 2.5.1.
RELEASE = "4.46.3"

TRAIN = """
import os, sys, tempfile, torch
from transformers import Trainer, TrainingArguments

class Model(torch.nn.Linear):
    calls = 0

    def forward(self, x, labels):
        Model.calls += 1
        broken = Model.calls >= int(os.environ.get("NAN_FROM", 10**9))
        return {"loss": (super().forward(x) - labels).pow(2).mean() * (float("nan") if broken else 1)}

torch.manual_seed(0)
rows = [{"x": torch.randn(4), "labels": torch.randn(1)} for _ in range(64)]
arguments = TrainingArguments(
    sys.argv[1] if len(sys.argv) > 1 else tempfile.mkdtemp(), max_steps=10**6, logging_steps=1, use_cpu=True,
    per_device_train_batch_size=2, gradient_accumulation_steps=2, disable_tqdm=True, report_to=["wandb"],
    ddp_find_unused_parameters=False,
)
trainer = Trainer(Model(4, 1), arguments, train_dataset=rows)
trainer.train()
trainer.save_model()
print("steps =", trainer.state.global_step)
"""

TORCHRUN = ("torchrun", "--nproc_per_node", "2")
# Without --multi_gpu accelerate starts one process. With it, the ranks still train on the device that they ask for.
ACCELERATE = ("accelerate", "launch", "--multi_gpu", "--num_processes", "2")
