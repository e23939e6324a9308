"""What a programme owes to another on the same customers: its cooldown and its holdouts."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, datetime

from evalcore.config.contact import Contact
from evalcore.config.schema import Config
from evalcore.rules.contact.cooldown import handed_out_on
from evalcore.rules.contact.holdout import NO_CHECK, Assignments, Handover, assignments, oldest_first, unsent_places
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.records.checks import Check, Listing, Newcomers
from evalcore.rules.records.history import CheckHistory
from evalcore.stats.arrays import Keys


@dataclass(frozen=True, kw_only=True)
class Partner:
    """Another programme, as its ledger stands."""

    name: str
    contact: Contact
    mutual: bool  # its config names this programme in turn
    taken: Keys  # on its current list, or on one that is in the cooldown
    holdouts: Keys


def current_list(history: CheckHistory, batch_date: date) -> Check | None:
    """The check whose list is out for this batch date, or may yet go out."""
    check = history.batches.get(batch_date)
    return check if check and check.live and check.scoreable else None


def partner_of(
    other: Config,
    history: CheckHistory,
    newcomers: Mapping[int, Newcomers],
    *,
    listing_of: Callable[[int], Listing],
    own: Config,
    now: datetime,
    mutual: bool,
) -> Partner:
    """The programme of config `other`, with the newcomers of each release and `listing_of`, both by check id.

    The longer of the two cooldowns holds. Its current list counts even while it is paused, since a person can release
    that without another check. One with a fault that no override sets aside can never go out, and does not count.
    """
    days = max(own.contact.cooldown_days, other.contact.cooldown_days)
    batch_date = own.schedule.current(now)
    taken: set[int] = set()
    unsent = unsent_places(history)
    for release in history.releases:
        if (batch_date - handed_out_on(release, history, other.schedule)).days < days:
            taken.update(_claimed(listing_of(release.check_id), unsent.get(release.check_id, ())))
    for lost in history.lost_contacts:
        if (batch_date - other.schedule.day_of(lost.at)).days < days:
            taken.update(lost.keys)
    current = current_list(history, other.schedule.current(now))
    if current and all(finding.overridable for finding in current.pauses):
        taken.update(_claimed(listing_of(current.id), unsent.get(current.id, ())))
    arms = assignments(history, newcomers).everybody()
    return Partner(
        name=other.programme_name,
        contact=other.contact,
        mutual=mutual,
        taken=as_keys(taken),
        holdouts=arms.keys[arms.held],
    )


def _claimed(listing: Listing, unsent: Iterable[int]) -> set[int]:
    """The customers of a list, less those on the places that were withdrawn before it could go out."""
    return set(listing.keys).difference(listing.keys[place] for place in unsent)


def draws_alike(one: Contact, other: Contact) -> bool:
    """Whether two programmes hold out the same customers."""
    return (one.salt, one.holdout_share) == (other.salt, other.holdout_share)


def joint_arms(own: Assignments, theirs: Iterable[Handover]) -> Assignments:
    """Each customer's first release by this programme or by one that `draws_alike`, whose handovers are `theirs`.

    Neither contacts a holdout, so the one weight rule undoes the contacts of both. And only that first release is a
    random draw: by a later one, contact has changed who is left in its arm. A list of theirs that had no holdout is
    left out, since nobody could stand for its customers.
    """
    randomised = [replace(handover, check_id=NO_CHECK) for handover in theirs if handover.share]
    return Assignments(oldest_first([*own.handovers, *randomised]), own.unrandomised)


def holdouts_to_bar(partner: Partner, own_arms: Assignments, contact: Contact) -> Keys:
    """The partner's holdouts who must stay off the list.

    With one salt and share, both programmes hold out the same customers. Those may be listed, as holdouts: barring
    them would leave a list with too few, and bias every measurement. With two salts the draws are independent, so
    barring them all is blind to the arm.
    """
    if draws_alike(partner.contact, contact):
        return partner.holdouts[~own_arms.held_out(partner.holdouts, contact)]
    return partner.holdouts
