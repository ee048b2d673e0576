"""The commits of a git repository."""
