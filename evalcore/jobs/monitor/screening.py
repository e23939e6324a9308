"""Reads who must not be contacted, for a check or an evaluation, and takes them off the current list."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date, datetime

import numpy as np
import pyarrow as pa

from evalcore.config.file import load_config
from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, NotDelivered, SourceError, StoreError, UsageError
from evalcore.jobs.commit import conclude
from evalcore.jobs.monitor.archive import stored_batch
from evalcore.jobs.programme import Programme
from evalcore.rules.batch import Batch, Events, customer_keys
from evalcore.rules.checks.exclusions import labels_never_read, screening_of
from evalcore.rules.contact.exclusions import Exclusions, Outage, as_at, leavers, screen, watches_leavers, withdrawals
from evalcore.rules.contact.holdout import assignments
from evalcore.rules.contact.sharing import Partner, current_list, partner_of
from evalcore.rules.records.checks import Check
from evalcore.rules.records.facts import Fact, fact
from evalcore.rules.records.history import Journal
from evalcore.rules.records.journal import Screening
from evalcore.store.database import Store, open_store
from evalcore.store.engines import damaged
from evalcore.store.files import Files
from evalcore.store.ledger import Ledger

_SHARING_LOCK = "sharing"


def read_exclusions(programme: Programme, now: datetime, read_labels: Callable[[], Events]) -> Exclusions:
    """The opt-outs and the leavers. What cannot be read is returned as data, for the rules to judge."""
    return with_leavers(programme, read_opt_outs(programme), now, read_labels)


def read_opt_outs(programme: Programme) -> Exclusions:
    """The opt-outs alone, or the failure to read them."""
    rule = programme.config.contact.exclude
    if rule is None or not rule.has_source:
        return Exclusions()
    try:
        return Exclusions(opt_outs=programme.steps("read-opt-outs", programme.sources.opt_outs, reads=True))
    except ChurnwatchError as error:
        return Exclusions(failures=(fact("exclusions.no_source", error=str(error)),))


def with_leavers(
    programme: Programme, exclusions: Exclusions, now: datetime, read_labels: Callable[[], Events]
) -> Exclusions:
    """Adds the leavers, or the label feed's outage."""
    config = programme.config
    if not watches_leavers(config):
        return exclusions
    try:
        return replace(exclusions, leavers=leavers(read_labels(), config.schedule.current(now), now, config))
    except (SourceError, UsageError) as error:
        awaited = isinstance(error, NotDelivered) and labels_never_read(programme.history())
        return replace(exclusions, outage=Outage(str(error), awaited))


def readable_batch(files: Files, check: Check) -> Batch | None:
    """The check's frozen batch without features, or None if it cannot be read. The scoring reports such a file."""
    try:
        return stored_batch(files, check, ())
    except StoreError:
        return None


@contextmanager
def with_partners(programme: Programme, exclusions: Exclusions, now: datetime) -> Iterator[Exclusions]:
    """Adds the programmes of `contact.shares_with`, and keeps them from making a list until the block ends.

    Every run takes the stores' locks in the order of their ids, and before its own ledger's, so none can deadlock.
    Commit inside the block.
    """
    config = programme.config
    if not config.contact.shares_with:
        yield exclusions
        return
    failures: list[Fact] = []
    partners: list[Partner] = []
    with ExitStack() as held:
        own_id = _id_of(programme.store)
        others: dict[str, tuple[str, Config, Store]] = {}
        for path in config.contact.shares_with:
            with _noting_failure(path, failures):
                other = load_config(config.resolve(path).resolve(), for_gate=True)
                store = held.enter_context(open_store(other))
                if _id_of(store) == own_id:
                    raise UsageError("It has this programme's own store. Give each its own `name` and state_dir.")
                others[_id_of(store)] = path, other, store
        for store_id in sorted([own_id, *others]):
            if store_id == own_id:
                held.enter_context(programme.store.lock(_SHARING_LOCK))
                continue
            path, _, store = others[store_id]
            with _noting_failure(path, failures):
                held.enter_context(store.lock(_SHARING_LOCK))
        for path, other, store in others.values():
            with _noting_failure(path, failures):
                partners.append(_read_partner(other, store, own=config, now=now))
        yield replace(exclusions, partners=tuple(partners), failures=(*exclusions.failures, *failures))


def exclusions_then(programme: Programme, batch_date: date) -> Exclusions:
    """Who had opted out by a past batch's cutoff. Only a list with times can tell.

    Today's list is no stand-in: customers often opt out as they leave, so it would take the churners off past lists.
    """
    rule = programme.config.contact.exclude
    if rule is None or not rule.excluded_at:
        return Exclusions()
    return Exclusions(opt_outs=as_at(programme.sources.opt_outs(), programme.schedule.instant(batch_date)))


def has_current_list(programme: Programme, now: datetime) -> bool:
    """Whether there is a list from which anybody could be withdrawn."""
    batch_date = programme.schedule.current(now)
    with programme.store.read() as ledger:
        return current_list(ledger.checks(), batch_date) is not None


def screen_current_list(programme: Programme, exclusions: Exclusions, now: datetime, *, complete: bool = True) -> None:
    """Withdraws from the current list whoever `exclusions` name, and pauses contact if their sources are at fault.

    It commits by itself, so it holds whatever becomes of the run. Exclusions that are not `complete` cannot show that
    all is sound, and are recorded only if they are at fault.
    """
    with programme.store.write() as ledger:
        screening = _withdraw(programme, ledger, exclusions, now)
        if screening and (complete or screening.faults):
            note_screening(ledger, ledger.journal(), screening)
        if screening and screening.faults:
            conclude(programme, ledger, now)


def _withdraw(programme: Programme, ledger: Ledger, exclusions: Exclusions, now: datetime) -> Screening | None:
    """Records the withdrawals, and returns how the sources were found. None if there is no current list."""
    config, history = programme.config, ledger.checks()
    check = current_list(history, config.schedule.current(now))
    if check is None:
        return None
    batch = None if exclusions.opt_outs is None else readable_batch(programme.store.files, check)
    whole = batch is not None  # only the count of matches needs it: the list alone is enough to withdraw from
    customers = listed_customers(ledger, check) if batch is None else batch
    screened = screen(customers, exclusions, assignments(history, ledger.newcomers()), config)
    listing = ledger.listings([check.id])[check.id]
    ledger.note(*withdrawals(screened.batch, check, listing, history, now=now))
    screening, _ = screening_of(screened, history, now, config, whole=whole, columns=False)
    return screening


def screen_again(programme: Programme, now: datetime, read_labels: Callable[[], Events] | None = None) -> None:
    """Reads every exclusion, and applies it to the current list, if there is one.

    Opt-outs are withdrawn before the label feed is read, since a long feed is what a run is likeliest to die of.
    """
    if not has_current_list(programme, now):
        return
    exclusions = read_opt_outs(programme)
    if watches_leavers(programme.config) and (exclusions.opt_outs or exclusions.failures):
        screen_current_list(programme, exclusions, now, complete=False)
    exclusions = with_leavers(programme, exclusions, now, read_labels or programme.sources.labels)
    with with_partners(programme, exclusions, now) as shared:
        screen_current_list(programme, shared, now)


def note_screening(ledger: Ledger, history: Journal, screening: Screening) -> None:
    """Records a reading if it differs from the last. A programme with no exclusions has none."""
    last = history.latest(Screening)
    if last is None and not (screening.terms or screening.faults or screening.labels_unread_since):
        return
    if last is None or replace(last, at=screening.at) != screening:
        ledger.note(screening)


def listed_customers(ledger: Ledger, check: Check) -> Batch:
    """A check's list as a batch, without scores."""
    listed = ledger.list_ids(check.id)
    if listed is None:
        raise damaged("the current list is incomplete")
    ids = pa.array(listed, pa.large_string())
    return Batch(ids, customer_keys(ids), np.zeros(len(ids))).in_key_order()


def _read_partner(other: Config, store: Store, *, own: Config, now: datetime) -> Partner:
    mutual = any(other.resolve(path).resolve() == own.file.resolve() for path in other.contact.shares_with)
    with store.read() as ledger:
        history, newcomers = ledger.checks(), ledger.newcomers()
        if any(incident.fault == "restore" for incident in history.open_incidents):
            raise StoreError("Its store was restored, and may lack recent lists. Resume that incident first.")
        return partner_of(other, history, newcomers, listing_of=ledger.listing, own=own, now=now, mutual=mutual)


@contextmanager
def _noting_failure(path: str, failures: list[Fact]) -> Iterator[None]:
    try:
        yield
    except ChurnwatchError as error:
        failures.append(fact("exclusions.no_partner", path=path, error=str(error)))


def _id_of(store: Store) -> str:
    assert store.owner is not None
    return store.owner.store_id
