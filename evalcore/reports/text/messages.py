"""The one message that a commit sends. `Composer` picks its facts for the outbox, and `Wording` words it when sent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import get_args

from jinja2 import Template

from evalcore.digest import digest
from evalcore.reports.pages.names import INDEX, incident_page
from evalcore.reports.templating import environment
from evalcore.reports.text.sentences import say
from evalcore.rules.incidents.advice import STATUS, NextStep
from evalcore.rules.incidents.status import OpenIncident, Situation
from evalcore.rules.records.facts import Fact, fact, together
from evalcore.rules.records.history import Journal
from evalcore.rules.records.journal import AlertChange, Entry, Incident, Override, Resume, RunFailure
from evalcore.rules.records.messages import Item, Level, Message, Notice, Standing, WordedMessage
from evalcore.rules.triggers.catalogue import BY_CODE

GATE_KEY = "contact-closed"  # of the items about contact that has closed with no incident

_PRODUCT = "churnwatch"
_RUN_FAILED = "run_failed"  # this alert sums up all flows. Messages tell of each flow, from its RunFailure
_NAME_IN_KEY = 100  # characters. PagerDuty refuses a key over 255


def is_news(entry: Entry) -> bool:
    """Whether people are told of this journal entry."""
    if isinstance(entry, AlertChange):
        return entry.rule != _RUN_FAILED
    return isinstance(entry, Incident | Resume | Override | RunFailure)


def incident_key(incident_id: int) -> str:
    """The key of every item about one incident."""
    return f"incident-{incident_id}"


def alert_key(programme_name: str, matter: str, origin: object) -> str:
    """The name of a pager's alert. `origin` tells apart programmes that have the same name."""
    return f"{_PRODUCT}/{programme_name[:_NAME_IN_KEY]}/{matter}/{digest(origin)[:12]}"


@dataclass(frozen=True)
class Composer:
    """Makes the messages about one programme as it stands."""

    history: Journal
    situation: Situation

    def message(self, news: Sequence[Entry], reminders: Sequence[Incident] = (), *, of_gate: bool = False) -> Message:
        """Tells of `news`, and that the incidents in `reminders` pause contact.

        With `of_gate` it also tells that contact has closed with no incident, or is open after that.
        """
        items = [self._item(entry) for entry in news]
        items += [self._reminder(incident) for incident in reminders]
        if of_gate:
            items.append(self._gate())
        items.sort(key=lambda item: get_args(Level).index(item.level))
        situation = self.situation
        idle = situation.open or situation.awaiting
        standing = Standing(
            state="awaiting" if situation.awaiting else situation.state,
            why=situation.why,
            advice=None if idle else situation.advice,
            command=STATUS if idle else situation.next_command,
        )
        return Message(
            at=situation.at, contact_open=situation.open, owner=situation.owner, items=tuple(items), standing=standing
        )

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

    def _item(self, entry: Entry) -> Item:
        if isinstance(entry, Incident):
            item = self._pause(entry, fact("message.paused", incident=entry.id))
            if any(change.rule == entry.rule for change in self.history.entries(AlertChange)):
                return replace(item, replaces=_review_key(entry.rule))
            return item
        if isinstance(entry, Resume):
            return Item(
                key=incident_key(entry.incident),
                level="success",
                headline=fact("message.closed", incident=entry.incident),
                happened=fact("message.closed_by", by=entry.by, account=entry.account),
                page=incident_page(entry.incident),
            )
        if isinstance(entry, Override):
            return self._override(entry)
        if isinstance(entry, RunFailure):
            key = f"run-{entry.flow}"
            if entry.recovered:
                return _cleared(key, _RUN_FAILED, fact("message.run_works", flow=entry.flow))
            return _review(key, _RUN_FAILED, entry.account, step=self.situation.flow_steps.get(entry.flow))
        assert isinstance(entry, AlertChange)
        key = _review_key(entry.rule)
        if not entry.firing:
            return _cleared(key, entry.rule, entry.message)
        return _review(key, entry.rule, entry.message, step=self.situation.review_steps.get(entry.rule))

    def _opened(self, incident_id: int) -> OpenIncident:
        return next(opened for opened in self.situation.incidents if opened.incident.id == incident_id)

    def _pause(self, incident: Incident, headline: Fact) -> Item:
        opened = self._opened(incident.id)
        return Item(
            key=incident_key(incident.id),
            level="failure",
            headline=headline,
            happened=incident.account,
            page=incident_page(incident.id),
            rule=incident.rule,
            advice=opened.advice,
            command=opened.next_command,
        )

    def _reminder(self, incident: Incident) -> Item:
        if any(override.incident == incident.id for override in self.history.entries(Override)):
            return self._pause(incident, fact("message.override_ended", incident=incident.id))
        return self._pause(incident, fact("message.still_paused", incident=incident.id))

    def _override(self, override: Override) -> Item:
        opened = self._opened(override.incident)
        if not override.days:
            ended = fact("message.ended_by", by=override.by, reason=override.reason, account=opened.incident.account)
            return replace(self._reminder(opened.incident), happened=ended)
        return Item(
            key=incident_key(override.incident),
            level="warning",
            headline=fact("message.overridden", incident=override.incident),
            happened=fact("message.overridden_by", by=override.by, days=override.days, reason=override.reason),
            page=incident_page(override.incident),
            advice=together([opened.advice, fact("message.fix_in_time")]),
            command=opened.next_command,
        )

    def _gate(self) -> Item:
        situation = self.situation
        if situation.open:
            headline = fact("message.gate_open")
            return Item(key=GATE_KEY, level="success", headline=headline, happened=situation.why, page=INDEX)
        return Item(
            key=GATE_KEY,
            level="warning",
            headline=fact("message.gate_closed"),
            happened=situation.why,
            page=INDEX,
            advice=situation.advice,
            command=situation.next_command,
        )


def _review_key(rule: str) -> str:
    return f"review-{rule}"


def _review(key: str, rule: str, happened: Fact, *, step: NextStep | None) -> Item:
    """There is no `step` for a review whose rule has had no verdict since."""
    return Item(
        key=key,
        level="warning",
        headline=fact("message.review"),
        happened=happened,
        page=INDEX,
        rule=rule,
        advice=step.advice if step else None,
        command=step.command if step else STATUS,
    )


def _cleared(key: str, rule: str, happened: Fact) -> Item:
    return Item(key=key, level="success", headline=fact("message.cleared"), happened=happened, page=INDEX, rule=rule)


@dataclass(frozen=True)
class Wording:
    """Words the messages of one programme."""

    name: str
    history: Journal
    locate: Callable[[str], str]  # from a page's name to its address

    def of(self, message: Message) -> WordedMessage:
        """The message's title and body, and a pager's notice for each matter in it."""
        headline = _headline(message.items[0])
        if len(message.items) > 1:
            headline += f" (and {len(message.items) - 1} more)"
        notices = []
        for item in message.items:
            text = f"{_title(self.name, _headline(item))}\n{self._body(message, [item])}"
            notices.append(Notice(self._alert_key(item.key), item.level, text))
        notices += [Notice(self._alert_key(item.replaces), "success") for item in message.items if item.replaces]
        return WordedMessage(
            at=message.at,
            title=_title(self.name, headline),
            body=self._body(message, message.items),
            level=message.level,
            notices=tuple(notices),
        )

    def _body(self, message: Message, items: Sequence[Item]) -> str:
        return _template().render(
            opening=_opening(message),
            message=message,
            items=items,
            closing=_closing_step(message.standing, items),
            programme=self.name,
            locate=self.locate,
        )

    def _alert_key(self, key: str) -> str:
        """An incident's alert is told apart by when it opened, as a restored ledger can use its number again.

        Other alerts go by the journal's first entry, which never changes and which no other programme shares.
        """
        opened_at = {incident_key(incident.id): incident.at for incident in self.history.entries(Incident)}
        origin = opened_at.get(key, self.history.journal[0].at)
        return alert_key(self.name, key, origin.timestamp())


def unrecorded_failure(programme_name: str, failure: RunFailure, key: str) -> WordedMessage:
    """The page about a failed run that the ledger cannot record. `key` names its alert on a pager."""
    title = _title(programme_name, f"The {failure.flow} run failed")
    body = (
        f"Whether contact is open is not known here. Programme: {programme_name}.\n"
        f"What happened: {say(failure.account)}\n"
        f"What to do: {BY_CODE[_RUN_FAILED].advice}\n"
        "Next command: churnwatch status\n"
        "This failure is not in the ledger, so no report shows it."
    )
    notice = Notice(key, "failure", f"{title}\n{body}")
    return WordedMessage(at=failure.at, title=title, body=body, level="failure", notices=(notice,))


def resolving(at: datetime, closures: Sequence[Notice]) -> WordedMessage:
    """A message for pagers alone, which resolves these alerts and says nothing else."""
    return WordedMessage(at=at, title="", body="", level="success", notices=tuple(closures))


@cache
def _template() -> Template:
    helpers = {"say": say, "headline": _headline, "advice": _advice}
    return environment().get_template("message.txt.j2", globals=helpers)


def _title(programme_name: str, headline: str) -> str:
    """It names the programme, unless that has the product's own name."""
    if programme_name == _PRODUCT:
        return f"{_PRODUCT}: {headline}"
    return f"{_PRODUCT}: [{programme_name}] {headline}"


def _headline(item: Item) -> str:
    if item.rule:
        return f"{say(item.headline)}: {BY_CODE[item.rule].title}"
    return say(item.headline)


def _advice(item: Item) -> str:
    """Empty for a matter that is over."""
    if item.advice:
        return say(item.advice)
    if item.rule and item.level != "success":
        return BY_CODE[item.rule].advice
    return ""


def _opening(message: Message) -> str:
    if message.standing is None:  # a message of format 1 keeps its words
        return "Contact is open." if message.contact_open else "Contact is CLOSED."
    if message.standing.state == "awaiting":
        return "Contact opens once today's batch passes its check."
    return f"Contact is {message.standing.state}."


def _closing_step(standing: Standing | None, items: Sequence[Item]) -> Standing | None:
    """The step for contact as a whole, unless an item gives it, or nothing holds contact and an item has its own."""
    commands = [item.command for item in items if item.command]
    if standing is None or standing.command in commands or (commands and standing.advice is None):
        return None
    return standing
