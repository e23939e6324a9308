"""Installs the peers into environments of their own, times everything side by side, and prints the ratios.

python -m benchmarks.speed [--work DIR] [--only memory check drift backfill bootstrap]

A whole run takes about 10 minutes on 2 cores. Run nothing else beside it.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow.parquet as pq

from benchmarks import bootstrap_speed, customers, stores
from benchmarks.timing import Timed, median_of, timed
from evalcore.config.file import load_config
from evalcore.rules.batch import customer_keys
from evalcore.rules.checks.run import inspect
from evalcore.rules.checks.subject import Archive, Subject
from evalcore.rules.contact.holdout import assignments
from evalcore.sources.batches import read_batch
from evalcore.store.database import open_store
from evalcore.store.frozen import thaw_batch

ROOT = Path(__file__).parents[1]
PEERS = {
    "evidently": ["evidently==0.7.23", "pandas<3.1", "pyarrow"],
    "nannyml": ["nannyml==0.13.1", "pandas<3", "statsmodels"],
    "rapidstats": ["rapidstats==0.4.2", "polars<2", "numpy", "pyarrow"],
}
MILLION = 1_000_000
EVIDENTLY_WEEKS = 4  # of the 52, from which its time is scaled


def peer(name: str) -> Path:
    folder, uv = ROOT / ".peers" / name, shutil.which("uv") or ROOT / ".tools/bin/uv"
    if not folder.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", "3.11", folder], check=True)
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, *PEERS[name]], check=True
    )
    return folder / "bin" / "python"


def run_peer(job: str, folder: Path, files: list[Path]) -> Timed:
    return timed([peer(job.partition("-")[0]), ROOT / "benchmarks/peer_scripts.py", job, folder, *files], folder)


def inner_seconds(run: Timed) -> float:
    return float(run.output.split()[-1])


def row(work: str, ours: float, other: str, theirs: float, target: float) -> str:
    verdict = "met" if theirs / ours >= target else "SHORT"
    return f"| {work} | {ours:.3g} | {other} | {theirs:.4g} | {theirs / ours:.1f} | {target:g} | {verdict} |"


def memory(work: Path) -> Iterator[str]:
    """Ours starts from typed columns in no order, so hashing the ids and sorting the rows count."""
    folder, batch_date = stores.programme(work, MILLION, 8), customers.this_sunday()
    config, seconds = load_config(folder / "churnwatch.toml"), []
    delivery = read_batch(config, batch_date)
    shuffled = delivery.batch.take(np.random.default_rng(0).permutation(MILLION))
    with open_store(config) as store, store.read() as ledger:
        archive = Archive(
            ledger.listings([release.check_id for release in ledger.checks().releases]),
            lambda checks: list(ledger.profiles([each.id for each in checks]).values()),
            lambda last: thaw_batch(store.files, last.data_digest, head=True),
            assignments(ledger.checks(), ledger.newcomers()),
        )
        for _ in range(9):
            start = time.perf_counter()
            batch = replace(shuffled, keys=customer_keys(shuffled.ids)).in_key_order()
            subject = Subject(
                delivery=replace(delivery, batch=batch),
                digest=batch.digest(),
                batch_date=batch_date,
                live=True,
                now=datetime.now(UTC),
                history=ledger.checks(),
                archive=archive,
                config=config,
            )
            inspect(subject)
            seconds.append(time.perf_counter() - start)
    files = sorted(folder.glob("scores_*"))[-2:]
    for name, target in (("NannyML", 4), ("Evidently", 30)):
        theirs = median(inner_seconds(run_peer(f"{name.lower()}-memory", folder, files)) for _ in range(3))
        yield row("Sunday checks in memory, 1,000,000", median(seconds), name, theirs, target)


def check(work: Path) -> Iterator[str]:
    for rows, suffix in [(MILLION, "parquet"), (MILLION, "csv"), (100_000, "parquet"), (5_000, "csv")]:
        folder = stores.programme(work, rows, 8, suffix)
        ours, files = median_of(3, folder, "check"), sorted(folder.glob("scores_*"))[-2:]
        for name, target in (("NannyML", 2), ("Evidently", 6 if rows == MILLION else 2)):
            theirs = run_peer(f"{name.lower()}-check", folder, files).seconds
            yield row(f"`check`, {rows:,}, {suffix} ({ours.peak_mb:,.0f} MB)", ours.seconds, name, theirs, target)


def drifted_check(work: Path) -> Iterator[str]:
    """The decision comes as soon as ever, but the command also makes an Evidently page."""
    folder = stores.programme(work, MILLION, 8)
    files = sorted(folder.glob("scores_*"))[-2:]
    table = pq.read_table(files[-1])
    try:
        customers.write_batch(customers.moved(table), customers.this_sunday(), folder, "parquet")
        ours = median_of(3, folder, "check")
        for name, target in (("NannyML", 2), ("Evidently", 6)):
            theirs = run_peer(f"{name.lower()}-check", folder, files).seconds
            yield row(
                f"`check` with a drill-down, 1,000,000 ({ours.peak_mb:,.0f} MB)", ours.seconds, name, theirs, target
            )
    finally:
        customers.write_batch(table, customers.this_sunday(), folder, "parquet")


def backfill(work: Path) -> Iterator[str]:
    for suffix, drift in (("parquet", False), ("csv", False), ("parquet", True)):
        folder, files = stores.history(work, 100_000, 52, suffix, drift=drift)
        ours = median_of(1, folder, "backfill", files[0].stem[-10:], files[-1].stem[-10:])
        title = f"`backfill`, 52 × 100,000, {suffix}{', 48 drifted' * drift} ({ours.peak_mb:,.0f} MB)"
        yield row(title, ours.seconds, "NannyML", run_peer("nannyml-backfill", folder, files).seconds, 2)
        some = run_peer("evidently-backfill", folder, files[: EVIDENTLY_WEEKS + 1])
        scaled = some.seconds + inner_seconds(some) * (51 / EVIDENTLY_WEEKS - 1)
        yield row(title, ours.seconds, "Evidently (scaled)", scaled, 5)


def bootstrap(_work: Path) -> Iterator[str]:
    for case in bootstrap_speed.CASES:
        ours, *others = bootstrap_speed.measure(case, peer("rapidstats"))
        for other in others:
            target = 2 if case.rows != 200_000 else 150 if "rapidstats" in other.contender else 265
            name = other.contender + (" (scaled)" if other.extrapolated else "")
            title = f"`paired_bootstrap`, {case.rows:,}, {case.churn_rate:.0%} churn ({ours.peak_mb:,.0f} MB)"
            yield row(title, ours.seconds, name, other.seconds, target)


def main() -> None:
    parts = {
        "memory": memory,
        "check": check,
        "drift": drifted_check,
        "backfill": backfill,
        "bootstrap": bootstrap,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, help="keep the data here, and use it again; default: a temporary folder")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    print("| Work | Seconds | Peer | Its seconds | Ratio | Target | |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            for line in parts[name]((options.work or Path(scratch)).absolute()):
                print(line, flush=True)


if __name__ == "__main__":
    main()
