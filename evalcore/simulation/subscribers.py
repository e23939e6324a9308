"""A subscriber base whose true risk is known.

Each customer has a visible trait, which the features show, and a hidden one. Both wander from week to week. While the
daily hazard and the model both follow the visible trait alone, the scores are calibrated. Two dials mix the hidden one
in, and neither changes any histogram: lower `fidelity` and customers start to leave for reasons that no feature shows;
lower `sharpness` and the model itself gets worse.
"""

from dataclasses import dataclass
from datetime import date
from functools import cache
from math import pi, sin, sqrt
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.rules.batch import Batch, Categories, Events, customer_keys, positions
from evalcore.rules.contact.holdout import as_instant
from evalcore.rules.schedule import WEEK, Schedule
from evalcore.stats.arrays import Floats, Keys

NUMERIC = ("login_days", "usage_drop", "complaints", "tenure_days", "monthly_fee", "support_rating")
CATEGORICAL = ("plan", "region")
_PLANS, _REGIONS = ("basic", "plus", "premium"), ("East", "North", "South", "West")
_PERSISTENCE = 0.9  # of a trait, from one week to the next
_GRID = np.linspace(-6, 6, 241)
_HORIZON = (7, 7, 7, 7, 2)  # the 30 days, week by week


@dataclass(frozen=True)
class Traits:
    customers: int = 5000
    log_hazard: float = -7.0  # daily, for an average customer
    slope: float = 2.0  # of the log hazard in the trait
    seasonality: float = 0.1  # the yearly swing of the hazard, and of usage in standard deviations
    save_rate: float = 0.25  # the share of contacted churners who stay


class Subscribers:
    """Call `batch`, then perhaps `contact`, then `live_week`, once a week. Each churner is replaced by a newcomer."""

    def __init__(self, traits: Traits, batch_date: date, zone: ZoneInfo, seed: int) -> None:
        self.traits, self.batch_date = traits, batch_date
        self.fidelity = self.sharpness = 1.0
        self._zone, self._rng, self._joined = zone, np.random.default_rng(seed), 0
        size = traits.customers
        self._numbers, self._keys = np.zeros(size, np.int64), np.zeros(size, np.uint64)
        self._visible, self._hidden, self._safe_days, self._tenure, self._fee = np.zeros((5, size))
        self._plan, self._region = np.zeros((2, size), np.int32)
        self._admit(np.arange(size))
        self._tenure = np.round(self._rng.exponential(500, size))
        for _ in range(12):  # until the riskiest of the first intake have left, as in a base with a past
            self.live_week()
        self.batch_date = batch_date

    def batch(self) -> Batch:
        rng, size, order = self._rng, self.traits.customers, np.argsort(self._keys)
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
            np.round(np.interp(self._mixed(self.sharpness)[order], _GRID, _risk(self.traits, None)), 5),
            dict(zip(NUMERIC, numeric, strict=True)),
            dict(zip(CATEGORICAL, categorical, strict=True)),
        )

    def true_risk(self) -> Floats:
        """Each customer's chance of churning within 30 days if left alone, in the order of `batch`."""
        return np.interp(self._mixed(self.fidelity)[np.argsort(self._keys)], _GRID, _risk(self.traits, self.batch_date))

    def contact(self, keys: Keys) -> None:
        order = np.argsort(self._keys)
        rows = order[positions(self._keys[order], keys)[0]]
        self._safe_days[rows[self._rng.random(len(rows)) < self.traits.save_rate]] = sum(_HORIZON)

    def live_week(self) -> tuple[list[str], Events]:
        """Moves on to the next Sunday. Returns who cancelled, and when."""
        rng, size = self._rng, self.traits.customers
        days = self._safe_days + rng.standard_exponential(size) / _hazard(
            self.traits, self._mixed(self.fidelity), self.batch_date
        )
        gone = np.flatnonzero(days < 7)
        gone = gone[np.argsort(days[gone])]
        start, end = (
            as_instant(Schedule(self._zone).instant(day)) for day in (self.batch_date, self.batch_date + WEEK)
        )
        at = (start + (end - start) * (days[gone] / 7)).astype("datetime64[s]").astype("datetime64[us]")
        cancelled = _ids(self._numbers[gone]).to_pylist(), Events(self._keys[gone], at, np.zeros(len(gone), bool))
        for trait in (self._visible, self._hidden):
            trait[:] = _PERSISTENCE * trait + sqrt(1 - _PERSISTENCE**2) * rng.standard_normal(size)
        self._safe_days, self._tenure = np.maximum(self._safe_days - 7, 0), self._tenure + 7
        self._admit(gone)
        self.batch_date += WEEK
        return cancelled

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


def _ids(numbers: np.ndarray) -> pa.Array:
    return pc.utf8_lpad(pc.utf8_lpad(pa.array(numbers).cast(pa.large_string()), 8, "0"), 9, "C")


def _season(day: date) -> float:
    return sin(2 * pi * day.toordinal() / 365.25)


def _hazard(traits: Traits, driver: Floats, batch_date: date | None) -> Floats:
    return np.exp(
        traits.log_hazard + traits.slope * driver + (traits.seasonality * _season(batch_date) if batch_date else 0)
    )


@cache
def _risk(traits: Traits, batch_date: date | None) -> Floats:
    """The 30-day risk at each grid point, worked backwards week by week. With no Sunday, it ignores the season."""
    moves = np.exp(-((_GRID - _PERSISTENCE * _GRID[:, None]) ** 2) / (2 * (1 - _PERSISTENCE**2)))
    moves /= moves.sum(axis=1, keepdims=True)
    survival = np.ones(len(_GRID))
    for week, days in reversed(list(enumerate(_HORIZON))):
        survival = np.exp(-days * _hazard(traits, _GRID, batch_date and batch_date + WEEK * week)) * (moves @ survival)
    return np.asarray(1 - survival)
