"""Draws a chart as inline SVG on Matplotlib's renderer.

It builds no Figure or Axes, which cost some twenty times as much as the drawing. Each mark is one path in
`currentColor`, so the stylesheet colours it for light, dark and print. Text stays text, in the browser's fonts.
"""

import io
import re
from dataclasses import dataclass
from datetime import date
from math import ceil, isfinite
from typing import Any
from unicodedata import east_asian_width

import numpy as np
from markupsafe import Markup
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import IdentityTransform

from evalcore.reports.charts.chart import Axis, Chart, Kind, Mark
from evalcore.reports.text.words import printable
from evalcore.stats.arrays import Floats

_WIDTH, _PLOT_HEIGHT, _ROW_HEIGHT = 360, 150, 22
_LETTER = 6.6  # the width of a Latin letter at the stylesheet's size; a Chinese one takes two
_LABEL_LETTERS = 22
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
_INK = "#010203"  # stands for currentColor, which Matplotlib cannot name
_STROKES: dict[Kind, tuple[float, list[float] | None]] = {
    "line": (1.8, None),
    "dashed": (1.4, [5, 4]),
    "dotted": (1.4, [1.5, 3]),
    "whisker": (1.6, None),
    "dots": (5, None),
    "crosses": (2, None),
}
_CROSS = np.array([[(-4, -4), (4, 4)], [(-4, 4), (4, -4)]])


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    def place(self, values: Floats | float, start: float, end: float) -> Any:
        along = (np.clip(values, self.low, self.high) - self.low) / (self.high - self.low)
        return start + along * (end - start)


class _Canvas:
    """Coordinates are the SVG's own, from the top left."""

    def __init__(self, height: float) -> None:
        self._height, self._output = height, io.StringIO()
        self._renderer: Any = RendererSVG(_WIDTH, height, self._output, metadata=_NO_METADATA)  # type: ignore[no-untyped-call]

    def path(self, shapes: list[Floats], kind: Kind, style: str) -> None:
        if kind == "crosses":
            shapes = [shape + arm for shape in shapes for arm in _CROSS]
        elif kind == "dots":  # a round cap on a very short stroke
            shapes = [shape + np.array([(0, 0), (0.1, 0)]) for shape in shapes]
        vertices = np.concatenate(shapes) * (1, -1) + (0, self._height)
        codes = np.full(len(vertices), Path.LINETO)
        codes[np.cumsum([0, *map(len, shapes[:-1])])] = Path.MOVETO
        path = Path(vertices.round(1), codes)
        path.should_simplify = False
        pen, (width, dashes) = self._renderer.new_gc(), _STROKES.get(kind, (0, None))
        pen.set_foreground(_INK)
        pen.set_linewidth(width)
        pen.set_dashes(0, dashes)
        pen.set_capstyle("round" if kind in ("dots", "line") else "butt")
        self._renderer.writer.start("g", attrib={"class": style})
        self._renderer.draw_path(pen, path, IdentityTransform(), None if width else pen.get_rgb())
        self._renderer.writer.end("g")

    def text(self, x: float, y: float, text: str, anchor: str, style: str = "muted") -> None:
        place = {"x": f"{x:.1f}", "y": f"{y:.1f}", "text-anchor": anchor, "class": style}
        self._renderer.writer.element("text", printable(text), attrib=place)

    def content(self) -> str:
        self._renderer.finalize()
        # The prologue ends with a style rule for `*`, which inline would reach the whole page.
        body = self._output.getvalue().partition("</defs>")[2].rpartition("</svg>")[0]
        return re.sub(r"\s*\n\s*", " ", body).replace(f": {_INK}", ": currentColor").strip()


def draw(chart: Chart) -> Markup:
    """The chart as one line of SVG, with its title and caption as the text alternative."""
    points = [point for mark in chart.marks for shape in mark.shapes for point in shape]
    x, y = _scale(chart.x, [point[0] for point in points]), _scale(chart.y, [point[1] for point in points])
    beside = [label for row, (_, label) in enumerate(y.ticks) if row not in chart.y.headings]
    left, right = 10 + _LETTER * max(map(_letters, beside), default=0), _WIDTH - 14
    top = 4 if chart.y.rows else 16
    if chart.y.title:
        top = 22
    bottom = top + (_ROW_HEIGHT * len(chart.y.rows) or _PLOT_HEIGHT)
    height = bottom + (38 if chart.x.title else 22)
    first, last = (top, bottom) if chart.y.rows else (bottom, top)

    def placed(mark: Mark) -> list[Floats]:
        flat = np.array([point for shape in mark.shapes for point in shape], float)
        pixels = np.column_stack([x.place(flat[:, 0], left, right), y.place(flat[:, 1], first, last)])
        return np.split(pixels, np.cumsum([len(shape) for shape in mark.shapes[:-1]], dtype=int))

    canvas = _Canvas(height)
    across = [(x.place(at, left, right), label) for at, label in x.ticks]
    widest = _LETTER * (1 + max((len(label) for _, label in across), default=0))
    if len(across) > 1:  # keep only as many ticks as have room for their labels
        spacing = abs(across[1][0] - across[0][0])
        across = across[:: ceil(widest / spacing)]
    down = [(y.place(at, first, last), label) for at, label in y.ticks]
    grid = [[(at, top if chart.y.rows else bottom), (at, bottom + 4)] for at, _ in across]
    grid.append([(left, bottom), (right, bottom)])
    if not chart.y.rows:
        grid += [[(left, at), (right, at)] for at, _ in down]
    canvas.path(list(np.array(grid, float)), "line", "grid")
    for at, label in across:
        canvas.text(min(at, _WIDTH - _LETTER * len(label) / 2), bottom + 16, label, "middle")
    for row, (at, label) in enumerate(down):
        if row in chart.y.headings:
            canvas.text(0, at + 5, label, "start", "ink strong")
        else:
            canvas.text(left - 6, at + 4, label, "end", "ink" if chart.y.rows else "muted")
    if chart.x.title:
        canvas.text((left + right) / 2, height - 5, chart.x.title, "middle")
    if chart.y.title:
        canvas.text(0, 11, chart.y.title, "start")
    for mark in chart.marks:
        if mark.shapes:
            canvas.path(placed(mark), mark.kind, f"{mark.tone} {mark.kind}")
    for flag in chart.flags:
        canvas.text(x.place(flag.x, left, right), top - 5, flag.text, "middle", f"{flag.tone} strong")
    opening = Markup('<svg viewBox="0 0 {} {}" role="img" aria-label="{}">')
    description = printable(f"{chart.title}. {chart.says}")
    return opening.format(_WIDTH, height, description) + Markup(f"{canvas.content()}</svg>")


def _scale(axis: Axis, values: list[float]) -> _Scale:
    if axis.rows:
        return _Scale(-0.5, len(axis.rows) - 0.5, tuple(enumerate(map(_fitted, axis.rows))))
    known = [value for value in (*values, *axis.include) if isfinite(value)] or [0]
    low, high = axis.limits or (min(known), max(known))
    if axis.unit == "day":
        return _days(low - 4, high + 4)
    if not axis.limits or low == high:
        margin = (high - low) * 0.06 or abs(high) * 0.1 or (0.04 if axis.unit == "percent" else 1)
        high += margin
        if low != 0:  # an axis that starts at zero stays there
            low -= margin
    locator = MaxNLocator(5, steps=[1, 2, 5, 10], integer=axis.unit == "whole", min_n_ticks=3)
    slack = (high - low) * 1e-9
    ticks = [float(at) for at in locator.tick_values(low, high) if low - slack <= at <= high + slack]
    return _Scale(low, high, tuple(zip(ticks, _labels(ticks, axis.unit == "percent"), strict=True)))


def _labels(ticks: list[float], percent: bool) -> list[str]:
    """All with the same decimals, as few as tell them apart."""
    largest = max(map(abs, ticks), default=0)
    units = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
    if percent:
        scale, suffix = 0.01, "%"
    else:
        scale, suffix = next(((size, letter) for size, letter in units if largest >= 10 * size), (1, ""))
    shown = [tick / scale for tick in ticks]
    decimals = next((n for n in range(9) if all(abs(round(value, n) - value) < 1e-10 for value in shown)), 9)
    return [f"{value:,.{decimals}f}{suffix}".replace("-", "−") if abs(value) > 1e-10 else "0" for value in shown]


def _days(low: float, high: float) -> _Scale:
    """Ticks at the ends of calendar weeks, or on the first of a month once the span is long."""
    if high - low <= 100:
        newest = int(high) - int(high) % 7  # each ISO week ends on an ordinal that is a multiple of 7
        step = 7 * ceil((high - low) / 35)
        days = map(date.fromordinal, range(newest, ceil(low) - 1, -step))
        return _Scale(low, high, tuple((day.toordinal(), f"{day.day} {day:%b}") for day in days))
    start, end = date.fromordinal(ceil(low)), date.fromordinal(int(high))
    every = next((months for months in (1, 2, 3, 4, 6) if high - low <= months * 215), 12 * ceil((high - low) / 2200))
    months = range(start.year * 12 + start.month - (start.day == 1), end.year * 12 + end.month)
    firsts = [date(month // 12, month % 12 + 1, 1) for month in months if month % every == 0]
    return _Scale(low, high, tuple((day.toordinal(), f"{day:%Y}" if day.month == 1 else f"{day:%b}") for day in firsts))


def _letters(text: str) -> float:
    """The width of a text, in ordinary Latin letters."""
    return sum(map(_width_of, text))


def _width_of(character: str) -> float:
    if east_asian_width(character) in ("W", "F"):
        return 2
    if character in "MWmw@%":
        return 1.7
    return 1.25 if character.isupper() else 1


def _fitted(label: str) -> str:
    """Cut in the middle, since labels often differ only at one end."""
    label = printable(label)
    for kept in range(min(len(label), _LABEL_LETTERS), 0, -1):
        cut = label if kept == len(label) else f"{label[: kept // 3]}…{label[kept // 3 - kept :]}"
        if _letters(cut) <= _LABEL_LETTERS:
            return cut
    return label
