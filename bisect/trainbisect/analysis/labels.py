"""Names each series, and each group of them, by what tells it from the others."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from trainbisect.values.results import ON_META
from trainbisect.values.series import Series

_LONGEST_ENVIRONMENT = 30


def labelled(all_series: Sequence[Series]) -> list[Series]:
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    environments: dict[tuple[object, ...], set[str]] = defaultdict(set)
    for each in all_series:
        environments[each.benchmark, each.machine, each.params].add(each.env_name)
        for name, value in each.params:
            values[each.group, name].add(value)

    def label(each: Series) -> str:
        shown = [
            (n, _without_shared_folder(value, values[each.group, n]))
            for n, value in each.params
            if len(values[each.group, n]) > 1 or n in ("device", "precision")
        ]
        # A word such as "fp16" explains itself; a bare number does not.
        parts = [
            value if re.match(r"(?!True|False|None|(on|off|yes|no)$)[A-Za-z]", value) else f"{n}={value}"
            for n, value in shown
        ]
        if len(others := environments[each.benchmark, each.machine, each.params]) > 1:
            parts.append(_environment(each.env_name, others))
        if each.is_pretended:
            parts.append("counted, not measured")
        if not each.is_current:
            parts.append(f"earlier version {(each.version or '')[:7]}")
        return " · ".join(parts)

    titles = _titles({each.group for each in all_series})
    for each in (each for each in all_series if each.is_pretended and each.takes_bench):
        has_real_twin = each.group.removesuffix(ON_META) in titles
        titles[each.group] = f"{each.bench} on meta" if has_real_twin else each.bench
    return [replace(each, label=label(each), title=titles[each.group]) for each in all_series]


def _without_shared_folder(value: str, values: Collection[str]) -> str:
    """A parameter that is an absolute path, such as PosixPath('/home/ann/meshes/a.nc'), by what tells it apart."""
    paths = {
        each: match[1]
        for each in values
        if (match := re.fullmatch(r"""(?:\w*Path\(['"])?((?:\w:)?/.+?)['")]*""", each))
    }
    if value not in paths:
        return value
    drive = paths[value].partition("/")[0]
    folders = [os.path.dirname(path) for path in paths.values() if path.partition("/")[0] == drive]
    return os.path.relpath(paths[value], os.path.commonpath(folders))


def _environment(name: str, names: Collection[str]) -> str:
    own = "-".join(part for part in name.split("-") if not all(part in other.split("-") for other in names)) or name
    return own if len(own) <= _LONGEST_ENVIRONMENT else f"{own[: _LONGEST_ENVIRONMENT - 1]}…"


def _titles(groups: Collection[str]) -> dict[str, str]:
    """The class; or the module, where that says the same or where several classes have one name."""
    sharing: dict[str, list[str]] = defaultdict(list)
    for group in groups:
        sharing[group.rpartition(".")[2]].append(group)
    titles = {}
    for last, alike in sharing.items():
        modules = [group.rpartition(".")[0] or group for group in alike]
        endings = {re.sub(r"^.*(?=[._])", "", module) for module in modules}  # such as _benchmarks
        ending = endings.pop() if len(endings) == 1 else ""
        for group, module in zip(alike, modules, strict=True):
            if len(alike) > 1:
                titles[group] = module.removesuffix(ending) or group
            else:
                titles[group] = module if module.replace("_", "") == last.lower() else last
    return titles
