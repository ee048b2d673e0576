"""Decides what to measure next and what the measurements mean. Pure: no I/O, no clock."""
