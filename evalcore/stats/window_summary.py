"""The few numbers that are kept of a label window for the early stop. Records hold them, so they need no NumPy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class WindowSummary:
    """What one batch's customers did in a complete window of `days` days from its cutoff.

    Rates are weighted by the holdout rule and counts are not. Every field is a plain finite number, so
    `dataclasses.asdict` gives JSON and `WindowSummary(**stored)` reads it back.
    """

    days: int
    customers: int  # who carry weight
    churners: int  # among them
    churn_rate: float  # of the whole batch
    churn_rate_variance: float
    listed: int
    fitted_rate: float  # of the list, read off the curve
    fitted_rate_variance: float
    covariance: float  # of the fitted rate and the churn rate, which share churners
    own_rate: float  # of the listed customers who carry weight
    own_size: float  # their effective number
