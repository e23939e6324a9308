"""What a person's decision would do to contact, by the rules that will apply it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.digest import digest
from evalcore.rules.gate import closed_because
from evalcore.rules.incidents.decide import policy_change, settle
from evalcore.rules.incidents.status import Situation, situation_of
from evalcore.rules.records.checks import Release
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Approval, Entry, Incident, Override, Recovery, Reference, Resume

_DECISIONS = (Incident, Resume, Override, Approval, Reference, Recovery)


@dataclass(frozen=True)
class Outlook:
    """The programme as it would be just after a decision."""

    decided: tuple[Entry, ...]  # what the decision itself would record; empty if it has been made already
    was_open: bool
    after: Situation
    releases: bool  # the current list would go out for the first time
    closed_until: date | None  # the next batch date, if contact would be closed with no list left to release before it


def outlook_of(history: History, decided: Sequence[Entry], now: datetime, config: Config) -> Outlook:
    """Settles the history with these entries, as a commit does, and records nothing."""
    was_open = not closed_because(history, now, config)
    change = policy_change(history, now, config)
    if change:
        history = history.noting(change)
    settled = settle(history.noting(*decided), now, config)
    after = situation_of(settled.history, now, config, settled.alerts)
    spent = after.batch in history.released or any(lost.batch_date >= after.batch for lost in history.lost_contacts)
    stranded = spent and not after.open and not settled.history.blocking(now)
    return Outlook(
        decided=tuple(decided),
        was_open=was_open,
        after=after,
        releases=any(isinstance(grant, Release) for grant in settled.grants),
        closed_until=config.schedule.after(after.batch) if stranded else None,
    )


def stamp_of(history: History, now: datetime, config: Config) -> str:
    """Names the state that a person saw. A decision, a check, an edit of the policy or a lapse in time changes it."""
    decisions = [entry.at for entry in history.journal if isinstance(entry, _DECISIONS)]
    blocking = [incident.id for incident in history.blocking(now)]
    batch_date = config.schedule.current(now)
    return digest(decisions, blocking, len(history.checks), len(history.releases), batch_date, config.digest)
