"""The reports of `find`."""
