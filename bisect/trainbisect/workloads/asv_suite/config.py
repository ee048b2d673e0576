"""Reads asv.conf.json: where the benchmarks are, and what they need."""

import itertools
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import json5
from packaging.requirements import InvalidRequirement, Requirement

from trainbisect.base.errors import SetupError
from trainbisect.base.text import read_text

_SECTIONS = ("req", "env", "env_nobuild")
_DEFAULT_TIMEOUT = 60.0  # asv's
_OUTPUT_FOLDERS = {"env_dir": "env", "results_dir": "results", "html_dir": "html"}
_CONDAS = ("conda", "mamba", "rattler")
# On PyPI, these names of conda's are missing or belong to another project. None is for what wheels bring along.
_ON_PYPI = {
    "pytorch": "torch",
    "pytables": "tables",
    "matplotlib-base": "matplotlib",
    "dask-core": "dask",
    "python-blosc": "blosc",
    "python-graphviz": "graphviz",
    "python-build": "build",
    "msgpack-python": "msgpack",
    **dict.fromkeys(("python", "libpython", "blas", "libblas", "openblas", "nomkl", "cpuonly", "hdf5", "compilers")),
    **dict.fromkeys(("c-compiler", "cxx-compiler", "fortran-compiler")),
}
_MOST_COMBINATIONS = 10_000

# A section of the matrix, or "" for a rule's own keys such as "python"; and a name in it.
_Key = tuple[str, str]


@dataclass(frozen=True)
class SuiteConfig:
    folder: Path  # the one that holds the file
    benchmarks: Path
    outputs: tuple[Path, ...]  # where asv writes
    project: str
    timeout: float  # for a benchmark that sets none
    pythons: tuple[str, ...]
    requirements: tuple[str, ...]
    variables: Mapping[str, str]
    notes: tuple[str, ...]


def read_config(path: Path, shown: str) -> SuiteConfig:
    """`shown` is its name in messages."""
    try:
        document = json5.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        cause = f"{shown} is not valid JSON: {str(error).replace('<string>:', 'line ')}"
        raise SetupError(cause, next_step="correct it; comments and trailing commas are allowed") from None
    try:
        return _config(path.parent, _typed(document, dict, "the file"), shown)
    except (ValueError, re.error) as error:
        raise SetupError(f"{shown}: {error}", next_step="correct it, as asv's reference for the file says") from None


def _config(folder: Path, document: dict[str, Any], shown: str) -> SuiteConfig:
    def setting(name: str, default: Any, kind: Any) -> Any:
        return default if document.get(name) is None else _typed(document[name], kind, f'"{name}"')

    def place(name: str, default: str) -> Path:
        return Path(os.path.normpath(folder / setting(name, default, str)))

    kind, pythons = setting("environment_type", "", str), tuple(map(str, _as_list(document.get("pythons") or [])))
    matrix = {key: _as_list(value) or [""] for key, value in _flat(setting("matrix", {}, dict)).items()}
    rules = [_flat(_typed(rule, dict, 'a rule of "exclude"')) for rule in setting("exclude", [], list)]
    facts = {("", "environment_type"): kind or "virtualenv", ("", "sys_platform"): sys.platform}
    chosen = next(_combinations(matrix, pythons, facts, rules), None)
    if chosen is None:
        raise ValueError('"exclude" leaves nothing of "matrix" for this machine')
    present = {key: str(value) for key, value in chosen.items() if value is not None}
    lines = (_requirement(name, value, kind) for (section, name), value in present.items() if section == "req")
    several = [f"{key[1]} {_told(chosen[key])}" for key, values in matrix.items() if len(values) > 1]
    notes = [f"Of the matrix in {shown}, only this was measured: {', '.join(several)}."] * bool(several)
    if document.get("conda_environment_file"):
        notes.append(f"The conda_environment_file of {shown} is not used. Add what it lists with --with.")
    return SuiteConfig(
        folder=folder,
        benchmarks=place("benchmark_dir", "benchmarks"),
        outputs=tuple(itertools.starmap(place, _OUTPUT_FOLDERS.items())),
        project=setting("project", "project", str),
        timeout=float(setting("default_benchmark_timeout", _DEFAULT_TIMEOUT, int | float)),
        pythons=pythons,
        requirements=tuple(filter(None, lines)),
        variables={name: value for (section, name), value in present.items() if section.startswith("env")},
        notes=tuple(notes),
    )


def _combinations(
    matrix: Mapping[_Key, list[Any]], pythons: tuple[str, ...], facts: Mapping[_Key, str], rules: list[dict[_Key, Any]]
) -> Iterator[dict[_Key, Any]]:
    """Those that no rule excludes, in asv's order."""

    def matches(pattern: Any, value: Any) -> bool:
        return pattern is value if None in (pattern, value) else bool(re.fullmatch(str(pattern), str(value)))

    for python in pythons or ("{}.{}".format(*sys.version_info),):
        for values in itertools.islice(itertools.product(*matrix.values()), _MOST_COMBINATIONS):
            combination = dict(zip(matrix, values, strict=True))
            target = {**combination, **facts, ("", "python"): python}
            if not any(all(matches(pattern, target.get(key)) for key, pattern in rule.items()) for rule in rules):
                yield combination


def _flat(table: dict[str, Any]) -> dict[_Key, Any]:
    """In asv's older spelling there are no sections, and the requirements stand at the top."""
    flat: dict[_Key, Any] = {}
    for name, value in table.items():
        if name in _SECTIONS:
            flat |= {(name, inner): each for inner, each in _typed(value, dict, f'"{name}"').items()}
        else:
            flat["" if name in ("python", "environment_type", "sys_platform") else "req", name] = value
    return flat


def _requirement(name: str, version: str, environment_type: str) -> str | None:
    from_conda = environment_type in _CONDAS and not name.startswith("pip+")
    package = _ON_PYPI.get(name.lower(), name) if from_conda else name.removeprefix("pip+")
    if package is None:
        return None
    if version[:1].isdigit():  # to conda, 1.2 is any 1.2.x
        version = f"=={version}" + ".*" * bool(from_conda and re.fullmatch(r"[\d.]*\d", version))
    line = f"{package}{' @ ' * ('://' in version)}{version}"
    if egg := re.fullmatch(r"(?:-e )?(git\+\S+?)(?:#egg=([\w.-]+))?", line):
        line = f"{egg[2] or egg[1].rpartition('/')[2].partition('@')[0].removesuffix('.git')} @ {egg[1]}"
    try:
        return str(Requirement(line))
    except InvalidRequirement:
        raise ValueError(f'"matrix" has {line!r}, which is not a requirement') from None


def _told(value: Any) -> str:
    return "left out" if value is None else str(value) or "unpinned"


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _typed(value: Any, kind: Any, what: str) -> Any:
    if not isinstance(value, kind):
        words = {dict: "an object", list: "a list", str: "a string"}
        raise ValueError(f"{what} must be {words.get(kind, 'a number')}")
    return value
