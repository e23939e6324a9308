"""Draws a chart as inline SVG.

Each mark is one path in `currentColor`, so the stylesheet colours it for light, dark and print. Text stays text, in the
browser's fonts.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from math import ceil, floor, isclose, isfinite, log10
from unicodedata import east_asian_width
from xml.etree.ElementTree import Element, SubElement, tostring

from markupsafe import Markup

from evalcore.reports.charts.chart import Axis, Chart, Kind, Point
from evalcore.reports.text.words import printable

_WIDTH, _PLOT_HEIGHT, _ROW_HEIGHT = 360, 150, 22
_LETTER = 6.6  # the width of a Latin letter at the stylesheet's size; a Chinese one takes two
_LABEL_LETTERS = 22
_FLAG_LETTERS = 11
_MOST_STEPS, _FEWEST_TICKS = 5, 3  # along an axis of numbers
_STROKE = "fill: none; stroke: currentColor; stroke-width: "
_PAINT: dict[Kind, str] = {
    "line": _STROKE + "1.8; stroke-linecap: round",
    "dashed": _STROKE + "1.4; stroke-dasharray: 5,4",
    "dotted": _STROKE + "1.4; stroke-dasharray: 1.5,3",
    "whisker": _STROKE + "1.6",
    "dots": _STROKE + "5; stroke-linecap: round",
    "crosses": _STROKE + "2",
    "solid": "fill: currentColor",
    "wash": "fill: currentColor",
}
# The strokes that stand for one point, as offsets from it. A dot is the round cap of a very short stroke.
_SYMBOLS: dict[Kind, list[list[Point]]] = {
    "dots": [[(0, 0), (0.1, 0)]],
    "crosses": [[(-4, -4), (4, 4)], [(-4, 4), (4, -4)]],
}


@dataclass(frozen=True)
class _Scale:
    low: float
    high: float
    ticks: tuple[tuple[float, str], ...]

    def place(self, value: float, start: float, end: float) -> float:
        along = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return start + along * (end - start)


class _Canvas:
    """Coordinates are the SVG's own, from the top left."""

    def __init__(self, height: float, description: str) -> None:
        attributes = {"viewBox": f"0 0 {_WIDTH} {height}", "role": "img", "aria-label": printable(description)}
        self._svg = Element("svg", attributes)

    def path(self, shapes: Iterable[Sequence[Point]], kind: Kind, style: str) -> None:
        if kind in _SYMBOLS:
            shapes = [[(x + dx, y + dy) for dx, dy in stroke] for [(x, y)] in shapes for stroke in _SYMBOLS[kind]]
        outlines = ["M " + " L ".join(f"{round(x, 1):g} {round(y, 1):g}" for x, y in shape) for shape in shapes]
        group = SubElement(self._svg, "g", {"class": style})
        SubElement(group, "path", d=" ".join(outlines), style=_PAINT[kind])

    def text(self, x: float, y: float, text: str, anchor: str, style: str = "muted") -> None:
        place = {"x": f"{x:.1f}", "y": f"{y:.1f}", "text-anchor": anchor, "class": style}
        SubElement(self._svg, "text", place).text = printable(text)

    def markup(self) -> Markup:
        return Markup(tostring(self._svg, encoding="unicode"))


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

    def placed(shape: Sequence[Point]) -> list[Point]:
        return [(x.place(along, left, right), y.place(up, first, last)) for along, up in shape]

    canvas = _Canvas(height, f"{chart.title}. {chart.says}")
    across = [(x.place(at, left, right), label) for at, label in x.ticks]
    widest = _LETTER * (1 + max((len(label) for _, label in across), default=0))
    if len(across) > 1:  # keep only as many ticks as have room for their labels
        spacing = abs(across[1][0] - across[0][0])
        across = across[:: ceil(widest / spacing)]
    down = [(y.place(at, first, last), label) for at, label in y.ticks]
    grid: list[list[Point]] = [[(at, top if chart.y.rows else bottom), (at, bottom + 4)] for at, _ in across]
    grid.append([(left, bottom), (right, bottom)])
    if not chart.y.rows:
        grid += [[(left, at), (right, at)] for at, _ in down]
    canvas.path(grid, "line", "grid")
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
            canvas.path(map(placed, mark.shapes), mark.kind, f"{mark.tone} {mark.kind}")
    for flag in chart.flags:
        canvas.text(
            x.place(flag.x, left, right), top - 5, _fitted(flag.text, _FLAG_LETTERS), "middle", f"{flag.tone} strong"
        )
    return canvas.markup()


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
    ticks = _round_numbers(low, high, whole=axis.unit == "whole")
    return _Scale(low, high, tuple(zip(ticks, _labels(ticks, axis.unit == "percent"), strict=True)))


def _round_numbers(low: float, high: float, *, whole: bool) -> list[float]:
    """The ticks from `low` to `high`, in steps of 1, 2 or 5 times a power of ten."""
    finest = (high - low) / _MOST_STEPS
    power = 10.0 ** floor(log10(finest))
    steps = [power * factor for factor in (0.5, 1, 2, 5, 10)]
    if whole and floor(high) - ceil(low) + 1 >= _FEWEST_TICKS:
        steps = [max(step, 1) for step in steps]
    chosen = next(index for index, step in enumerate(steps) if step >= finest)
    for step in reversed(steps[: chosen + 1]):  # a finer one, while too few ticks fall inside
        multiples = range(ceil(low / step - 1e-9), floor(high / step + 1e-9) + 1)
        if len(multiples) >= _FEWEST_TICKS:
            break
    return [multiple * step for multiple in multiples]


def _labels(ticks: list[float], percent: bool) -> list[str]:
    """All with the same decimals, as few as tell them apart."""
    largest = max(map(abs, ticks), default=0)
    units = ((1e9, "B"), (1e6, "M"), (1e3, "k"))
    if percent:
        scale, suffix = 0.01, "%"
    else:
        scale, suffix = next(((size, letter) for size, letter in units if largest >= 10 * size), (1, ""))
    shown = [tick / scale for tick in ticks]
    decimals = next((n for n in range(9) if all(_is_round(value, n) for value in shown)), 9)
    return [f"{value:,.{decimals}f}{suffix}".replace("-", "−") if abs(value) > 1e-10 else "0" for value in shown]


def _is_round(value: float, decimals: int) -> bool:
    return isclose(round(value, decimals), value, rel_tol=1e-14, abs_tol=1e-10)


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


def _fitted(label: str, letters: int = _LABEL_LETTERS) -> str:
    """Cut in the middle, since labels often differ only at one end."""
    label = printable(label)
    for kept in range(min(len(label), letters), 0, -1):
        cut = label if kept == len(label) else f"{label[: kept // 3]}…{label[kept // 3 - kept :]}"
        if _letters(cut) <= letters:
            return cut
    return label
