"""Measuring on several devices at once: on this machine (--jobs), or on a Ray cluster (--ray)."""
