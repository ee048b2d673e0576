"""The front end for Python: check the keywords, call a command, and return its JSON as objects."""

from trainbisect.api.functions import compare, explain, find, run
from trainbisect.api.results import CompareResult, ExplainResult, FindResult, RunResult
from trainbisect.base.errors import SetupError

__all__ = [
    "CompareResult",
    "ExplainResult",
    "FindResult",
    "RunResult",
    "SetupError",
    "compare",
    "explain",
    "find",
    "run",
]
