"""The fewest hunks of a culprit that make its change."""
