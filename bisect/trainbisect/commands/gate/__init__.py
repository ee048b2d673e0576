"""The parts of `compare`: which metrics it judges, which changes are intended, and what stops a pass."""
