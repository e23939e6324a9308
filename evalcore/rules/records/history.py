"""Everything that the ledger knows, as one value. All state is derived from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import cached_property
from typing import Self, TypeVar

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
)
from evalcore.rules.records.scorecards import EarlyScore, FeedReading, Scorecard

E = TypeVar("E", bound=Entry)


@dataclass(frozen=True)
class History:
    checks: tuple[Check, ...] = ()  # in the order recorded
    permits: tuple[Permit, ...] = ()
    releases: tuple[Release, ...] = ()  # oldest first
    scorecards: Mapping[int, Scorecard] = field(default_factory=dict)  # the latest revision, by check id
    early_scores: Mapping[int, EarlyScore] = field(default_factory=dict)
    journal: tuple[Entry, ...] = ()  # in the order recorded
    feed: FeedReading | None = None

    def noting(self, *entries: Entry) -> Self:
        return replace(self, journal=(*self.journal, *entries))

    def as_of(self, moment: datetime) -> Self:
        """The checks, grants and journal as they stood at `moment`."""
        return type(self)(
            checks=tuple(check for check in self.checks if check.at <= moment),
            permits=tuple(permit for permit in self.permits if permit.at <= moment),
            releases=tuple(release for release in self.releases if release.at <= moment),
            journal=tuple(entry for entry in self.journal if entry.at <= moment),
        )

    def entries(self, kind: type[E]) -> list[E]:
        return [entry for entry in self.journal if isinstance(entry, kind)]

    def latest(self, kind: type[E]) -> E | None:
        return next((entry for entry in reversed(self.journal) if isinstance(entry, kind)), None)

    @cached_property
    def released(self) -> Mapping[date, Release]:
        return {release.batch_date: release for release in self.releases}

    @cached_property
    def batches(self) -> Mapping[date, Check]:
        """Each Sunday's check of record, oldest first: the released one, or else the latest."""
        standing = {
            check.batch_date: check
            for check in self.checks
            if check.batch_date not in self.released or self.released[check.batch_date].check_id == check.id
        }
        return dict(sorted(standing.items()))

    @cached_property
    def live_checks(self) -> list[Check]:
        return [check for check in self.checks if check.live]

    @cached_property
    def live_from(self) -> date:
        """The first Sunday that was checked live; `date.max` until one is."""
        return min((check.batch_date for check in self.live_checks), default=date.max)

    @cached_property
    def open_incidents(self) -> list[Incident]:
        resumed = {resume.incident for resume in self.entries(Resume)}
        return [incident for incident in self.entries(Incident) if incident.id not in resumed]

    @cached_property
    def lost_contacts(self) -> list[LostContacts]:
        return [lost for recovery in self.entries(Recovery) for lost in recovery.contacts]

    @property
    def failing_flows(self) -> dict[str, RunFailure]:
        last = {failure.flow: failure for failure in self.entries(RunFailure)}
        return {flow: failure for flow, failure in last.items() if not failure.recovered}

    def overrides(self, now: datetime) -> list[Override]:
        """The overrides in force. An incident's newest one replaces those before it."""
        newest = {override.incident: override for override in self.entries(Override)}
        return [newest[each.id] for each in self.open_incidents if each.id in newest and now < newest[each.id].until]

    def blocking(self, now: datetime) -> list[Incident]:
        """The open incidents that hold contact."""
        overridden = {override.incident for override in self.overrides(now)}
        return [incident for incident in self.open_incidents if incident.id not in overridden]

    def overridden_data_faults(self, now: datetime) -> list[Incident]:
        blocking = self.blocking(now)
        return [each for each in self.open_incidents if each.fault == "data" and each not in blocking]

    @cached_property
    def horizon_days(self) -> int | None:
        """That of the scorecard made last."""
        return max(((card.at, card.days) for card in self.scorecards.values()), default=(None, None))[1]

    @cached_property
    def pruned_before(self) -> date:
        return max((pruning.before for pruning in self.entries(Pruning)), default=date.min)
