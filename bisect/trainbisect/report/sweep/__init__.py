"""The reports of a sweep, and of the searches that follow it."""
