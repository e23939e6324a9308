"""A daily `evaluate` over a long log of purchases, in which churn is a window without one.

python -m benchmarks.purchases FOLDER --against OTHER_CHECKOUT/.venv/bin/churnwatch

Each command gets a store of its own, with some weeks of batches and the log up to a Saturday. Two days are then added,
one at a time. On the Sunday no window ends, as on five days of a week. On the Monday a batch matures and is scored.
The files and stores in FOLDER (7 GB) are used again in the same week.
"""

import argparse
import json
import sys
from contextlib import ExitStack
from datetime import UTC, date, datetime
from functools import cached_property
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.customers import this_sunday, write, write_batch
from benchmarks.timing import Timed, restored, timed
from evalcore.rules.schedule import DAY, WEEK

LOG_DAYS = 365
CONFIG = """\
owner = "bench"
timezone = "Europe/Berlin"
[batches]
path = "../scores_{{date}}.parquet"
[labels]
path = "purchases.{suffix}"
occurred_at = "purchased_at"
churn_is = "no_event"
complete_through = {{ file = "complete_through.txt" }}
[contact]
threshold = 0.25
[economics]
cost = 10
save_rate = 0.25
value = 200
"""


class Shop:
    """A year of purchases, as files in `folder`. A few customers buy very often, and a tenth are never scored."""

    def __init__(self, folder: Path, last_day: date, *, purchases: int, customers: int, seed: int) -> None:
        self.folder, self._last_day, self._purchases, self._seed = folder, last_day, purchases, seed
        rng = np.random.default_rng(seed)
        numbers = pa.array(rng.choice(10**9, customers, replace=False)).cast(pa.string())
        self._ids = pc.binary_join_element_wise("cus", numbers, "_")
        appetite = rng.lognormal(0, 1.2, customers)
        self._shares = appetite / appetite.sum()

    def write_batch(self, batch_date: date) -> None:
        """Scores that know each customer's appetite roughly."""
        rng, scored = np.random.default_rng([self._seed, batch_date.toordinal()]), len(self._ids) * 9 // 10
        expected = self._purchases * self._shares[:scored] * 30 / LOG_DAYS * rng.lognormal(0, 0.3, scored)
        batch = pa.table({"customer_id": self._ids[:scored], "score": np.exp(-expected).round(5)})
        write_batch(batch, batch_date, self.folder, "parquet")

    def log_file(self, through: date, order: str, suffix: str) -> Path:
        """The purchases up to the end of that day. A shuffled log has another order each day."""
        path = self.folder / f"{order}-{through}.{suffix}"
        if not path.exists():
            rows = int(np.searchsorted(self._log["purchased_at"].to_numpy(), np.datetime64(through + DAY, "s")))
            log = self._log[:rows]
            if order == "shuffled":
                log = log.take(np.random.default_rng([self._seed, through.toordinal()]).permutation(rows))
            write(log, self.folder / f"unfinished.{suffix}").rename(path)
        return path

    @cached_property
    def _log(self) -> pa.Table:
        rng = np.random.default_rng([self._seed, 0])
        buyers = rng.permutation(np.repeat(np.arange(len(self._ids)), rng.multinomial(self._purchases, self._shares)))
        seconds = np.sort(rng.integers(-LOG_DAYS * 86400, 0, self._purchases)).astype("timedelta64[s]")
        times = np.datetime64(self._last_day + DAY, "s") + seconds
        amounts = rng.lognormal(3, 1, self._purchases).round(2)
        return pa.table({"customer_id": self._ids.take(buyers), "purchased_at": times, "amount": amounts})


def deliver(shop: Shop, folder: Path, through: date, *, order: str = "time", suffix: str = "parquet") -> None:
    """Puts the log up to that day in a programme's folder, with a config that names it."""
    folder.mkdir(exist_ok=True)
    (folder / "churnwatch.toml").write_text(CONFIG.format(suffix=suffix))
    (folder / "complete_through.txt").write_text(str(through))
    (folder / f"purchases.{suffix}").unlink(missing_ok=True)
    (folder / f"purchases.{suffix}").hardlink_to(shop.log_file(through, order, suffix))


def prepare(shop: Shop, command: Path, folder: Path, *, through: date, weeks: int) -> None:
    """Makes a store with these weeks backfilled, the current one checked, and the log evaluated up to `through`."""
    batch_dates = [this_sunday() - WEEK * week for week in reversed(range(weeks))]
    for batch_date in batch_dates:
        shop.write_batch(batch_date)
    deliver(shop, folder, through)
    timed([command, "create"], folder, codes=(0, 2))  # version 0.1 has no such command, and needs none
    timed([command, "backfill", batch_dates[0], batch_dates[-2]], folder)
    timed([command, "check"], folder)
    timed([command, "evaluate"], folder)


def evaluated(command: Path, folder: Path) -> Timed:
    """One run, after which the store is as it was."""
    with restored(folder / "state"):
        return timed([command, "evaluate", "--json"], folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--against", type=Path, help="another checkout's churnwatch command")
    parser.add_argument("--purchases", type=int, default=20_000_000)
    parser.add_argument("--customers", type=int, default=1_000_000)
    parser.add_argument("--weeks", type=int, default=12, help="batches in the store")
    parser.add_argument("--formats", nargs="+", default=["parquet", "csv"], choices=["parquet", "csv"])
    parser.add_argument("--orders", nargs="+", default=["time", "shuffled"], choices=["time", "shuffled"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    commands = {"this": Path(sys.executable).with_name("churnwatch")}
    if options.against:
        commands["other"] = options.against.absolute()
    yesterday = datetime.now(UTC).date() - DAY
    monday = yesterday - DAY * yesterday.weekday()
    size = f"{options.purchases}-{options.customers}-{options.weeks}-{options.seed}"
    root = options.folder.absolute() / f"purchases-{size}-{this_sunday()}-{monday}"
    root.mkdir(parents=True, exist_ok=True)
    shop = Shop(root, monday, purchases=options.purchases, customers=options.customers, seed=options.seed)
    for name, command in commands.items():
        if not (root / name / "state").exists():
            prepare(shop, command, root / name, through=monday - DAY * 2, weeks=options.weeks)

    with ExitStack() as stores:
        for name in commands:
            stores.enter_context(restored(root / name / "state"))
        for day, matured in ((monday - DAY, 0), (monday, 1)):
            for suffix, order in product(options.formats, options.orders):
                runs: dict[str, list[Timed]] = {name: [] for name in commands}
                for _, name in product(range(options.runs), commands):
                    deliver(shop, root / name, day, order=order, suffix=suffix)
                    runs[name].append(evaluated(commands[name], root / name))
                    check_work(runs[name][-1], matured=matured)
                report(f"{suffix}, {order} order, {matured} batch scored", runs)
            for name, command in commands.items():
                if not matured:
                    timed([command, "evaluate"], root / name)  # so that the next day is the only new one


def check_work(run: Timed, *, matured: int) -> None:
    """Raises unless the run scored so many batches, revised none and found nothing amiss in the feed."""
    result = json.loads(run.output)
    if len(result["scored"]) != matured or result["revised"] or result["findings"]:
        raise RuntimeError(f"The evaluation did other work than is meant to be timed:\n{run.output[:2000]}")


def report(case: str, runs: dict[str, list[Timed]]) -> None:
    """Prints each command's median time and CPU time, and its highest peak of memory."""
    seconds = {name: median(run.seconds for run in timings) for name, timings in runs.items()}
    figures = []
    for name, timings in runs.items():
        cpu_seconds, peak_mb = median(run.cpu_seconds or 0 for run in timings), max(run.peak_mb for run in timings)
        figures.append(f"{name} {seconds[name]:.2f} s, {cpu_seconds:.2f} s of CPU, {peak_mb:,.0f} MB")
    if "other" in seconds:
        figures.append(f"{seconds['other'] / seconds['this']:.1f} times as fast")
    print(f"{case}: {'; '.join(figures)}", flush=True)


if __name__ == "__main__":
    main()
