"""The list that `metrics` prints, for a terminal and as JSON, to which fields may be added but never changed."""

from rich.text import Text

from trainbisect.base.formatting import duration_text
from trainbisect.base.text import printable
from trainbisect.report.terminal import labelled, print_lines
from trainbisect.report.values import about_metric, quantity, to_json, to_text, with_unit
from trainbisect.report.wording import direction_text, revision_name
from trainbisect.values.metric import is_number
from trainbisect.values.records.listing import ListedMetric, MetricListing, NewBenchmark

SCHEMA = 1


def listing_json(listing: MetricListing) -> dict[str, object]:
    return {
        "schema": SCHEMA,
        "metrics": [
            {
                **about_metric(each.metric),
                "value": to_json(each.value),
                "origin": each.origin,
                "by_name_only": each.by_name_only,
            }
            for each in listing.listed
        ],
        "unread": dict(listing.unread),
        "revision": listing.revision and listing.revision.id,
        "workload": listing.workload,
        "seconds": round(listing.seconds, 2),
        "notes": list(listing.notes),
    }


def print_listing(listing: MetricListing) -> None:
    lines = [line for each in listing.listed if not each.by_name_only for line in _metric(each)]
    if others := [each for each in listing.listed if each.by_name_only]:
        lines += [Text(), Text("Only if --metric names it:", "bold")]
        lines += [Text(printable(f"  {each.metric.name} = {_value(each)}")) for each in others]
    if listing.unread:
        lines += [Text(), Text("Not read:", "bold")]
        lines += [Text(printable(f"  {name}: {why}")) for name, why in listing.unread.items()]
    facts = [
        *([("revision", revision_name(listing.revision))] if listing.revision else []),
        ("workload", listing.workload),
        ("effort", f"one run of {duration_text(listing.seconds)}"),
        *(("note", note) for note in listing.notes),
    ]
    print_lines([*lines, Text(), *(labelled(*each) for each in facts)])


def print_new_benchmark(new: NewBenchmark) -> None:
    print_listing(new.listing)
    steps = (f"compare HEAD~1 HEAD --bench {new.name}", f"run OLD_COMMIT..HEAD --bench {new.name} --steps 20")
    done = Text(printable(f"{new.file} now declares {new.name}, judged by {', '.join(new.judged)}. Next:"), "bold")
    print_lines([done, *(Text(f"  trainbisect {step}") for step in steps)])


def _metric(listed: ListedMetric) -> list[Text]:
    return [
        Text(printable(f"{listed.metric.name} = {_value(listed)}"), "bold"),
        labelled("direction", direction_text(listed.metric)),
        labelled("from", listed.origin),
    ]


def _value(listed: ListedMetric) -> str:
    value, unit = listed.value, listed.metric.unit
    return quantity(value, unit) if unit in ("bytes", "FLOP") else with_unit(to_text(value, 8), unit * is_number(value))
