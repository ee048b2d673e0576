"""Draws one plot with matplotlib, as inline SVG that follows the page's colours and links each point."""

import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Any

import matplotlib
from markupsafe import Markup, escape
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import IdentityTransform

from trainbisect.base.formatting import scaled_unit
from trainbisect.base.text import web_address
from trainbisect.report.site.text import slug
from trainbisect.report.values import to_text
from trainbisect.values.metric import Failure, Metric, Value
from trainbisect.values.revision import Revision
from trainbisect.values.series import LARGEST

# In points. At this size a plot fits a phone, and three fit a desktop, with its text near the page's size.
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 360, 200, 48, 8, 18, 22
# matplotlib knows no CSS variables, so it draws in these stand-ins, which are then replaced.
_COLOURS = {
    name: f"#00000{n}" for n, name in enumerate(("line", "muted", "rule", "bad", "good", "warn", "card", "ink"), 1)
}
_link = lru_cache(2**15)(web_address)  # every series links to the same commits
_TEXT = Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}" font-size="{}" style="fill: var(--muted)">{}</text>')
_FRAME = Markup(
    '<svg class="chart" viewBox="0 0 {} {}" role="group" aria-label="{}" data-name="{}" data-unit="{}">{}</svg>'
)
# The page's script reads these to draw them again in an enlarged plot.
_BAND = Markup('<rect data-step="{}" class="step {}" x="{:.1f}" y="{}" width="{:.1f}" height="{}"/>')
_POINTS = IdentityTransform()
_MOST_DOTS = 80  # on a line; more would only thicken it
_LANE = 0.95  # the height at which points without a number are drawn, above all the others


class Mark(Enum):
    """Each has its own shape, so that none is told by colour alone."""

    VALUE = "measured"
    OFF_BRANCH = "not on the branch"
    NAN = "NaN"
    INFINITE = "infinite"
    FAILED = "failed"
    SKIPPED = "skipped"


_STYLES = {  # marker, size, edge, face
    Mark.VALUE: ("o", 3.4, "line", "line"),
    Mark.OFF_BRANCH: ("s", 4.5, "line", "card"),
    Mark.NAN: ("D", 4.5, "bad", "bad"),
    Mark.INFINITE: ("^", 5.5, "bad", "bad"),
    Mark.FAILED: ("x", 5.5, "bad", "bad"),
    Mark.SKIPPED: ("o", 4.5, "muted", "card"),
}


@dataclass(frozen=True)
class Dot:
    x: float
    mark: Mark
    value: float | None  # None unless finite
    tip: str
    revision: Revision
    quartiles: tuple[float, float] | None = None


@dataclass(frozen=True)
class Chart:
    name: str  # unique on its page
    description: str
    metric: Metric
    dots: Sequence[Dot]
    x_range: tuple[float, float]
    x_ticks: Sequence[tuple[float, str]]
    y_values: Sequence[float]  # what the y axis must cover
    connect: bool = True
    levels: Sequence[tuple[float, float, float, float]] = ()  # from, to, value, spread
    steps: Sequence[tuple[float, float, str]] = ()  # from, to, and "regression", "improvement" or "change"
    labels: Sequence[tuple[float, str]] = ()  # releases, or culprits
    environment_changes: Sequence[float] = ()


def mark_of(value: Value) -> tuple[Mark, float | None]:
    if isinstance(value, Failure):
        return Mark.FAILED if value.is_evidence else Mark.SKIPPED, None
    if math.isfinite(value):
        return Mark.VALUE, _clamped(value)
    return Mark.NAN if math.isnan(value) else Mark.INFINITE, None


def value_range(values: Sequence[float], metric: Metric) -> tuple[float, float]:
    """Never so narrow that noise, or the last digits of a loss, look like an event."""
    low, high = _clamped(min(values, default=0.0)), _clamped(max(values, default=0.0))
    least = max(abs(low), abs(high)) * (0.4 if metric.noisy else 0.04)
    padding = max((least if least > 1 / LARGEST else 2.0) - (high - low), 0) / 2
    return low - padding, high + padding


def draw(chart: Chart) -> Markup:
    settings: dict[Any, Any] = {"svg.hashsalt": slug(chart.name)}
    with matplotlib.rc_context(_defaults() | settings):
        plot = _Plot(chart)
        _draw_axes(plot, chart)
        _draw_history(plot, chart)
        _draw_dots(plot, chart)
        svg = io.StringIO()
        FigureCanvasSVG(plot.figure).print_svg(svg)  # type: ignore[no-untyped-call]
    targets = Markup("".join(_target(dot, plot.x(dot.x), HEIGHT - plot.y(dot.value)) for dot in chart.dots))
    bands = Markup().join(
        _BAND.format(number, kind, plot.x(start), TOP, plot.x(stop) - plot.x(start), HEIGHT - TOP - BOTTOM)
        for number, (start, stop, kind) in enumerate(chart.steps)
    )
    content = bands + _themed(svg.getvalue()) + plot.texts + targets
    return _FRAME.format(WIDTH, HEIGHT, chart.description, slug(chart.name)[-8:], chart.metric.unit, content)


def with_own_steps(svg: Markup, numbers: Sequence[int]) -> Markup:
    """Set off the bands of the chart's steps that have these indexes."""
    for number in numbers:
        band = Markup('<rect data-step="{}" class="step ').format(number)
        svg = svg.replace(band, band + "own ")
    return svg


def _defaults() -> dict[Any, Any]:
    """The user's matplotlibrc may ask for a sketchy style."""
    names = ["path.sketch", "path.effects", "lines.marker", "figure.autolayout", "figure.constrained_layout.use"]
    return {name: matplotlib.rcParamsDefault[name] for name in names}  # type: ignore[index]


def _clamped(value: float) -> float:
    return max(-LARGEST, min(LARGEST, value))


class _Plot:
    """Artists straight on a figure, placed in points. With Axes, a site of 700 plots takes four times as long."""

    def __init__(self, chart: Chart) -> None:
        self.figure = Figure(figsize=(WIDTH / 72, HEIGHT / 72), dpi=72, frameon=False)
        self.texts = Markup()
        self.low, self.high = value_range(chart.y_values, chart.metric)
        height, (first, last) = self.high - self.low, chart.x_range
        self.bottom, self.top = self.low - 0.08 * height, self.high + 0.2 * height
        margin = 0.025 * (last - first) or 1
        self._left, self._right = first - margin, last + margin

    def x(self, place: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * (place - self._left) / (self._right - self._left)

    def y(self, value: float | None) -> float:
        """None is the lane of the points that have no number."""
        share = _LANE if value is None else (_clamped(value) - self.bottom) / (self.top - self.bottom)
        return BOTTOM + (HEIGHT - TOP - BOTTOM) * min(1.0, max(0.0, share))

    def line(self, xs: Sequence[float], ys: Sequence[float], colour: str, width: float, **style: Any) -> None:
        self.figure.add_artist(Line2D(xs, ys, color=_COLOURS[colour], linewidth=width, transform=_POINTS, **style))

    def upright(self, place: float, colour: str, width: float, dashes: tuple[float, float]) -> None:
        self.line([self.x(place)] * 2, [BOTTOM, HEIGHT - TOP], colour, width, linestyle=(0, dashes))

    def box(self, start: float, stop: float, low: float, high: float, colour: str, **style: Any) -> None:
        corner, width = (self.x(start), low), self.x(stop) - self.x(start)
        self.figure.add_artist(Rectangle(corner, width, high - low, color=_COLOURS[colour], transform=_POINTS, **style))

    def text(self, x: float, y: float, text: str, anchor: str, size: float = 10.5) -> None:
        """The browser lays text out, so matplotlib need not measure it, which would be a quarter of its time."""
        self.texts += _TEXT.format(x, HEIGHT - y, anchor, size, text)


def _draw_axes(plot: _Plot, chart: Chart) -> None:
    ticks = sorted(set(map(_clamped, chart.y_values)))
    if len(ticks) > 2 or (len(ticks) == 2 and ticks[1] - ticks[0] < (plot.high - plot.low) / 5):
        proposed = MaxNLocator(4).tick_values(plot.low, plot.high)
        ticks = [float(tick) for tick in proposed if plot.bottom <= tick <= plot.high]
    divisor, unit = scaled_unit(chart.metric.unit, *ticks)
    unit = unit if unit != chart.metric.unit else ""  # an unscaled unit is in the heading
    for tick in ticks:
        text = to_text(tick / divisor) if abs(tick / divisor) < 1e6 else f"{tick / divisor:.3g}"
        plot.text(LEFT - 3, plot.y(tick) - 3.5, f"{text} {unit}".strip(), "end")
    rules: list[tuple[float, float, float, float]] = [
        (LEFT, y, WIDTH - RIGHT, y) for y in (BOTTOM, *map(plot.y, ticks))
    ]
    first, last = chart.x_range
    for x, text in chart.x_ticks:
        rules.append((plot.x(x), BOTTOM, plot.x(x), BOTTOM - 3))
        plot.text(
            plot.x(x), BOTTOM - 14, text, "start" if x == first != last else "end" if x == last != first else "middle"
        )
    plot.line(*_separate(rules), "rule", 0.7, zorder=0)


def _draw_history(plot: _Plot, chart: Chart) -> None:
    for start, stop, value, spread in chart.levels:
        plot.box(start, stop, plot.y(value - 2 * spread), plot.y(value + 2 * spread), "line", alpha=0.12, linewidth=0)
    for x in chart.environment_changes:
        plot.upright(x, "warn", 1.2, (4, 2))
    taken = -math.inf
    for x, label in chart.labels:
        text = label.encode(errors="replace").decode()  # a tag may not be valid Unicode
        text = text if len(text) <= 12 else text[:11] + "…"
        half = (len(text) + 1) * 3  # a character is about 6 points wide
        centre = min(plot.x(x), WIDTH - RIGHT - half)
        if centre - half >= taken:
            taken = centre + half
            plot.upright(x, "muted", 0.8, (1, 2.5))
            plot.text(centre, HEIGHT - TOP + 5, text, "middle", size=9.5)


def _draw_dots(plot: _Plot, chart: Chart) -> None:
    if chart.connect:
        joined = [dot for dot in chart.dots if dot.mark not in (Mark.OFF_BRANCH, Mark.SKIPPED)]
        heights = [math.nan if dot.value is None else plot.y(dot.value) for dot in joined]
        plot.line([plot.x(dot.x) for dot in joined], heights, "line", 1.1)
    spreads = ((plot.x(dot.x), *map(plot.y, dot.quartiles)) for dot in chart.dots if dot.quartiles)
    if bars := [(x, low, x, high) for x, low, high in spreads if high - low > 2]:  # a shorter one lies under its dot
        plot.line(*_separate(bars), "line", 1, alpha=0.45)
    for mark, (marker, size, edge, face) in _STYLES.items():
        dots = [dot for dot in chart.dots if dot.mark is mark]
        if dots and not (mark is Mark.VALUE and chart.connect and len(dots) > _MOST_DOTS):
            plot.line(
                [plot.x(dot.x) for dot in dots],
                [plot.y(dot.value) for dot in dots],
                edge,
                0,
                linestyle="",
                marker=marker,
                markersize=size * (0.6 if len(dots) > 30 and mark is not Mark.VALUE else 1 if chart.connect else 1.3),
                markeredgewidth=0 if mark is Mark.VALUE else 1.2,
                markeredgecolor=_COLOURS[edge],
                markerfacecolor=_COLOURS[face],
            )


def _separate(lines: Sequence[tuple[float, float, float, float]]) -> tuple[list[float], list[float]]:
    """Many straight lines as one artist."""
    xs = [x for x0, _, x1, _ in lines for x in (x0, x1, math.nan)]
    return xs, [y for _, y0, _, y1 in lines for y in (y0, y1, math.nan)]


def _target(dot: Dot, x: float, y: float) -> str:
    """An invisible circle with a title and a link. The page's scripts make tips and enlarged plots from these."""
    title = f"<title>{escape(dot.tip)}</title>"
    facts = f'data-at="{escape(dot.revision.label)}"' + ("" if dot.value is None else f' data-value="{dot.value:.9g}"')
    circle = f'<circle class="point {dot.mark.name.lower()}" cx="{x:.1f}" cy="{y:.1f}" r="5" {facts}>{title}</circle>'
    url = _link(dot.revision.url)
    return f'<a href="{escape(url)}" tabindex="-1">{circle}</a>' if url else circle


def _themed(svg: str) -> Markup:
    """Replace the stand-in colours with CSS variables."""
    body = svg[svg.index('<g id="figure_1">') : svg.rindex("</svg>")]
    return Markup(re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", lambda tag: _themed_tag(tag[0]), body)))


@lru_cache(2**12)
def _themed_tag(tag: str) -> str:
    for name, colour in _COLOURS.items():
        tag = tag.replace(colour, f"var(--{name})")
    if tag.startswith("<g id="):  # these would repeat in every plot of a page
        tag = re.sub(r' id="[^"]*"', "", tag)
    return " ".join(re.sub(r"(?<=\d\.\d\d)\d+", "", tag).split())
