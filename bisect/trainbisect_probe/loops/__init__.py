"""Watches PyTorch itself, and so any training loop: its optimizers, its backward passes and its batches."""
