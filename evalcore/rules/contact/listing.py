"""Builds the week's list, or audits a submitted one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from math import sqrt

import numpy as np

from evalcore.config.schema import Config
from evalcore.rules.batch import Batch, among
from evalcore.rules.contact.holdout import draw
from evalcore.rules.records.checks import Finding, Listing
from evalcore.rules.records.history import History
from evalcore.stats.arrays import Bools, Floats, Ints, Keys
from evalcore.stats.estimate import Z95, Estimate


@dataclass(frozen=True)
class Selection:
    rows: Ints  # best first
    eligible: int
    cooling: int
    findings: tuple[Finding, ...] = ()


def cooling_down(history: History, listings: Mapping[int, Listing], batch_date: date, days: int) -> Keys:
    """Customers of either arm on a list released for one of the Sundays under `days` before this one."""
    recent = [each for each in history.releases if 0 < (batch_date - each.batch_date).days < days]
    return np.array([key for each in recent for key in listings[each.check_id].keys], np.uint64)


def best_first(values: Floats, keys: Keys, candidates: Bools, places: int, batch_date: date) -> Ints:
    """The best `places` candidates. Ties break on a hash of the Sunday and the customer, which knows no label."""
    rows = np.flatnonzero(candidates)
    if len(rows) > places > 0:
        rows = rows[values[rows] >= np.partition(values[rows], -places)[-places]]
    return rows[np.lexsort((draw(keys[rows], f"tie {batch_date}"), -values[rows]))][:places]


def select(batch: Batch, batch_date: date, threshold: float, cooling: Keys, config: Config) -> Selection:
    valid = batch.valid_scores
    above, resting = valid & (batch.scores >= threshold), among(batch.keys, cooling)
    counts = int((above & ~resting).sum()), int((above & resting).sum())
    if batch.listed is None:
        return Selection(
            best_first(batch.scores, batch.keys, above & ~resting, config.contact.cap, batch_date), *counts
        )
    rows = best_first(np.where(valid, batch.scores, -1), batch.keys, batch.listed, len(batch), batch_date)
    audit = _audit(len(rows), int((~above[rows]).sum()), int(resting[rows].sum()), threshold, config)
    return Selection(rows, *counts, tuple(audit))


def _audit(size: int, under: int, resting: int, threshold: float, config: Config) -> Iterator[Finding]:
    column, contact = config.batches.listed, config.contact
    if size > contact.cap:
        message = f"{size:,} customers are listed and the cap is {contact.cap:,}. Submit a shorter list."
        yield Finding("list_over_cap", "pause", message, column)
    if under:
        message = f"{under:,} of the listed customers score under the threshold of {threshold:g}. Take them off."
        yield Finding("listed_under_threshold", "pause", message, column)
    if resting:
        message = f"{resting:,} of the listed customers were on a list within the last {contact.cooldown_days} days."
        yield Finding("listed_in_cooldown", "pause", f"{message} Take them off.", column)


def expected_precision(scores: Floats) -> Estimate:
    """The precision that a list should reach if its scores are calibrated, and the range that chance allows."""
    if not len(scores):
        return Estimate(reason="the list is empty", denominator=0)
    value, half = float(scores.mean()), Z95 * sqrt((scores * (1 - scores)).sum()) / len(scores)
    return Estimate(value, max(0.0, value - half), min(1.0, value + half), denominator=len(scores))
