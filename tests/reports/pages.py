"""Renders a team's pages, and reads them without a browser."""

import re
from html.parser import HTMLParser

from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.publish.report import render_pages

FIRST = "batch-2026-01-04.html"
MARKUP = "</script><b>x"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.ids, self._words, self._hidden = [], [], [], False
        self.feed(path.read_text("utf-8"))
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self._hidden = tag in ("style", "script")
        self.links += [attributes["href"]] if tag == "a" else []
        self.ids += [attributes["id"]] if "id" in attributes else []
        self.handle_endtag(tag)

    def handle_endtag(self, tag):
        self._words += [] if tag in ("a", "b", "time", "code", "span") else [" "]

    def handle_data(self, data):
        self._words += [] if self._hidden else [data]


def folder_of(team):
    return team.folder / "state" / "reports"


def text_of(team, name):
    return Page(folder_of(team) / name).text


def own_pages(folder):
    return [path for path in sorted(folder.glob("*.html")) if not path.name.startswith("evidently-")]


def assert_sound(folder):
    """Every page is small, leads to the index, has no dead link and shows no programmer's word."""
    pages = {path.name: Page(path) for path in own_pages(folder)}
    for name, page in pages.items():
        assert (folder / name).stat().st_size < 300_000, name
        assert "index.html" in page.links, name
        assert not re.findall(r"\b(?:nan|NaN|None(?! has)|inf|null)\b", page.text), name
        for link in page.links:
            target, _, anchor = link.partition("#")
            target = target or name
            assert (folder / target).is_file(), (name, link)
            assert not anchor or anchor in pages[target].ids, (name, link)


def written(team):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder_of(team).glob("*.html")}


def render(team, day=0, hour=12, work=render_pages):
    """Returns the names of the pages that were written."""
    before = written(team)
    with team.programme as programme:
        work(programme, team.at(day, hour))
    assert_sound(folder_of(team))
    return {name for name, stamp in written(team).items() if before.get(name) != stamp}


def with_history(team, weeks=6):
    first, last = team.deliver_past(weeks)
    backfill(team.programme, team.at(hour=5), first, last)


def failing_model():
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(solver="unheard_of")
