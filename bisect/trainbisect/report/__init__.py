"""Turns results into terminal text, JSON, Markdown and HTML."""
