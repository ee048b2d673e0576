"""From measurements to a culprit."""
