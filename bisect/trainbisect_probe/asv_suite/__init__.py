"""Runs one benchmark of a project's asv suite, through asv's own runner."""
