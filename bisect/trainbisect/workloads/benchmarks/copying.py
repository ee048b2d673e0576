"""The code of the built-in benchmarks, as files that run where the tool is not installed."""

import re

from trainbisect.config.installed import PROBE, WORKLOADS

# Imports inside functions are for runs that only count, which need the whole probe.
_PROBE_IMPORT = re.compile(r"(?m)^from (trainbisect_probe[\w.]*) import (.*)")


def benchmark_code() -> dict[str, str]:
    """Each text by its file's name: the benchmarks, and the modules of the probe that they import."""
    own = [*WORKLOADS.glob("*.py"), *WORKLOADS.glob("*.toml")]
    files = {f"benchmark/{path.name}": path.read_text(encoding="utf-8") for path in sorted(own)}
    unread = list(files.values())
    while unread:
        for module, names in _PROBE_IMPORT.findall(unread.pop()):
            parts = module.split(".")
            packages = ["/".join([*parts[:end], "__init__"]) for end in range(1, len(parts) + 1)]
            modules = ["/".join(parts), *("/".join([*parts, name]) for name in re.findall(r"\w+", names))]
            for name in (f"{stem}.py" for stem in (*packages, *modules)):
                if name not in files and (PROBE.parent / name).is_file():
                    files[name] = (PROBE.parent / name).read_text(encoding="utf-8")
                    unread.append(files[name])
    return files
