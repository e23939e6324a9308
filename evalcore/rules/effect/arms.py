"""The small figures and verdicts that every view of the two arms shares."""

import numpy as np

from evalcore.rules.records.effect import Pays
from evalcore.stats.arrays import Bools
from evalcore.stats.estimate import Estimate
from evalcore.stats.intervals import wilson
from evalcore.stats.reasons import Reason


def churn_of(churned: int, customers: int) -> Estimate:
    """One arm's churn, with an ordinary interval."""
    if not customers:
        return Estimate(reason=Reason.NO_MATURED_LIST, numerator=0, denominator=0)
    share = churned / customers
    return Estimate(share, *wilson(share, customers), numerator=churned, denominator=customers)


def churn_among(churned: Bools, rows: Bools) -> Estimate:
    """The churn of these rows, with an ordinary interval."""
    return churn_of(int(np.count_nonzero(churned & rows)), int(np.count_nonzero(rows)))


def surely_positive(estimate: Estimate) -> bool:
    """Whether the whole interval is above zero."""
    return estimate.low is not None and estimate.low > 0


def surely_negative(estimate: Estimate) -> bool:
    """Whether the whole interval is below zero."""
    return estimate.high is not None and estimate.high < 0


def pays_by(net_gain: Estimate) -> Pays:
    """Whether a net gain is sure, or a loss is."""
    if surely_positive(net_gain):
        return "gains"
    if surely_negative(net_gain):
        return "loses"
    return "cannot_tell"
