"""Enters a view, and then becomes the run's command. The tool starts this with its own Python.

The request comes on stdin. The one argument is a pipe, which gets any error, or else closes as the command starts.
Every run waits for this, so it and the modules that it needs keep clear of slow imports such as `json` and `re`.
"""

import _signal  # type: ignore[import-not-found]
import marshal
import os
import sys


def main(errors: int) -> None:
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
    from trainbisect_probe.isolation.entering import enter
    from trainbisect_probe.isolation.laying import in_view
    from trainbisect_probe.isolation.view import View

    os.set_inheritable(errors, False)
    argv, variables, view = marshal.loads(sys.stdin.buffer.read())
    has_view = False
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        enter(View(**view))
        argv, has_view = in_view(argv, View(**view)), True
        for ignored_by_python in (_signal.SIGPIPE, _signal.SIGXFSZ):
            _signal.signal(ignored_by_python, _signal.SIG_DFL)
        os.execvpe(argv[0], argv, variables)
    except OSError as error:
        os.write(errors, marshal.dumps((has_view, error.errno, error.strerror if has_view else str(error))))
        sys.exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
