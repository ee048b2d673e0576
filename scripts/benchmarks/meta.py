"""Holds what `--device meta` works out against the same trainings on this machine's GPU, and times it.

It uses the Python on the PATH, which needs torch, transformers, accelerate and peft.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).with_name("meta_training.py")
TRAININGS = (
    "llama-7b bf16",
    "llama-7b bf16 lora",
    "llama-7b bf16 lora padded",
    "llama-4-layers fp32",
    "llama-4-layers bf16 padded",
    "llama-4-layers bf16 checkpointing",
    "mixtral-2-layers bf16",
    "gpt2 fp16",
    "bert fp32",
    "bert fp16",
)
COUNTS = ("flop_count", "flop_count_fp32", "masked_attention_calls", "host_reads", "peak_allocated_bytes")
COUNTS += ("bytes_moved", "operators")


def metrics(training, *options):
    command = [sys.executable, "-m", "trainbisect", "metrics", "--json", *options]
    done = subprocess.run([*command, "--", "python", SCRIPT, *training.split()], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{training}: {done.stderr}")
    answer = json.loads(done.stdout)
    return {each["metric"]: each["value"] for each in answer["metrics"]} | {"seconds": answer["seconds"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainings", nargs="*", default=TRAININGS)
    parser.add_argument("--gpu", default="h100")
    arguments = parser.parse_args()
    for training in arguments.trainings:
        meta = metrics(training, "--device", "meta", "--gpu", arguments.gpu)
        line = f"{training}: {meta['estimated_gpu_memory_bytes'] / 2**20:,.0f} MiB in {meta['seconds']:.0f} s"
        if shutil.which("nvidia-smi"):
            names = (*COUNTS, "peak_gpu_memory_bytes")
            real = metrics(training, *(word for name in names for word in ("--metric", name)))
            line += f"; measured {real['peak_gpu_memory_bytes'] / 2**20:,.0f} MiB"
            line += "".join(f"; {name} {meta[name]:.5g} and {real[name]:.5g}" for name in COUNTS)
        print(line, flush=True)


if __name__ == "__main__":
    main()
