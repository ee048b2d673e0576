"""The search as any number of workers run it."""
