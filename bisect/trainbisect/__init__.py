"""Find the change that slowed or broke training.

    result = trainbisect.find("v1.0..main", repo=".", command=["python", "train.py"], metrics=["loss"])

Only the names in `__all__` are public. Every submodule is private.
"""

__all__ = [
    "CompareResult",
    "ExplainResult",
    "FindResult",
    "RunResult",
    "SetupError",
    "__version__",
    "compare",
    "explain",
    "find",
    "run",
]

__version__ = "0.1.0"

# Type checkers go by the name. The API is loaded on first use, since every helper process imports this package.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from trainbisect.api import (
        CompareResult,
        ExplainResult,
        FindResult,
        RunResult,
        SetupError,
        compare,
        explain,
        find,
        run,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from trainbisect import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return list(__all__)


del TYPE_CHECKING
