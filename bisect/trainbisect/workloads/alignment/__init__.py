"""Sees to it that a metric is the same thing in every run of a search: in source, meaning, unit and precision."""
