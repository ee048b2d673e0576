"""Gives a run its own view of the file system, so that what it writes or deletes is gone when it ends."""
