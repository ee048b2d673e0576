"""A benchmark as the text that declares it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from trainbisect.base.errors import SetupError
from trainbisect.base.formatting import percent
from trainbisect.config.project.declarations import FORMAT, declarations_in, format_of, top_table
from trainbisect.config.project.entry import key_text, value_text
from trainbisect.config.project.file import UNDECODED, parse_document, read_document, read_source, shown
from trainbisect.values.metric import Direction, Metric
from trainbisect.values.options import Options


def with_benchmark(
    path: Path, name: str, options: Options, judged: Sequence[Metric] = (), others: Sequence[Metric] = ()
) -> str:
    """The file's text with one more benchmark at its end. Raises SetupError if that could not be read back."""
    old = read_source(path) if path.exists() else f"format = {FORMAT}\n"
    if UNDECODED in old:  # writing it back would lose those bytes
        raise SetupError(f"{shown(path)} is not UTF-8", next_step="save it as UTF-8")
    top = top_table(read_document(path) if path.exists() else {}, path)
    place = top.child("benchmarks", None).child(name, None).place
    # In format 1, a benchmark without this key holds its scripts.
    hold = ["hold = []"] * (path.exists() and format_of(top) == "1" and not options.workload.hold)
    lines = ["", f"[{place}]", *_keys(options), *hold, "", f"[{place}.metrics]"]
    lines += [*map(_metric, judged), *(f"# {_metric(each)}" for each in others)]
    newline = "\r\n" if "\r\n" in old else "\n"
    text = old + newline * (not old.endswith("\n")) + newline.join([*lines, ""])
    declarations_in(parse_document(text, path), path)
    return text


def _keys(options: Options) -> Iterator[str]:
    workload = options.workload
    given = {
        "command": workload.command,
        "with": options.environment.requirements,
        "python": options.environment.python,
        "stop-after-steps": workload.stop_after_steps,
        "pattern": workload.pattern,
        "metrics-file": workload.metrics_file,
        "hold": workload.hold,
        "allow-write": workload.allow_write,
        "allow-output-dir": workload.allow_output_dir,
        "allow-trackers": workload.allow_trackers,
    }
    return (f"{key} = {value_text(value)}" for key, value in given.items() if value)


def _metric(metric: Metric) -> str:
    better = "higher or lower" if metric.direction is Direction.UNKNOWN else metric.direction.value
    return f'{key_text(metric.name)} = {{ better = "{better}", tolerance = "{percent(metric.tolerance or 0)}" }}'
