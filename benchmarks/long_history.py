"""Whole commands at a cap of 50,000, with 260 weeks of released lists stored against 8.

    python -m benchmarks.long_history WORK_FOLDER [--rows 500000] [--weeks 260] [--runs 3] [--only check gate]

Both stores get the same last eight weeks through the real `check` and `evaluate`, and have the same label feed. The
earlier weeks of the long one are written straight to its ledger, as `prune` leaves them: their lists, withdrawals and
lists' outcomes are simulated, and their other figures are copied from the real weeks. `--real 260` runs every week
through the commands and prunes none, which takes far longer to build.
"""

import argparse
import resource
import shutil
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import customers
from benchmarks.timing import churnwatch, restored
from evalcore.config.file import load_config
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import customer_keys
from evalcore.rules.contact.holdout import draw
from evalcore.rules.models.reference import newly_formed
from evalcore.rules.records.checks import Listing, Permit, Release
from evalcore.rules.records.exclusions import Bar
from evalcore.rules.records.history import CheckHistory
from evalcore.rules.records.journal import Pruning, Withdrawal
from evalcore.rules.schedule import DAY, WEEK
from evalcore.rules.scorecards.list_outcomes import ListedRows, packed
from evalcore.store.database import create_store
from evalcore.store.frozen import freeze_batch

CAP, SHORT, TARGET = 50_000, 8, 1.5
LISTS_IN_COOLDOWN = 3
CONFIG = f"""\
owner = "bench"
timezone = "UTC"
[batches]
path = "scores_{{date}}.parquet"
[features]
numeric = ["usage", "spend", "calls"]
categorical = ["plan"]
[labels]
path = "cancellations.parquet"
complete_through = {{ file = "complete_through.txt" }}
[contact]
threshold = 0.02
cap = {CAP}
cooldown_days = 28
holdout_share = 0.2
[economics]
cost = 1
save_rate = 0.25
value = 200
[triggers]
net_loss = "review"  # nobody is saved here, which would rightly pause
blind = "review"  # the labels of a stored history are read only once it is whole
"""
# In the order in which they run. Those with a target should not grow with the weeks stored.
COMMANDS = {
    "check": ["check"],
    "gate": ["gate", "--export", "list.csv"],
    "evaluate": ["evaluate"],
    "status": ["status"],
    "threshold": ["threshold"],
    "effect": ["effect"],
    "why": ["why", "cus_1"],
    "report": ["report"],
    "pause": ["pause", "--by", "bench", "--reason", "A benchmark."],
}
WITH_TARGET = ("check", "gate", "evaluate", "status", "pause")


@dataclass(frozen=True)
class Week:
    """The base on one Sunday."""

    batch_date: date
    numbers: np.ndarray  # each customer's, never used again
    trait: np.ndarray
    scores: np.ndarray
    days_left: np.ndarray  # until they cancel, at this week's risk

    def ids(self, rows: np.ndarray | slice = slice(None)) -> pa.Array:
        return pc.binary_join_element_wise("cus", pa.array(self.numbers[rows]).cast(pa.string()), "_")

    def batch(self) -> pa.Table:
        noise = np.random.default_rng(self.batch_date.toordinal()).standard_normal((3, len(self.trait)))
        usage, spend, calls = 0.5 * self.trait + noise
        features = {"usage": usage.round(4), "spend": np.exp(3 + spend).round(2), "calls": np.floor(np.exp(calls))}
        plan = pa.array(["basic", "plus", "premium"]).take(self.numbers % 3)
        return pa.table({"customer_id": self.ids(), "score": self.scores, **features, "plan": plan})

    def cancellations(self, days: int = 7) -> pa.Table:
        gone = np.flatnonzero(self.days_left < days)
        when = np.datetime64(self.batch_date, "s") + (self.days_left[gone] * 86400).astype("timedelta64[s]")
        return pa.table({"customer_id": self.ids(gone), "occurred_at": when})


def simulate(rows: int, count: int) -> Iterator[Week]:
    """`count` Sundays up to the latest. About 1% cancel each week, and new customers take their places."""
    rng = np.random.default_rng(0)
    numbers, trait = np.arange(rows), rng.standard_normal(rows, np.float32)
    for weeks_ago in reversed(range(count)):
        hazard = np.exp(-7 + 1.3 * trait)
        days_left = rng.standard_exponential(rows, np.float32) / hazard
        yield Week(customers.this_sunday() - WEEK * weeks_ago, numbers, trait, 1 - np.exp(-26 * hazard), days_left)
        gone = np.flatnonzero(days_left < 7)
        numbers, trait = numbers.copy(), 0.95 * trait + (1 - 0.95**2) ** 0.5 * rng.standard_normal(rows, np.float32)
        numbers[gone], trait[gone] = numbers.max() + 1 + np.arange(len(gone)), rng.standard_normal(len(gone)) + 0.7


@dataclass(frozen=True)
class OldList:
    """A simulated list, best first."""

    batch_date: date
    keys: np.ndarray
    days_left: np.ndarray
    batch: pa.Table | None  # only the last has one, for the first real check to compare with


def old_lists(weeks: Iterator[Week], count: int) -> Iterator[OldList]:
    """The riskiest customers outside the cooldown, in each of the next `count` weeks."""
    cooling: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=LISTS_IN_COOLDOWN)
    for remaining in reversed(range(count)):
        week = next(weeks)
        scores = week.scores.copy()
        for rows, numbers in cooling:
            scores[rows[week.numbers[rows] == numbers]] = -1
        rows = np.argpartition(-scores, CAP)[:CAP]
        rows = rows[np.argsort(-scores[rows])]
        cooling.append((rows, week.numbers[rows]))
        batch = None if remaining else week.batch()
        yield OldList(week.batch_date, customer_keys(week.ids(rows)), week.days_left[rows], batch)


def write_old_weeks(programme: Programme, lists: list[OldList], model: Programme) -> None:
    """Stores released and scored lists, with the other figures of the real weeks in `model`."""
    schedule, contact = programme.schedule, programme.config.contact
    with model.store.read() as source:
        real = source.history()
        profiles = source.profiles(real.checks_by_id)
        card, early = real.scorecards[max(real.scorecards)], real.early_scores[max(real.early_scores)]
        curves = source.curves(card)
    last = lists[-1]
    path = customers.write_batch(last.batch, last.batch_date, programme.config.file.parent, "parquet")
    frozen = programme.sources.batch(last.batch_date).batch
    freeze_batch(programme.store.files, frozen, frozen.digest())
    path.unlink()
    shift, checks = real.checks[0].batch_date - lists[0].batch_date, ()
    with programme.store.write() as ledger:
        for week, old in enumerate(lists):
            day, at = old.batch_date, schedule.instant(old.batch_date, 6)
            like = real.checks[min(week, len(real.checks) - 1)]
            held = draw(old.keys, f"holdout {contact.salt}") < contact.holdout_share
            copy = replace(
                like,
                batch_date=day,
                at=at,
                data_digest=frozen.digest() if old is last else f"{week:032}",
                delivered_digest="",
                holdouts=int(held.sum()),
                reference=tuple(reference - shift for reference in like.reference),
                compared_with=day - WEEK if week else None,
            )
            listing = Listing(tuple(old.keys.tolist()), tuple(held.tolist()))
            copy = ledger.add_check(copy, profiles[like.id], listing, ids=())
            checks += (copy,)
            if week < SHORT:
                ledger.note(*newly_formed(CheckHistory(journal=ledger.journal().journal, checks=checks), at))
            ledger.add_grant(Permit(copy.id, day, at, expires_at=schedule.instant(day + WEEK)))
            ledger.add_grant(Release(copy.id, day, at))
            for days in range(1, 7):
                places = tuple(np.flatnonzero(np.ceil(old.days_left) == days).tolist())
                ledger.note(Withdrawal(at + DAY * days, day, copy.id, Bar.LEFT, places))

            rows = np.flatnonzero(held)[np.argsort(old.keys[held])]
            weights = np.full(len(rows), 1 / contact.holdout_share)
            outcomes = ListedRows(keys=old.keys[rows], weights=weights, churned=old.days_left[rows] < 30, terms={})
            for measured in (early, replace(card, list_outcomes=packed(outcomes))):
                known = at + DAY * measured.days
                dated = replace(measured, check_id=copy.id, batch_date=day, at=known, known_at=known, first_event=at)
                ledger.add_measurement(dated, None if measured is early else curves)


def _without_pages(name, work, *, reads=False):
    return None if name in ("render-reports", "drill-down") else work()


def new_programme(folder: Path) -> Programme:
    folder.mkdir(parents=True)
    (folder / "churnwatch.toml").write_text(CONFIG)
    config = load_config(folder / "churnwatch.toml")
    create_store(config)
    return Programme(config, steps=_without_pages)


def run_weeks(programme: Programme, folder: Path, weeks: list[Week]) -> None:
    """Checks and scores all but the last week, whose batch is left waiting, with the next day's feed."""
    *past, this_week = weeks
    cancellations = [week.cancellations() for week in past]
    customers.write_labels(cancellations, folder, "parquet")
    for week in past:
        path = customers.write_batch(week.batch(), week.batch_date, folder, "parquet")
        result = check(programme, programme.schedule.instant(week.batch_date, 6))
        assert result.open, result.situation.reasons
        path.unlink()
    customers.write_batch(this_week.batch(), this_week.batch_date, folder, "parquet")
    shutil.copy(folder / "cancellations.parquet", folder / "feed-before.parquet")
    customers.write(pa.concat_tables([*cancellations, this_week.cancellations(1)]), folder / "feed-after.parquet")
    now, first = programme.schedule.instant(this_week.batch_date), past[0].batch_date
    with programme.store.write() as ledger:
        older = [day for day in ledger.checks().batches if day < first]
        if older:
            ledger.note(Pruning(now, by="bench", before=first, batches=len(older)))
            ledger.drop_customer_rows(first)
    evaluate(programme, now)


def build(work: Path, *, rows: int, weeks: int, real: int) -> tuple[Path, Path]:
    """The folders of the short and of the long store. Finished ones are used again."""
    top = work / f"long-history-{rows}-{weeks}-{real}-{customers.this_sunday()}"
    short, long = top / "short", top / "long"
    if not (top / "done").exists():
        shutil.rmtree(top, ignore_errors=True)
        base = simulate(rows, weeks + 1)
        lists, recent = list(old_lists(base, weeks - real)), list(base)
        with new_programme(short) as model, new_programme(long) as programme:
            run_weeks(model, short, recent[-SHORT - 1 :])
            if lists:
                write_old_weeks(programme, lists, model)
            run_weeks(programme, long, recent)
        (top / "done").touch()
    for folder in (short, long):  # after an upgrade, one run renders every page again, and may score again
        shutil.copy(folder / "feed-before.parquet", folder / "cancellations.parquet")
        with Programme(load_config(folder / "churnwatch.toml")) as programme:
            evaluate(programme, programme.schedule.instant(customers.this_sunday()))
    return short, long


def measure(folder: Path, name: str) -> tuple[float, float, float]:
    """The command's seconds, CPU seconds and peak megabytes."""
    if name in ("check", "evaluate"):
        feed = "feed-before.parquet" if name == "check" else "feed-after.parquet"
        shutil.copy(folder / feed, folder / "cancellations.parquet")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    timed = churnwatch(folder, *COMMANDS[name])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return timed.seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, timed.peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--weeks", type=int, default=260)
    parser.add_argument("--real", type=int, default=SHORT)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=COMMANDS)
    options = parser.parse_args()
    folders = build(options.work.resolve(), rows=options.rows, weeks=options.weeks, real=options.real)
    names = [name for name in COMMANDS if name == "check" or name in options.only]  # the others need its list

    figures = defaultdict(list)
    for _ in range(options.runs):
        with ExitStack() as stores:
            for folder in folders:
                stores.enter_context(restored(folder / "state"))
            for name in names:
                for folder in folders:
                    figures[name, folder].append(measure(folder, name))

    print(f"{options.rows:,} customers, cap {CAP:,}: {SHORT} weeks → {options.weeks}, median of {options.runs}\n")
    print(f"| Command | Seconds | CPU seconds | Peak MB | At most {TARGET} times |\n| --- | --- | --- | --- | --- |")
    for name in names:
        short, long = ([median(column) for column in zip(*figures[name, folder], strict=True)] for folder in folders)
        cells = [f"{few:.4g} → {many:.4g} ({many / few:.2f})" for few, many in zip(short, long, strict=True)]
        verdict = ""
        if name in WITH_TARGET:
            verdict = "met" if long[0] <= TARGET * short[0] and long[2] <= TARGET * short[2] else "SHORT"
        print(f"| `{name}` | {' | '.join(cells)} | {verdict} |")


if __name__ == "__main__":
    main()
