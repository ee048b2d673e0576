"""Runs on a Ray cluster. Ray is optional, so only `cluster` imports it at the top."""
