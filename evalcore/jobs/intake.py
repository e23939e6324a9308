"""Freezes a delivery, inspects it and records the result: the step that check, backfill and replay share."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

from evalcore.config import Config
from evalcore.errors import UsageError
from evalcore.jobs.commit import note_policy
from evalcore.rules.batch import Batch, Delivery
from evalcore.rules.inspection import Archive, inspect, repeats
from evalcore.rules.records.checks import Check
from evalcore.rules.windows import latest_sunday
from evalcore.store.database import Store
from evalcore.store.frozen import batch_file, freeze_batch, thaw_batch
from evalcore.store.ledger import Ledger


def require_own_files(first: date, now: datetime, config: Config) -> None:
    if config.batches.path and "{date}" not in config.batches.path and first < latest_sunday(now, config.zone):
        raise UsageError(
            f"batches.path = {config.batches.path!r} holds this week's batch only. "
            "To read past Sundays, keep a file for each and put {date} in the path."
        )


def take_in(
    store: Store, ledger: Ledger, delivery: Delivery, sunday: date, now: datetime, config: Config, *, live: bool
) -> tuple[Check, bool]:
    """The Sunday's check, and whether it is new. What was checked live is never replaced by a measurement."""
    programme = ledger.week(None)
    standing = programme.batches.get(sunday)
    if standing and not live and (standing.live or sunday < programme.pruned_before):
        return standing, False
    digest = delivery.batch.digest()

    def head(check: Check) -> Batch | None:
        kept = store.files.exists(batch_file(check.data_digest))
        return thaw_batch(store.files, check.data_digest, head=True) if kept else None

    archive = Archive(
        listings=ledger.released_listings(),
        profiles=lambda checks: [ledger.profiles([check.id])[check.id] for check in checks],
        head=head,
    )
    with ThreadPoolExecutor(1) as pool:
        frozen = pool.submit(freeze_batch, store.files, delivery.batch, digest)
        found = inspect(
            delivery, digest, sunday, live=live, now=now, programme=programme, archive=archive, config=config
        )
        frozen.result()
    if earlier := repeats(found.check, programme):
        return earlier, False
    note_policy(ledger, programme, now, config)
    return ledger.add_check(found.check, found.profile, found.listing, found.ids), True
