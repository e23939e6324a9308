"""Freezes a delivery, inspects it and records the result: the step that check, backfill and replay share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.errors import UsageError
from evalcore.jobs.commit import note_policy
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.rules.batch import Batch, Delivery
from evalcore.rules.checks.run import Archive, inspect, repeats
from evalcore.rules.contact.cooldown import rehearsed_lists
from evalcore.rules.records.checks import Check, Finding
from evalcore.rules.schedule import latest_sunday
from evalcore.store.database import Store
from evalcore.store.frozen import freeze_batch
from evalcore.store.ledger import Ledger

BATCH_STANDS = "batch_stands"


def require_own_files(first: date, now: datetime, config: Config) -> None:
    if config.batches.path and "{date}" not in config.batches.path and first < latest_sunday(now, config.zone):
        raise UsageError(
            f"batches.path = {config.batches.path!r} holds this week's batch only. "
            "To read past Sundays, keep a file for each and put {date} in the path."
        )


class PrunedBatch(UsageError):
    """Its customer rows would be past their retention, and it could never be scored."""


def take_in(
    store: Store,
    ledger: Ledger,
    delivery: Delivery,
    batch_date: date,
    now: datetime,
    config: Config,
    *,
    live: bool,
    final: bool = False,
) -> tuple[Check, bool]:
    """The Sunday's check, and whether it is new. What was checked live is never replaced by a measurement.

    Nor is a `final` one: it has a scorecard, and the label feed could not score another.
    """
    history = ledger.all_weeks()
    standing, pruned_before = history.batches.get(batch_date), history.pruned_before
    if batch_date < pruned_before:
        if standing is None:
            raise PrunedBatch(f"The Sundays before {pruned_before} are pruned, so {batch_date} cannot be added.")
        return standing, False
    digest = delivery.batch.digest()
    if standing and not live and (standing.live or final or _cannot_be_redone(standing, digest, pruned_before)):
        if digest == standing.data_digest:
            freeze_batch(store.files, delivery.batch, digest)  # mends a damaged file
            return standing, False
        why = "it was checked live" if standing.live else "the label feed no longer holds its events"
        message = f"{delivery.origin} now reads differently, and is not used. The stored batch stands, as {why}."
        return replace(standing, findings=(*standing.findings, Finding(BATCH_STANDS, "note", message))), False

    def head(check: Check) -> Batch | None:
        return None if check.batch_date < pruned_before else stored_batch(store.files, check, head=True)

    rehearsed = [check.id for check in rehearsed_lists(history, batch_date, config)]
    archive = Archive(
        listings=ledger.released_listings() | ledger.listings(rehearsed),
        profiles=lambda checks: [ledger.profiles([check.id])[check.id] for check in checks],
        head=head,
    )
    with ThreadPoolExecutor(1) as pool:
        frozen = pool.submit(freeze_batch, store.files, delivery.batch, digest)
        found = inspect(
            delivery, digest, batch_date, live=live, now=now, history=history, archive=archive, config=config
        )
        frozen.result()
    if earlier := repeats(found.check, history):
        return earlier, False
    note_policy(ledger, history, now, config)
    return ledger.add_check(found.check, found.profile, found.listing, found.ids), True


def measure_batch(
    store: Store, delivery: Delivery, day: date, now: datetime, config: Config, *, final: bool = False
) -> tuple[Check, bool]:
    with store.write() as ledger:
        return take_in(store, ledger, delivery, day, now, config, live=False, final=final)


def _cannot_be_redone(standing: Check, digest: str, pruned_before: date) -> bool:
    """The same batch again, and the week that it was compared with is pruned: a new check would know less."""
    return standing.data_digest == digest and (standing.compared_with or date.max) < pruned_before
