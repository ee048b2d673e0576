"""Prints the signatures of the Python API, whose keywords are made at run time, for editors and type checkers.

python scripts/api_stub.py > bisect/trainbisect/api/__init__.pyi
"""

import inspect
import json

from trainbisect import api

HEAD = """\
# Written by scripts/api_stub.py. Do not edit.
import os
from collections.abc import Mapping, Sequence

from trainbisect.api.keywords import AnyPath, Word
from trainbisect.api.results import CompareResult, ExplainResult, FindResult, RunResult
from trainbisect.base.errors import SetupError
"""


def spelled(parameter: inspect.Parameter) -> str:
    annotation, default = parameter.annotation, parameter.default
    if not isinstance(annotation, str):
        annotation = inspect.formatannotation(annotation).replace("collections.abc.", "")
    if default is parameter.empty:
        return f"{parameter.name}: {annotation}"
    return f"{parameter.name}: {annotation} = {json.dumps(default) if isinstance(default, str) else default}"


def main() -> None:
    print(HEAD)
    print("__all__ = [", *(f'    "{name}",' for name in api.__all__), "]", sep="\n")
    for function in (api.find, api.compare, api.run, api.explain):
        signature = inspect.signature(function)
        positional = [spelled(each) for each in signature.parameters.values() if each.kind is not each.KEYWORD_ONLY]
        keywords = [spelled(each) for each in signature.parameters.values() if each.kind is each.KEYWORD_ONLY]
        print(f"\ndef {function.__name__}(")
        print(*(f"    {line}," for line in (*positional, "*", *keywords)), sep="\n")
        print(f") -> {signature.return_annotation.__name__}:")
        print(f'    """{inspect.getdoc(function).splitlines()[0]}"""')


if __name__ == "__main__":
    main()
