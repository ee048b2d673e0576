"""From what a user gave, as flags or as keywords in Python, to a checked request. Both front ends use it."""
