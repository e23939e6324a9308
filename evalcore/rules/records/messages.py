"""What the outbox keeps of a message, and the words that it becomes when it is sent."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from evalcore.rules.records.answers import Answers
from evalcore.rules.records.facts import Command, Fact

Level = Literal["failure", "warning", "success"]  # the gravest first


@dataclass(frozen=True, kw_only=True)
class Item:
    """What a message says of one incident, review or failed run."""

    key: str  # "incident-3", "review-drift" or "run-sunday-check". A pager keeps one alert for each
    level: Level
    headline: Fact
    happened: Fact
    page: str  # the name of the report page that shows it
    rule: str | None = None  # the trigger whose title ends the headline
    advice: Fact | None = None  # default: that trigger's, unless the matter is over
    command: Command | None = None
    replaces: str | None = None  # the key of a matter that ends with this one, as a review does with its incident


@dataclass(frozen=True, kw_only=True)
class Standing:
    """How contact stood when a message was made."""

    state: str  # "open", "paused", "closed", or "awaiting" a batch that is not yet due
    why: Fact
    advice: Fact | None  # None where there is nothing to do
    command: Command


@dataclass(frozen=True, kw_only=True)
class Message:
    """All that one commit has to tell, or else a summary."""

    at: datetime
    contact_open: bool
    owner: str
    items: tuple[Item, ...]  # the gravest first; at least one, except in a summary
    summary: Answers | None = None
    id: int = 0  # given by the ledger
    standing: Standing | None = None  # None in a summary, and in a message of format 1

    @property
    def level(self) -> Level:
        """That of its gravest item."""
        return self.items[0].level


@dataclass(frozen=True)
class Notice:
    """One event for a pager. It opens, updates or resolves the alert named `key`."""

    key: str
    level: Level
    text: str = ""

    @property
    def closes(self) -> bool:
        """Whether the matter is over."""
        return self.level == "success"


@dataclass(frozen=True, kw_only=True)
class WordedMessage:
    """What is sent, and never stored. A pager gets the notices, and every other service the title and body."""

    at: datetime
    title: str
    body: str
    level: Level | Literal["info"]  # a summary is "info"
    notices: tuple[Notice, ...] = ()
