"""A chart as a value: marks in data coordinates. Equal charts draw the same, so a drawn one can be reused."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

from evalcore.stats.estimate import Estimate

Point = tuple[float, float]  # an infinite coordinate is the edge of the plot
Kind = Literal["line", "dashed", "dotted", "whisker", "dots", "crosses", "solid", "wash"]
Tone = Literal["main", "second", "third", "fourth", "ink", "muted", "bad", "good", "warn"]

MOST_DOTS = 110  # on a phone, more than these run together


@dataclass(frozen=True)
class Mark:
    """Shapes that are drawn alike, and have one entry in the legend."""

    kind: Kind
    shapes: tuple[tuple[Point, ...], ...]
    tone: Tone = "main"
    label: str = ""  # for the legend


@dataclass(frozen=True)
class Flag:
    """A name above the plot."""

    x: float
    text: str
    tone: Tone


@dataclass(frozen=True)
class Axis:
    """Without `limits`, it spans the marks and `include`. Days are ordinals."""

    title: str = ""
    unit: Literal["number", "whole", "percent", "day"] = "number"
    limits: tuple[float, float] | None = None
    include: tuple[float, ...] = ()
    rows: tuple[str, ...] = ()  # named rows at 0, 1, 2 ..., from the top
    headings: tuple[int, ...] = ()  # the rows that only name those below them


@dataclass(frozen=True)
class Chart:
    """One figure. Later marks are drawn over earlier ones."""

    title: str
    says: str  # what it shows, in words: the caption and the text alternative
    x: Axis
    y: Axis
    marks: tuple[Mark, ...]
    flags: tuple[Flag, ...] = ()

    @property
    def legend(self) -> list[Mark]:
        """The marks that have a label and something to show."""
        return [mark for mark in self.marks if mark.label and mark.shapes]


def line(
    points: Iterable[tuple[float, float | None]], tone: Tone = "main", label: str = "", kind: Kind = "line"
) -> Mark:
    """A line through the points, which breaks where a value is unknown."""
    runs: list[list[Point]] = [[]]
    for x, y in points:
        if y is None:
            runs.append([])
        else:
            runs[-1].append((x, y))
    return Mark(kind, tuple(tuple(run) for run in runs if run), tone, label)


def steps(points: Sequence[Point], tone: Tone = "main", label: str = "", kind: Kind = "line") -> Mark:
    """Each value holds until the next point."""
    ends = [x for x, _ in points[1:]] + [x for x, _ in points[-1:]]
    corners = (corner for (x, y), end in zip(points, ends, strict=True) for corner in ((x, y), (end, y)))
    return line(corners, tone, label, kind)


def dots(
    points: Iterable[tuple[float | None, float | None]], tone: Tone = "main", label: str = "", kind: Kind = "dots"
) -> Mark:
    """A dot at each point that is known."""
    return Mark(kind, tuple(((x, y),) for x, y in points if x is not None and y is not None), tone, label)


def level(y: float | None, tone: Tone = "bad", label: str = "", kind: Kind = "dashed") -> Mark:
    """A line across the whole plot, or nothing if `y` is unknown."""
    return Mark(kind, () if y is None else (((-inf, y), (inf, y)),), tone, label)


def uprights(xs: Iterable[float], tone: Tone, label: str = "", kind: Kind = "dotted") -> Mark:
    """A line from the bottom of the plot to its top, at each place."""
    return Mark(kind, tuple(((x, -inf), (x, inf)) for x in xs), tone, label)


def boxes(
    corners: Iterable[tuple[float, float, float, float]], tone: Tone = "main", label: str = "", kind: Kind = "wash"
) -> Mark:
    """Rectangles, each given by its left, bottom, right and top."""
    shapes = [((left, bottom), (right, bottom), (right, top), (left, top)) for left, bottom, right, top in corners]
    return Mark(kind, tuple(shapes), tone, label)


def whiskers(
    estimates: Iterable[tuple[float, Estimate]], tone: Tone = "main", label: str = "", *, across: bool = False
) -> Mark:
    """Each estimate's interval at its place: upright, or `across` a row."""
    shapes = []
    for at, estimate in estimates:
        low, high = estimate.low, estimate.high
        if low is not None and high is not None:
            shapes.append(((low, at), (high, at)) if across else ((at, low), (at, high)))
    return Mark("whisker", tuple(shapes), tone, label)


def series(estimates: Sequence[tuple[float, Estimate]], label: str, tone: Tone = "main") -> tuple[Mark, ...]:
    """Estimates in order, each with its interval. Very many become a line in a band."""
    values = [(x, estimate.value) for x, estimate in estimates]
    if len(estimates) > MOST_DOTS:
        lows = line([(x, estimate.low) for x, estimate in estimates]).shapes
        highs = line([(x, estimate.high) for x, estimate in estimates]).shapes
        band = tuple((*low, *reversed(high)) for low, high in zip(lows, highs, strict=True))
        return Mark("wash", band, tone, "95% interval"), line(values, tone, label)
    return whiskers(estimates, tone, "95% interval"), line(values, tone, label), dots(values, tone)
