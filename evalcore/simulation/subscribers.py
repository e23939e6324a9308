"""A subscriber base whose true risk is known.

Each customer has a visible trait, which the features show, and a hidden one. Both wander from week to week. While the
daily hazard and the model both follow the visible trait alone, the scores are calibrated. Two dials mix the hidden one
in, and neither changes any histogram: lower `fidelity` and customers start to leave for reasons that no feature shows;
lower `sharpness` and the model itself gets worse.

The traits that make a world harder are off by default, and `worlds` names useful settings of them. They draw from
random streams of their own, so a base that has none of them gives the same customers for the same seed.
"""

from calendar import monthrange
from dataclasses import dataclass
from datetime import date
from functools import cache
from math import exp, log, pi, sin, sqrt
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.rules.batch import Batch, Categories, Events, customer_keys, positions
from evalcore.rules.contact.holdout import as_instant
from evalcore.rules.schedule import DAY, WEEK, Schedule
from evalcore.stats.arrays import Floats, Ints, Keys

NUMERIC = ("login_days", "usage_drop", "complaints", "tenure_days", "monthly_fee", "support_rating")
CATEGORICAL = ("plan", "region")
_PLANS, _REGIONS = ("basic", "plus", "premium"), ("East", "North", "South", "West")
_PERSISTENCE = 0.9  # of a trait, from one week to the next
_GRID = np.linspace(-6, 6, 241)
_HORIZON = (7, 7, 7, 7, 2)  # the 30 days, week by week
_WARM_UP_WEEKS = 12
_DAYS_A_MONTH = 365.25 / 12
_ANY_DAY = 0  # the billing day of a customer who can cancel at any time
_BILLING_DAYS = 32  # _ANY_DAY, and the 1st to the 31st
_DIP_AND_SURGE = (0.5, 0.5, 1.5, 1.5)  # the hazard in four weeks running, as a multiple of the usual
_OFFER_WEEKS = 26  # how long the offer takes to reach `final_save_rate`
_CAMPAIGN_WEEKS = 8
_CAMPAIGN_HAZARD = 1.5  # of a customer whom the campaign brought in; no feature shows it
_WOBBLE_PIVOT = log(0.1 / 0.9)  # a version stretches its log odds about those of a score of 0.1
_BILLING_STREAM, _SHOCK_STREAM, _DIP_STREAM, _VERSION_STREAM = 1, 2, 3, 4


@dataclass(frozen=True)
class Traits:
    """What kind of base and team to simulate. Weeks are counted from 0, at the first batch."""

    customers: int = 5000
    log_hazard: float = -7.0  # daily, for an average customer
    slope: float = 2.0  # of the log hazard in the trait
    seasonality: float = 0.1  # the yearly swing of the hazard, and of usage in standard deviations
    save_rate: float = 0.25  # the share of contacted churners who stay
    retrain_weeks: int = 0  # a new model version every so many weeks; 0 for never
    ranking_noise: float = 0.0  # a version's own error for each customer, as its correlation with the model's trait
    calibration_wobble: float = 0.0  # the deviation of a version's shift in log odds; half of it for their stretch
    billing_day_share: float = 0.0  # of customers, who can cancel only on their own day of the month
    first_of_month_share: float = 0.0  # of customers, who can cancel only on the 1st; it comes before the share above
    dip_every_weeks: int = 0  # so often, a fortnight of half the hazard and one of 1.5 times; the seed picks the start
    shocks: float = 0.0  # the deviation of the log hazard that all customers share, drawn anew each week
    final_save_rate: float | None = None  # `save_rate` moves to this in a straight line over the first 26 weeks
    campaign_growth: float = 0.0  # a campaign adds this share of `customers` over eight weeks
    campaign_week: int = 10  # its first week
    labels_late_days: int = 0  # how far the label feed lags; see `Subscribers.complete_through`
    save_delay_days: int = 0  # a save only puts a cancellation off, once and by this many days; 0 for a real save
    responding_plan: str | None = None  # only customers on this plan can be saved


class Subscribers:
    """Call `batch`, then perhaps `contact`, then `live_week`, once a week. Each churner is replaced by a newcomer."""

    def __init__(self, traits: Traits, batch_date: date, zone: ZoneInfo, seed: int) -> None:
        self.traits, self.batch_date = traits, batch_date
        self.fidelity = self.sharpness = 1.0
        self._zone, self._rng, self._joined = zone, np.random.default_rng(seed), 0
        self._seed, self._week, self._day_of_week = seed, -_WARM_UP_WEEKS, 0
        self._billing_rng, self._version_rng = self._stream(_BILLING_STREAM), self._stream(_VERSION_STREAM)
        size = traits.customers
        self._billing_day, self._from_campaign = np.zeros((2, size), np.intp)
        self._version_error, self._shift, self._stretch = np.zeros(size), 0.0, 1.0
        self._numbers, self._keys = np.zeros(size, np.int64), np.zeros(size, np.uint64)
        self._visible, self._hidden, self._safe_days, self._tenure, self._fee = np.zeros((5, size))
        self._plan, self._region = np.zeros((2, size), np.int32)
        self._wavering_days, self._leaves_in = np.zeros((2, size))  # see `_put_off`
        self._admit(np.arange(size))
        self._tenure = np.round(self._rng.exponential(500, size))
        for _ in range(_WARM_UP_WEEKS):  # until the riskiest of the first intake have left, as in a base with a past
            self.live_week()
        self.batch_date = batch_date

    @property
    def version(self) -> str:
        """The name of the model version that scores this week's batch: v1, v2 and so on."""
        if not self.traits.retrain_weeks:
            return "v1"
        return f"v{self._week // self.traits.retrain_weeks + 1}"

    @property
    def save_rate(self) -> float:
        """The share of this week's contacted churners who stay."""
        first, final = self.traits.save_rate, self.traits.final_save_rate
        if final is None:
            return first
        return first + (final - first) * min(self._week / _OFFER_WEEKS, 1)

    def complete_through(self, today: date) -> date:
        """The last day that the label feed covers on the morning of `today`."""
        return today - DAY * (1 + self.traits.labels_late_days)

    def batch(self) -> Batch:
        """This week's scores and features, in key order."""
        rng, size, order = self._rng, len(self._keys), np.argsort(self._keys)
        visible = self._visible[order]
        usage = visible + self.traits.seasonality * _season(self.batch_date)
        noise = rng.standard_normal((3, size))
        numeric = (
            np.clip(np.round(15 - 5 * usage + 3 * noise[0]), 0, 30) + 0.0,
            np.round(0.1 * usage + 0.12 * noise[1], 4) + 0.0,
            rng.poisson(0.3 * np.exp(0.6 * visible)).astype(np.float64),
            self._tenure[order],
            self._fee[order],
            np.where(rng.random(size) < 0.3, np.nan, np.clip(np.round(4 - 0.4 * visible + 0.8 * noise[2]), 1, 5)),
        )
        categorical = (Categories(_PLANS, self._plan[order]), Categories(_REGIONS, self._region[order]))
        return Batch(
            _ids(self._numbers[order]),
            self._keys[order],
            self._scores()[order],
            dict(zip(NUMERIC, numeric, strict=True)),
            dict(zip(CATEGORICAL, categorical, strict=True)),
        )

    def true_risk(self) -> Floats:
        """Each customer's chance of churning within 30 days if left alone, in the order of `batch`.

        It allows for the season, shocks, dips and billing days that those 30 days will bring.
        """
        return self._true_risk(np.argsort(self._keys))

    def true_precision(self, keys: Keys) -> float:
        """The share of these customers of this week's batch who are expected to churn within 30 days if left alone."""
        return float(self._true_risk(self._rows_of(keys)).mean())

    def contact(self, keys: Keys) -> None:
        """Makes the offer to these customers. Those whom it persuades stay for 30 days at least.

        Under `save_delay_days`, one who would have cancelled in those 30 days cancels that much later instead.
        """
        rows = self._rows_of(keys)
        persuaded = rows[self._rng.random(len(rows)) < self.save_rate]
        if self.traits.responding_plan:
            persuaded = persuaded[self._plan[persuaded] == _PLANS.index(self.traits.responding_plan)]
        if self.traits.save_delay_days:
            self._wavering_days[persuaded] = sum(_HORIZON)
        else:
            self._safe_days[persuaded] = sum(_HORIZON)

    def live_week(self) -> tuple[list[str], Events]:
        """Moves on by a week. Returns who cancelled, and when."""
        return self.live_days(7)

    def live_days(self, span: int) -> tuple[list[str], Events]:
        """Moves on by `span` days, at most 7. Returns who cancelled, and when."""
        rng, size = self._rng, len(self._keys)
        days = self._days_to_cancel()
        if self.traits.save_delay_days:
            days = self._put_off(days, span)
        gone = np.flatnonzero(days < span)
        gone = gone[np.argsort(days[gone])]
        start, end = (
            as_instant(Schedule(self._zone).instant(day)) for day in (self.batch_date, self.batch_date + DAY * span)
        )
        at = (start + (end - start) * (days[gone] / span)).astype("datetime64[s]").astype("datetime64[us]")
        cancelled = _ids(self._numbers[gone]).to_pylist(), Events(self._keys[gone], at, np.zeros(len(gone), bool))
        kept = _PERSISTENCE ** (span / 7)
        for trait in (self._visible, self._hidden):
            trait[:] = kept * trait + sqrt(1 - kept**2) * rng.standard_normal(size)
        self._safe_days, self._tenure = np.maximum(self._safe_days - span, 0), self._tenure + span
        self._admit(gone)
        self.batch_date += DAY * span
        weeks, self._day_of_week = divmod(self._day_of_week + span, 7)
        if weeks:
            self._end_week()
        return cancelled

    def _end_week(self) -> None:
        if 0 <= self._week - self.traits.campaign_week < _CAMPAIGN_WEEKS and self.traits.campaign_growth:
            self._recruit(round(self.traits.customers * self.traits.campaign_growth / _CAMPAIGN_WEEKS))
        self._week += 1
        if self._week == 0 or (self.traits.retrain_weeks and self._week % self.traits.retrain_weeks == 0):
            self._retrain()

    def _stream(self, *purpose: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, *purpose])

    def _rows_of(self, keys: Keys) -> Ints:
        order = np.argsort(self._keys)
        return order[positions(self._keys[order], keys)[0]]

    def _scores(self) -> Floats:
        noise = self.traits.ranking_noise
        trait = sqrt(1 - noise**2) * self._mixed(self.sharpness) + noise * self._version_error
        curve = _risk(self.traits)
        if self.traits.calibration_wobble:
            curve = np.clip(curve, 1e-9, 1 - 1e-9)
            log_odds = _WOBBLE_PIVOT + self._shift + self._stretch * (np.log(curve / (1 - curve)) - _WOBBLE_PIVOT)
            curve = 1 / (1 + np.exp(-log_odds))
        return np.round(np.interp(trait, _GRID, curve), 5)

    def _retrain(self) -> None:
        rng, wobble = self._version_rng, self.traits.calibration_wobble
        self._shift, self._stretch = rng.normal(0, wobble), exp(rng.normal(0, wobble / 2))
        if self.traits.ranking_noise:
            self._version_error = rng.standard_normal(len(self._keys))

    def _level(self, week: int) -> float:
        """The multiple of everybody's hazard that this week's shock and dip make. It averages 1."""
        traits, level = self.traits, 1.0
        if week < 0:
            return level
        if traits.shocks:
            level *= exp(self._stream(_SHOCK_STREAM, week).normal(-(traits.shocks**2) / 2, traits.shocks))
        if traits.dip_every_weeks:
            since_dip = (
                week - int(self._stream(_DIP_STREAM).integers(traits.dip_every_weeks))
            ) % traits.dip_every_weeks
            if since_dip < len(_DIP_AND_SURGE):
                level *= _DIP_AND_SURGE[since_dip]
        return level

    def _days_to_cancel(self) -> Floats:
        """Days from the batch date until each customer cancels. Seven or more means not this week."""
        hazard = _hazard(self.traits, self._mixed(self.fidelity), self.batch_date) * self._level(self._week)
        hazard[self._from_campaign == 1] *= _CAMPAIGN_HAZARD
        wait = self._rng.standard_exponential(len(hazard)) / hazard
        days = self._safe_days + wait
        # A billed customer meets a whole month's hazard on the billing day, and none on other days.
        billed = np.flatnonzero(self._billing_day != _ANY_DAY)
        due = _days_to_billing(self.batch_date)[self._billing_day[billed]]
        time_of_day = wait[billed] / _DAYS_A_MONTH
        cancels = (time_of_day < 1) & (due >= self._safe_days[billed])
        days[billed] = np.where(cancels, due + time_of_day, np.inf)
        return days

    def _put_off(self, days: Floats, span: int) -> Floats:
        """This week's days to cancel, with each cancellation of a persuaded customer moved to its later date.

        `_leaves_in` holds the days until that date, and is infinite for a customer who has none.
        """
        delayed = (days < np.minimum(self._wavering_days, span)) & np.isinf(self._leaves_in)
        self._leaves_in[delayed] = days[delayed] + self.traits.save_delay_days
        days = np.where(np.isinf(self._leaves_in), days, self._leaves_in)
        self._wavering_days, self._leaves_in = np.maximum(self._wavering_days - span, 0), self._leaves_in - span
        return days

    def _true_risk(self, rows: Ints) -> Floats:
        traits, driver = self.traits, self._mixed(self.fidelity)[rows]
        levels = np.array([self._level(self._week + ahead) for ahead in range(len(_HORIZON))])
        exposures = _days_at_risk(self.batch_date) * levels
        groups = self._billing_day[rows] + _BILLING_DAYS * self._from_campaign[rows]
        risks = np.zeros(len(rows))
        for group in np.unique(groups):
            from_campaign, billing_day = divmod(group, _BILLING_DAYS)
            exposure = exposures[billing_day] * _CAMPAIGN_HAZARD**from_campaign
            members = groups == group
            risks[members] = np.interp(driver[members], _GRID, _risk_over(traits, self.batch_date, exposure))
        return risks

    def _recruit(self, count: int) -> None:
        """Grows the base by `count` customers from the campaign."""
        size, extra = len(self._keys), (0, count)
        self._numbers, self._keys = np.pad(self._numbers, extra), np.pad(self._keys, extra)
        self._visible, self._hidden = np.pad(self._visible, extra), np.pad(self._hidden, extra)
        self._safe_days, self._tenure = np.pad(self._safe_days, extra), np.pad(self._tenure, extra)
        self._plan, self._region = np.pad(self._plan, extra), np.pad(self._region, extra)
        self._fee, self._version_error = np.pad(self._fee, extra), np.pad(self._version_error, extra)
        self._billing_day, self._from_campaign = np.pad(self._billing_day, extra), np.pad(self._from_campaign, extra)
        self._wavering_days, self._leaves_in = np.pad(self._wavering_days, extra), np.pad(self._leaves_in, extra)
        self._admit(np.arange(size, size + count))
        self._from_campaign[size:] = 1

    def _mixed(self, visible: float) -> Floats:
        return visible * self._visible + sqrt(1 - visible**2) * self._hidden

    def _admit(self, rows: np.ndarray) -> None:
        rng, size = self._rng, len(rows)
        self._numbers[rows] = self._joined + np.arange(size)
        self._joined += size
        self._keys[rows] = customer_keys(_ids(self._numbers[rows]))
        self._visible[rows], self._hidden[rows] = rng.standard_normal((2, size))
        self._safe_days[rows], self._tenure[rows] = 0, rng.integers(0, 7, size)
        self._plan[rows], self._region[rows] = rng.choice(3, size, p=[0.5, 0.3, 0.2]), rng.integers(0, 4, size)
        self._fee[rows] = np.round(np.array([19, 39, 79])[self._plan[rows]] * rng.lognormal(0, 0.15, size), 2)
        self._from_campaign[rows] = 0
        self._wavering_days[rows], self._leaves_in[rows] = 0, np.inf
        if self.traits.ranking_noise:
            self._version_error[rows] = self._version_rng.standard_normal(size)
        lot, own_day = self._billing_rng.random(size), self._billing_rng.integers(1, _BILLING_DAYS, size)
        on_the_first = lot < self.traits.first_of_month_share
        on_own_day = lot < self.traits.first_of_month_share + self.traits.billing_day_share
        self._billing_day[rows] = np.select([on_the_first, on_own_day], [1, own_day], _ANY_DAY)


def _ids(numbers: np.ndarray) -> pa.Array:
    return pc.utf8_lpad(pc.utf8_lpad(pa.array(numbers).cast(pa.large_string()), 8, "0"), 9, "C")


def _season(day: date) -> float:
    return sin(2 * pi * day.toordinal() / 365.25)


def _hazard(traits: Traits, driver: Floats, batch_date: date | None) -> Floats:
    return np.exp(
        traits.log_hazard + traits.slope * driver + (traits.seasonality * _season(batch_date) if batch_date else 0)
    )


@cache
def _days_to_billing(batch_date: date) -> Floats:
    """For each billing day, the days from this Sunday until it falls; infinite if not within the week."""
    days = np.full(_BILLING_DAYS, np.inf)
    for ahead in range(7):
        today = batch_date + DAY * ahead
        if today.day == monthrange(today.year, today.month)[1]:
            days[today.day :] = ahead  # a short month bills the days that it lacks on its last
        else:
            days[today.day] = ahead
    return days


@cache
def _days_at_risk(batch_date: date) -> Floats:
    """The days' worth of hazard that each billing day (rows) meets in each week of the 30 days (columns)."""
    weeks = [_days_to_billing(batch_date + WEEK * week) < days for week, days in enumerate(_HORIZON)]
    exposures = np.where(np.column_stack(weeks), _DAYS_A_MONTH, 0.0)
    exposures[_ANY_DAY] = _HORIZON
    return exposures


@cache
def _moves() -> Floats:
    """The chance that a trait moves from each grid point (rows) to each other (columns) in a week."""
    moves = np.exp(-((_GRID - _PERSISTENCE * _GRID[:, None]) ** 2) / (2 * (1 - _PERSISTENCE**2)))
    return np.asarray(moves / moves.sum(axis=1, keepdims=True))


@cache
def _risk(traits: Traits) -> Floats:
    """The 30-day risk at each grid point as the model knows it: with no season, shock or billing day."""
    return _risk_over(traits, None, np.array(_HORIZON, np.float64))


def _risk_over(traits: Traits, batch_date: date | None, exposure: Floats) -> Floats:
    """The risk at each grid point over `exposure` days of hazard in each week, worked backwards week by week."""
    survival = np.ones(len(_GRID))
    for week, days in reversed(list(enumerate(exposure))):
        survival = np.exp(-days * _hazard(traits, _GRID, batch_date and batch_date + WEEK * week)) * (
            _moves() @ survival
        )
    return np.asarray(1 - survival)
