"""Reads metrics from what a command prints."""
