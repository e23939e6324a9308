"""Benchmark data: text ids, a score, 16 skewed or tied number columns and 4 category columns, week after week."""

import os
from collections.abc import Iterator
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from evalcore.rules.schedule import DAY, WEEK, Schedule

UTC_ZONE = ZoneInfo("UTC")
NUMERIC = [f"{kind}_{n}" for kind in ("usage", "spend", "calls", "rating") for n in range(4)]
CATEGORIES = {"plan": 3, "channel": 6, "region": 30, "city": 400}
CONFIG = """\
owner = "bench"
timezone = "UTC"
[batches]
path = "scores_{{date}}.{suffix}"
[features]
numeric = {numeric}
categorical = {categorical}
[labels]
path = "cancellations.{suffix}"
complete_through = {{ file = "complete_through.txt" }}
[contact]
threshold = 0.25
[economics]
cost = 10
save_rate = 0.25
value = 200
[triggers]
net_loss = "review"  # nobody is saved here, which would rightly pause
blind = "review"  # the labels of a stored history are read only once it is whole
[scorecard]
slices = ["plan"]
baseline = "usage_0"
[compare]
folds = 2
train_weeks = 4
challengers = ["logistic"]
"""


def this_sunday() -> date:
    return Schedule(UTC_ZONE).current(datetime.now(UTC))


def weeks(rows: int, count: int, seed: int = 0) -> Iterator[tuple[date, pa.Table, pa.Table]]:
    """Each Sunday up to the latest, its batch, and the cancellations of the week that follows."""
    rng = np.random.default_rng(seed)
    numbers, trait = rng.permutation(rows), rng.standard_normal(rows)
    texts = {name: pa.array([f"{name}-{n}" for n in range(size)]) for name, size in CATEGORIES.items()}
    groups = {name: texts[name].take((size * rng.random(rows) ** 3).astype(int)) for name, size in CATEGORIES.items()}
    for week in range(count):
        batch_date, hazard = this_sunday() - WEEK * (count - 1 - week), np.exp(-7 + 1.3 * trait)
        ids = pc.binary_join_element_wise("cus", pa.array(numbers * 7919 + 10**9).cast(pa.string()), "_")
        columns = {"customer_id": ids, "score": (1 - np.exp(-26 * hazard)).round(5)}
        for name in NUMERIC:
            value = 0.5 * trait + rng.standard_normal(rows)
            columns[name] = {
                "usage": lambda x: x.round(4),
                "spend": lambda x: np.exp(3 + x).round(2),
                "calls": lambda x: np.floor(np.exp(x) / 2).astype(np.int64),
                "rating": lambda x: pa.array(np.clip(3 - x, 1, 5).round(), mask=rng.random(rows) < 0.3),
            }[name.partition("_")[0]](value)
        days = rng.standard_exponential(rows) / hazard
        gone = np.flatnonzero(days < 7)
        when = np.datetime64(batch_date, "s") + (days[gone] * 86400).astype("timedelta64[s]")
        yield batch_date, pa.table(columns | groups), pa.table({"customer_id": ids.take(gone), "occurred_at": when})
        trait = 0.95 * trait + np.sqrt(1 - 0.95**2) * rng.standard_normal(rows)
        numbers[gone], trait[gone] = numbers.max() + 1 + np.arange(len(gone)), rng.standard_normal(len(gone)) + 0.7


def moved(batch: pa.Table) -> pa.Table:
    """With one column shifted by about a standard deviation."""
    return batch.set_column(batch.column_names.index("usage_1"), "usage_1", pc.add(batch["usage_1"], 1))


def write(table: pa.Table, path: Path) -> Path:
    pq.write_table(table, path) if path.suffix == ".parquet" else pyarrow.csv.write_csv(table, path)
    return path


def write_batch(table: pa.Table, batch_date: date, folder: Path, suffix: str) -> Path:
    path = write(table, folder / f"scores_{batch_date}.{suffix}")
    os.utime(path, (on_time := Schedule(UTC_ZONE).instant(batch_date).timestamp(), on_time))
    return path


def write_labels(cancellations: list[pa.Table], folder: Path, suffix: str) -> None:
    """Complete through the day before the latest Sunday."""
    write(pa.concat_tables(cancellations), folder / f"cancellations.{suffix}")
    (folder / "complete_through.txt").write_text(str(this_sunday() - DAY))


def write_config(folder: Path, suffix: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "churnwatch.toml").write_text(CONFIG.format(suffix=suffix, numeric=NUMERIC, categorical=[*CATEGORIES]))
    return folder / "churnwatch.toml"
