"""The page of one event: its plots, its suspects or its culprit, the cause, and one command."""

from trainbisect.report.find import wording
from trainbisect.report.site.panels import Panels
from trainbisect.report.site.templating import SiteContext
from trainbisect.values.change import ChangeKind
from trainbisect.values.events import Event
from trainbisect.values.records.search import Change, SearchRecord
from trainbisect.values.series import Series

_MOST_PLOTS = 6
_LEAST_SHARE = 0.01  # of a step, for a commit to count among its causes


def event_page(site: SiteContext, event: Event, panels: Panels) -> str:
    moved = list(dict.fromkeys(each.step.series for each in event.moved))
    # One of each benchmark first, since its other series mostly look the same.
    firsts = set({each.benchmark: each for each in reversed(moved)}.values())
    plotted = [panels.of[each] for each in sorted(moved, key=lambda each: each not in firsts)[:_MOST_PLOTS]]
    step, causes = event.blamed, _causes(event)
    return site.render(
        "event.html",
        root="../",
        event=event,
        plotted=[(panel, panel.marking([each.step for each in event.moved])) for panel in plotted],
        causes={
            "The cause": [each for each in causes if each[0].workload == event.step.series.workload],
            "The cause in other benchmarks and settings": [
                each for each in causes if each[0].workload != event.step.series.workload
            ],
        },
        marks={mark.name for panel in plotted for mark in panel.marks},
        suspects=step.found.suspects if step.found else site.found.timeline.suspects(event.good, event.bad),
        unproved=wording.UNPROVED,
        output=wording.output,
    )


def _causes(event: Event) -> list[tuple[Series, SearchRecord, Change]]:
    """What the searches of its steps found in each culprit: proved hunks first, and each of those once."""
    found, leading = [], event.step.series.workload
    for step in (each.step for each in event.moved):
        if deeper := step.commit_search:
            own = (each for each in deeper.changes if each.metric == step.series.metric.name)
            worse = (
                each for each in own if each.kind is ChangeKind.REGRESSION and abs(each.share or 1) >= _LEAST_SHARE
            )
            found += [(step.series, deeper, each) for each in worse]
        if step.search and step.found:
            found.append((step.series, step.search, step.found))
    causes: dict[object, tuple[Series, SearchRecord, Change]] = {}
    for series, record, change in sorted(
        found, key=lambda each: (each[2].reversal is None, each[0].workload != leading)
    ):
        is_new = change.reversal or all(change.suspects != other.suspects for _, _, other in causes.values())
        if is_new and (change.reversal or change.explanation or change.unproved_hunks or wording.output(change)):
            causes.setdefault((change.suspects, change.reversal and change.reversal.hunks), (series, record, change))
    return list(causes.values())
