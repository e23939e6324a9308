"""Gain against threshold on the current version's recent matured batches, and a recommendation."""

from datetime import datetime

from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError
from evalcore.jobs.analyses.keep import Reported, keep
from evalcore.reports.pages.names import THRESHOLD
from evalcore.rules.contact.listing import cooling_down
from evalcore.rules.models.approvals import current_version, threshold_of, trusted_scorecards
from evalcore.rules.records.analyses import ThresholdAdvice
from evalcore.rules.scorecards.thresholds import advise, top_of
from evalcore.store.database import open_store
from evalcore.store.frozen import thaw_batch, thaw_outcomes

RECENT_BATCHES = 8


def threshold(config: Config, now: datetime, *, batches: int = RECENT_BATCHES) -> Reported[ThresholdAdvice]:
    with open_store(config) as store:
        with store.read() as ledger:
            history, listings = ledger.history(), ledger.released_listings()
        version = current_version(history)
        usable = [card for card in trusted_scorecards(history, version) if card.batch_date >= history.pruned_before]
        if not usable:
            raise ChurnwatchError(
                f"Model {version!r} has no clean batch with trusted, mature labels. "
                "Run `churnwatch evaluate`, or backfill older Sundays."
            )
        current, weeks = threshold_of(history, config, version), []
        for card in usable[-batches:]:
            batch = thaw_batch(store.files, history.batches[card.batch_date].data_digest, columns=())
            outcomes = thaw_outcomes(store.files, card.outcomes_digest)
            cooling = cooling_down(history, listings, card.batch_date, config.contact.cooldown_days)
            weeks.append(top_of(card.batch_date, batch, outcomes, cooling, current, config.contact.cap))
        contacted = any(card.basis == "after_contact" for card in usable[-batches:])
        return keep(store, advise(weeks, version, current, contacted, now, config), THRESHOLD, now, config)
