"""Turns a view into a page: the templates and their filters."""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from zoneinfo import ZoneInfo

from jinja2 import Environment
from markupsafe import Markup, escape
from pydantic_core import to_json

from evalcore.digest import digest
from evalcore.reports.charts import drawing
from evalcore.reports.charts.chart import Chart
from evalcore.reports.pages import names
from evalcore.reports.pages.drift import batches_named, moved_columns
from evalcore.reports.pages.runbook import guide_html
from evalcore.reports.templating import CompiledTemplates, environment
from evalcore.reports.text import summary, thresholds, verdicts, words
from evalcore.reports.text.sentences import counted, say
from evalcore.rules.incidents.states import FINDING_STATES, alert_state
from evalcore.rules.records.facts import Command, Fact
from evalcore.rules.records.journal import Override
from evalcore.rules.triggers.catalogue import BY_CODE

_CLOCK = re.compile(r'<span class="clock">[\d:]+</span>')


@dataclass(frozen=True)
class Visit:
    """Who is looking at a page of the console."""

    programme: str
    name: str  # of their token
    role: str
    form_key: str  # sent back with each form, as proof that it came from this console; empty without a session
    several: bool  # the console has other programmes, and so an overview


@dataclass(frozen=True)
class Frame:
    """What every page shows, whatever its subject."""

    zone: ZoneInfo
    overrides: tuple[Override, ...]
    visit: Visit | None = None  # None on a stored page


class Drawings:
    """The SVG of one page's charts, by digest. A chart that is among the `earlier` ones is not drawn again."""

    def __init__(self, earlier: Mapping[str, str]) -> None:
        self._earlier = earlier
        self.used: dict[str, str] = {}

    def svg(self, chart: Chart) -> Markup:
        """The chart as inline SVG."""
        key = fingerprint(chart)
        if key in self._earlier:
            self.used[key] = self._earlier[key]
        else:
            self.used[key] = drawing.draw(chart)
        return Markup(self.used[key])


def render(template: str, view: object, frame: Frame, *, now: datetime, drawings: Drawings | None = None) -> str:
    """The HTML of a view. `now` is used only to say when the page was made."""
    drawings = drawings or Drawings({})
    moment = partial(words.moment, zone=frame.zone)
    return _templates().get_template(template).render(view=view, frame=frame, now=now, svg=drawings.svg, moment=moment)


def fingerprint(*values: object) -> str:
    """A digest of whole views, charts or records, and of the code that shows them, so that an upgrade changes it."""
    return digest(_design(), to_json(values, bytes_mode="base64", fallback=repr))


def same_content(one: str, other: str) -> bool:
    """Whether two pages differ at most in the time of day at which they were made."""
    return _CLOCK.sub("", one) == _CLOCK.sub("", other)


def stylesheet_hash() -> str:
    """The source by which a content security policy admits the pages' own stylesheet, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(_stylesheet().encode()).digest()).decode()}'"


@cache
def _stylesheet() -> str:
    return files("evalcore.templates").joinpath("style.css").read_text("utf-8")


@cache
def _design() -> str:
    """A digest of the templates and of the code behind them."""
    sources: list[Path] = []
    for package in ("templates", "reports", "rules", "jobs.publish"):
        folder = Path(str(files(f"evalcore.{package}")))
        sources += [path for path in folder.rglob("*") if path.suffix in (".html", ".css", ".py")]
    return digest(*[path.read_bytes() for path in sorted(sources)])


@cache
def _templates() -> Environment:
    templates = environment(autoescape=True, finalize=_text, lstrip_blocks=True, auto_reload=False)
    templates.bytecode_cache = CompiledTemplates(_design())
    filters = (
        words.number,
        words.interval,
        words.estimated,
        words.difference,
        words.counts,
        counted,
        words.clipped,
        words.listed,
        say,
        prose,
        guide,
        unbroken,
        made,
        alert_state,
        batches_named,
        moved_columns,
    )
    templates.filters |= {function.__name__: function for function in filters}
    stylesheet = Markup(_stylesheet())
    templates.globals |= {"thresholds": thresholds, "summary": summary, "finding_states": FINDING_STATES}
    templates.globals |= {"names": names, "verdicts": verdicts, "triggers": BY_CODE, "stylesheet": stylesheet}
    return templates


def _text(value: object) -> object:
    return value if isinstance(value, Markup) else words.printable(value)


def prose(text: Fact | str) -> Markup:
    """A sentence whose `commands` are set as code, and whose dates stay on one line."""
    coded = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(words.printable(text))))
    return Markup(re.sub(r"\b\d{4}-\d\d-\d\d\b", r"<time>\g<0></time>", _whole_options(coded)))


def unbroken(command: Command) -> Markup:
    """A command that wraps between its options, and not after their dashes."""
    return Markup(_whole_options(str(escape(words.printable(command)))))


def guide(markdown: str) -> Markup:
    """A declaration's guide, whose commands wrap between their options."""
    return Markup(_whole_options(guide_html(markdown)))


def _whole_options(html: str) -> str:
    """Marks each `--option`, which the stylesheet keeps on one line."""
    return re.sub(r"(?<= )--[a-z][a-z-]{0,24}", r"<span>\g<0></span>", html)


def made(instant: datetime, zone: ZoneInfo) -> Markup:
    """When a page was made, with the time of day marked for `same_content`."""
    day, _, clock = words.moment(instant, zone).rpartition(" ")
    return Markup('{} <span class="clock">{}</span>').format(day, clock)
