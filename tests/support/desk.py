"""A folder of hand-made batches and labels, for cases with an exact answer."""

import json
from datetime import date

import numpy as np
import pandas as pd

from evalcore.config.file import load_config
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.show import show
from evalcore.jobs.publish.status import status
from evalcore.rules.schedule import DAY, WEEK
from evalcore.store.database import create_store

FIRST = date(2026, 1, 4)
VALUES = {
    "owner": "ana",
    "timezone": "Asia/Shanghai",
    "batches": {"path": "scores_{date}.csv"},
    "labels": {"path": "labels.csv", "complete_through": {"file": "through.txt"}},
    "contact": {"threshold": 0.25},
    "economics": {"cost": 10, "save_rate": 0.25, "value": 200},
}


def sunday(week):
    return FIRST + WEEK * week


def worked_example():
    """The lesson's 1,000 customers, with a `churned` column."""
    groups = [(0.9, 30, 10), (0.6, 30, 30), (0.3, 20, 140), (0.1, 20, 720)]
    rows = [(score, n < churners) for score, churners, others in groups for n in range(churners + others)]
    frame = pd.DataFrame(rows, columns=["score", "churned"])
    return frame.assign(customer_id=[f"c{n}" for n in range(len(frame))])


def customers(seed, rows=2000, **columns):
    """New scores for the same customers each week. A column is a value, or a function of the generator and size."""
    rng = np.random.default_rng(seed)
    made = {name: column(rng, rows) if callable(column) else column for name, column in columns.items()}
    return pd.DataFrame({"customer_id": [f"c{n}" for n in range(rows)], "score": rng.beta(1, 5, rows), **made})


def weekly(precisions, first=0, **columns):
    """Fresh customers each week: 200 score 0.6 and churn at the given rate, and 1,800 score and churn at 0.05."""
    for week, precision in enumerate(precisions, first):
        rows = np.arange(2000)
        churned = np.where(rows < 200, rows < 200 * precision, rows % 20 == 0)
        scores = np.where(rows < 200, 0.6, 0.05)
        yield pd.DataFrame(
            {"customer_id": [f"{week}-{n}" for n in rows], "score": scores, "churned": churned, **columns}
        )


def steady(week, rows=2000):
    """Scores whose ranking fades by 0.6 a week."""
    risk = np.zeros(rows)
    for seed in range(week + 4):
        risk = 0.6 * risk + 0.8 * np.random.default_rng(seed).normal(size=rows)
    return customers(week, rows).assign(score=1 / (1 + np.exp(2 - risk)))


def normal(mean=0.0):
    return lambda rng, rows: rng.normal(mean, 1, rows)


def cancellations(week, frame):
    """An id and a day within the batch's first week for each row marked `churned`."""
    if "churned" not in frame:
        return []
    gone = frame["customer_id"][frame["churned"]]
    return [(customer, str(sunday(week) + DAY * (n % 7))) for n, customer in enumerate(gone)]


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return f"[{', '.join(map(_toml, value))}]" if isinstance(value, list) else json.dumps(value)


class Desk:
    def __init__(self, folder, *, store=True):
        self.folder, self.events = folder, []
        self.values = dict(VALUES)
        self.set()
        self.labels(through=FIRST - DAY)
        if store:
            create_store(self.config)

    def set(self, **sections):
        for name, value in sections.items():
            self.values[name] = {**self.values.get(name, {}), **value} if isinstance(value, dict) else value
        text = "\n".join(f"{name} = {_toml(value)}" for name, value in self.values.items())
        (self.folder / "churnwatch.toml").write_text(text)
        self.config = load_config(self.folder / "churnwatch.toml")
        return self

    @property
    def programme(self):
        """A new one each time, as each command has."""
        return Programme(self.config)

    def at(self, week, day=0, hour=6):
        return self.config.schedule.instant(sunday(week) + DAY * day, hour)

    def deliver(self, week, frame):
        """Writes the batch, and notes a cancellation within its first week for each row marked `churned`."""
        frame.drop(columns="churned", errors="ignore").to_csv(self.folder / f"scores_{sunday(week)}.csv", index=False)
        self.events += cancellations(week, frame)

    def labels(self, through):
        pd.DataFrame(self.events, columns=["customer_id", "occurred_at"]).to_csv(
            self.folder / "labels.csv", index=False
        )
        (self.folder / "through.txt").write_text(str(through))

    def check(self, week, frame=None, **when):
        if frame is not None:
            self.deliver(week, frame)
        return check(self.programme, self.at(week, **when))

    def backfill(self, frames, first=0):
        """Backfills consecutive weeks, five weeks after the last."""
        for week, frame in enumerate(frames, first):
            self.deliver(week, frame)
        self.labels(through=sunday(week + 5) - DAY)
        return backfill(self.programme, self.at(week + 5), sunday(first), sunday(week))

    def evaluate(self, week, through=None, **options):
        self.labels(through=through or sunday(week) - DAY)
        return evaluate(self.programme, self.at(week, hour=5), **options)

    def gate(self, week, day=0, hour=12):
        return gate(self.programme, self.at(week, day, hour))

    def status(self, week, day=0):
        return status(self.programme, self.at(week, day, 12))

    def alerts(self, week, day=0):
        return {alert.rule: alert.state for alert in self.status(week, day).alerts}

    def show(self, week):
        return show(self.programme, self.at(500), sunday(week))
