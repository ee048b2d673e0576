"""The page of one event: its plots, its suspects or its culprit, the cause, and one command."""

from trainbisect.report.find import wording
from trainbisect.report.site.panels import Panels
from trainbisect.report.site.templating import SiteContext
from trainbisect.values.events import Event

_MOST_PLOTS = 6


def event_page(site: SiteContext, event: Event, panels: Panels) -> str:
    moved = list(dict.fromkeys(each.step.series for each in event.moved))
    # One of each benchmark first, since its other series mostly look the same.
    firsts = set({each.benchmark: each for each in reversed(moved)}.values())
    plotted = [panels.of[each] for each in sorted(moved, key=lambda each: each not in firsts)[:_MOST_PLOTS]]
    step = event.blamed
    return site.render(
        "event.html",
        root="../",
        event=event,
        plotted=plotted,
        marks={mark.name for panel in plotted for mark in panel.marks},
        suspects=step.found.suspects if step.found else site.found.timeline.suspects(step.good, step.bad),
        unproved=wording.UNPROVED,
        output=wording.output,
    )
