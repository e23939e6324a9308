"""Builds the folders that the timings run in. A finished one is used again."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks import customers
from benchmarks.timing import churnwatch
from evalcore.config.file import load_config
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report import render_pages
from evalcore.store.database import create_store

FILES_KEPT = 9
_OPTED_OUT = 0.05  # the share of customers on the opt-out list, and about that which a column excludes
_CONTACT_RULES = """\
columns = ["email"]
thresholds = { column = "plan", values = { plan-1 = 0.2 } }
shares_with = ["partner.toml"]
exclude = { column = "do_not_contact", path = "opt_outs.parquet" }
"""
# What each variant replaces in a programme's config
VERSIONED = {"[batches]": '[batches]\nmodel_version = "model"'}
RANKS = {"[batches]": 'name = "empty"\nstate_dir = "empty"\n[batches]\nscore_is = "rank"'}  # in a store of its own
EVERY_CONTACT_RULE = {
    "scores_{date}": "wider_{date}",
    "[contact]\n": f"[contact]\n{_CONTACT_RULES}",
    "cost = 10": "cost = 2",
    "value = 200": 'value = { column = "spend_0" }',
}
_BUILD_THERE = """
import sys
from pathlib import Path
from benchmarks import stores
print(stores.programme(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
"""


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
    config = load_config(customers.write_config(folder, suffix))  # a run that was killed may have left a variant
    if not done:
        cancellations, files = [], []
        create_store(config)
        for batch_date, batch, gone in customers.weeks(rows, weeks + 1):
            files.append(customers.write_batch(batch, batch_date, folder, suffix))
            if len(files) > FILES_KEPT:
                files.pop(0).unlink()
            customers.write_labels(cancellations or [gone.slice(0, 0)], folder, suffix)  # a check asks who has left
            if batch_date < customers.this_sunday():
                check(Programme(config, steps=_without_pages), config.schedule.instant(batch_date, 6))
                cancellations.append(gone)
        evaluate(Programme(config), config.schedule.instant(batch_date))
        (folder / "done").touch()
    with Programme(config) as stored:  # after any change of the code, one run renders every page again
        render_pages(stored, config.schedule.instant(customers.this_sunday()))
    return folder


def programme_of(command: Path, work: Path, rows: int, weeks: int) -> Path:
    """The same programme, as stored by the checkout whose `.venv/bin/churnwatch` is `command`."""
    checkout = command.parents[2]
    line = [command.with_name("python"), "-c", _BUILD_THERE, work / f"of-{checkout.name}", str(rows), str(weeks)]
    built = subprocess.run(line, cwd=checkout, stdout=subprocess.PIPE, text=True, check=True)
    return Path(built.stdout.splitlines()[-1])


def add_neighbours(folder: Path) -> None:
    """Writes what `EVERY_CONTACT_RULE` reads beside a Parquet `programme`, and `empty.toml`, which has no store yet."""
    if (folder / "neighbours-done").exists():
        return
    text = (folder / "churnwatch.toml").read_text()
    sharing = text.replace("[contact]", '[contact]\nshares_with = ["churnwatch.toml"]')
    for name, config in (("partner", sharing), ("empty", text)):
        (folder / f"{name}.toml").write_text(f'name = "{name}"\nstate_dir = "{name}"\n{config}')

    batch_date, rng = customers.this_sunday(), np.random.default_rng(2)
    batch = pq.read_table(folder / f"scores_{batch_date}.parquet")
    ids = batch["customer_id"]
    opted_out = ids.filter(rng.random(len(ids)) < _OPTED_OUT)
    customers.write(pa.table({"customer_id": opted_out}), folder / "opt_outs.parquet")
    batch = batch.append_column("email", pc.binary_join_element_wise(ids, "example.com", "@"))
    batch = batch.append_column("do_not_contact", pa.array(rng.random(len(ids)) < _OPTED_OUT))
    wider = customers.write(batch, folder / f"wider_{batch_date}.parquet")
    shutil.copystat(folder / f"scores_{batch_date}.parquet", wider)

    shutil.rmtree(folder / "partner", ignore_errors=True)
    churnwatch(folder, "create", "--config", "partner.toml")
    churnwatch(folder, "check", "--config", "partner.toml")
    (folder / "neighbours-done").touch()


@contextmanager
def variant(folder: Path, replacements: dict[str, str]) -> Iterator[None]:
    """Edits the programme's config until the block ends."""
    config = folder / "churnwatch.toml"
    edited = text = config.read_text()
    for old, new in replacements.items():
        edited = edited.replace(old, new)
    config.write_text(edited)
    try:
        yield
    finally:
        config.write_text(text)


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
