"""Gain against threshold on the current version's recent matured batches, and a recommendation."""

from datetime import datetime

from evalcore.config import Config
from evalcore.errors import ChurnwatchError
from evalcore.jobs.analysis import Reported, keep
from evalcore.reports.names import THRESHOLD
from evalcore.rules.listing import cooling_down
from evalcore.rules.records.analyses import ThresholdAdvice
from evalcore.rules.thresholds import advise, top_of
from evalcore.rules.versions import current_version, threshold_of, trusted_scorecards
from evalcore.store.database import open_store
from evalcore.store.frozen import thaw_batch, thaw_outcomes

RECENT_BATCHES = 8


def threshold(config: Config, now: datetime, *, batches: int = RECENT_BATCHES) -> Reported[ThresholdAdvice]:
    with open_store(config) as store:
        with store.read() as ledger:
            programme, listings = ledger.programme(), ledger.released_listings()
        version = current_version(programme)
        usable = [card for card in trusted_scorecards(programme, version) if card.sunday >= programme.pruned_before]
        if not usable:
            raise ChurnwatchError(
                f"Model {version!r} has no clean batch with trusted, mature labels. "
                "Run `churnwatch evaluate`, or backfill older Sundays."
            )
        current, weeks = threshold_of(programme, config, version), []
        for card in usable[-batches:]:
            batch = thaw_batch(store.files, programme.batches[card.sunday].data_digest, columns=())
            outcomes = thaw_outcomes(store.files, card.outcomes_digest)
            cooling = cooling_down(programme, listings, card.sunday, config.contact.cooldown_days)
            weeks.append(top_of(card.sunday, batch, outcomes, cooling, current, config.contact.cap))
        contacted = any(card.basis == "after_contact" for card in usable[-batches:])
        return keep(store, advise(weeks, version, current, contacted, now, config), THRESHOLD, now, config)
