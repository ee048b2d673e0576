"""Keeps runs from changing the user's files."""
