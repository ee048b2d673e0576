"""Imports a run's dependencies, and waits. It then forks a child for each script that it is sent, or runs one itself.

Both ways, a line holds one JSON value. On stdin comes first how to start, and then each request. stdout gets a 0 when
the imports are over. For each fork it gets the child's pid and, once any line has answered that, its wait status.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import runpy
import signal
import sys
import threading
import traceback
from collections.abc import Mapping, Sequence
from importlib.machinery import ExtensionFileLoader
from types import ModuleType
from typing import Any, NoReturn

from trainbisect_probe import watch
from trainbisect_probe.import_hooks import once_imported
from trainbisect_probe.isolation.entering import adapt_python, enter
from trainbisect_probe.isolation.laying import in_view
from trainbisect_probe.isolation.view import View


class ImportLog:
    """Notes which libraries import the packages under test, and so would hold on to one revision's code."""

    def __init__(self, packages: Sequence[str]) -> None:
        self.packages = packages
        self.importers: set[str] = set()
        self.saw_import = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self.packages:
            callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
            caller = next(each for each in callers if "importlib" not in each or each == "importlib.util")
            if caller != "importlib.util":  # which only asks whether it exists
                self.importers.add(caller.partition(".")[0])
                self.saw_import = True


def main(packages: Sequence[str]) -> None:
    requests, replies = os.fdopen(os.dup(0)), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    del sys.path[0]
    start = json.loads(requests.readline())
    enter(view := View(**start["view"]), is_server=True)
    adapt_python(view)
    set_here = _preload(start["imports"], packages)
    os.write(replies, b"0\n")
    for line in requests:
        pid = os.fork() if start["forks"] else 0
        if pid == 0:
            os.close(replies)
            _become(json.loads(line), set_here, start["forks"])
        os.write(replies, b"%d\n" % pid)
        requests.readline()  # a quick child must not be reaped before the tool has found it
        os.write(replies, b"%d\n" % os.waitpid(pid, 0)[1])
    os._exit(0)


def _preload(imports: Mapping[str, Any], packages: Sequence[str]) -> dict[str, str]:
    """Returns the variables that the libraries set as they loaded."""
    log = ImportLog(packages)
    sys.meta_path.insert(0, log)
    gc.disable()
    blocked = [name for name in imports["blocked"] if name not in sys.modules]
    sys.modules.update(dict.fromkeys(blocked))
    given, set_here = dict(os.environ), {}
    changed: dict[str, str | None] = {}
    for stage in imports["stages"]:
        put_back = {name: given.get(name) for name in changed}
        changed = stage["variables"]
        for name, value in {**put_back, **changed}.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})
        before = dict(os.environ)
        for name in stage["modules"]:
            try:
                importlib.import_module(name)
            except (Exception, SystemExit):  # the child will meet the same error, or avoid it
                _adopt_orphans()
            if log.saw_import:
                log.saw_import = False
                _forget(packages)
        set_here.update({name: value for name, value in os.environ.items() if before.get(name) != value})
    for name in blocked:
        sys.modules.pop(name, None)
    sys.meta_path.remove(log)
    # A library with compiled parts cannot be imported twice. torch is one, and only peeks at transformers.
    loaders = {
        name: vars(module).get("__loader__") for name, module in sys.modules.items() if type(module) is ModuleType
    }
    compiled = {name.partition(".")[0] for name, loader in loaders.items() if isinstance(loader, ExtensionFileLoader)}
    _forget([*packages, *(log.importers - compiled - {"__main__"})])
    gc.collect()  # so that none is due in a child for long
    gc.enable()
    return set_here


def _adopt_orphans() -> None:
    """A package whose import failed leaves its submodules behind. Imported again, it would lack them as attributes."""
    for name, module in list(sys.modules.items()):
        parent, _, child = name.rpartition(".")
        if parent and parent not in sys.modules and module is not None:
            once_imported(parent, functools.partial(_adopt, child, module))


def _adopt(name: str, module: ModuleType, parent: dict[str, Any]) -> None:
    if sys.modules.get(getattr(module, "__name__", "")) is module:
        parent.setdefault(name, module)


def _forget(packages: Sequence[str]) -> None:
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]


def _become(request: dict[str, Any], set_here: dict[str, str], is_fork: bool) -> NoReturn:
    code, view = 1, View(**request["view"])
    try:
        if is_fork:
            os.setsid()
            _enter_or_give_up(view)
            _reseed()
        else:
            enter(view)  # the old one would go on showing the files that it has seen, which were another revision's
        output = os.open(request["output"], os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        os.dup2(output, 1)
        os.dup2(output, 2)
        old_path = os.environ["PYTHONPATH"].split(os.pathsep)
        os.environ.clear()
        os.environ.update({**request["variables"], **set_here})
        sys.path[:] = [*os.environ["PYTHONPATH"].split(os.pathsep), *(p for p in sys.path if p not in old_path)]
        sys.path_importer_cache.clear()
        if "tempfile" in sys.modules:  # it remembers the server's TMPDIR
            vars(sys.modules["tempfile"])["tempdir"] = None
        if not request["timed"]:
            gc.freeze()  # a collection would touch, and so copy, every page. In a timed run it must cost what it does
        watch.start()
        code = _run(in_view(request["arguments"], view))
        for thread in threading.enumerate():
            if thread is not threading.current_thread() and not thread.daemon:
                thread.join()
        atexit._run_exitfuncs()
    finally:
        with contextlib.suppress(Exception):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code)


def _enter_or_give_up(view: View) -> None:
    try:
        enter(view)
    except Exception:
        # That is no failure of the revision's. Without its server, the tool makes the run cold.
        os.kill(os.getppid(), signal.SIGKILL)
        raise


def _reseed() -> None:
    """Every child would otherwise draw the same numbers. Python's own generator is seeded anew by the fork."""
    if random := sys.modules.get("numpy.random"):
        random.seed()
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()


def _run(arguments: list[str]) -> int:
    try:
        if arguments[0] == "-m":
            sys.argv = arguments[1:]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
        else:
            sys.argv = arguments
            sys.path.insert(0, os.path.dirname(os.path.realpath(arguments[0])))
            runpy.run_path(arguments[0], run_name="__main__")
    except SystemExit as stop:
        if not isinstance(stop.code, (int, type(None))):
            print(stop.code, file=sys.stderr)
        return stop.code if isinstance(stop.code, int) else int(stop.code is not None)
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


if __name__ == "__main__":
    main(sys.argv[1:])
