"""Git commits and PyPI releases, as ordered histories."""
