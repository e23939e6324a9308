"""Whether contact may go ahead. The gate is derived from the ledger, and every doubt closes it."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from evalcore.config.schema import Config
from evalcore.rules.contact.cooldown import customers_in_cooldown
from evalcore.rules.models.approvals import threshold_of
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Approval
from evalcore.rules.schedule import latest_sunday


@dataclass(frozen=True)
class Handout:
    """Who may be handed out now."""

    reasons: tuple[str, ...]  # why contact is closed; empty while it is open
    places: tuple[int, ...] = ()  # their places on this week's released list, best first
    withheld: int = 0  # customers of the contact arm whom a lower cap or a longer cooldown now keeps back


def handout(history: History, listings: Mapping[int, Listing], now: datetime, config: Config) -> Handout:
    """The one answer to every sender. It holds the released list to the cap and the cooldown as they are now.

    `listings` holds the lists of this week's release and of those in the cooldown, by check id.
    """
    reasons = closed_because(history, now, config)
    if reasons:
        return Handout(tuple(reasons))
    batch_date = latest_sunday(now, config.zone)
    listing = listings[history.released[batch_date].check_id]
    cooling = customers_in_cooldown(history, listings, batch_date, config)
    contact_arm = [place for place, held in enumerate(listing.holdout) if not held]
    places = [place for place in contact_arm if place < config.contact.cap and listing.keys[place] not in cooling]
    return Handout((), tuple(places), withheld=len(contact_arm) - len(places))


def obstacles(history: History, now: datetime, config: Config) -> list[str]:
    """All that stands between this week's list and its release."""
    batch_date = latest_sunday(now, config.zone)
    reasons = [f"Incident {each.id} ({each.rule}) is open: {each.summary}" for each in history.blocking(now)]
    check, approval = history.batches.get(batch_date), history.latest(Approval)
    permit = next((each for each in history.permits if check and each.check_id == check.id), None)
    newest = max((check.batch_date for check in history.live_checks), default=batch_date)
    if newest > batch_date:
        reasons.append(
            f"It is the week of {batch_date}, yet {newest} has been checked. Look at the clock and `timezone`."
        )
    elif batch_date not in history.released and any(lost.batch_date >= batch_date for lost in history.lost_contacts):
        reasons.append("This week's list went out before the restore, so there is no second one.")
    elif check is None or not check.live:
        reasons.append(f"The batch of {batch_date} has not been checked, so there is no permit for this week.")
    elif permit is None:
        reasons.append(f"The batch of {batch_date} has no permit: it needs a passing check.")
    elif now >= permit.expires_at:
        reasons.append(f"The permit for {batch_date} has expired.")
    elif approval is None or approval.version != check.version:
        reasons.append(f"This week's list is from model {check.version!r}, which is no longer the approved one.")
    elif batch_date not in history.released and _terms_changed(check, history, config):
        reasons.append(
            "The cap, threshold, cooldown or holdout share has changed since this list was made. Check it again."
        )
    elif not reasons and _override_ended(check, history, now):
        reasons.append("This week's list failed its check, its override has ended, and it cannot be replaced.")
    return reasons


def _terms_changed(check: Check, history: History, config: Config) -> bool:
    contact, threshold = config.contact, threshold_of(history, config, check.version)
    then = check.cap, check.threshold, check.cooldown_days, check.holdout_share
    return then != (contact.cap, threshold, contact.cooldown_days, contact.holdout_share)


def _override_ended(check: Check, history: History, now: datetime) -> bool:
    """A mended file resumes the incident, but does not mend the list that is out. The same file passing does."""
    same = [
        each
        for each in history.live_checks
        if (each.batch_date, each.data_digest) == (check.batch_date, check.data_digest)
    ]
    return bool(check.pauses and same[-1].pauses) and not history.overridden_data_faults(now)


def closed_because(history: History, now: datetime, config: Config) -> list[str]:
    """Empty only while contact is open. Costs that cannot pay close it even before a run has opened their incident."""
    unnoticed = not any(each.rule == "economics" for each in history.open_incidents)
    if config.economics.break_even >= 1 and config.triggers.economics == "pause" and unnoticed:
        return [*closed_on_record(history, now, config), "Contact cannot pay at the values in [economics]."]
    return closed_on_record(history, now, config)


def closed_on_record(history: History, now: datetime, config: Config) -> list[str]:
    """The reasons that the ledger itself holds."""
    batch_date = latest_sunday(now, config.zone)
    unreleased = [] if batch_date in history.released else [f"The list of {batch_date} has not been released."]
    return obstacles(history, now, config) or unreleased
