"""Results in asv's format."""
