"""Freezes a delivery, inspects it and records the result: the step that check, backfill and replay share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime

from evalcore.config.schema import Config
from evalcore.config.sources import Batches
from evalcore.errors import UsageError
from evalcore.jobs.commit import note_policy
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Batch, Delivery
from evalcore.rules.checks.run import BATCH_STANDS, inspect, repeats
from evalcore.rules.checks.subject import Archive, Subject
from evalcore.rules.contact.cooldown import rehearsed_lists
from evalcore.rules.models.reference import newly_formed
from evalcore.rules.records.checks import Check
from evalcore.store.frozen import freeze_batch
from evalcore.store.ledger import Ledger


def is_undated(batches: Batches) -> bool:
    """Whether every batch comes in the same file, which is overwritten."""
    return batches.path is not None and "{date}" not in batches.path and batches.date_column is None


def require_own_files(first: date, now: datetime, config: Config) -> None:
    """Refuses to read from a past date on, if only the current batch has a file."""
    if is_undated(config.batches) and first < config.schedule.current(now):
        raise UsageError(
            f"batches.path = {config.batches.path!r} holds the current batch only. "
            "To read past batches, keep a file for each and put {date} in the path, "
            "or name the table's date column in batches.date_column."
        )


class PrunedBatch(UsageError):
    """A batch from before the last prune cannot be added: its rows are past their retention."""


def take_in(
    programme: Programme,
    ledger: Ledger,
    delivery: Delivery,
    batch_date: date,
    now: datetime,
    *,
    live: bool,
    irreplaceable: bool = False,
) -> tuple[Check, bool]:
    """Records the check of a delivery. Returns the date's check, and whether it is new.

    A check that is not `live` never replaces one that was. Nor does it replace an `irreplaceable` one, which has a
    scorecard that the label feed could not give again.
    """
    config = programme.config
    history = ledger.checks()
    standing, pruned_before = history.batches.get(batch_date), history.pruned_before
    if batch_date < pruned_before:
        if standing is None:
            raise PrunedBatch(f"The batches before {pruned_before} are pruned, so {batch_date} cannot be added.")
        return standing, False
    digest = delivery.batch.digest()
    if standing and not live and (standing.live or irreplaceable or _cannot_be_redone(standing, digest, pruned_before)):
        if digest == standing.data_digest:
            freeze_batch(programme.store.files, delivery.batch, digest)  # mends a damaged file
            return standing, False
        note = BATCH_STANDS.found(None if standing.live else "labels", origin=delivery.origin)
        return replace(standing, findings=(*standing.findings, note)), False

    def head(check: Check) -> Batch | None:
        return None if check.batch_date < pruned_before else stored_batch(programme.store.files, check, head=True)

    rehearsed = [check.id for check in rehearsed_lists(history, batch_date, config.contact.cooldown_days)]
    archive = Archive(
        listings=ledger.released_listings() | ledger.listings(rehearsed),
        profiles=lambda checks: [ledger.profiles([check.id])[check.id] for check in checks],
        head=head,
    )
    subject = Subject(
        delivery=delivery,
        digest=digest,
        batch_date=batch_date,
        live=live,
        now=now,
        history=history,
        archive=archive,
        config=config,
    )
    with ThreadPoolExecutor(1) as pool:
        frozen = pool.submit(freeze_batch, programme.store.files, delivery.batch, digest)
        inspection = inspect(subject)
        frozen.result()
    repeated = repeats(inspection.check, history)
    if repeated:
        return repeated, False
    note_policy(ledger, history, now, config)
    check = ledger.add_check(inspection.check, inspection.profile, inspection.listing, inspection.ids)
    ledger.note(*newly_formed(replace(history, checks=(*history.checks, check)), now))
    return check, True


def measure_batch(
    programme: Programme, delivery: Delivery, day: date, now: datetime, *, irreplaceable: bool = False
) -> tuple[Check, bool]:
    """`take_in` for a past batch, in a transaction of its own."""
    with programme.store.write() as ledger:
        return take_in(programme, ledger, delivery, day, now, live=False, irreplaceable=irreplaceable)


def _cannot_be_redone(standing: Check, digest: str, pruned_before: date) -> bool:
    """The same batch again, and the batch that it was compared with is pruned: a new check would know less."""
    return standing.data_digest == digest and (standing.compared_with or date.max) < pruned_before
