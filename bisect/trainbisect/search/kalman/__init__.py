"""The model of a noisy metric: a machine whose speed drifts, a step somewhere in the history, and noise."""
