"""Builds the folders that the timings run in. A finished one is used again."""

import shutil
from pathlib import Path

from benchmarks import customers
from evalcore.config.file import load_config
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.store.database import create_store

FILES_KEPT = 9


def _without_pages(name, work, *, reads=False):
    return None if name in ("render-reports", "drill-down") else work()


def _fresh(work: Path, name: str) -> tuple[Path, bool]:
    folder = work / f"{name}-{customers.this_sunday()}"
    if not (done := (folder / "done").exists()):
        shutil.rmtree(folder, ignore_errors=True)
    return folder, done


def programme(work: Path, rows: int, weeks: int, suffix: str = "parquet") -> Path:
    """`weeks` Sundays checked live, released and scored, and this week's batch waiting."""
    folder, done = _fresh(work, f"programme-{rows}-{weeks}-{suffix}")
    if not done:
        config, cancellations, files = load_config(customers.write_config(folder, suffix)), [], []
        create_store(config)
        for batch_date, batch, gone in customers.weeks(rows, weeks + 1):
            files.append(customers.write_batch(batch, batch_date, folder, suffix))
            if len(files) > FILES_KEPT:
                files.pop(0).unlink()
            if batch_date < customers.this_sunday():
                cancellations.append(gone)
                check(Programme(config, steps=_without_pages), config.schedule.instant(batch_date, 6))
        customers.write_labels(cancellations, folder, suffix)
        evaluate(Programme(config), config.schedule.instant(batch_date))
        (folder / "done").touch()
    return folder


def history(work: Path, rows: int, weeks: int, suffix: str, *, drift: bool = False) -> tuple[Path, list[Path]]:
    """The files of `weeks` matured Sundays, and an empty store. With `drift`, all after the reference have moved."""
    folder, done = _fresh(work, f"history-{rows}-{weeks}-{suffix}-{drift}")
    if not done:
        create_store(load_config(customers.write_config(folder, suffix)))
        cancellations = []
        for week, (batch_date, batch, gone) in enumerate(customers.weeks(rows, weeks + 5, seed=1)):
            cancellations += [gone] if batch_date < customers.this_sunday() else []
            if week < weeks:
                customers.write_batch(
                    customers.moved(batch) if drift and week >= 4 else batch, batch_date, folder, suffix
                )
        customers.write_labels(cancellations, folder, suffix)
        (folder / "done").touch()
    return folder, sorted(folder.glob("scores_*"))
