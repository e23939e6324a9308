"""A first look at a batch whose first days a late label feed holds only in part."""

from datetime import date

from evalcore.config.schema import Config
from evalcore.config.sources import Labels
from evalcore.rules.batch import Batch, Events
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.labels.outcomes import basis_of, in_window, outcomes_of
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.history import History
from evalcore.rules.schedule import is_mature, last_day
from evalcore.rules.scorecards.scorecard import summary_of
from evalcore.stats.window_summary import WindowSummary

GLIMPSE_DAYS = 4


def glimpse_due(history: History, through: date, today: date, labels: Labels) -> Check | None:
    """The batch whose first days are over but not yet in the feed, if the feed does cover `GLIMPSE_DAYS` of them.

    Without this look, a feed that runs three days late would let one more bad list out. There is none while the
    newest early labels are in doubt.
    """
    newest = max(history.early_scores.values(), key=lambda score: score.batch_date, default=None)
    if newest is None or newest.doubt:
        return None
    for day, check in history.batches.items():
        late = through < last_day(day, labels.early_days) < today
        if late and check.scoreable and day >= history.pruned_before and is_mature(day, GLIMPSE_DAYS, through, today):
            return check
    return None


def glimpse(
    check: Check, batch: Batch, listing: Listing, events: Events, assigned: Assignments, config: Config
) -> dict[int, WindowSummary]:
    """The summary of those days by check id. Empty after contact with no holdout, which can show nothing."""
    day = check.batch_date
    if basis_of(assigned, day, GLIMPSE_DAYS, config) == "after_contact":
        return {}
    outcomes = outcomes_of(batch, in_window(events, day, GLIMPSE_DAYS, config), assigned, day, GLIMPSE_DAYS, config)
    return {check.id: summary_of(batch, listing, outcomes, GLIMPSE_DAYS)}
