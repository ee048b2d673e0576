"""Starts the command line as a fork of a process that has imported it already, which saves two thirds of a second.

The fork runs `python -m trainbisect` with the caller's arguments, folder, variables and pipes, and exits as usual.
"""

import atexit
import contextlib
import gc
import importlib
import json
import locale
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

# Python and the libraries read other variables as they start, so a change to one of those takes a new process.
_READ_LATER = ("TRAINBISECT_", "PYTEST_")
_MOST_BYTES = 2**17


def _at_start(variables):
    return {name: value for name, value in variables.items() if not name.startswith(_READ_LATER)}


class Servers:
    def __init__(self):
        self._variables = None
        self._idle = []
        self.only_for_runs = {}  # variables with values that do not concern the command line itself

    def take_usual_variables(self):
        """Call it before a test changes any. Libraries set some of their own, whenever they are imported."""
        if self._variables != (usual := _at_start(os.environ)):
            self._variables = usual
            while self._idle:
                self._idle.pop().close()

    def can_run(self, arguments, variables):
        is_alike = self._variables and _at_start(variables) in (self._variables, self._variables | self.only_for_runs)
        return is_alike and len(json.dumps([arguments, variables])) < _MOST_BYTES / 2

    def run(self, arguments, cwd, variables):
        """Threads may call it at once. Each then has a server of its own."""
        try:
            server = self._idle.pop()
        except IndexError:
            server = self._start()
        readers, writers = zip(os.pipe(), os.pipe(), strict=True)
        request = json.dumps([arguments, os.path.abspath(cwd or "."), variables])
        socket.send_fds(server, [request.encode()], writers)
        for each in writers:
            os.close(each)
        pid = int(server.recv(32))
        with ThreadPoolExecutor(2) as threads:
            try:
                stdout, stderr = threads.map(_text_of, readers)
                status = int(server.recv(32))
            except BaseException:  # such as the test's time limit
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                raise
        self._idle.append(server)
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def _start(self):
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, __file__, str(theirs.fileno())]
            # Its streams must be of the kind that will take their place.
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            process = subprocess.Popen(command, env=self._variables, pass_fds=[theirs.fileno()], **streams)
        atexit.register(process.communicate)
        atexit.register(ours.close)
        return ours


SERVERS = Servers()


def _text_of(reader):
    with open(reader, encoding=locale.getpreferredencoding(False)) as pipe:
        return pipe.read()


def _serve(connection):
    """Returns only in a fork."""
    del sys.path[0]
    for package in ("cli", "commands", "report"):
        home = importlib.import_module(f"trainbisect.{package}")
        for module in pkgutil.walk_packages(home.__path__, f"{home.__name__}."):
            importlib.import_module(module.name)
    gc.freeze()
    while True:
        request, pipes, _, _ = socket.recv_fds(connection, _MOST_BYTES, 2)
        if not request:
            os._exit(0)
        if (pid := os.fork()) == 0:
            for target, pipe in enumerate(pipes, 1):
                os.dup2(pipe, target)
        for pipe in pipes:
            os.close(pipe)
        if pid == 0:
            connection.close()
            return json.loads(request)
        connection.send(b"%d" % pid)
        connection.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


if __name__ == "__main__":
    sys.argv[1:], folder, variables = _serve(socket.socket(fileno=int(sys.argv[1])))
    os.chdir(folder)
    os.environ.update(variables)
    sys.path.insert(0, folder)
    runpy.run_module("trainbisect", run_name="__main__", alter_sys=True)
