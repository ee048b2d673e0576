"""From a culprit to its cause."""
