"""The part of scoring a batch that needs no history: its outcomes and its figures. Batches can have it in any order.

Whether a draft becomes a revision depends on the windows before it, and is for the `Scorer` to decide.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, Events, Outcomes
from evalcore.rules.contact.holdout import Assignments
from evalcore.rules.labels.outcomes import BatchIndex, outcomes_of
from evalcore.rules.labels.revisions import unjudged
from evalcore.rules.records.checks import Check, Listing
from evalcore.rules.records.scorecards import Curves, EarlyScore, ErrorSample, Measurement, Scorecard
from evalcore.rules.scorecards.scorecard import score, score_early
from evalcore.stats.arrays import Keys

Figures = tuple[Scorecard, Curves, tuple[ErrorSample, ...]] | EarlyScore  # of a full window, or of the first days


@dataclass(frozen=True, kw_only=True)
class BatchToScore:
    """All that drafting needs beside the batch's rows. It holds no event from outside the windows."""

    check: Check
    events: Mapping[int, Events]  # of each window to score, by its days
    settled: Mapping[int, str | None]  # by days, the digest of the outcomes for which no revision can be due
    listing: Listing
    cooling: Keys  # who was in the cooldown when the list was built
    arms: Assignments
    now: datetime
    config: Config

    @property
    def needs_features(self) -> bool:
        """Only the figures of a full window read them."""
        return self.config.labels.horizon_days in self.events


@dataclass(frozen=True)
class Drafts:
    """A batch's windows before they are judged. Each function takes a window's days."""

    index: BatchIndex
    labelled: Callable[[int], tuple[Measurement, Outcomes]]
    figures: Callable[[int], Figures]


def drafts_of(task: BatchToScore, batch: Batch) -> Drafts:
    """Each part is worked out only when it is asked for."""
    check, config = task.check, task.config

    @cache
    def labelled(days: int) -> tuple[Measurement, Outcomes]:
        outcomes = outcomes_of(batch, task.events[days], task.arms, check.batch_date, days, config)
        return unjudged(check, days, outcomes, assigned=task.arms, now=task.now, config=config), outcomes

    def figures(days: int) -> Figures:
        measured, outcomes = labelled(days)
        if days == config.labels.horizon_days:
            return score(measured, check, batch, task.listing, outcomes, task.arms, task.cooling, config)
        return score_early(measured, batch, outcomes, task.listing)

    return Drafts(BatchIndex(batch, config), labelled, figures)


def finished_drafts(task: BatchToScore, batch: Batch) -> Drafts:
    """`drafts_of` with everything worked out that could be asked for. It keeps no feature, and can be pickled."""
    drafts = drafts_of(task, batch)
    labelled = {days: drafts.labelled(days) for days in task.events}
    figures = {}
    for days, (measured, _) in labelled.items():
        if measured.outcomes_digest != task.settled[days]:
            figures[days] = drafts.figures(days)
    index = drafts.index
    index.batch = replace(batch, numeric={}, categorical={}, shadows={}, terms={})
    return Drafts(index, labelled.__getitem__, figures.__getitem__)
