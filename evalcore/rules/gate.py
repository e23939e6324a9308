"""Whether contact may go ahead, and to whom. The gate is derived from the ledger, and every doubt closes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.rules.contact.cooldown import cooldown_of
from evalcore.rules.contact.prices import current_economics, ranked_by
from evalcore.rules.models.approvals import threshold_of
from evalcore.rules.records.checks import Check, Listing, Release
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.records.history import GateHistory
from evalcore.rules.records.journal import Approval, Screening
from evalcore.rules.schedule import Schedule


@dataclass(frozen=True)
class Handout:
    """Who may be handed out now."""

    reasons: tuple[Fact, ...]  # why contact is closed; empty while it is open
    places: tuple[int, ...] = ()  # their places on the released list, best first
    withheld: int = 0  # customers of the contact arm whom a lower cap or a longer cooldown now keeps back
    withdrawn: int = 0  # those of the contact arm who have left or been excluded since the list was made


def releases_needed(history: GateHistory, batch_date: date, config: Config) -> list[Release]:
    """The releases whose lists `handout` reads: this date's, and those in its cooldown. Empty if it has no release."""
    release = history.released.get(batch_date)
    if release is None:
        return []
    return [release, *cooldown_of(history, batch_date, config.contact.cooldown_days, config.schedule).releases]


def handout(history: GateHistory, listings: Mapping[int, Listing], now: datetime, config: Config) -> Handout:
    """The one answer to every sender. It holds the released list to the cap and the cooldown as they are now,
    and leaves out whoever has been withdrawn.

    `listings` holds the list of each of `releases_needed`, by check id.
    """
    reasons = closed_because(history, now, config)
    if reasons:
        return Handout(tuple(reasons))
    batch_date, contact = config.schedule.current(now), config.contact
    check_id = history.released[batch_date].check_id
    listing, withdrawn = listings[check_id], history.withdrawn(check_id)
    cooling = cooldown_of(history, batch_date, contact.cooldown_days, config.schedule).customers(listings)
    contact_arm = [place for place, held in enumerate(listing.holdout) if not held]
    remaining = [place for place in contact_arm if place not in withdrawn]
    places = [place for place in remaining if place < contact.cap and listing.keys[place] not in cooling]
    withheld = len(remaining) - len(places)
    return Handout((), tuple(places), withheld=withheld, withdrawn=len(contact_arm) - len(remaining))


def closed_because(history: GateHistory, now: datetime, config: Config) -> list[Fact]:
    """Empty only while contact is open. Costs that cannot pay close it even before a run has opened their incident."""
    reasons, batch_date = obstacles(history, now, config), config.schedule.current(now)
    if not reasons and batch_date not in history.released:
        reasons.append(fact("gate.not_released", batch_date=batch_date))
    noticed = any(incident.rule == "economics" for incident in history.open_incidents)
    cannot_pay = current_economics(history, config.economics).break_even >= 1
    if cannot_pay and config.triggers.get("economics") != "review" and not noticed:
        reasons.append(fact("gate.cannot_pay"))
    return reasons


def stood_open(history: GateHistory, moment: datetime, schedule: Schedule) -> bool:
    """Whether the ledger, as it stood at `moment`, had contact open. Today's terms have no bearing on that."""
    if schedule.current(moment) not in history.released or history.blocking(moment):
        return False
    return _obstacle_of_list(history, moment, schedule) is None


def obstacles(history: GateHistory, now: datetime, config: Config) -> list[Fact]:
    """All that stands between the current batch's list and its release."""
    reasons = [
        fact("gate.incident", incident=incident.id, rule=incident.rule, summary=incident.account)
        for incident in history.blocking(now)
    ]
    of_list = _obstacle_of_list(history, now, config.schedule)
    if of_list is None:
        of_list = _changed_terms(history.batches[config.schedule.current(now)], history, config)
    return [*reasons, of_list] if of_list else reasons


def _obstacle_of_list(history: GateHistory, now: datetime, schedule: Schedule) -> Fact | None:
    """What the ledger itself holds against the current list."""
    batch_date = schedule.current(now)
    newest = max((check.batch_date for check in history.live_checks), default=batch_date)
    if newest > schedule.day_of(now):
        return fact("gate.newer_batch", batch_date=batch_date, newest=newest)
    if newest > batch_date:  # its day has begun, so it is not one of this schedule's dates
        return fact("gate.schedule_changed", newest=newest, next_batch=schedule.after(batch_date))
    if batch_date not in history.released and any(lost.batch_date >= batch_date for lost in history.lost_contacts):
        return fact("gate.sent_before_restore")
    check = history.batches.get(batch_date)
    if check is None or not check.live:
        return fact("gate.unchecked", batch_date=batch_date)
    permit = history.permit_of.get(check.id)
    if permit is None:
        return fact("gate.no_permit", batch_date=batch_date)
    if now >= permit.expires_at:
        return fact("gate.expired", batch_date=batch_date)
    approval = history.latest(Approval)
    if approval is None or approval.version != check.version:
        return fact("gate.other_model", version=check.version)
    if not history.blocking(now) and _override_ended(check, history, now):
        return fact("gate.override_ended")
    return None


def _changed_terms(check: Check, history: GateHistory, config: Config) -> Fact | None:
    """Why the list needs another check under this config. A released list is never made again, but is screened."""
    contact = config.contact
    if check.batch_date not in history.released:
        threshold = threshold_of(history, check.version, contact.threshold)
        made_under_other_terms = (
            check.cap != contact.cap
            or check.threshold != threshold
            or check.thresholds != contact.thresholds
            or check.cooldown_days != contact.cooldown_days
            or check.holdout_share != contact.holdout_share
            or check.ranked_by != ranked_by(config.economics)
        )
        if made_under_other_terms:
            return fact("gate.terms_changed")
    terms, screening = contact.screening_terms, history.latest(Screening)
    if terms and (screening is None or screening.terms != terms):
        return fact("gate.not_screened")
    return None


def _override_ended(check: Check, history: GateHistory, now: datetime) -> bool:
    """Whether the list was released from a failed check, under an override that is over.

    A corrected file lets the incident be resumed, but the released list still comes from the broken file. That list
    opens again only if its own file passes a later check.
    """
    if not check.pauses or history.overridden_data_faults(now):
        return False
    same_file = [
        other
        for other in history.live_checks
        if other.batch_date == check.batch_date and other.file_digest == check.file_digest
    ]
    return bool(same_file[-1].pauses)
