"""Gain against threshold on the champion's recent matured batches, and a recommendation."""

from datetime import datetime

from evalcore.errors import ChurnwatchError
from evalcore.jobs.analyses.keep import Reported, keep
from evalcore.jobs.programme import Programme
from evalcore.reports.pages.names import THRESHOLD
from evalcore.rules.contact.cooldown import cooldown_of
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.models.approvals import current_version, threshold_of
from evalcore.rules.models.record import champion_batches, matured
from evalcore.rules.records.analyses import ThresholdAdvice
from evalcore.rules.scorecards.thresholds import advise, terms_of, top_of
from evalcore.store.frozen import thaw_batch, thaw_outcomes

RECENT_BATCHES = 8


def threshold(programme: Programme, now: datetime, *, batches: int = RECENT_BATCHES) -> Reported[ThresholdAdvice]:
    """Recommends a threshold from that many of the latest matured batches, and stores the advice."""
    config = programme.config
    with programme.store.read() as ledger:
        history, listings = ledger.history(), ledger.released_listings()
    version = current_version(history)
    cards = matured(history, champion_batches(history))
    usable = [card for card in cards if not card.doubt and card.batch_date >= history.pruned_before]
    if not usable:
        raise ChurnwatchError(
            f"Model {version!r} has no clean batch with trusted, mature labels. "
            "Run `churnwatch evaluate`, or backfill older Sundays."
        )
    recent = usable[-batches:]
    current = threshold_of(history, version, config.contact.threshold)
    tops = []
    for card in recent:
        batch = thaw_batch(programme.store.files, history.batches[card.batch_date].data_digest, columns=())
        outcomes = thaw_outcomes(programme.store.files, card.outcomes_digest)
        cooldown = cooldown_of(history, card.batch_date, config.contact.cooldown_days, programme.schedule)
        cooling = as_keys(cooldown.customers(listings))
        tops.append(top_of(card.batch_date, batch, outcomes, cooling=cooling, current=current, cap=config.contact.cap))
    contacted = any(card.basis == "after_contact" for card in recent)
    advice = advise(tops, terms_of(config), version=version, current=current, after_contact=contacted, now=now)
    return keep(programme, advice, THRESHOLD, now)
