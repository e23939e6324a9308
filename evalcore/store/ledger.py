"""Reads from and appends to the ledger, inside one transaction."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import lru_cache
from itertools import count
from typing import Any, TypeVar

import sqlalchemy as sa

from evalcore.digest import digest
from evalcore.errors import NoStore
from evalcore.rules.records.checks import Check, Listing, Newcomers, Permit, Profile, Release
from evalcore.rules.records.history import CheckHistory, GateHistory, History, Journal
from evalcore.rules.records.journal import AlertChange, ContactAudit, Entry, Screening, Withdrawal
from evalcore.rules.records.messages import Message
from evalcore.rules.records.scorecards import Curves, EarlyScore, ErrorSample, FeedReading, Scorecard
from evalcore.store import schema
from evalcore.store.codec import decode, encode
from evalcore.store.engines import damaged
from evalcore.store.kinds import JOURNAL, NAME_OF, analysis_names

T = TypeVar("T")

_ROUTINE = [NAME_OF[kind] for kind in (AlertChange, ContactAudit)]  # these bear on no permit
_DAILY = [NAME_OF[kind] for kind in (Screening, Withdrawal)]  # of these, the gate needs only the newest
_PAGE = 32
_SUMMARY_TO = "summary:"  # before a target in `deliveries`, so that no summary counts as a message that it has heard
_IS_SUMMARY = schema.outbox.c.body.contains('"summary":{"contact":')  # in text, JSON would escape these quotes
_JOURNAL = sa.select(schema.journal, schema.journal_seals.c.digest).outerjoin(
    schema.journal_seals, schema.journal_seals.c.id == schema.journal.c.id
)
# What a row of `customer_rows` holds, in place of a scorecard's revision.
_LIST_IDS, _DETAILS, _BARS = 0, -1, -2

Details = dict[str, tuple[str, ...]]  # the sender's columns by name, each in the order of a listing


def _record(kind: type[T], text: str) -> T:
    try:
        return decode(kind, text)
    except ValueError:  # its words would quote the record
        raise damaged(f"a record of kind {kind.__name__} is unreadable") from None


@lru_cache(maxsize=16_384)  # one command reads the journal several times
def _seal(kind: str, body: str) -> str:
    return digest(kind, body)


def _intact(row: sa.Row[Any], what: str) -> bytes:
    """The row's packed bytes, verified against their checksum."""
    packed = row.packed
    if not isinstance(packed, bytes) or zlib.crc32(packed) != row.crc32:
        raise damaged(f"{what} are not those that were written")
    return packed


class Ledger:
    """The ledger as one transaction sees it. `Store.read` and `Store.write` give one."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def history(self) -> History:
        """Everything that the ledger knows."""
        readings = self._records(FeedReading, schema.feed_readings, self._newest(schema.feed_readings))
        cards = self._scorecards(self._latest_revisions(Scorecard))
        early_scores = self._records(EarlyScore, schema.measurements, self._latest_revisions(EarlyScore))
        return self.checks().measured(
            {card.check_id: card for card in cards},
            {early.check_id: early for early in early_scores},
            readings[0] if readings else None,
        )

    def checks(self) -> CheckHistory:
        """The history without its measurements."""
        return CheckHistory(
            journal=self._journal(skipping=()),
            checks=self._since(Check, schema.checks, date.min),
            permits=self._since(Permit, schema.permits, date.min),
            releases=self._since(Release, schema.releases, date.min),
        )

    def for_gate(self, batch_date: date, *, releases_since: date) -> GateHistory:
        """What the gate needs, which does not grow with the weeks stored."""
        return GateHistory(
            journal=(*self._journal(skipping=_ROUTINE, apart=_DAILY), *self._newest_daily(batch_date)),
            checks=self._since(Check, schema.checks, batch_date),
            permits=self._since(Permit, schema.permits, releases_since),
            releases=self._since(Release, schema.releases, releases_since),
        )

    def journal(self) -> Journal:
        """The journal alone."""
        return Journal(journal=self._journal(skipping=()))

    def profiles(self, check_ids: Iterable[int]) -> dict[int, Profile]:
        """The column profiles of these checks, by check id."""
        return self._by_check(Profile, schema.checks.c.profile, check_ids)

    def listings(self, check_ids: Iterable[int]) -> dict[int, Listing]:
        """The lists of these checks as keys, by check id."""
        return self._by_check(Listing, schema.checks.c.listing, check_ids)

    def listing(self, check_id: int) -> Listing:
        """The list of one check as keys."""
        return self.listings([check_id])[check_id]

    def listing_with(self, check_id: int, key: int) -> Listing | None:
        """The list of one check, if it has this customer. Searching its text is far quicker than decoding it."""
        text = self._connection.execute(sa.select(schema.checks.c.listing).filter_by(id=check_id)).scalar_one()
        listing = _record(Listing, text) if str(key) in text else None
        return listing if listing and key in listing.keys else None

    def newcomers(self) -> dict[int, Newcomers]:
        """The newcomers of every release, by check id. They hold each customer once, however often they were listed."""
        releases, table = schema.releases, schema.newcomers
        rows = self._connection.execute(sa.select(releases.c.check_id, table).outerjoin_from(releases, table))
        return {row.check_id: Newcomers(_intact(row, "the arms of a released list")) for row in rows}

    def list_ids(self, check_id: int) -> tuple[str, ...] | None:
        """The listed customers, holdouts included, in the order of the listing. None once pruned."""
        return self._customer_rows(tuple[str, ...], check_id, _LIST_IDS)

    def details(self, check_id: int) -> Details:
        """The sender's columns for a check's list, blank for its holdouts. Empty once pruned."""
        return self._customer_rows(Details, check_id, _DETAILS) or {}

    def bars(self, check_id: int) -> str | None:
        """The `frozen.packed_bars` of a check's batch, if anybody was barred from outside it."""
        return self._customer_rows(str, check_id, _BARS)

    def error_samples(self, card: Scorecard) -> tuple[ErrorSample, ...]:
        """The misses and false alarms kept with a scorecard. Empty once pruned."""
        return self._customer_rows(tuple[ErrorSample, ...], card.check_id, card.revision) or ()

    def revisions(self, check_id: int) -> list[Scorecard]:
        """Every revision of a check's scorecard, oldest first."""
        table = schema.measurements
        return self._scorecards((table.c.check_id == check_id) & (table.c.kind == NAME_OF[Scorecard]))

    def curves(self, card: Scorecard) -> Curves:
        """The curves kept with a scorecard."""
        table = schema.measurements
        query = sa.select(table.c.curves).filter_by(
            check_id=card.check_id, kind=NAME_OF[Scorecard], revision=card.revision
        )
        return _record(Curves, self._connection.execute(query).scalar_one())

    def last_seen_incomplete(self, day: date) -> datetime | None:
        """When the label feed was last found not to cover `day`."""
        table = schema.feed_readings
        query = sa.select(table.c.at).where(table.c.furthest < day).order_by(table.c.id.desc()).limit(1)
        at = self._connection.scalar(query)
        return None if at is None else datetime.fromisoformat(at)

    def analyses(self, kind: type[T], *, latest: bool = False) -> dict[int, T]:
        """Stored results of one kind by id, oldest first."""
        table = schema.analyses
        query = sa.select(table).filter_by(kind=analysis_names()[kind]).order_by(table.c.id.desc())
        if latest:
            query = query.limit(1)
        return {row.id: _record(kind, row.body) for row in reversed(self._connection.execute(query).all())}

    def messages(self, after: int = 0) -> list[Message]:
        """The messages with an id above `after`, oldest first. Summaries are not among them."""
        return self._records(Message, schema.outbox, (schema.outbox.c.id > after) & ~_IS_SUMMARY)

    def last_message(self) -> Message | None:
        """The newest message, if there is one."""
        return self._last_in_outbox(~_IS_SUMMARY)

    def last_summary(self) -> Message | None:
        """The newest summary, if there is one."""
        return self._last_in_outbox(_IS_SUMMARY)

    def delivered(self, *, summaries: bool = False) -> dict[str, int]:
        """By target, the newest message, or the newest summary, that reached it. Each gets its messages in order."""
        table = schema.deliveries
        query = sa.select(table.c.target, sa.func.max(table.c.message_id)).group_by(table.c.target)
        rows = self._connection.execute(query).all()
        wanted = [(target, newest) for target, newest in rows if target.startswith(_SUMMARY_TO) == summaries]
        return {target.removeprefix(_SUMMARY_TO): newest for target, newest in wanted}

    def unheard(self) -> list[Message]:
        """The messages that have reached no target."""
        return self.messages(max(self.delivered().values(), default=0))

    def add_check(self, check: Check, profile: Profile, listing: Listing, ids: Sequence[str]) -> Check:
        """Stores a check with its list, and returns it with its id."""
        table = schema.checks
        check = replace(check, id=self._next_id(table))
        previous = self._connection.scalar(
            sa.select(sa.func.max(table.c.id)).where(table.c.batch_date == check.batch_date)
        )
        self._append(
            table,
            batch_date=check.batch_date,
            supersedes=previous or 0,
            body=encode(check),
            listing=encode(listing),
            profile=encode(profile),
        )
        self._add_customer_rows(check.id, _LIST_IDS, check.batch_date, encode(tuple(ids), tuple[str, ...]))
        return check

    def add_bars(self, check: Check, packed: str) -> None:
        """Stores the `frozen.packed_bars` of a check's batch."""
        self._add_customer_rows(check.id, _BARS, check.batch_date, encode(packed))

    def set_details(self, check: Check, details: Details) -> None:
        """Stores the sender's columns for a check's list, in place of any that its batch date had."""
        table = schema.customer_rows
        self._connection.execute(table.delete().filter_by(batch_date=check.batch_date, revision=_DETAILS))
        self._add_customer_rows(check.id, _DETAILS, check.batch_date, encode(details, Details))

    def add_grant(self, grant: Permit | Release) -> None:
        """Stores a permit, or a release with its newcomers."""
        row = {"check_id": grant.check_id, "batch_date": grant.batch_date, "body": encode(grant)}
        if isinstance(grant, Permit):
            self._append(schema.permits, **row)
            return
        newcomers = self._newcomers_of(grant)
        self._add_packed(schema.newcomers, self._append(schema.releases, **row), newcomers.packed)

    def add_measurement(
        self, measured: Scorecard | EarlyScore, curves: Curves | None = None, errors: tuple[ErrorSample, ...] = ()
    ) -> None:
        """Stores one revision of a scorecard or an early score."""
        row_id = self._append(
            schema.measurements,
            check_id=measured.check_id,
            kind=NAME_OF[type(measured)],
            revision=measured.revision,
            body=encode(measured),
            curves=curves and encode(curves),
        )
        if isinstance(measured, Scorecard):
            self._add_packed(schema.list_outcomes, row_id, measured.list_outcomes.packed)
        if errors:
            body = encode(errors, tuple[ErrorSample, ...])
            self._add_customer_rows(measured.check_id, measured.revision, measured.batch_date, body)

    def add_feed_reading(self, reading: FeedReading) -> None:
        """Stores how a run found the label feed."""
        self._append(schema.feed_readings, at=reading.at.isoformat(), furthest=reading.furthest, body=encode(reading))

    def note(self, *entries: Entry) -> None:
        """Appends entries to the journal, each with its seal."""
        for entry in entries:
            kind, body = NAME_OF[type(entry)], encode(entry)
            self._append(schema.journal, kind=kind, body=body)
            self._append(schema.journal_seals, digest=_seal(kind, body))

    def add_analysis(self, result: object) -> int:
        """Stores the result of an analysis, and returns its id."""
        return self._append(schema.analyses, kind=analysis_names()[type(result)], body=encode(result))

    def enqueue(self, message: Message) -> None:
        """Puts a message in the outbox, under the next id."""
        self._append(schema.outbox, body=encode(replace(message, id=self._next_id(schema.outbox))))

    def add_delivery(self, message: Message, target: str, at: datetime) -> None:
        """Records that this message, and all before it, reached the target. A summary is counted apart."""
        if message.summary:
            target = _SUMMARY_TO + target
        self._append(schema.deliveries, message_id=message.id, target=target, at=at.isoformat())

    def drop_customer_rows(self, before: date) -> None:
        """Deletes the ids, the sender's columns and the error samples of batches before that date."""
        self._connection.execute(schema.customer_rows.delete().where(schema.customer_rows.c.batch_date < before))

    def _last_in_outbox(self, where: sa.ColumnElement[bool]) -> Message | None:
        table = schema.outbox
        body = self._connection.scalar(sa.select(table.c.body).where(where).order_by(table.c.id.desc()).limit(1))
        return None if body is None else _record(Message, body)

    def _journal(self, skipping: Sequence[str], apart: Sequence[str] = ()) -> tuple[Entry, ...]:
        """Entries of the kinds in `skipping` are verified but not decoded. Those `apart` are only counted."""
        table, seals = schema.journal, schema.journal_seals
        rows = self._sealed(_JOURNAL.where(table.c.kind.not_in(apart)).order_by(table.c.id))
        sealed = sa.select(sa.func.count()).select_from(seals).scalar_subquery()
        extent = sa.select(sa.func.count(table.c.id), sa.func.coalesce(sa.func.max(table.c.id), 0), sealed)
        if len(set(self._connection.execute(extent).one())) > 1:
            raise damaged("the journal is not what was written")
        return tuple(_record(JOURNAL[row.kind], row.body) for row in rows if row.kind not in skipping)

    def _newest_daily(self, batch_date: date) -> list[Entry]:
        """The last screening, and the withdrawals from the lists of this date on. Those stand in date order."""
        table = schema.journal
        newest_first = _JOURNAL.order_by(table.c.id.desc())
        last = self._sealed(newest_first.where(table.c.kind == NAME_OF[Screening]).limit(1))
        entries: list[Entry] = [_record(Screening, row.body) for row in last]
        withdrawals = newest_first.where(table.c.kind == NAME_OF[Withdrawal]).limit(_PAGE)
        for page in count():
            rows = self._sealed(withdrawals.offset(page * _PAGE))
            decoded = [_record(Withdrawal, row.body) for row in rows]
            wanted = [entry for entry in decoded if entry.batch_date >= batch_date]
            entries += wanted
            if len(wanted) < _PAGE:
                break
        return entries[::-1]

    def _sealed(self, query: sa.Select[Any]) -> Sequence[sa.Row[Any]]:
        """The journal's rows that `query` gives, each verified against its seal."""
        rows = self._connection.execute(query).all()
        if not all(row.kind in JOURNAL and _seal(row.kind, row.body) == row.digest for row in rows):
            raise damaged("the journal is not what was written")
        return rows

    def _since(self, kind: type[T], table: sa.Table, first: date) -> tuple[T, ...]:
        return tuple(self._records(kind, table, table.c.batch_date >= first))

    def _records(self, kind: type[T], table: sa.Table, where: sa.ColumnElement[bool]) -> list[T]:
        bodies = self._connection.scalars(sa.select(table.c.body).where(where).order_by(table.c.id))
        return [_record(kind, body) for body in bodies.all()]

    def _by_check(self, kind: type[T], column: sa.Column[Any], check_ids: Iterable[int]) -> dict[int, T]:
        rows = self._connection.execute(sa.select(schema.checks.c.id, column).where(schema.checks.c.id.in_(check_ids)))
        return {check_id: _record(kind, text) for check_id, text in rows}

    @staticmethod
    def _latest_revisions(kind: type) -> sa.ColumnElement[bool]:
        table = schema.measurements
        return table.c.id.in_(
            sa.select(sa.func.max(table.c.id)).filter_by(kind=NAME_OF[kind]).group_by(table.c.check_id)
        )

    def _scorecards(self, where: sa.ColumnElement[bool]) -> list[Scorecard]:
        table, outcomes = schema.measurements, schema.list_outcomes
        query = sa.select(table.c.body, outcomes).outerjoin_from(table, outcomes).where(where).order_by(table.c.id)
        cards = []
        for row in self._connection.execute(query).all():
            card, packed = _record(Scorecard, row.body), _intact(row, "the outcomes of a list")
            cards.append(replace(card, list_outcomes=replace(card.list_outcomes, packed=packed)))
        return cards

    def _newcomers_of(self, release: Release) -> Newcomers:
        from evalcore.rules.contact.holdout import newcomers_of  # it needs NumPy, which the gate does without

        # Under a clock that was set back, a release that is already stored can be the later one.
        earlier = [other for other in self._since(Release, schema.releases, date.min) if other.at <= release.at]
        stored = self.newcomers()
        return newcomers_of(self.listing(release.check_id), [stored[other.check_id] for other in earlier])

    def _add_packed(self, table: sa.Table, row_id: int, packed: bytes) -> None:
        self._connection.execute(table.insert(), {"id": row_id, "packed": packed, "crc32": zlib.crc32(packed)})

    def _customer_rows(self, kind: type[T], check_id: int, revision: int) -> T | None:
        table = schema.customer_rows
        query = sa.select(table.c.body, table.c.digest).filter_by(check_id=check_id, revision=revision)
        row = self._connection.execute(query).first()
        if row and digest(row.body) != row.digest:
            raise damaged(f"the customer ids of check {check_id} are not those that were written")
        return _record(kind, row.body) if row else None

    def _add_customer_rows(self, check_id: int, revision: int, batch_date: date, body: str) -> None:
        row = {
            "check_id": check_id,
            "revision": revision,
            "batch_date": batch_date,
            "body": body,
            "digest": digest(body),
        }
        self._connection.execute(schema.customer_rows.insert(), row)

    @staticmethod
    def _newest(table: sa.Table) -> sa.ColumnElement[bool]:
        return table.c.id == sa.select(sa.func.max(table.c.id)).scalar_subquery()

    def _next_id(self, table: sa.Table) -> int:
        # Writers hold the ledger's lock, so ids have no gaps and run in commit order.
        return (self._connection.scalar(sa.select(sa.func.max(table.c.id))) or 0) + 1

    def _append(self, table: sa.Table, **values: object) -> int:
        row_id = self._next_id(table)
        self._connection.execute(table.insert(), {"id": row_id, **values})
        return row_id


class WhatIfLedger(Ledger):
    """The ledger for a what-if copy of the config. It takes analyses and nothing else, and gives no list."""

    def __init__(self, connection: sa.Connection, refusal: str) -> None:
        super().__init__(connection)
        self._refusal = refusal

    def for_gate(self, batch_date: date, *, releases_since: date) -> GateHistory:
        """Refused."""
        raise NoStore(self._refusal)

    def list_ids(self, check_id: int) -> tuple[str, ...] | None:
        """Refused."""
        raise NoStore(self._refusal)

    def details(self, check_id: int) -> Details:
        """Refused."""
        raise NoStore(self._refusal)

    def set_details(self, check: Check, details: Details) -> None:
        """Refused."""
        raise NoStore(self._refusal)

    def drop_customer_rows(self, before: date) -> None:
        """Refused."""
        raise NoStore(self._refusal)

    def _append(self, table: sa.Table, **values: object) -> int:
        if table is not schema.analyses:
            raise NoStore(self._refusal)
        return super()._append(table, **values)
