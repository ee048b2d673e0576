"""The three ways in which runs can depend on the revision: an exact value, a noisy one, or a rate of failures."""
