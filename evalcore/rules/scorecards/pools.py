"""Matured batches that are judged together, and the standards that they are held to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import chain
from statistics import fmean, stdev

import numpy as np

from evalcore.config.schema import Acceptance
from evalcore.rules.models.reference import reference_of
from evalcore.rules.records.history import History
from evalcore.rules.records.journal import Band
from evalcore.rules.records.scorecards import Scorecard
from evalcore.rules.schedule import WEEK, Schedule
from evalcore.rules.scorecards.list_outcomes import unpacked
from evalcore.rules.weeks import by_week
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import rate
from evalcore.stats.reasons import Reason


@dataclass(frozen=True)
class Pool:
    """Neighbouring batches share most of their label days, so they count as one piece of evidence."""

    cards: Sequence[Scorecard]  # oldest first

    @property
    def batch_date(self) -> date:
        """That of its newest batch."""
        return self.cards[-1].batch_date

    @property
    def after_contact(self) -> bool:
        """Whether people were contacted with no holdout, so that its figures can show no breach."""
        return any(card.basis == "after_contact" for card in self.cards)

    @cached_property
    def precision(self) -> Estimate:
        """Over all its lists, with the customer as the sampling unit."""
        lists = [unpacked(card.list_outcomes) for card in self.cards]
        keys = np.concatenate([listed.keys for listed in lists])
        weights = np.concatenate([listed.weights for listed in lists])
        churned = np.concatenate([listed.churned for listed in lists])
        return rate(churned, weights, Reason.NO_POOLED_WEIGHT, customers=keys)


def weeks_in_a_pool(acceptance: Acceptance, schedule: Schedule) -> int:
    """Monthly batches share no label days, so two of them make a pool."""
    if schedule.every == "month":
        return min(acceptance.pooled_batches, 2)
    return acceptance.pooled_batches


def pools_of(cards: Sequence[Scorecard], size: int, schedule: Schedule) -> Iterator[Pool]:
    """A pool of `size` weeks for each whole week that ends one. A week whose labels are all in doubt stands alone."""
    weeks = by_week(cards)
    if weeks and schedule.after(cards[-1].batch_date) < weeks[-1][0].batch_date + WEEK:
        weeks.pop()  # more of its batches are still to mature
    trusted = []
    for week in weeks:
        sound = [card for card in week if not card.doubt]
        if not sound:
            yield Pool(week[-1:])
            continue
        trusted.append(sound)
        if len(trusted) >= size:
            yield Pool(list(chain.from_iterable(trusted[-size:])))


@dataclass(frozen=True)
class Standards:
    """The limits that come from the reference weeks. None until those have matured."""

    roc_auc_band: tuple[float, float] | None
    recall_floor: float | None


def standards(history: History, version: str, acceptance: Acceptance) -> Standards:
    """The stricter of what the programme's reference and the version's own give, so that a new name lowers nothing.

    A configured floor outranks both, and so does a band that was pinned from a comparison.
    """
    bands, floors = [], []
    for reference in (reference_of(history, None), reference_of(history, version)):
        cards = [history.scorecards.get(history.batches[check.batch_date].id) for check in reference]
        metrics = [card.metrics for card in cards if card and not card.doubt] if all(cards) else []
        areas = [week.roc_auc.value for week in metrics if week.roc_auc.value is not None]
        recalls = [week.recall.value for week in metrics if week.recall.value is not None]
        if areas:
            bands.append(_band(fmean(areas), stdev(areas) if len(areas) > 1 else 0, acceptance))
        if recalls:
            floors.append(fmean(recalls) / 2)
    pins = history.entries(Band)
    pins = [pin for pin in pins if pin.version == version] or pins
    band = _band(pins[-1].mean, pins[-1].spread, acceptance) if pins else max(bands, default=None)
    return Standards(band, max(floors, default=None) if acceptance.recall is None else acceptance.recall)


def _band(centre: float, spread: float, acceptance: Acceptance) -> tuple[float, float]:
    half = max(acceptance.roc_auc_margin, 2 * spread)
    return centre - half, min(1.0, centre + half)
