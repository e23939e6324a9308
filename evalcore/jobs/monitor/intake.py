"""Freezes a delivery, inspects it and records the result: the step that check, backfill and replay share.

Preparing a delivery (its digests, its frozen file and its profile) needs no ledger, so a backfill leaves it to workers.
Recording it does: a batch is held against those before it.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, partial
from itertools import compress
from threading import Lock

import numpy as np
import pyarrow as pa

from evalcore.config.schema import Config
from evalcore.config.sources import Batches
from evalcore.errors import StoreError, UsageError
from evalcore.jobs.commit import note_policy
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.jobs.monitor.screening import exclusions_then, listed_customers, note_screening, readable_batch
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Batch, Delivery, positions
from evalcore.rules.checks.exclusions import screening_at_check
from evalcore.rules.checks.pairing import SAMPLE_ROWS
from evalcore.rules.checks.profiles import profile
from evalcore.rules.checks.run import BATCH_STANDS, inspect, repeats
from evalcore.rules.checks.subject import Archive, Subject
from evalcore.rules.contact.cooldown import lists_passed_over
from evalcore.rules.contact.exclusions import Exclusions, Screened, screen, withdrawals
from evalcore.rules.contact.holdout import Assignments, assignments
from evalcore.rules.contact.listing import as_keys, policy_of
from evalcore.rules.models.reference import newly_formed
from evalcore.rules.records.checks import Check, Listing, Profile
from evalcore.rules.records.history import CheckHistory
from evalcore.store.files import Files
from evalcore.store.frozen import batch_file, freeze_batch, freeze_new_batch, packed_bars, with_bars
from evalcore.store.ledger import Details, Ledger

BACKFILL_LOCK = "backfill"  # keeps `prune` from the frozen files that a backfill has written and not yet named
_READING = Lock()  # reading a batch takes every core and the most memory, so a process reads one at a time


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


@dataclass(frozen=True, kw_only=True)
class OnRecord:
    """What the ledger holds of a batch date, as far as that decides what becomes of a delivery for it."""

    batch_date: date
    check: Check | None  # the date's check of record
    bars: str | None  # who was barred from outside that check's batch
    released: bool
    pruned_before: date
    live: bool  # the delivery comes in the batch's own period
    irreplaceable: bool  # the check has a scorecard that the label feed could not give again

    def stands_against(self, digest: str) -> bool:
        """Whether the check of record stays, in the face of a delivery with this digest."""
        if self.check is None or self.live:
            return False
        return self.check.live or self.irreplaceable or _cannot_be_redone(self.check, digest, self.pruned_before)


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A delivery that is screened, profiled and frozen, and waits for its check."""

    delivery: Delivery  # with the batch as it is frozen
    screened: Screened
    digest: str  # as delivered
    frozen_digest: str
    profile: Profile
    first_rows: Batch | None = None  # with every feature, where `delivery` no longer has them


def on_record(
    ledger: Ledger, history: CheckHistory, batch_date: date, *, live: bool = False, irreplaceable: bool = False
) -> OnRecord:
    """Looks a batch date up. `history` is the ledger's."""
    check = history.batches.get(batch_date)
    return OnRecord(
        batch_date=batch_date,
        check=check,
        bars=ledger.bars(check.id) if check else None,
        released=batch_date in history.released,
        pruned_before=history.pruned_before,
        live=live,
        irreplaceable=irreplaceable,
    )


def take_in(
    programme: Programme,
    ledger: Ledger,
    delivery: Delivery,
    batch_date: date,
    now: datetime,
    *,
    live: bool,
    exclusions: Exclusions | None = None,
) -> tuple[Check, bool]:
    """Records the check of a delivery. Returns the date's check, and whether it is new.

    A check that is not `live` never replaces one that was. `exclusions` default to those known of the batch's own date.
    """
    history = ledger.checks()
    known = on_record(ledger, history, batch_date, live=live)
    arms = assignments(history, ledger.newcomers())
    exclusions = exclusions or exclusions_then(programme, batch_date)
    files, config = programme.store.files, programme.config
    with _preparing(files, delivery, known, exclusions=exclusions, arms=arms, config=config) as prepared:
        if isinstance(prepared, Check):
            return prepared, False
        return _record(programme, ledger, prepared, known=known, history=history, arms=arms, now=now)


def prepare_past(
    files: Files, *, read: Callable[[], Delivery], known: OnRecord, exclusions: Exclusions, config: Config
) -> Prepared | Check:
    """Reads and prepares a past batch without the ledger, or returns the check that stands in its place.

    The caller holds `BACKFILL_LOCK` until `record_past` has named the frozen file.
    """
    with _READING:
        delivery = read()
    no_arms = Assignments(())  # they bear only on other programmes' lists, which bar nobody from a past batch
    with _preparing(files, delivery, known, exclusions=exclusions, arms=no_arms, config=config) as prepared:
        return prepared if isinstance(prepared, Check) else _lightened(prepared, config)


def record_past(programme: Programme, prepared: Prepared, known: OnRecord, now: datetime) -> tuple[Check, bool]:
    """The rest of `take_in` for what `prepare_past` made of `known`, in a transaction of its own."""
    files, frozen = programme.store.files, batch_file(prepared.frozen_digest)
    if not files.exists(frozen):
        raise StoreError(
            f"The batch of {known.batch_date} was frozen, but {files.location(frozen)} is not there. Give every worker "
            "this store's own files and not a copy, by a shared folder or CHURNWATCH_FILES_URL. Then run again."
        )
    with programme.store.write() as ledger:
        history = ledger.checks()
        # The date may have been checked live in the meantime.
        known = on_record(ledger, history, known.batch_date, irreplaceable=known.irreplaceable)
        if known.check and known.stands_against(prepared.digest):
            return _standing(known.check, prepared.digest, prepared.delivery), False
        arms = assignments(history, ledger.newcomers())
        return _record(programme, ledger, prepared, known=known, history=history, arms=arms, now=now)


@contextmanager
def _preparing(
    files: Files, delivery: Delivery, known: OnRecord, *, exclusions: Exclusions, arms: Assignments, config: Config
) -> Iterator[Prepared | Check]:
    """The prepared delivery, or the check that stands in its place. The frozen file is whole when the block ends."""
    standing, batch_date = known.check, known.batch_date
    if batch_date < known.pruned_before:
        if standing is None:
            raise PrunedBatch(f"The batches before {known.pruned_before} are pruned, so {batch_date} cannot be added.")
        yield standing
        return
    delivered = delivery.batch
    spare_cores = max(1, pa.cpu_count() - 1)  # writing the file takes longest, so it has a core to itself
    with ThreadPoolExecutor(2) as pool:
        column_digests = pool.submit(delivered.column_digests, None if standing else spare_cores)

        def digest_of(batch: Batch) -> str:
            return batch.digest_from(column_digests.result())

        digest = cache(partial(digest_of, delivered))  # the first call waits for the columns' digests
        same_file = standing is not None and digest() == standing.file_digest
        if standing and known.stands_against(digest()):
            if same_file:
                freeze_batch(files, with_bars(delivered, known.bars), standing.data_digest)  # mends a damaged file
            yield _standing(standing, digest(), delivery)
            return
        screened = screen(delivered, exclusions, arms, config)
        # A list that was released stands, and only loses customers.
        batch = with_bars(delivered, known.bars) if same_file and known.released else screened.batch
        frozen_digest = cache(partial(digest_of, batch))
        if same_file:
            frozen = pool.submit(freeze_batch, files, batch, frozen_digest())
        else:
            frozen = pool.submit(freeze_new_batch, files, batch, frozen_digest)
        delivery = replace(delivery, batch=batch)
        prepared = Prepared(
            delivery=delivery,
            screened=screened,
            digest=digest(),
            frozen_digest=frozen_digest(),
            profile=profile(delivery, config.batches.score, config.features, spare_cores),
        )
        try:
            yield prepared
        finally:
            frozen.result()  # on a full disk its error says more than the ledger's


def _standing(check: Check, digest: str, delivery: Delivery) -> Check:
    """A check that stays, with a note if the delivery, which has this digest, is another than it was made of."""
    if digest == check.file_digest:
        return check
    note = BATCH_STANDS.found(None if check.live else "labels", origin=delivery.origin)
    return replace(check, findings=(*check.findings, note))


def _lightened(prepared: Prepared, config: Config) -> Prepared:
    """Only what the check of a past batch reads: of most features the first rows, and none of the sender's columns."""
    whole = prepared.delivery.batch
    for_the_list = policy_of(config).columns
    batch = replace(
        whole,
        numeric={name: whole.numeric[name] for name in for_the_list if name in whole.numeric},
        categorical={name: whole.categorical[name] for name in for_the_list if name in whole.categorical},
        shadows={},
    )
    return replace(
        prepared,
        delivery=replace(prepared.delivery, batch=batch, details={}),
        screened=replace(prepared.screened, batch=batch),
        first_rows=whole.take(np.arange(min(len(whole), SAMPLE_ROWS))),
    )


def _record(
    programme: Programme,
    ledger: Ledger,
    prepared: Prepared,
    *,
    known: OnRecord,
    history: CheckHistory,
    arms: Assignments,
    now: datetime,
) -> tuple[Check, bool]:
    """Inspects a prepared delivery, and adds its check unless that repeats the last."""
    config, batch_date = programme.config, known.batch_date

    def head(check: Check) -> Batch | None:
        if check.batch_date < history.pruned_before:
            return None
        return stored_batch(programme.store.files, check, head=True)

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
    subject = Subject(
        delivery=prepared.delivery,
        screened=prepared.screened,
        known_profile=prepared.profile,
        first_rows=prepared.first_rows,
        digest=prepared.digest,
        batch_date=batch_date,
        live=known.live,
        now=now,
        history=history,
        archive=archive,
        config=config,
    )
    inspection = inspect(subject)
    check = inspection.check
    if prepared.frozen_digest != prepared.digest:
        check = replace(check, data_digest=prepared.frozen_digest, delivered_digest=prepared.digest)
    repeated = repeats(check, history)
    if repeated:
        check = repeated
    else:
        note_policy(ledger, history, now, config)
        check = ledger.add_check(check, inspection.profile, inspection.listing, inspection.ids)
        if check.delivered_digest:
            ledger.add_bars(check, packed_bars(subject.batch))
        ledger.note(*newly_formed(replace(history, checks=(*history.checks, check)), now))
    if known.live:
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


def measure_batch(programme: Programme, delivery: Delivery, day: date, now: datetime) -> tuple[Check, bool]:
    """`take_in` for a past batch, in a transaction of its own."""
    exclusions = exclusions_then(programme, day)
    with programme.store.write() as ledger:
        return take_in(programme, ledger, delivery, day, now, live=False, exclusions=exclusions)


def _cannot_be_redone(standing: Check, digest: str, pruned_before: date) -> bool:
    """The same batch again, and the batch that it was compared with is pruned: a new check would know less."""
    return standing.file_digest == digest and (standing.compared_with or date.max) < pruned_before
