"""Runs one workload at one revision in a process of its own, and turns the outcome into a measurement."""
