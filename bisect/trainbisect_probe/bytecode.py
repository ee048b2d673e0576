"""Compiled bytecode, kept by content.

Python trusts a .pyc whose source has the same size and second of change. Two revisions written into one folder can
match in both, and one would then run the other's code.
"""

from __future__ import annotations

import _imp
import contextlib
import hashlib
import marshal
import os
import sys
from importlib.machinery import SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType


class ContentLoader(SourceFileLoader):
    def __init__(self, fullname: str, path: str, folder: str) -> None:
        super().__init__(fullname, path)
        self.folder = folder

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        name = hashlib.sha256(MAGIC_NUMBER + bytes([sys.flags.optimize]) + source).hexdigest()
        cached = os.path.join(self.folder, name[:2], name[2:32])
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError), open(cached, "rb") as file:
            code = marshal.loads(file.read())
            if isinstance(code, CodeType):
                _imp._fix_co_filename(code, self.path)  # type: ignore[attr-defined]
                return code
        compiled = compile(source, self.path, "exec", dont_inherit=True)
        with contextlib.suppress(OSError):
            os.makedirs(os.path.dirname(cached), exist_ok=True)
            draft = f"{cached}.{os.getpid()}"
            with open(draft, "wb") as output:
                output.write(marshal.dumps(compiled))
            os.replace(draft, cached)
        return compiled
