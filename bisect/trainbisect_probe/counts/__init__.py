"""Counts what one training step asks of PyTorch."""
