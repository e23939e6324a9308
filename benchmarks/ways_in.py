"""Times each way in against the same rows in plain files of that format. The target is at most 1.5 times.

python -m benchmarks.ways_in [--rows 5000 1000000] [--runs 3] [--only TEXT]

Each figure is the median of whole processes on an empty store. A `check` has one batch of that many rows, and a
`backfill` has them in four batches. A whole run takes about 10 minutes on 2 cores. Run nothing else beside it.
"""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks import customers
from benchmarks.timing import Timed, median_of, timed
from evalcore.config.file import load_config
from evalcore.store.database import create_store

PARTS = 8
BACKTEST = """
import tomllib, pandas, evalcore
evalcore.backtest(
    pandas.read_parquet("all.parquet"), pandas.read_parquet("cancellations.parquet"), date_column="scored_on",
    complete_through=open("complete_through.txt").read(), threshold=0.25, cost=10, save_rate=0.25, value=200,
    settings={key: tomllib.load(open("churnwatch.toml", "rb"))[key] for key in ("features", "scorecard")},
)
"""

Batches = dict[date, pa.Table]


def plain_files(batches: Batches, folder: Path, suffix: str) -> str:
    for day, batch in batches.items():
        customers.write_batch(batch, day, folder, suffix)
    return f'path = "scores_{{date}}.{suffix}"'


def folder_of_parts(batches: Batches, folder: Path, suffix: str) -> str:
    for day, batch in batches.items():
        (folder / str(day)).mkdir()
        size = -(-len(batch) // PARTS)
        for part in range(PARTS):
            customers.write(batch.slice(part * size, size), folder / f"{day}/part-{part:05}.{suffix}")
        (folder / f"{day}/_SUCCESS").touch()
    return 'path = "{date}"'


def glob_of_parts(batches: Batches, folder: Path, suffix: str) -> str:
    folder_of_parts(batches, folder, suffix)
    return f'path = "{{date}}/part-*.{suffix}"'


def dated(batches: Batches) -> pa.Table:
    return pa.concat_tables(
        batch.append_column("scored_on", pa.repeat(day, len(batch))) for day, batch in batches.items()
    )


def one_table(batches: Batches, folder: Path, suffix: str) -> str:
    customers.write(dated(batches), folder / f"all.{suffix}")
    return f'path = "all.{suffix}"\ndate_column = "scored_on"'


def hive_partitions(batches: Batches, folder: Path, _suffix: str) -> str:
    pq.write_to_dataset(dated(batches), folder / "all", partition_cols=["scored_on", "plan"])
    return 'path = "all"\ndate_column = "scored_on"'


def duckdb_query(batches: Batches, folder: Path, _suffix: str) -> str:
    with duckdb.connect(folder / "all.duckdb") as database:
        database.from_arrow(dated(batches)).create("scores")
    return 'query = "SELECT * FROM scores"\ndate_column = "scored_on"'


@dataclass(frozen=True)
class Way:
    name: str
    command: str
    suffix: str
    write: Callable[[Batches, Path, str], str]  # returns the keys of [batches]


WAYS = [
    Way("folder of parts", "check", "parquet", folder_of_parts),
    Way("folder of parts", "check", "csv", folder_of_parts),
    Way("glob", "check", "parquet", glob_of_parts),
    Way("hive partitions", "check", "parquet", hive_partitions),
    Way("one table", "check", "parquet", one_table),
    Way("DuckDB query", "check", "parquet", duckdb_query),
    Way("one table", "backfill", "parquet", one_table),
    Way("one table", "backfill", "csv", one_table),
    Way("hive partitions", "backfill", "parquet", hive_partitions),
    Way("DuckDB query", "backfill", "parquet", duckdb_query),
    Way("DataFrame", "backfill", "parquet", one_table),
]


def measure(way: Way, rows: int, runs: int) -> Timed:
    count = 1 if way.command == "check" else 4
    # A backfill's batches are the oldest of nine weeks, so that their labels have matured.
    weeks = list(customers.weeks(rows // count, 1 if way.command == "check" else 9))
    with tempfile.TemporaryDirectory(prefix="churnwatch-ways-") as name:
        folder = Path(name)
        keys = way.write({day: batch for day, batch, _ in weeks[:count]}, folder, way.suffix)
        customers.write_labels([gone for _, _, gone in weeks], folder, way.suffix)
        config = customers.write_config(folder, way.suffix)
        config.write_text(config.read_text().replace(f'path = "scores_{{date}}.{way.suffix}"', keys))
        del weeks
        if way.name == "DataFrame":
            return sorted(timed([sys.executable, "-c", BACKTEST], folder) for _ in range(runs))[runs // 2]
        create_store(load_config(config))
        return median_of(runs, folder, way.command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[5_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="only the ways whose name has this text")
    options = parser.parse_args()
    os.environ["CHURNWATCH_SOURCE_URL"] = "duckdb:///all.duckdb"
    print("| Rows | Way in | Command | Against | Seconds | Plain files | Ratio | Peak MB | Plain files |")
    print("| --- | --- | --- | --- | --- | --- | --- | --- | --- |")
    for rows in options.rows:
        plain: dict[tuple[str, str], Timed] = {}
        for way in WAYS:
            if options.only not in way.name:
                continue
            kind = (way.command, way.suffix)
            if kind not in plain:
                plain[kind] = measure(Way("plain files", *kind, plain_files), rows, options.runs)
            own, base = measure(way, rows, options.runs), plain[kind]
            print(
                f"| {rows:,} | {way.name} | {way.command} | {way.suffix} | {own.seconds:.2f} | {base.seconds:.2f} "
                f"| {own.seconds / base.seconds:.2f} | {own.peak_mb:,.0f} | {base.peak_mb:,.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
