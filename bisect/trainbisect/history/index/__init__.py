"""The releases of a package on PyPI or another index."""
