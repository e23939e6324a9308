"""Who was handed out too recently to be handed out again. It uses no arrays, so that the gate starts quickly."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from evalcore.rules.records.checks import Check, Listing, Release
from evalcore.rules.records.history import CheckHistory, GateHistory
from evalcore.rules.records.journal import Approval, LostContacts, Override, Resume
from evalcore.rules.schedule import DAY, LONGEST_PERIOD, Schedule


@dataclass(frozen=True)
class Cooldown:
    """The earlier hand-outs whose customers, of either arm, may not be on one batch's list."""

    releases: Mapping[Release, date]  # each with the local day from which it counts
    recovered: Mapping[LostContacts, date]  # the contacts that a restore lost, likewise

    def customers(self, listings: Mapping[int, Listing]) -> set[int]:
        """Their keys. `listings` holds the list of each of `releases`, by check id."""
        keys: set[int] = set()
        for release in self.releases:
            keys.update(listings[release.check_id].keys)
        for lost in self.recovered:
            keys.update(lost.keys)
        return keys


def oldest_in_cooldown(batch_date: date, days: int) -> date:
    """No list of an earlier date can be in the cooldown, however late it was released, and under any schedule."""
    return batch_date - DAY * days - LONGEST_PERIOD


def cooldown_of(history: GateHistory, batch_date: date, days: int, schedule: Schedule) -> Cooldown:
    """What was handed out fewer than `days` local days before `batch_date`."""
    releases, recovered = {}, {}
    for release in history.releases:
        if oldest_in_cooldown(batch_date, days) <= release.batch_date < batch_date:
            day = handed_out_on(release, history, schedule)
            if (batch_date - day).days < days:
                releases[release] = day
    for lost in history.lost_contacts:
        day = schedule.day_of(lost.at)
        if lost.batch_date <= batch_date and (batch_date - day).days < days:
            recovered[lost] = day
    return Cooldown(releases, recovered)


def rehearsed_lists(history: CheckHistory, batch_date: date, days: int) -> list[Check]:
    """The unreleased lists that start a cooldown all the same, because the model is on trial.

    While precision or cost holds contact, the lists that are built are the evidence for resuming. Without a cooldown
    they would keep the riskiest customers week after week, and read better than any released list could.
    """
    first_check = next((check for check in history.live_checks if check.batch_date == batch_date), None)
    then = history.as_of(first_check.at) if first_check else history
    if not any(incident.fault in ("performance", "economic") for incident in then.open_incidents):
        return []
    recent = [check for day, check in history.batches.items() if 0 < (batch_date - day).days < days]
    return [check for check in recent if check.live and check.clean and check.batch_date not in history.released]


def lists_passed_over(history: CheckHistory, batch_date: date, days: int, schedule: Schedule) -> list[int]:
    """The check ids of the lists that `customers_passed_over` reads."""
    released = [release.check_id for release in cooldown_of(history, batch_date, days, schedule).releases]
    return released + [check.id for check in rehearsed_lists(history, batch_date, days)]


def customers_passed_over(
    history: CheckHistory, listings: Mapping[int, Listing], batch_date: date, days: int, schedule: Schedule
) -> set[int]:
    """The keys of everybody whom the list of `batch_date` is built without: in the cooldown, or on a rehearsed list."""
    keys = cooldown_of(history, batch_date, days, schedule).customers(listings)
    for check in rehearsed_lists(history, batch_date, days):
        keys.update(listings[check.id].keys)
    return keys


def handed_out_on(release: Release, history: GateHistory, schedule: Schedule) -> date:
    """The day of the release, or the last day of its period on which a person reopened the gate.

    The period is that of its permit, since the schedule may have changed.
    """
    expires_at = history.permit_of[release.check_id].expires_at
    rollbacks = [approval for approval in history.entries(Approval) if approval.kind == "rollback"]
    reopenings = [*history.entries(Resume), *history.entries(Override), *rollbacks]
    reopened = [schedule.day_of(entry.at) for entry in reopenings if entry.at < expires_at]
    return max(release.batch_date, schedule.day_of(release.at), *reopened)
