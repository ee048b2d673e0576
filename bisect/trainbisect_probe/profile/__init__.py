"""Records where a run's time and memory go, for `explain`."""
