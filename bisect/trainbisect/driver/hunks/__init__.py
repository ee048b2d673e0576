"""From a culprit to the fewest hunks that make its change."""
