"""Freezes a delivery, inspects it and records the result: the step that check, backfill and replay share."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, datetime
from functools import partial
from itertools import compress

from evalcore.config.schema import Config
from evalcore.config.sources import Batches
from evalcore.errors import UsageError
from evalcore.jobs.commit import note_policy
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.jobs.monitor.screening import exclusions_then, listed_customers, note_screening, readable_batch
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Batch, Delivery, positions
from evalcore.rules.checks.exclusions import screening_at_check
from evalcore.rules.checks.run import BATCH_STANDS, inspect, repeats
from evalcore.rules.checks.subject import Archive, Subject
from evalcore.rules.contact.cooldown import lists_passed_over
from evalcore.rules.contact.exclusions import Exclusions, screen, withdrawals
from evalcore.rules.contact.holdout import Assignments, assignments
from evalcore.rules.contact.listing import as_keys
from evalcore.rules.models.reference import newly_formed
from evalcore.rules.records.checks import Check, Listing
from evalcore.store.frozen import freeze_batch, packed_bars, with_bars
from evalcore.store.ledger import Details, Ledger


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
    exclusions: Exclusions | None = None,
) -> tuple[Check, bool]:
    """Records the check of a delivery. Returns the date's check, and whether it is new.

    A check that is not `live` never replaces one that was. Nor does it replace an `irreplaceable` one, which has a
    scorecard that the label feed could not give again. `exclusions` default to those known of the batch's own date.
    """
    config = programme.config
    history = ledger.checks()
    standing, pruned_before = history.batches.get(batch_date), history.pruned_before
    if batch_date < pruned_before:
        if standing is None:
            raise PrunedBatch(f"The batches before {pruned_before} are pruned, so {batch_date} cannot be added.")
        return standing, False
    column_digests = delivery.batch.column_digests()
    digest = delivery.batch.digest_from(column_digests)
    if standing and not live and (standing.live or irreplaceable or _cannot_be_redone(standing, digest, pruned_before)):
        if digest == standing.file_digest:
            as_frozen = with_bars(delivery.batch, ledger.bars(standing.id))
            freeze_batch(programme.store.files, as_frozen, standing.data_digest)  # mends a damaged file
            return standing, False
        note = BATCH_STANDS.found(None if standing.live else "labels", origin=delivery.origin)
        return replace(standing, findings=(*standing.findings, note)), False

    def head(check: Check) -> Batch | None:
        return None if check.batch_date < pruned_before else stored_batch(programme.store.files, check, head=True)

    arms = assignments(history, ledger.newcomers())
    needed = lists_passed_over(history, batch_date, config.contact.cooldown_days, config.schedule)
    if batch_date in history.released:
        needed.append(history.released[batch_date].check_id)
    archive = Archive(
        listings=ledger.listings(needed),
        arms=arms,
        profiles=lambda checks: [ledger.profiles([check.id])[check.id] for check in checks],
        head=head,
        whole=partial(readable_batch, programme.store.files),
    )
    exclusions = exclusions or exclusions_then(programme, batch_date)
    screened = screen(delivery.batch, exclusions, arms, config)
    batch = screened.batch
    if standing and batch_date in history.released and digest == standing.file_digest:
        batch = with_bars(delivery.batch, ledger.bars(standing.id))  # its list stands, and only loses customers
    frozen_digest = batch.digest_from(column_digests)
    subject = Subject(
        delivery=replace(delivery, batch=batch),
        screened=screened,
        digest=digest,
        batch_date=batch_date,
        live=live,
        now=now,
        history=history,
        archive=archive,
        config=config,
    )
    with ThreadPoolExecutor(1) as pool:
        frozen = pool.submit(freeze_batch, programme.store.files, batch, frozen_digest)
        inspection = inspect(subject)
        frozen.result()
    check = inspection.check
    if frozen_digest != digest:
        check = replace(check, data_digest=frozen_digest, delivered_digest=digest)
    repeated = repeats(check, history)
    if repeated:
        check = repeated
    else:
        note_policy(ledger, history, now, config)
        check = ledger.add_check(check, inspection.profile, inspection.listing, inspection.ids)
        if check.delivered_digest:
            ledger.add_bars(check, packed_bars(batch))
        ledger.note(*newly_formed(replace(history, checks=(*history.checks, check)), now))
    if live:
        _ready_for_sender(ledger, subject, check, arms=arms)
    return check, repeated is None


def _ready_for_sender(ledger: Ledger, subject: Subject, check: Check, *, arms: Assignments) -> None:
    """Brings the date's list up to date with this delivery: who is withdrawn from it, and the sender's columns."""
    history = subject.history
    of_record = history.batches[check.batch_date] if check.batch_date in history.released else check
    listing = ledger.listings([of_record.id])[of_record.id]
    ledger.note(*withdrawals(subject.screening.batch, of_record, listing, history, now=subject.now))
    if of_record.file_digest != check.file_digest:  # this delivery may well lack those who have left or opted out
        listed = screen(listed_customers(ledger, of_record), subject.screening.exclusions, arms, subject.config).batch
        ledger.note(*withdrawals(listed, of_record, listing, ledger.checks(), now=subject.now))
    trusted = check.id == of_record.id or check.clean
    if subject.delivery.details and subject.identified and trusted:
        stored = ledger.details(of_record.id)
        details = _details(subject.delivery, listing, stored)
        if details != stored:
            ledger.set_details(of_record, details)
    screening, _ = screening_at_check(subject)
    if not set(subject.config.contact.columns) <= set(ledger.details(of_record.id)):
        screening = replace(screening, terms="")  # they could not be applied, which keeps contact closed
    note_screening(ledger, history, screening)


def _details(delivery: Delivery, listing: Listing, stored: Details) -> Details:
    """The sender's columns for the contact arm. A customer who is not in this delivery keeps what was `stored`."""
    places = [place for place, held in enumerate(listing.holdout) if not held]
    rows, present = positions(delivery.batch.keys, as_keys([listing.keys[place] for place in places]))
    details = dict(stored)
    for name, column in delivery.details.items():
        cells = list(stored.get(name, ("",) * len(listing.keys)))
        for place, text in zip(compress(places, present), column.take(rows).to_pylist(), strict=True):
            cells[place] = text
        details[name] = tuple(cells)
    return details


def measure_batch(
    programme: Programme, delivery: Delivery, day: date, now: datetime, *, irreplaceable: bool = False
) -> tuple[Check, bool]:
    """`take_in` for a past batch, in a transaction of its own."""
    exclusions = exclusions_then(programme, day)
    with programme.store.write() as ledger:
        return take_in(
            programme, ledger, delivery, day, now, live=False, irreplaceable=irreplaceable, exclusions=exclusions
        )


def _cannot_be_redone(standing: Check, digest: str, pruned_before: date) -> bool:
    """The same batch again, and the batch that it was compared with is pruned: a new check would know less."""
    return standing.file_digest == digest and (standing.compared_with or date.max) < pruned_before
