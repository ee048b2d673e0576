"""Runs a workload at a revision and reads its metrics."""
