"""Simulated batches with one more column, which leaks or is honest by construction."""

from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from evalcore.config.schema import Features
from evalcore.rules.batch import Categories, Outcomes
from evalcore.rules.comparison import training
from evalcore.rules.comparison.leaks import Labelled, LeakFinder
from evalcore.rules.comparison.pipelines import BUILT_IN, Columns
from evalcore.rules.comparison.results import Prediction
from evalcore.rules.contact.holdout import as_instant, draw
from evalcore.rules.schedule import Schedule
from evalcore.simulation.subscribers import Subscribers, Traits

ZONE = ZoneInfo("UTC")


@dataclass(frozen=True)
class Truth:
    """What a column may be made of, for each row of one batch."""

    keys: np.ndarray
    churned: np.ndarray
    ever_left: np.ndarray  # by the end of the simulation
    risk: np.ndarray
    rng: np.random.Generator

    def some(self, share):
        """The same share of customers in every batch."""
        return draw(self.keys, "some") < share

    def noise(self):
        return self.rng.standard_normal(len(self.keys))

    def pick(self, *values):
        return self.rng.choice(values, len(self.keys))


LEAKS = {
    "a refund for every churner": lambda t: t.churned * np.exp(3 + t.noise()),
    "a refund for 30% of churners": lambda t: (t.churned & t.some(0.3)) * np.exp(3 + t.noise()),
    "a refund for 15% of churners": lambda t: (t.churned & t.some(0.15)) * np.exp(3 + t.noise()),
    "a balance that is negative for half of them": lambda t: np.where(t.churned & t.some(0.5), -9, 5) + t.noise(),
    "blank for churners": lambda t: np.where(t.churned, np.nan, t.noise()),
    "filled for 40% of churners": lambda t: np.where(t.churned & t.some(0.4), t.noise(), np.nan),
    "a reason for 40% of churners": lambda t: np.where(t.churned & t.some(0.4), t.pick(*"abcde"), t.pick("x", "y")),
    "a status code between others": lambda t: np.where(t.churned & t.some(0.5), 3.0, t.pick(1.0, 2.0, 4.0, 5.0)),
    "the label plus noise": lambda t: 3.5 * t.churned + t.noise(),
    "the true risk, raised for half the churners": lambda t: np.where(t.churned & t.some(0.5), 1, t.risk * 0.9),
    "today's status on old batches": lambda t: np.where(t.ever_left, "closed", "active"),
    "today's refunds, for half of those who left": lambda t: (t.ever_left & t.some(0.5)) * np.exp(3 + t.noise()),
}
HONEST = {
    "the true risk": lambda t: t.risk,
    "the true risk in deciles": lambda t: np.round(t.risk, 1),
    "a flag on a risk over 30%": lambda t: np.where(t.risk > 0.3, "yes", "no"),
    "blank at a risk over 30%": lambda t: np.where(t.risk > 0.3, np.nan, t.noise()),
    "a sign after which 70% churn": lambda t: 1.0 * _sign(t, 0.7),
    "a renewal date, the only time to leave": lambda t: 1.0 * (t.churned | (t.noise() > 1.3)),
    "a category for every 3 customers": lambda t: (t.keys % np.uint64(len(t.keys) // 3)).astype(str),
}


def _sign(truth, precision):
    """Marks half the churners, and enough others for this precision. It is drawn anew in each batch."""
    lot, base = truth.rng.random(len(truth.keys)), truth.churned.mean()
    return lot < np.where(truth.churned, 0.5, 0.5 * base / (1 - base) * (1 - precision) / precision)


@lru_cache(maxsize=1)
def world(seed, **traits):
    """Seven matured weekly batches. The last six are tested, and the second is a label window before the last."""
    base = Subscribers(Traits(**{"customers": 3000} | traits), date(2026, 1, 4), ZONE, seed)
    weeks, left_at = [], {}
    for _ in range(11):
        weeks.append((base.batch_date, base.batch(), base.true_risk()))
        events = base.live_week()[1]
        left_at |= zip(events.keys.tolist(), events.at, strict=True)
    matured, rng = [], np.random.default_rng(seed)
    for batch_date, batch, risk in weeks[:7]:
        at = np.array([left_at.get(key, "NaT") for key in batch.keys.tolist()], "datetime64[us]")
        churned = at < as_instant(Schedule(ZONE).window(batch_date, 30)[1])
        matured.append((batch, Truth(batch.keys, churned, ~np.isnat(at), risk, rng)))
    return matured


def labelled(weeks, **columns):
    """Each batch with only these columns, and a useless champion."""
    batches = []
    for batch, truth in weeks:
        numeric, categorical = {}, {}
        for name, make in columns.items():
            values = make(truth)
            if values.dtype.kind == "U":
                codes, labels = pd.factorize(values, sort=True)
                categorical[name] = Categories(tuple(labels), codes.astype(np.int32))
            else:
                numeric[name] = values
        batch = replace(batch, scores=truth.rng.random(len(batch)), numeric=numeric, categorical=categorical)
        batches.append(Labelled(batch, Outcomes(truth.churned, np.zeros(len(batch), bool), np.ones(len(batch)))))
    return batches


def leaks_of_model(weeks, model, **columns):
    """Trains a built-in model on the first two batches, with these columns beside the simulator's honest ones."""
    batches = []
    for (whole, _), part in zip(weeks, labelled(weeks, **columns), strict=True):
        numeric = {**whole.numeric, **part.batch.numeric}
        batches.append(replace(part, batch=replace(part.batch, numeric=numeric)))
    features = Features(numeric=tuple(batches[0].batch.numeric), categorical=tuple(batches[0].batch.categorical))
    examples = training.pooled(
        [
            training.examples_of(date.min, part.batch, part.outcomes, quota=10**6, features=features)
            for part in batches[:2]
        ]
    )
    used = Columns(features.numeric, features.categorical)
    fitted = training.fit(BUILT_IN[model](used), used, examples, seed=0)
    run = [Prediction(training.predict(fitted, part.batch, features)) for part in batches[2:]]
    run[0] = replace(run[0], reliance=training.reliance(fitted, batches[2].batch, run[0].scores, features))
    return LeakFinder(batches[2:], batches[1], features=features.names).in_model(run)


def leaks_in(batches, column="x", **options):
    return LeakFinder(batches[1:], batches[1], features=(), **options).in_shadow(column)
