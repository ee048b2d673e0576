"""Draws one plot with matplotlib, as inline SVG that follows the page's colours and links each point."""

import io
import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from trainbisect.base.formatting import scaled_unit
from trainbisect.base.text import web_address
from trainbisect.report.site.text import slug
from trainbisect.report.values import to_text
from trainbisect.values.metric import Failure, Metric, Value
from trainbisect.values.series import LARGEST

# In points. At this size a plot fits a phone, and three fit a desktop, with its text near the page's size.
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 360, 200, 48, 8, 18, 22
# matplotlib knows no CSS variables, so it draws in these stand-ins, which are then replaced.
_COLOURS = {
    name: f"#00000{n}" for n, name in enumerate(("line", "muted", "rule", "bad", "good", "warn", "card", "ink"), 1)
}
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
    url: str | None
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
    settings: dict[Any, Any] = {
        "svg.fonttype": "none",
        "svg.hashsalt": slug(chart.name),
        "font.size": 10.5,
        "text.parse_math": False,
    }
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()  # the user's matplotlibrc may ask for TeX or a dark style
        matplotlib.rcParams.update(settings)
        warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
        figure = Figure(figsize=(WIDTH / 72, HEIGHT / 72), dpi=72)
        box = (LEFT / WIDTH, BOTTOM / HEIGHT, 1 - (LEFT + RIGHT) / WIDTH, 1 - (TOP + BOTTOM) / HEIGHT)
        axes = figure.add_axes(box)
        lane = _draw_axes(axes, chart)
        _draw_history(axes, chart)
        _draw_dots(axes, chart, lane)
        svg = io.StringIO()
        figure.savefig(svg, format="svg", transparent=True)
    places = axes.transData.transform([(dot.x, lane if dot.value is None else dot.value) for dot in chart.dots])
    targets = Markup().join(_target(dot, x, HEIGHT - y) for dot, (x, y) in zip(chart.dots, places, strict=True))
    frame = Markup('<svg class="chart" viewBox="0 0 {} {}" role="group" aria-label="{}">{}{}</svg>')
    return frame.format(WIDTH, HEIGHT, chart.description, _themed(svg.getvalue()), targets)


def _clamped(value: float) -> float:
    return max(-LARGEST, min(LARGEST, value))


def _draw_axes(axes: Axes, chart: Chart) -> float:
    low, high = value_range(chart.y_values, chart.metric)
    bottom, top = low - 0.08 * (high - low), high + 0.2 * (high - low)
    first, last = chart.x_range
    margin = 0.025 * (last - first) or 1
    axes.set(xlim=(first - margin, last + margin), ylim=(bottom, top))
    ticks = sorted(set(map(_clamped, chart.y_values)))
    if len(ticks) > 2 or (len(ticks) == 2 and ticks[1] - ticks[0] < (high - low) / 5):
        ticks = [float(tick) for tick in MaxNLocator(4).tick_values(low, high) if bottom <= tick <= high]
    divisor, unit = scaled_unit(chart.metric.unit, *ticks)
    unit = unit if unit != chart.metric.unit else ""  # an unscaled unit is in the heading
    texts = [to_text(tick / divisor) if abs(tick / divisor) < 1e6 else f"{tick / divisor:.3g}" for tick in ticks]
    axes.set_yticks(ticks, [f"{text} {unit}".strip() for text in texts])
    axes.set_xticks([x for x, _ in chart.x_ticks], [text for _, text in chart.x_ticks])
    for label, (x, _) in zip(axes.get_xticklabels(), chart.x_ticks, strict=True):
        label.set_horizontalalignment("left" if x == first != last else "right" if x == last != first else "center")
    axes.tick_params(color=_COLOURS["rule"], labelcolor=_COLOURS["muted"], length=3, pad=3)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", color=_COLOURS["rule"], linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(_COLOURS["rule"])
    return bottom + _LANE * (top - bottom)


def _draw_history(axes: Axes, chart: Chart) -> None:
    for start, stop, value, spread in chart.levels:
        band = (_clamped(value) - 2 * spread, _clamped(value) + 2 * spread)
        axes.fill_between([start, stop], *band, color=_COLOURS["line"], alpha=0.12, linewidth=0)
    for start, stop, kind in chart.steps:
        colour = _COLOURS[{"regression": "bad", "improvement": "good"}.get(kind, "muted")]
        axes.axvspan(start, stop, color=colour, alpha=0.2, linewidth=1.5)
    for x in chart.environment_changes:
        axes.axvline(x, color=_COLOURS["warn"], linewidth=1.2, linestyle=(0, (4, 2)))
    left, right = axes.get_xlim()
    taken = -math.inf
    for x, label in chart.labels:
        text = label.encode(errors="replace").decode()  # matplotlib refuses a tag that is not valid Unicode
        text = text if len(text) <= 12 else text[:11] + "…"
        half = (len(text) + 1) * 3 * (right - left) / (WIDTH - LEFT - RIGHT)  # a character is about 6 points wide
        centre = min(x, right - half)
        if centre - half >= taken:
            taken = centre + half
            axes.axvline(x, color=_COLOURS["muted"], linewidth=0.8, linestyle=(0, (1, 2.5)))
            place = axes.get_xaxis_transform()
            axes.text(centre, 1.03, text, transform=place, ha="center", size=9.5, color=_COLOURS["muted"])


def _draw_dots(axes: Axes, chart: Chart, lane: float) -> None:
    if chart.connect:
        joined = [dot for dot in chart.dots if dot.mark not in (Mark.OFF_BRANCH, Mark.SKIPPED)]
        heights = [math.nan if dot.value is None else dot.value for dot in joined]
        axes.plot([dot.x for dot in joined], heights, color=_COLOURS["line"], linewidth=1.1)
    if bars := [(dot.x, *map(_clamped, dot.quartiles)) for dot in chart.dots if dot.quartiles]:
        xs = [x for x, _, _ in bars for x in (x, x, math.nan)]
        ys = [y for _, low, high in bars for y in (low, high, math.nan)]
        axes.plot(xs, ys, color=_COLOURS["line"], linewidth=1, alpha=0.45)
    for mark, (marker, size, edge, face) in _STYLES.items():
        if dots := [dot for dot in chart.dots if dot.mark is mark]:
            axes.plot(
                [dot.x for dot in dots],
                [lane if dot.value is None else dot.value for dot in dots],
                linestyle="",
                marker=marker,
                markersize=size * (0.4 if len(dots) > 80 else 1 if chart.connect else 1.3),
                markeredgewidth=0 if mark is Mark.VALUE else 1.2,
                markeredgecolor=_COLOURS[edge],
                markerfacecolor=_COLOURS[face],
            )


def _target(dot: Dot, x: float, y: float) -> Markup:
    """An invisible circle whose title shows on hover. The downloads have the same values, for keyboard users."""
    circle = Markup('<circle class="point {}" cx="{:.1f}" cy="{:.1f}" r="5"><title>{}</title></circle>')
    target = circle.format(dot.mark.name.lower(), x, y, dot.tip)
    url = web_address(dot.url)
    return Markup('<a href="{}" tabindex="-1">{}</a>').format(url, target) if url else target


def _themed(svg: str) -> Markup:
    """Replace the stand-in colours with CSS variables. Only tags are rewritten, never the text between them."""
    names = {colour: f"var(--{name})" for name, colour in _COLOURS.items()}

    def rewrite(tag: re.Match[str]) -> str:
        text = re.sub(r"#00000\d\b", lambda colour: names.get(colour[0], colour[0]), tag[0])
        text = re.sub(r'^<g id="[^"]*"', "<g", text)  # these would repeat in every plot of a page
        text = re.sub(r"font: ([\d.]+px)[^;\"]*", r"font-size: \1", text)
        text = re.sub(r"font-family:[^;\"]*;?", "", text)
        return re.sub(r"\s+", " ", re.sub(r"(\d\.\d\d)\d+", r"\1", text))

    body = svg[svg.index('<g id="figure_1">') : svg.rindex("</svg>")]
    return Markup(re.sub(r">\s+<", "><", re.sub(r"<[^>]*>", rewrite, body)))
