"""Writes a simulated base's weeks as the files that a real pipeline would deliver, with named faults."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from evalcore.rules.batch import Batch
from evalcore.rules.schedule import DAY, Schedule
from evalcore.simulation.subscribers import Subscribers

FAULTS: dict[str, Callable[[pd.DataFrame], pd.DataFrame]] = {
    "blank_column": lambda frame: frame.assign(login_days=np.nan),
    "reversed_scores": lambda frame: frame.assign(score=1 - frame["score"]),
    "misjoined_scores": lambda frame: frame.assign(score=np.roll(frame["score"], 1)),
    "duplicate_rows": lambda frame: pd.concat([frame, frame.head(25)]),
    "half_missing": lambda frame: frame.head(len(frame) // 2),
    "price_rise": lambda frame: frame.assign(monthly_fee=(frame["monthly_fee"] * 1.4).round(2)),
}

CONFIG = """\
owner = "retention-oncall"
timezone = "{timezone}"
state_dir = "state"

[batches]
path = "data/scores_{{date}}.csv"
customer_id = "customer_id"
score = "score"
model_version = "model_version"

[features]
numeric = ["login_days", "usage_drop", "complaints", "tenure_days", "monthly_fee", "support_rating"]
categorical = ["plan", "region"]

[labels]
path = "data/cancellations.csv"
customer_id = "customer_id"
occurred_at = "cancelled_at"
complete_through = {{ file = "data/complete_through.txt" }}

[contact]
cap = 200
threshold = {threshold}

[economics]
cost = 10
save_rate = 0.25
value = 200

[scorecard]
slices = ["plan", "tenure_days"]
cuts = {{ tenure_days = [90, 365] }}
baseline = "usage_drop"
"""


def frame_of(batch: Batch, version: str) -> pd.DataFrame:
    texts = {name: np.array(column.labels)[column.codes] for name, column in batch.categorical.items()}
    ids = batch.ids.to_pandas()
    return pd.DataFrame({"customer_id": ids, "score": batch.scores, "model_version": version, **batch.numeric, **texts})


@dataclass(frozen=True)
class Pipeline:
    """The team's scoring job and label feed, writing where `CONFIG` says."""

    base: Subscribers
    folder: Path
    zone: ZoneInfo

    def deliver(self, frame: pd.DataFrame) -> Path:
        """Writes this Sunday's batch, on time."""
        path = self.folder / f"data/scores_{self.base.batch_date}.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(path, index=False)
        on_time = (Schedule(self.zone).instant(self.base.batch_date) + timedelta(minutes=1)).timestamp()
        os.utime(path, (on_time, on_time))
        return path

    def live_week(self) -> None:
        """Lets the week pass, logs its cancellations, and declares the feed complete through its Saturday."""
        ids, events = self.base.live_week()
        log = self.folder / "data/cancellations.csv"
        log.parent.mkdir(parents=True, exist_ok=True)
        rows = pd.DataFrame({"customer_id": ids, "cancelled_at": np.datetime_as_string(events.at, "s", "UTC")})
        rows.to_csv(log, mode="a", header=not log.exists(), index=False)
        (self.folder / "data/complete_through.txt").write_text(f"{self.base.batch_date - DAY}\n")
