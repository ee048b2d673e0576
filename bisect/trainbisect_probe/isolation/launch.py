"""Enters a view, and then becomes the run's command. The tool starts this with its own Python.

The request is JSON on stdin. The one argument is a pipe, which gets any error, or else closes as the command starts.
"""

import json
import os
import signal
import sys


def main(errors: int) -> None:
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
    from trainbisect_probe.isolation.entering import enter
    from trainbisect_probe.isolation.view import View

    os.set_inheritable(errors, False)
    request, stage = json.load(sys.stdin), "view"
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        enter(View(**request["view"]))
        stage = "command"
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(request["argv"][0], request["argv"], request["variables"])
    except OSError as error:
        text = error.strerror if stage == "command" else str(error)
        os.write(errors, json.dumps({"stage": stage, "code": error.errno, "text": text}).encode())
        sys.exit(1)


if __name__ == "__main__":
    main(int(sys.argv[1]))
