"""What the ledger knows, as one value from which all state is derived.

Each class adds to the one before it. A function asks for the least that it needs, so it cannot be given less.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Self, TypeVar, cast

from evalcore.rules.records.checks import Check, Permit, Release
from evalcore.rules.records.journal import (
    Entry,
    Incident,
    LostContacts,
    Override,
    Pruning,
    Recovery,
    Resume,
    RunFailure,
    Withdrawal,
)
from evalcore.rules.records.scorecards import EarlyScore, FeedReading, Scorecard

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True, kw_only=True)
class Journal:
    """The decisions by people and by the rules."""

    journal: tuple[Entry, ...] = ()  # in the order recorded

    def noting(self, *entries: Entry) -> Self:
        """This history with further entries."""
        return replace(self, journal=(*self.journal, *entries))

    def entries(self, kind: type[E]) -> list[E]:
        """The entries of one kind, oldest first."""
        return list(self._of_kind(kind))

    def latest(self, kind: type[E]) -> E | None:
        """The newest entry of one kind."""
        entries = self._of_kind(kind)
        return entries[-1] if entries else None

    def _of_kind(self, kind: type[E]) -> Sequence[E]:
        return cast(Sequence[E], self.journal if kind is Entry else self._by_kind.get(kind, ()))

    @cached_property
    def _by_kind(self) -> Mapping[type[Entry], list[Entry]]:
        grouped: dict[type[Entry], list[Entry]] = {}
        for entry in self.journal:
            grouped.setdefault(type(entry), []).append(entry)
        return grouped

    @cached_property
    def open_incidents(self) -> list[Incident]:
        """The incidents that nobody has resumed, overridden ones included."""
        resumed = {resume.incident for resume in self.entries(Resume)}
        return [incident for incident in self.entries(Incident) if incident.id not in resumed]

    def overrides(self, now: datetime) -> list[Override]:
        """The overrides in force. An incident's newest one replaces those before it."""
        newest = {override.incident: override for override in self.entries(Override)}
        standing = [newest[incident.id] for incident in self.open_incidents if incident.id in newest]
        return [override for override in standing if now < override.until]

    def blocking(self, now: datetime) -> list[Incident]:
        """The open incidents that hold contact."""
        overridden = {override.incident for override in self.overrides(now)}
        return [incident for incident in self.open_incidents if incident.id not in overridden]

    def overridden_data_faults(self, now: datetime) -> list[Incident]:
        """The open incidents about a batch or its list that an override sets aside now."""
        blocking = self.blocking(now)
        return [incident for incident in self.open_incidents if incident.fault == "data" and incident not in blocking]

    @cached_property
    def lost_contacts(self) -> list[LostContacts]:
        """The contacts that were recovered after a restore."""
        return [lost for recovery in self.entries(Recovery) for lost in recovery.contacts]

    def withdrawn(self, check_id: int) -> dict[int, Withdrawal]:
        """The places on a check's list whose customers have been taken off it, each with the entry that did so."""
        entries = [entry for entry in self.entries(Withdrawal) if entry.check_id == check_id]
        return {place: entry for entry in entries for place in entry.places}

    @property
    def failing_flows(self) -> dict[str, RunFailure]:
        """The failure of each flow whose latest run has failed."""
        last = {failure.flow: failure for failure in self.entries(RunFailure)}
        return {flow: failure for flow, failure in last.items() if not failure.recovered}

    @cached_property
    def pruned_before(self) -> date:
        """Batches of earlier dates have no customer rows."""
        return max((pruning.before for pruning in self.entries(Pruning)), default=date.min)


@dataclass(frozen=True, kw_only=True)
class GateHistory(Journal):
    """What the gate needs: the releases and permits that may be in the cooldown, and the checks from this batch on."""

    checks: tuple[Check, ...] = ()  # in the order recorded
    permits: tuple[Permit, ...] = ()
    releases: tuple[Release, ...] = ()  # oldest first

    @cached_property
    def released(self) -> Mapping[date, Release]:
        """The releases by batch date."""
        return {release.batch_date: release for release in self.releases}

    @cached_property
    def permit_of(self) -> Mapping[int, Permit]:
        """The permits by check id. A check has at most one, and a released check always has one."""
        return {permit.check_id: permit for permit in self.permits}

    @cached_property
    def batches(self) -> Mapping[date, Check]:
        """Each date's check of record, oldest first: the released one, or else the latest."""
        standing = {}
        for check in self.checks:
            release = self.released.get(check.batch_date)
            if release is None or release.check_id == check.id:
                standing[check.batch_date] = check
        return dict(sorted(standing.items()))

    @cached_property
    def live_checks(self) -> list[Check]:
        """The checks made in their batch's own period, in the order recorded."""
        return [check for check in self.checks if check.live]


@dataclass(frozen=True, kw_only=True)
class CheckHistory(GateHistory):
    """Every check and permit, but no measurement."""

    def as_of(self, moment: datetime) -> "CheckHistory":
        """The checks, grants and journal as they stood at `moment`."""
        return CheckHistory(
            journal=tuple(entry for entry in self.journal if entry.at <= moment),
            checks=tuple(check for check in self.checks if check.at <= moment),
            permits=tuple(permit for permit in self.permits if permit.at <= moment),
            releases=tuple(release for release in self.releases if release.at <= moment),
        )

    def measured(
        self,
        scorecards: Mapping[int, Scorecard],
        early_scores: Mapping[int, EarlyScore],
        feed: FeedReading | None,
    ) -> "History":
        """This history with its measurements."""
        return History(
            journal=self.journal,
            checks=self.checks,
            permits=self.permits,
            releases=self.releases,
            scorecards=scorecards,
            early_scores=early_scores,
            feed=feed,
        )

    @cached_property
    def checks_by_id(self) -> Mapping[int, Check]:
        """Every check, superseded ones included."""
        return {check.id: check for check in self.checks}

    @cached_property
    def live_from(self) -> date:
        """The first batch date that was checked live; `date.max` until one is."""
        return min((check.batch_date for check in self.live_checks), default=date.max)


@dataclass(frozen=True, kw_only=True)
class History(CheckHistory):
    """Everything, with the latest revision of each measurement."""

    scorecards: Mapping[int, Scorecard] = field(default_factory=dict)  # by check id
    early_scores: Mapping[int, EarlyScore] = field(default_factory=dict)
    feed: FeedReading | None = None

    @cached_property
    def horizon_days(self) -> int | None:
        """The label window of the scorecard that was made last."""
        if not self.scorecards:
            return None
        return max((card.at, card.days) for card in self.scorecards.values())[1]
