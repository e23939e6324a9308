"""Words the one message that a commit sends: what happened, what to do, and where the report is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import get_args

from evalcore.digest import digest
from evalcore.reports.pages.names import INDEX, incident_page
from evalcore.reports.templating import environment
from evalcore.reports.text.sentences import say
from evalcore.rules.incidents.status import Situation
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import AlertChange, Entry, Incident, Override, Resume, RunFailure
from evalcore.rules.records.messages import Level, Message, Notice
from evalcore.rules.triggers.catalogue import BY_CODE

_PRODUCT = "churnwatch"
_RUN_FAILED = "run_failed"  # this alert sums up all flows. Messages tell of each flow, from its RunFailure
_NAME_IN_KEY = 100  # characters. PagerDuty refuses a key over 255


def is_news(entry: Entry) -> bool:
    """Whether people are told of this journal entry."""
    if isinstance(entry, AlertChange):
        return entry.rule != _RUN_FAILED
    return isinstance(entry, Incident | Resume | Override | RunFailure)


def titled(programme_name: str, headline: str) -> str:
    """A message's title. It names the programme, unless that has the product's own name."""
    if programme_name == _PRODUCT:
        return f"{_PRODUCT}: {headline}"
    return f"{_PRODUCT}: [{programme_name}] {headline}"


def alert_key(programme_name: str, matter: str, origin: object) -> str:
    """The name of a pager's alert. `origin` tells apart programmes that have the same name."""
    return f"{_PRODUCT}/{programme_name[:_NAME_IN_KEY]}/{matter}/{digest(origin)[:12]}"


def incident_key(programme_name: str, incident: Incident) -> str:
    """The key of an incident's alert. Its time is part of it, as a restored ledger can use a number again."""
    return alert_key(programme_name, f"incident-{incident.id}", incident.at.timestamp())


@dataclass(frozen=True)
class _Item:
    key: str
    level: Level
    headline: str
    happened: str
    action: str = ""
    command: str = ""
    page: str = INDEX


@dataclass(frozen=True)
class Composer:
    """Words messages about one programme as it stands."""

    name: str
    history: History
    situation: Situation
    locate: Callable[[str], str]  # from a page's name to its address

    def message(self, news: Sequence[Entry], reminders: Sequence[Incident] = ()) -> Message:
        """Tells of `news`, and that the incidents in `reminders` still pause contact. The gravest item is first."""
        items = [self._item(entry) for entry in news]
        items += [self._paused(incident, "Still paused") for incident in reminders]
        items.sort(key=lambda item: get_args(Level).index(item.level))
        more = f" (and {len(items) - 1} more)" if len(items) > 1 else ""
        notices = [self._notice(item) for item in items]
        # An incident takes the place of the review that warned of it.
        reviewed = {change.rule for change in self.history.entries(AlertChange)}
        for entry in news:
            if isinstance(entry, Incident) and entry.rule in reviewed:
                notices.append(Notice(self._key(f"review-{entry.rule}"), "success"))
        title = titled(self.name, items[0].headline + more)
        return Message(self.situation.at, title, self._body(items), items[0].level, notices=tuple(notices))

    def open_matters(self) -> Message | None:
        """Tells of every open incident, review and failed run. None if there is none."""
        news: list[Entry] = [opened.override or opened.incident for opened in self.situation.incidents]
        reviews: dict[str, AlertChange] = {}
        for entry in self.history.journal:
            if isinstance(entry, AlertChange) and entry.firing:
                reviews[entry.rule] = entry
            elif isinstance(entry, AlertChange | Incident):
                reviews.pop(entry.rule, None)
        watched = {alert.rule for alert in self.situation.alerts}
        news += [review for review in reviews.values() if is_news(review) and review.rule in watched]
        news += self.history.failing_flows.values()
        return self.message(news) if news else None

    def _body(self, items: Sequence[_Item]) -> str:
        template = environment().get_template("message.txt.j2")
        return template.render(items=items, situation=self.situation, programme=self.name, locate=self.locate)

    def _notice(self, item: _Item) -> Notice:
        return Notice(item.key, item.level, f"{titled(self.name, item.headline)}\n{self._body([item])}")

    def _key(self, matter: str) -> str:
        # A journal's first entry never changes, and no other programme's was made at the same instant.
        return alert_key(self.name, matter, self.history.journal[0].at.timestamp())

    def _incident_key(self, number: int) -> str:
        incidents = {incident.id: incident for incident in self.history.entries(Incident)}
        return incident_key(self.name, incidents[number])

    def _paused(self, incident: Incident, lead: str) -> _Item:
        advice = BY_CODE[incident.rule]
        commands = {opened.incident.id: opened.next_command for opened in self.situation.incidents}
        return _Item(
            key=incident_key(self.name, incident),
            level="failure",
            headline=f"{lead}, incident {incident.id}: {advice.title}",
            happened=say(incident.summary),
            action=advice.advice,
            command=say(commands[incident.id]),
            page=incident_page(incident.id),
        )

    def _item(self, entry: Entry) -> _Item:
        if isinstance(entry, Incident):
            return self._paused(entry, "Contact paused")
        if isinstance(entry, Resume):
            return _Item(
                key=self._incident_key(entry.incident),
                level="success",
                headline=f"Incident {entry.incident} is closed",
                happened=f"{entry.by} closed it. {say(entry.account)}",
                page=incident_page(entry.incident),
            )
        if isinstance(entry, Override):
            return _Item(
                key=self._incident_key(entry.incident),
                level="warning",
                headline=f"Incident {entry.incident} is overridden",
                happened=f"{entry.by} overrode it for {entry.days:g} days: {entry.reason}",
                action="Fix the cause before then, or contact pauses again.",
                page=incident_page(entry.incident),
            )
        if isinstance(entry, RunFailure):
            happened = f"The {entry.flow} run works again." if entry.recovered else say(entry.account)
            return self._review(f"run-{entry.flow}", _RUN_FAILED, happened, firing=not entry.recovered)
        assert isinstance(entry, AlertChange)
        return self._review(f"review-{entry.rule}", entry.rule, say(entry.message), firing=entry.firing)

    def _review(self, matter: str, rule: str, happened: str, *, firing: bool) -> _Item:
        advice, key = BY_CODE[rule], self._key(matter)
        if firing:
            return _Item(key, "warning", f"Review: {advice.title}", happened=happened, action=advice.advice)
        return _Item(key, "success", f"Cleared: {advice.title}", happened=happened)
