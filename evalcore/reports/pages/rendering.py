"""Turns a view into a page: the templates, their filters, and the reuse of charts already drawn."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from zoneinfo import ZoneInfo

from jinja2 import Environment
from markupsafe import Markup, escape

from evalcore.digest import digest
from evalcore.reports.charts.chart import Chart
from evalcore.reports.pages import names
from evalcore.reports.templating import environment
from evalcore.reports.text import verdicts, words
from evalcore.reports.text.sentences import say
from evalcore.rules.records.facts import Command, Fact
from evalcore.rules.records.journal import Override
from evalcore.rules.triggers.catalogue import BY_CODE

_DRAWN = re.compile(r'<svg data-chart="(\w+)".*?</svg>')
_CLOCK = re.compile(r'<span class="clock">[\d:]+</span>')


@dataclass(frozen=True)
class Frame:
    """What every page shows, whatever its subject."""

    zone: ZoneInfo
    overrides: tuple[Override, ...]


def render(template: str, view: object, frame: Frame, earlier: str = "") -> str:
    """Charts that `earlier`, the page's last version, holds are not drawn again."""
    drawn = {found[1]: Markup(found[0]) for found in _DRAWN.finditer(earlier)}

    def svg(chart: Chart) -> Markup:
        key = digest(design(), repr(chart))[:16]
        if key in drawn:
            return drawn[key]
        from evalcore.reports.charts.drawing import draw  # Matplotlib takes longer to import than the rest takes to run

        return draw(chart, key)

    moment = partial(words.moment, zone=frame.zone)
    return _templates().get_template(template).render(view=view, frame=frame, svg=svg, moment=moment)


def same_content(one: str, other: str) -> bool:
    """Whether two pages differ at most in the time of day at which they were made."""
    return _CLOCK.sub("", one) == _CLOCK.sub("", other)


@cache
def design() -> str:
    """Names the templates and the code behind them, so that an upgrade renews the pages."""
    folders = [Path(str(files(f"evalcore.{package}"))) for package in ("templates", "reports", "rules")]
    sources = sorted(
        path for folder in folders for path in folder.rglob("*") if path.suffix in (".html", ".css", ".py")
    )
    return digest(*map(Path.read_bytes, sources))


@cache
def _templates() -> Environment:
    templates = environment(autoescape=True, finalize=_text, lstrip_blocks=True, auto_reload=False)
    shared = (
        words.number,
        words.interval,
        words.estimated,
        words.difference,
        words.counts,
        words.counted,
        words.clipped,
        words.listed,
    )
    templates.filters |= {each.__name__: each for each in (*shared, say, prose, unbroken, made)}
    stylesheet = Markup(files("evalcore.templates").joinpath("style.css").read_text("utf-8"))
    templates.globals |= {"names": names, "verdicts": verdicts, "triggers": BY_CODE, "stylesheet": stylesheet}
    return templates


def _text(value: object) -> object:
    return value if isinstance(value, Markup) else words.printable(value)


def prose(text: Fact | str) -> Markup:
    """A sentence whose `commands` are set as code, and whose dates stay on one line."""
    coded = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(words.printable(text))))
    return Markup(re.sub(r"\b\d{4}-\d\d-\d\d\b", r"<time>\g<0></time>", coded))


def unbroken(command: Command) -> Markup:
    """A command that wraps between its options, and not after their dashes."""
    return Markup(re.sub(r"--\w+", r"<span>\g<0></span>", str(escape(words.printable(command)))))


def made(instant: datetime, zone: ZoneInfo) -> Markup:
    day, _, clock = words.moment(instant, zone).rpartition(" ")
    return Markup('{} <span class="clock">{}</span>').format(day, clock)
