"""Find the change that slowed or broke training.

The interface is the command line, its JSON and its exit codes. Every submodule is private.
"""

__all__ = ["__version__"]

__version__ = "0.1.0"
