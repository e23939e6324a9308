"""Somebody on call, who reads a desk's terminal, messages and pages, and pastes the commands that they offer."""

import html
import json
import re
import shlex
from datetime import datetime

from evalcore.flows.cli import app, common
from markupsafe import Markup
from typer.testing import CliRunner

from evalcore.jobs.publish.report_pages import Site
from evalcore.jobs.publish.status import status
from evalcore.reports.pages import names
from evalcore.reports.pages.rendering import Drawings, Frame, render
from evalcore.reports.text.sentences import finding_kinds, say
from evalcore.rules.triggers.catalogue import TRIGGERS
from tests.support.outbox import worded_outbox

FILLED_IN = {"NAME": "ana", "...": "In my own words", "FILE": "sent.csv"}
CODES = [code for code in (declared.code for declared in (*TRIGGERS, *finding_kinds())) if "_" in code]
INTERNAL_NAME = re.compile(rf"(?<![\w.])({'|'.join(CODES)})\b")


def plain(words):
    """Words as they read on any surface."""
    return " ".join(say(words).replace("`", "").split())


def text_in(markup):
    markup = re.sub(r"<(style|script)>.*?</\1>|</?(a|b|code|span|time)\b[^>]*>", "", markup, flags=re.DOTALL)
    return plain(html.unescape(re.sub(r"<[^>]+>", " ", markup)))


def commands_in(text):
    """The commands that a sentence quotes."""
    return [" ".join(command.split()) for command in re.findall(r"`(churnwatch [^`]+)`", text)]


class _NoCharts(Drawings):
    def svg(self, chart):
        return Markup()


class OnCall:
    """`seen` collects each state that was read: the codes of the gate's reasons, and pairs of rule and evidence met."""

    def __init__(self, desk, monkeypatch):
        self.desk, self.now, self.seen = desk, desk.at(0), set()
        person = self

        class Clock(datetime):
            @classmethod
            def now(cls, tz=None):
                return person.now

        monkeypatch.setattr(common, "datetime", Clock)
        monkeypatch.chdir(desk.folder)

    def at(self, week, day=0, hour=9):
        self.now = self.desk.at(week, day, hour)
        return self

    @property
    def situation(self):
        with self.desk.programme as programme:
            return status(programme, self.now)

    @property
    def messages(self):
        with self.desk.programme as programme:
            return worded_outbox(programme)

    def run(self, line, exits=(0,)):
        """Pastes a line, with its blanks filled in. Returns what it printed."""
        program, *words = shlex.split(line)
        assert program == "churnwatch"
        result = CliRunner().invoke(app, [FILLED_IN.get(word, word) for word in words], catch_exceptions=False)
        assert result.exit_code in exits, f"{line}\n{result.output}"
        return result.stdout

    def page(self, name):
        with self.desk.programme as programme:
            site = Site(programme, self.now)
            page = next(page for page in site.pages(()) if page.name == name)
            frame = Frame(programme.schedule.zone, tuple(site.history.overrides(self.now)))
            return render(page.template, page.view_of(page.content()), frame, now=self.now, drawings=_NoCharts({}))

    def read(self):
        """Every surface must tell the same state, advice and command, and no internal name. Returns the command."""
        situation = self.situation
        self.seen |= {reason.code for reason in situation.reasons}
        self.seen |= {(opened.incident.rule, opened.evidence.met) for opened in situation.incidents}
        terminal = self.run("churnwatch status", exits=(0 if situation.open else 3,))
        (command,) = re.findall(r"^Next: +(.*)$", terminal, re.MULTILINE)
        blocking = [opened.incident.id for opened in situation.incidents if not opened.override]
        surfaces = [plain(terminal)]
        for name in (names.INDEX, *map(names.incident_page, blocking[:1])):
            markup = self.page(name)
            assert text_in(re.search(r"<pre>.*?</pre>", markup)[0]) == command, name
            surfaces.append(text_in(markup))
        for message in self.messages:
            if message.at == self.now and not situation.open and not situation.awaiting:
                assert f"Next command: {command}\n" in message.body + "\n"
                assert plain(situation.why) in plain(message.body)
                surfaces.append(plain(message.body))
        for text in surfaces:
            assert f"Contact is {situation.state}" in text, text
            assert situation.open or plain(situation.advice) in text, text
            assert not INTERNAL_NAME.findall(text), INTERNAL_NAME.findall(text)
        return command

    def follow(self, name):
        """Reads the next command, which must be `name`, runs it, and holds it to what it is for. Returns the state."""
        line, before = self.read(), self.situation
        assert line.split()[1] == name, line
        printed = self.run(line, exits=(0, 3) if name in ("check", "status") else (0,))
        after = self.situation
        assert self._has_worked(shlex.split(line)[1:], printed, before=before, after=after), f"{line}\n{printed}"
        return after

    def _has_worked(self, words, printed, *, before, after):
        history = self.desk.programme.history()
        match words:
            case ["check"]:
                return history.live_checks[-1].batch_date == before.batch
            case ["resume", number, *_]:
                return int(number) not in [incident.id for incident in history.open_incidents]
            case ["approve", version, *_]:
                return after.version == version
            case ["rollback", *_]:
                return after.version != before.version
            case ["restored", *_]:
                return after.incidents[0].evidence.met
            case ["evaluate"]:
                return history.feed.at == self.now
            case ["gate", "--export", file]:
                customers = json.loads(self.run("churnwatch gate --json"))["customers"]
                return (self.desk.folder / file).read_text("utf-8-sig").split()[1:] == customers != []
            case ["status"]:
                return plain(before.why) in plain(printed)
            case ["history"]:
                return "Policy" in printed
            case ["threshold" | "compare"]:
                return "Report:" in printed
        raise AssertionError(f"Say what {words} should do.")
