"""Run one benchmark: `python launch.py REQUEST.json`."""

import importlib
import importlib.util
import os
import sys

PACKAGE = "trainbisect_workloads"


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: python launch.py REQUEST.json")
    folder = os.path.dirname(os.path.realpath(__file__))
    # Python puts a script's folder first on the path, where these modules could shadow the revision's.
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != folder]
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[PACKAGE])
    importlib.import_module(f"{PACKAGE}.dispatch").serve(sys.argv[1])


if __name__ == "__main__":
    main()
