"""Metrics that the user points to, with --pattern or --metrics-file."""
