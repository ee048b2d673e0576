"""Settings that come from the machine and its environment variables, and not from flags."""
