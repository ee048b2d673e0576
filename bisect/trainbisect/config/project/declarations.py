"""What the file declares, checked."""

import math
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from trainbisect.base.errors import SetupError
from trainbisect.base.spelling import likely_meant
from trainbisect.config.project.entry import TomlEntry
from trainbisect.config.project.file import PYPROJECT, read_document, shown
from trainbisect.values.metric import Direction
from trainbisect.values.options import WorkloadOptions
from trainbisect.values.results import BenchmarkGroup

FORMAT = 2
MOST_COMBINATIONS = 1000
BENCHMARK_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")
PLACEHOLDER = re.compile(r"(?<!\$)\{([A-Za-z_][\w-]*)\}")
_OUR_PLACEHOLDERS = ("tmp", "source", "seed")
_SHELL_WORDS = {"|", "||", "&&", "&", ";", ">", ">>", "<", "2>&1"}
_BENCHMARK_KEYS = (
    *("command", "params", "metrics", "with", "python", "stop-after-steps", "pattern", "metrics-file"),
    *("hold", "allow-write", "allow-output-dir", "allow-trackers", "version", "description"),
)
_METRIC_KEYS = ("better", "tolerance", "unit", "noisy")
# What people write for a key, where the spelling would not lead to it.
_SYNONYMS = {"cmd": "command", "run": "command", "script": "command", "requirements": "with", "dependencies": "with"}
_SYNONYMS |= {"deps": "with", "direction": "better", "higher-is-better": "better", "lower-is-better": "better"}
_SYNONYMS |= {"threshold": "tolerance", "min-effect": "tolerance", "max-steps": "stop-after-steps"}
_SYNONYMS |= dict.fromkeys(("env", "environment", "variables"), 'them in the command, as in "env A=1 python train.py"')
_COMMAND = 'command = ["python", "train.py"]'


@dataclass(frozen=True)
class DeclaredMetric:
    better: Direction = Direction.UNKNOWN
    tolerance: float | None = None
    unit: str = ""
    noisy: bool | None = None


@dataclass(frozen=True)
class Declaration:
    """One benchmark."""

    name: str
    file: Path
    place: str  # its table's key in the file
    options: WorkloadOptions  # the command, with its placeholders, and how it is run and read
    params: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    metrics: Mapping[str, DeclaredMetric] = field(default_factory=dict)
    requirements: tuple[str, ...] = ()
    python: str | None = None
    version: str = ""
    description: str = ""
    predates_hold: bool = False  # it has no `hold`, and its file has format 1, in which its scripts were always held


def read_declarations(path: Path) -> list[Declaration]:
    return declarations_in(read_document(path), path)


def top_table(document: dict[str, Any], path: Path) -> TomlEntry:
    """A table that was copied from pyproject.toml keeps its heading."""
    top = TomlEntry(path, (), document)
    if path.name != PYPROJECT and document.keys() != {"tool"}:
        return top
    tools = top.child("tool", document.get("tool", {}))
    return tools.table("[tool.trainbisect]").get("trainbisect") or tools.child("trainbisect", {})


def format_of(top: TomlEntry) -> str:
    return str(top.value.get("format", 1) if isinstance(top.value, dict) else 1)


def declarations_in(document: dict[str, Any], path: Path) -> list[Declaration]:
    top = top_table(document, path)
    heading = f"[{top.child('benchmarks', None).place}.NAME]"
    if format_of(top) not in ("1", str(FORMAT)):
        problem = f"{shown(path)} has format {format_of(top)}, and this trainbisect reads formats 1 and {FORMAT}"
        raise SetupError(problem, next_step="upgrade trainbisect")
    fields = top.fields(
        ("benchmarks", "format"), heading, dict.fromkeys(("bench", *_BENCHMARK_KEYS), f"it under {heading}")
    )
    declared: dict[str, Declaration] = {}
    for name, entry in fields["benchmarks"].table(heading).items() if "benchmarks" in fields else ():
        if not BENCHMARK_NAME.fullmatch(name):
            raise entry.mistake("cannot name a benchmark", "a letter, and then up to 63 letters, digits, - and _")
        if other := declared.get(BenchmarkGroup.name_for(name)):
            raise entry.mistake(f"would share its results with {other.name}", "rename one")
        declared[BenchmarkGroup.name_for(name)] = _benchmark(name, entry, heading, format_of(top) == "1")
    return list(declared.values())


def _benchmark(name: str, entry: TomlEntry, heading: str, has_format_1: bool) -> Declaration:
    fields = entry.fields(_BENCHMARK_KEYS, f"put it under a heading with the benchmark's name: {heading}", _SYNONYMS)
    if "command" not in fields:
        raise entry.mistake("has no command", _COMMAND)

    def given(key: str, default: object) -> TomlEntry:
        return fields.get(key, entry.child(key, default))

    options = WorkloadOptions(
        command=_command(fields["command"]),
        stop_after_steps=fields["stop-after-steps"].count() if "stop-after-steps" in fields else None,
        hold=given("hold", []).texts(),
        allow_write=given("allow-write", []).texts(),
        allow_output_dir=given("allow-output-dir", False).truth(),
        allow_trackers=given("allow-trackers", False).truth(),
        pattern=_patterns(given("pattern", [])),
        metrics_file=given("metrics-file", "").text() or None,
    )
    return Declaration(
        name,
        entry.file,
        entry.place,
        options,
        params=_params(given("params", {}), fields["command"], options.command),
        metrics=dict(_metrics(given("metrics", {}))),
        requirements=_requirements(given("with", [])),
        python=given("python", "").text() or None,
        version=given("version", "").text(),
        description=about if isinstance(about := given("description", "").value, str) else "",
        predates_hold=has_format_1 and "hold" not in fields,
    )


def _command(entry: TomlEntry) -> tuple[str, ...]:
    words = entry.texts()
    if len(words) == 1 and not os.path.isfile(entry.file.parent / words[0]):
        try:
            words = tuple(shlex.split(words[0].replace("\\\n", " ")))
        except ValueError as error:
            raise entry.mistake(f"cannot be split into words ({str(error).lower()})", _COMMAND) from None
    if not words or not words[0]:
        raise entry.mistake("is empty", _COMMAND)
    if re.match(r"[A-Za-z_]\w*=", words[0]):
        raise entry.mistake("begins with a variable, but it runs without a shell", "put the word env before it")
    if shell_words := [each for each in words if each in _SHELL_WORDS]:
        raise entry.mistake(f"holds {shell_words[0]}, but it runs without a shell", 'command = ["sh", "-c", "..."]')
    return words


def _params(entry: TomlEntry, command: TomlEntry, words: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    entries = entry.table("params = { rank = [8, 64] }")
    used = dict.fromkeys(name for word in words for name in PLACEHOLDER.findall(word))
    known = (*entries, *_OUR_PLACEHOLDERS)
    for name in (each for each in used if each not in known):
        if meant := likely_meant(name, known):
            raise command.mistake(f"has {{{name}}}, which is no parameter", f"write {{{meant}}}")
        # Inside a longer text, braces may belong to a program or a format string.
        if any(re.fullmatch(rf"(-*[\w.-]+=)?\{{{name}\}}", word) for word in words):
            raise command.mistake(f"has {{{name}}}, which is no parameter", f"add params = {{ {name} = [...] }}")
    params = {name: tuple(dict.fromkeys(each.texts())) for name, each in entries.items()}
    for name, each in entries.items():
        if name in _OUR_PLACEHOLDERS:
            raise each.mistake(f"hides the placeholder {{{name}}}", f"another name, such as my_{name}")
        if name not in used:
            raise each.mistake("is not in the command, so every value would run the same", f"put {{{name}}} there")
        if not params[name]:
            raise each.mistake("has no value", f"{name} = [8, 64]")
    if math.prod(map(len, params.values())) > MOST_COMBINATIONS:
        raise entry.mistake(f"has more than {MOST_COMBINATIONS:,} combinations", "fewer values")
    return params


def _metrics(entry: TomlEntry, prefix: str = "") -> Iterator[tuple[str, DeclaredMetric]]:
    if not isinstance(entry.value, dict):
        yield from ((name, DeclaredMetric()) for name in entry.texts())
        return
    for name, each in entry.table("").items():
        example = f'{name} = {{ better = "lower", tolerance = "2%" }}'
        if name in _BENCHMARK_KEYS and not prefix:
            raise each.mistake("is a key of the benchmark, and no metric", f"move it above [{entry.place}]")
        inner = each.table(example).values()
        if inner and all(isinstance(part.value, dict) for part in inner):  # eval.loss, without quotes
            yield from _metrics(each, f"{prefix}{name}.")
            continue
        fields = each.fields(_METRIC_KEYS, example, _SYNONYMS)
        yield (
            prefix + name,
            DeclaredMetric(
                _direction(fields["better"]) if "better" in fields else Direction.UNKNOWN,
                _share(fields["tolerance"]) if "tolerance" in fields else None,
                fields["unit"].text() if "unit" in fields else "",
                fields["noisy"].truth() if "noisy" in fields else None,
            ),
        )


def _direction(entry: TomlEntry) -> Direction:
    word, known = entry.text().strip().lower(), ("higher", "lower")
    if word not in known:
        meant = likely_meant(word, known)
        raise entry.mistake(f"is {entry.text()!r}", f'write "{meant}"' if meant else 'write "higher" or "lower"')
    return Direction(word)


def _share(entry: TomlEntry) -> float:
    text = entry.text().strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = math.nan
    if not 0 < share < 1:
        raise entry.mistake(f"is {text}, which is no share between 0 and 100%", 'a percentage, such as "10%" or "0.5%"')
    return share


def _requirements(entry: TomlEntry) -> tuple[str, ...]:
    for line in entry.texts():
        try:
            Requirement(line)
        except InvalidRequirement:
            advice = 'one for each package, as in with = ["transformers", "torch==2.5.1"]'
            raise entry.mistake(f"holds {line!r}, which is not a requirement", advice) from None
    return entry.texts()


def _patterns(entry: TomlEntry) -> tuple[str, ...]:
    for pattern in entry.texts():
        try:
            names = re.compile(pattern).groupindex
        except (re.error, OverflowError, RecursionError) as error:
            raise entry.mistake(f"is not a regular expression ({error})", "correct it") from None
        if not names:
            raise entry.mistake("has no named group", "pattern = 'took (?P<seconds>\\S+)'")
    return entry.texts()
