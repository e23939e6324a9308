"""Numbers, times and users' text as people read them. Pages and the terminal share these."""

import re
from collections.abc import Sequence
from datetime import datetime
from math import isfinite
from typing import Literal
from zoneinfo import ZoneInfo

from evalcore.reports.text.sentences import say
from evalcore.rules.records.facts import Command, Fact
from evalcore.stats.estimate import Estimate, decimals_needed

Style = Literal["ratio", "fine", "finest", "percent", "points", "whole", "money", "exact"]

ABSENT = "–"
_FORMATS: dict[Style, str] = {
    "ratio": "z,.2f",
    "fine": "z.3f",
    "finest": "z.4f",
    "percent": "z.1%",
    "points": "z.1f",
    "whole": "z,.0f",
    "money": "z,.1f",
    "exact": "z,.6g",
}
# Control characters, those that reverse the direction of text, and what UTF-8 or XML cannot hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """The text on one line, with each character that could steer a terminal or a page spelt out."""
    if isinstance(text, Fact | Command):
        text = say(text)
    return _UNPRINTABLE.sub(_spelt_out, str(text))


def _spelt_out(match: re.Match[str]) -> str:
    character = match[0]
    return " " if character in "\t\n\r" else ascii(character)[1:-1]


def clipped(text: Fact | str, most: int = 48) -> str:
    """The text, cut to `most` characters."""
    text = say(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def number(value: float | None, style: Style = "ratio") -> str:
    """The value in a style, or a dash if there is none."""
    if value is None or not isfinite(value):
        return ABSENT
    return format(value * 100 if style == "points" else value, _FORMATS[style]).replace("-", "−")


def rounded(value: float) -> str:
    """A column's value, to four significant digits."""
    return number(float(f"{value:.4g}"), "whole" if 1e4 <= abs(value) < 1e12 else "exact")


def interval(estimate: Estimate, style: Style = "ratio") -> str:
    """The interval, or else why there is none."""
    if estimate.low is None or estimate.high is None:
        return estimate.reason or ABSENT
    return f"{number(estimate.low, style)} to {number(estimate.high, style)}"


def estimated(estimate: Estimate, style: Style = "ratio") -> str:
    """The value with its interval in brackets, or else why it is undefined."""
    if estimate.value is None:
        return f"undefined: {estimate.reason}" if estimate.reason else "undefined"
    value = number(estimate.value, style)
    if estimate.low is None:
        return value
    return f"{value} ({interval(estimate, style)})"


def signed(*values: float) -> list[str]:
    """Differences with their signs, and with the decimals that the largest of them needs."""
    decimals = decimals_needed(*values)
    return [f"{value:+,.{decimals}f}" if value else "0" for value in values]


def difference(delta: Estimate) -> str:
    """A signed difference with its interval in brackets."""
    if delta.value is None or delta.low is None or delta.high is None:
        return estimated(delta, "finest")
    value, low, high = signed(delta.value, delta.low, delta.high)
    return f"{value} ({low} to {high})".replace("-", "−")


def counts(estimate: Estimate) -> str:
    """The raw rows behind a share."""
    if estimate.numerator is None or estimate.denominator is None:
        return ABSENT
    return f"{estimate.numerator:,} of {estimate.denominator:,}"


def listed(names: Sequence[object], most: int = 4) -> str:
    """`a, b and c`, or the first few and how many more."""
    shown = [str(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def moment(instant: datetime, zone: ZoneInfo) -> str:
    """The local weekday, date and time."""
    return f"{instant.astimezone(zone):%a %Y-%m-%d %H:%M}"
