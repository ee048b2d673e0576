"""Watches from inside the measured process. It uses the standard library and torch, never the tool."""
