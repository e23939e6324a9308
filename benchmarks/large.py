"""Times the whole `check` of a very large batch beside a DuckDB profile of the same file, and beside only reading it.

    python -m benchmarks.large WORK [--rows 10000000 50000000] [--runs 3] [--seed 0]

It needs about 600 MB of disk for each million rows.
"""

import argparse
import os
import shutil
import sys
from collections.abc import Iterator
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.customers import UTC_ZONE, this_sunday
from benchmarks.timing import Timed, churnwatch, restored, timed
from evalcore.rules.schedule import DAY, WEEK, Schedule

NUMERIC = [f"number_{n}" for n in range(15)]
CATEGORIES = {"plan": 3, "channel": 6, "device": 12, "region": 30, "city": 400}
GROUP_ROWS = 2**20  # pyarrow's own size of a row group
CONFIG = f"""\
owner = "bench"
timezone = "UTC"
[batches]
path = "scores_{{date}}.parquet"
[features]
numeric = {NUMERIC}
categorical = {[*CATEGORIES]}
[labels]
path = "cancellations.csv"
complete_through = {{ file = "complete_through.txt" }}
[contact]
threshold = 0.25
[economics]
cost = 10
save_rate = 0.25
value = 200
"""
DUCKDB = f"""
import sys, duckdb
figures = ["count(DISTINCT customer_id)"]
for name in {["score", *NUMERIC]}:
    figures += [f"count({{name}})", f"approx_quantile({{name}}, [0.1, 0.5, 0.9])"]
for name in {[*CATEGORIES]}:
    figures += [f"count({{name}})", f"histogram({{name}})"]
duckdb.execute(f"SELECT {{', '.join(figures)}} FROM read_parquet(?)", [sys.argv[1]]).fetchall()
"""
READING = """
import sys, pyarrow.parquet
for _ in pyarrow.parquet.ParquetFile(sys.argv[1], pre_buffer=False).iter_batches():
    pass
"""


def row_groups(rows: int, week: int, seed: int) -> Iterator[pa.Table]:
    """Text ids, a score, 15 untied numbers and 5 categories. Each week has the same customers, a little changed."""
    for first in range(0, rows, GROUP_ROWS):
        count = min(GROUP_ROWS, rows - first)
        lasting, weekly = np.random.default_rng([seed, first]), np.random.default_rng([seed, first, week + 1])
        numbers = (first + lasting.permutation(count)) * 13 + 10**9
        trait = 0.95 * lasting.standard_normal(count) + 0.3 * weekly.standard_normal(count)
        columns = {
            "customer_id": pc.binary_join_element_wise("cus", pa.array(numbers).cast(pa.string()), "_"),
            "score": 1 - np.exp(-26 * np.exp(-7 + 1.3 * trait)),
        }
        for place, name in enumerate(NUMERIC):
            values = 0.5 * trait + weekly.standard_normal(count)
            columns[name] = np.exp(values) if place % 2 else values
        for name, size in CATEGORIES.items():
            labels = pa.array([f"{name}-{n}" for n in range(size)])
            columns[name] = labels.take((size * lasting.random(count) ** 3).astype(int))
        yield pa.table(columns)


def write_week(folder: Path, batch_date: date, groups: Iterator[pa.Table]) -> Path:
    path = folder / f"scores_{batch_date}.parquet"
    first = next(groups)
    with pq.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for group in groups:
            writer.write_table(group)
    on_time = Schedule(UTC_ZONE).instant(batch_date).timestamp()
    os.utime(path, (on_time, on_time))
    return path


def prepare(folder: Path, rows: int, seed: int) -> Path:
    """Stores last week's batch, and returns the file of this week's."""
    folder.mkdir(parents=True)
    (folder / "churnwatch.toml").write_text(CONFIG)
    (folder / "cancellations.csv").write_text(f"customer_id,occurred_at\ncus_1,{this_sunday() - DAY}\n")
    (folder / "complete_through.txt").write_text(str(this_sunday() - DAY))
    last_week = write_week(folder, this_sunday() - WEEK, row_groups(rows, 0, seed))
    churnwatch(folder, "create")
    churnwatch(folder, "check", this_sunday() - WEEK, codes=[3])
    last_week.unlink()
    return write_week(folder, this_sunday(), row_groups(rows, 1, seed))


def measure(folder: Path, batch: Path, runs: int) -> dict[str, Timed]:
    """The median run of each. An untimed run comes first, so that each finds the file cached and its memory warm.

    On a virtual machine, memory that has lain idle can take longer to touch than the work on it takes.
    """

    def check() -> Timed:
        with restored(folder / "state"):
            return churnwatch(folder, "check")

    works = {
        "check": check,
        "DuckDB profile": partial(timed, [sys.executable, "-c", DUCKDB, batch], folder),
        "only reading": partial(timed, [sys.executable, "-c", READING, batch], folder),
    }
    medians = {}
    for name, work in works.items():
        os.sync()
        work()
        medians[name] = sorted(work() for _ in range(runs))[runs // 2]
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000, 50_000_000])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print("| Rows | Work | Seconds | Peak MB | As a multiple of `check` |\n| --- | --- | --- | --- | --- |")
    for rows in arguments.rows:
        folder = arguments.work.absolute() / f"large-{rows}"
        medians = measure(folder, prepare(folder, rows, arguments.seed), arguments.runs)
        for work, median in medians.items():
            ratio = median.seconds / medians["check"].seconds
            print(f"| {rows:,} | {work} | {median.seconds:.2f} | {median.peak_mb:,.0f} | {ratio:.2f} |", flush=True)
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
