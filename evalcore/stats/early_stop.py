"""Projects the lists' full-window precision from their first days, and says when it is surely under a floor.

A list's lift is its churn rate over that of its whole batch. A season, a shock or a dip moves both rates and leaves
the lift, whereas a worse model loses lift within days. Matured batches say which precision went with which early lift,
and so turn the early lift of newer lists into a precision at the usual level of churn.

Each batch is judged on the runs of lists that end with it: itself alone, the last two, and so on. This is a
window-limited scan, a relative of CUSUM that needs no guess at the size of the fall. A breach takes two steps. First
the lift must have fallen, by a bound that holds for all the runs and all the looks of a year at once: that protects a
sound model. Only then is the projection held to the floor, by a one-sided 99% bound.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from math import exp, log, sqrt
from statistics import NormalDist
from typing import Literal

from evalcore.stats.estimate import Z95, Estimate
from evalcore.stats.window_summary import WindowSummary

Verdict = Literal["ok", "breach", "unknown"]
Code = Literal[
    "clears_floor",  # ok
    "under_floor",  # breach; all the others are unknown
    "unproven",  # projected under the floor but not surely, or over it with too wide an interval
    "maybe_season",  # surely under the floor, but the lift may be as ever, and a low season could explain the gap
    "no_reference",
    "no_early_signal",
    "no_list",
    "few_churners",
]

_YEARLY_RISK = 0.1  # that a year's bounds on the lift are ever too low. A breach also needs the margins below
_KEPT_LIFT = 0.9  # lists that may still have this share of their lift have not fallen
_UNDER_FLOOR = NormalDist().inv_cdf(0.99)
_RUNS = (1, 2, 3, 5, 8, 13)  # lengths, in batches
_SHOWN_RUN = 3  # the run that is reported when none breaches
_REFERENCE_DAYS = 365
_FEWEST_CHURNERS = 20  # in a run, and in the reference; the bounds are large-sample ones
_LEAST_FADE = 0.5
_PROJECTION_ERROR = 0.03  # relative: the curve and the power law are approximations, however large the base
_LOW_SEASON = 0.75  # the share of its usual precision that a sound list keeps when churn is a third lower
_SURELY = NormalDist().inv_cdf(0.95)

_REASONS: dict[Code, str] = {
    "no_reference": "no earlier batch with enough early churners has matured",
    "no_early_signal": "the first days of matured batches did not show who would churn",
    "no_list": "the list is empty",
    "few_churners": "too few customers churned in the first days",
}


@dataclass(frozen=True)
class BatchSummary:
    """One batch's first days and, once its labels have matured, its full window."""

    day: date
    early: WindowSummary
    full: WindowSummary | None = None


@dataclass(frozen=True)
class Projection:
    """The verdict on one batch. `precision` is that of the `batches` lists from `first_day` to `day`.

    It is a projection for the usual level of churn, or for the present level if that is higher, with a 95% interval
    and the counts of early churners and of customers behind it. A breach needs `upper_bound` under the floor. It is
    the 99% bound once the lift has surely fallen, and until then the wider one that holds at every look.
    """

    day: date
    verdict: Verdict
    code: Code
    precision: Estimate
    upper_bound: float | None = None
    first_day: date | None = None
    batches: int = 0


@dataclass(frozen=True)
class _Rate:
    """A positive figure with the variance of its logarithm."""

    value: float
    log_variance: float

    def times(self, other: "_Rate") -> "_Rate":
        return _Rate(self.value * other.value, self.log_variance + other.log_variance)

    def over(self, other: "_Rate") -> "_Rate":
        return _Rate(self.value / other.value, self.log_variance + other.log_variance)

    def bound(self, errors: float) -> float:
        """The figure moved by so many standard errors, up or down."""
        return self.value * exp(min(errors * sqrt(self.log_variance), 50))


@dataclass(frozen=True)
class _Reference:
    """What matured batches say: lists with this early lift reached this precision."""

    precision: _Rate
    early_lift: _Rate
    daily_churn: float  # the usual level, in the first days
    busy_churn: float  # the usual level in the weeks that hold the churners
    fade: float  # the power of the early lift that is left over the full window

    def project(self, lift_change: _Rate) -> _Rate:
        """The precision of lists whose early lift is this multiple of the reference's."""
        variance = self.fade**2 * lift_change.log_variance + _PROJECTION_ERROR**2
        return self.precision.times(_Rate(lift_change.value**self.fade, variance))


def judge(
    stream: Sequence[BatchSummary],
    floor: float,
    *,
    since: date = date.min,
    newest: int | None = None,
    looks_a_year: int = 52,
) -> list[Projection]:
    """A verdict for each batch from `since` on, or for the `newest` so many of them, oldest first.

    `stream` holds the batches of all model versions in date order. Leave out a batch whose early labels are in doubt
    or that was contacted with no holdout. Lists from before `since` are not held against later ones, but they still
    show how early churn relates to the full window. A verdict uses only windows that ended no later than the batch's
    own first days, so it stays the same as the stream grows. `looks_a_year` is the number of batches in a year; double
    it if each is judged on a part of its first days as well.
    """
    if not 0 <= floor <= 1:
        raise ValueError(f"The floor must lie between 0 and 1, not {floor}.")
    if any(stream[n].day >= stream[n + 1].day for n in range(len(stream) - 1)):
        raise ValueError("The stream must hold one summary for each batch, in date order.")
    z = NormalDist().inv_cdf(1 - _YEARLY_RISK / (looks_a_year * len(_RUNS)))
    judged = [index for index, batch in enumerate(stream) if batch.day >= since]
    if newest is not None:
        judged = judged[max(0, len(judged) - newest) :]
    return [_judge_last(stream[: index + 1], floor=floor, since=since, z=z) for index in judged]


def _judge_last(stream: Sequence[BatchSummary], *, floor: float, since: date, z: float) -> Projection:
    batch = stream[-1]
    if not batch.early.listed:
        return _unknown(batch, "no_list")
    reference = _reference(_matured(stream), floor, since)
    if not isinstance(reference, _Reference):
        return _unknown(batch, reference)
    recent = [earlier for earlier in stream[-_RUNS[-1] :] if earlier.day >= since and earlier.early.listed]
    lengths = sorted({min(length, len(recent)) for length in _RUNS})
    runs = [_judge_run(recent[-length:], reference, floor=floor, z=z) for length in lengths]
    known = [run for run in runs if run.upper_bound is not None]
    if not known or not batch.early.churners:
        return _unknown(batch, "few_churners")
    breaches = [run for run in known if run.verdict == "breach"]
    if breaches:
        return min(breaches, key=lambda run: run.upper_bound or 0)
    return next((run for run in known if run.batches >= _SHOWN_RUN), known[-1])


def _judge_run(run: Sequence[BatchSummary], reference: _Reference, *, floor: float, z: float) -> Projection:
    windows = [batch.early for batch in run]
    churners = sum(window.churners for window in windows)
    if churners < _FEWEST_CHURNERS:
        return _unknown(run[-1], "few_churners")
    # In a surge the list cannot keep its lift, since a rate stops at 1. So the lift is then taken over the usual churn.
    rise = max(_daily_churn(windows) / reference.daily_churn, _busy_churn(windows) / reference.busy_churn)
    surge = _Rate(max(rise, 1.0), 0)
    lift_change = _lift(windows).times(_shortfall(windows)).times(surge).over(reference.early_lift)
    projected = reference.project(lift_change)
    fallen = lift_change.bound(z) < _KEPT_LIFT
    reaches = (0, -Z95, Z95, _UNDER_FLOOR if fallen else z)
    value, low, high, upper_bound = (min(projected.bound(errors), 1.0) for errors in reaches)

    verdict: Verdict = "unknown"
    code: Code = "unproven"
    if upper_bound < floor:
        # The reference itself may come from a low season. So the lift must have fallen, or the gap be wider than that.
        if fallen or upper_bound < floor * _LOW_SEASON:
            verdict, code = "breach", "under_floor"
        else:
            code = "maybe_season"
    elif value >= floor and low >= floor / 2:
        verdict, code = "ok", "clears_floor"
    precision = Estimate(value, low, high, numerator=churners, denominator=sum(window.customers for window in windows))
    return Projection(run[-1].day, verdict, code, precision, upper_bound, first_day=run[0].day, batches=len(run))


def _unknown(batch: BatchSummary, code: Code) -> Projection:
    return Projection(batch.day, "unknown", code, Estimate(reason=_REASONS[code]))


def _matured(stream: Sequence[BatchSummary]) -> list[BatchSummary]:
    """The last year's batches with a list whose full window ended no later than the last batch's first days."""
    last = stream[-1]
    matured = []
    for batch in reversed(stream):
        age = (last.day - batch.day).days
        if batch.full is None or not batch.full.listed or batch.full.days > age + last.early.days:
            continue
        if age > _REFERENCE_DAYS + batch.full.days:
            break
        matured.append(batch)
    return matured[::-1]


def _reference(matured: Sequence[BatchSummary], floor: float, since: date) -> _Reference | Code:
    early = [batch.early for batch in matured]
    full = [batch.full for batch in matured if batch.full is not None]
    if min(sum(window.churners for window in windows) for windows in (early, full)) < _FEWEST_CHURNERS:
        return "no_reference"
    # Full windows overlap, so each churner is counted in several of them.
    overlap = sum(window.days for window in full) / ((matured[-1].day - matured[0].day).days + full[-1].days)
    fitted = _fitted_rate(full)
    precision = _Rate(fitted.value, fitted.log_variance * max(overlap, 1)).times(_shortfall(full))
    early_lift, full_lift = _lift(early), _lift(full).value
    fade = 1.0
    if early_lift.bound(-_SURELY) > 1:
        fade = min(max(log(full_lift) / log(early_lift.value), _LEAST_FADE), 1.0)
    elif precision.value >= floor or matured[0].day < since:
        # With a notice period, say, the first days never tell. Then they could not show a fix either.
        return "no_early_signal"
    return _Reference(precision, early_lift, daily_churn=_daily_churn(early), busy_churn=_busy_churn(early), fade=fade)


def _daily_churn(windows: Sequence[WindowSummary]) -> float:
    return sum(window.churn_rate for window in windows) / sum(window.days for window in windows)


def _busy_churn(windows: Sequence[WindowSummary]) -> float:
    """The daily churn in the average churner's window. It shows a heavy 1st of the month among empty weeks."""
    return sum(window.churn_rate**2 / window.days for window in windows) / sum(window.churn_rate for window in windows)


def _fitted_rate(windows: Sequence[WindowSummary]) -> _Rate:
    """The lists' mean churn rate, by the curve."""
    total = sum(window.fitted_rate for window in windows)
    return _Rate(total / len(windows), sum(window.fitted_rate_variance for window in windows) / total**2)


def _lift(windows: Sequence[WindowSummary]) -> _Rate:
    """The lists' churn rate by the curve, over that of their batches."""
    listed, everybody = sum(window.fitted_rate for window in windows), sum(window.churn_rate for window in windows)
    log_variance = (
        sum(window.fitted_rate_variance for window in windows) / listed**2
        + sum(window.churn_rate_variance for window in windows) / everybody**2
        - 2 * sum(window.covariance for window in windows) / (listed * everybody)
    )
    return _Rate(listed / everybody, max(log_variance, 0))


def _shortfall(windows: Sequence[WindowSummary]) -> _Rate:
    """The factor by which the curve reads too low, going by the lists' own holdouts. It is never under 1.

    A model may pick out its list far better than it sorts the customers beneath. The excess of churners over the curve
    is shrunk by the share of it that chance explains (the positive-part rule of James and Stein).
    """
    size = sum(window.own_size for window in windows)
    observed = sum(window.own_size * window.own_rate for window in windows)
    expected = sum(window.own_size * window.fitted_rate for window in windows)
    if not 0 < expected < observed:
        return _Rate(1, 0)
    variance = expected * (1 - expected / size)
    believed = max(0.0, 1 - variance / (observed - expected) ** 2)
    return _Rate(1 + believed * (observed / expected - 1), believed**2 * variance / observed**2)
