"""A run's random numbers: a fingerprint of those that it drew, and other seeds in place of its own."""
