"""Whether a threshold still means what it did. A rank has no fixed scale, so a new model version may move it."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from evalcore.rules.batch import Batch
from evalcore.rules.checks.profiles import count_upto
from evalcore.rules.checks.subject import Subject
from evalcore.rules.models.record import judged_batches
from evalcore.rules.scorecards.trial import rounded_down

_FACTOR = 2  # by which the share of customers at or above the threshold may change with the version
_NOISE = 3  # standard errors that the change must clear as well


@dataclass(frozen=True)
class MovedScale:
    """The shares of customers at or above the threshold, now and under the approved version."""

    share: float
    usual: float
    matching: float  # the threshold that gives this batch the usual share


def moved_scale(subject: Subject, approved: str) -> MovedScale | None:
    """How a batch of ranks departs from the `approved` version's last one. None if it does not, or there is none."""
    batch = subject.batch
    earlier = [check for check in judged_batches(subject.history, approved) if check.batch_date <= subject.batch_date]
    scores = batch.scores[batch.valid_scores]
    if batch.score_is != "rank" or not earlier or not len(scores):
        return None
    before = subject.archive.profiles(earlier[-1:])[0].score
    if not before.valid:
        return None
    just_under = np.nextafter([earlier[-1].threshold], -np.inf)
    usual = 1 - float(count_upto(before, just_under)[0]) / before.valid
    above, expected = int((scores >= subject.threshold).sum()), usual * len(scores)
    fewer, more = sorted((above, expected))
    if more <= _FACTOR * fewer or more - fewer <= _NOISE * sqrt(more + fewer):
        return None
    return MovedScale(above / len(scores), usual, matching=threshold_for(batch, round(expected)))


def threshold_for(batch: Batch, customers: int) -> float:
    """The threshold with the fewest digits that the batch's best `customers` reach, and only they and their ties.

    The batch must have a valid score.
    """
    scores = np.sort(batch.scores[batch.valid_scores])
    if not customers:
        return float(np.nextafter(scores[-1], np.inf))
    lowest = float(scores[-min(customers, len(scores))])
    next_below = scores[scores < lowest].max(initial=-np.inf)
    roundings = (rounded_down(lowest, digits) for digits in range(1, 18))
    return next(threshold for threshold in roundings if threshold > next_below)
