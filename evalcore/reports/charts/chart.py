"""A chart as a value: marks in data coordinates. Equal charts draw the same, so a drawn one can be reused."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import inf
from typing import Literal

from evalcore.stats.estimate import Estimate

Point = tuple[float, float]  # an infinite coordinate is the edge of the plot
Kind = Literal["line", "dashed", "dotted", "whisker", "dots", "crosses", "solid", "wash"]
Tone = Literal["main", "second", "third", "fourth", "ink", "muted", "bad", "good", "warn"]


@dataclass(frozen=True)
class Mark:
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
    title: str
    says: str  # what it shows, in words: the caption and the text alternative
    x: Axis
    y: Axis
    marks: tuple[Mark, ...]
    flags: tuple[Flag, ...] = ()

    @property
    def legend(self) -> list[Mark]:
        return [mark for mark in self.marks if mark.label and mark.shapes]


def line(
    points: Iterable[tuple[float, float | None]], tone: Tone = "main", label: str = "", kind: Kind = "line"
) -> Mark:
    """It breaks where a value is unknown."""
    runs = (
        tuple((x, y) for x, y in run if y is not None) for _, run in groupby(points, lambda point: point[1] is None)
    )
    return Mark(kind, tuple(filter(None, runs)), tone, label)


def steps(points: Sequence[Point], tone: Tone = "main", label: str = "", kind: Kind = "line") -> Mark:
    """Each value holds until the next point."""
    ends = [x for x, _ in points[1:]] + [x for x, _ in points[-1:]]
    corners = (corner for (x, y), end in zip(points, ends, strict=True) for corner in ((x, y), (end, y)))
    return line(corners, tone, label, kind)


def dots(
    points: Iterable[tuple[float | None, float | None]], tone: Tone = "main", label: str = "", kind: Kind = "dots"
) -> Mark:
    return Mark(kind, tuple(((x, y),) for x, y in points if x is not None and y is not None), tone, label)


def level(y: float | None, tone: Tone = "bad", label: str = "", kind: Kind = "dashed") -> Mark:
    return Mark(kind, () if y is None else (((-inf, y), (inf, y)),), tone, label)


def uprights(xs: Iterable[float], tone: Tone, label: str = "", kind: Kind = "dotted") -> Mark:
    return Mark(kind, tuple(((x, -inf), (x, inf)) for x in xs), tone, label)


def boxes(
    corners: Iterable[tuple[float, float, float, float]], tone: Tone = "main", label: str = "", kind: Kind = "wash"
) -> Mark:
    """Each from its left, bottom, right and top."""
    return Mark(kind, tuple(((a, b), (c, b), (c, d), (a, d)) for a, b, c, d in corners), tone, label)


def whiskers(
    estimates: Iterable[tuple[float, Estimate]], tone: Tone = "main", label: str = "", *, across: bool = False
) -> Mark:
    """Each estimate's interval at its place: upright, or `across` a row."""
    ends = [(at, each.low, each.high) for at, each in estimates if each.low is not None and each.high is not None]
    shapes = (((low, at), (high, at)) if across else ((at, low), (at, high)) for at, low, high in ends)
    return Mark("whisker", tuple(shapes), tone, label)


def series(estimates: Sequence[tuple[float, Estimate]], label: str, tone: Tone = "main") -> tuple[Mark, ...]:
    """Estimates in order, each with its interval."""
    values = [(x, each.value) for x, each in estimates]
    return whiskers(estimates, tone, "95% interval"), line(values, tone, label), dots(values, tone)
