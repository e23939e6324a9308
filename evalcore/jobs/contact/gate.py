"""May contact go ahead, and to whom. The answer comes from the ledger and nothing else."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

from evalcore.config.contact import ID_COLUMN
from evalcore.config.file import load_config
from evalcore.errors import ChurnwatchError, ContactClosed, NoStore
from evalcore.jobs.programme import Programme
from evalcore.reports.text.sentences import say
from evalcore.rules.contact.cooldown import oldest_in_cooldown
from evalcore.rules.gate import handout, releases_needed
from evalcore.store.database import open_store_again
from evalcore.store.engines import damaged


@dataclass(frozen=True)
class Gate:
    """The answer to a sender. A closed gate has reasons and no customers."""

    open: bool
    batch: date
    reasons: tuple[str, ...]
    customers: tuple[str, ...] = ()  # best first, never a holdout
    withheld: int = 0  # listed for contact, but past the cap or inside the cooldown as they are now
    withdrawn: int = 0  # listed for contact, but they have left or been excluded since
    details: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)  # `contact.columns`, by name
    paused: bool = False  # it is an incident that holds contact

    @property
    def rows(self) -> list[dict[str, str]]:
        """Each of `customers`, as `customer_id` and the `contact.columns`."""
        return as_rows(self.customers, self.details)


def as_rows(customers: Sequence[str], details: Mapping[str, Sequence[str]]) -> list[dict[str, str]]:
    """Ids and their columns as one object for each customer."""
    names = (ID_COLUMN, *details)
    return [dict(zip(names, cells, strict=True)) for cells in zip(customers, *details.values(), strict=True)]


def gate(programme: Programme, now: datetime) -> Gate:
    """Who may be contacted now. A store that cannot be read is a closed gate.

    Raises:
        NoStore: if this programme has no store here.
    """
    batch_date = programme.schedule.current(now)
    try:
        return read_gate(programme, now)
    except NoStore:
        raise
    except ChurnwatchError as error:
        programme.note_failure(error)
        return Gate(open=False, batch=batch_date, reasons=(str(error),))


def contact_list(path: str | os.PathLike[str] | None) -> list[str]:
    """The gate's customers now, for the config at `path`. A closed gate, or any error, raises `ContactClosed`."""
    return list(_open_gate(path).customers)


def contact_rows(path: str | os.PathLike[str] | None) -> list[dict[str, str]]:
    """`contact_list`, with each customer as `customer_id` and the `contact.columns`."""
    return _open_gate(path).rows


def _open_gate(path: str | os.PathLike[str] | None) -> Gate:
    try:
        with Programme(load_config(path, for_gate=True), opener=open_store_again) as programme:
            answer = gate(programme, datetime.now(UTC))
    except ChurnwatchError as error:
        raise ContactClosed([str(error)]) from None
    if not answer.open:
        raise ContactClosed(answer.reasons)
    return answer


def gate_document(answer: Gate) -> dict[str, Any]:
    """The gate's answer as JSON, for the command and for HTTP alike. It is personal data: never log it."""
    return {
        "open": answer.open,
        "batch": answer.batch.isoformat(),
        "reasons": list(answer.reasons),
        "customers": list(answer.customers),
        "rows": answer.rows,
        "withheld": answer.withheld,
        "withdrawn": answer.withdrawn,
    }


def read_gate(programme: Programme, now: datetime) -> Gate:
    """`gate`, but a store that cannot be read raises its `ChurnwatchError`."""
    config, batch_date = programme.config, programme.schedule.current(now)
    oldest = oldest_in_cooldown(batch_date, config.contact.cooldown_days)
    with programme.store.read() as ledger:
        history = ledger.for_gate(batch_date, releases_since=oldest)
        release = history.released.get(batch_date)
        needed = releases_needed(history, batch_date, config)
        listings = ledger.listings([grant.check_id for grant in needed])
        if len(listings) < len(needed):
            raise damaged("a released list is missing")
        answer = handout(history, listings, now, config)
        if release is None or answer.reasons:
            paused = bool(history.blocking(now))
            return Gate(open=False, batch=batch_date, reasons=tuple(map(say, answer.reasons)), paused=paused)
        ids = ledger.list_ids(release.check_id)
        stored = ledger.details(release.check_id) if config.contact.columns else {}
    if ids is None or len(ids) != len(listings[release.check_id].keys):
        raise damaged("the current list is incomplete")
    if not set(config.contact.columns) <= set(stored):
        raise damaged("the current list lacks a column of contact.columns")
    return Gate(
        open=True,
        batch=batch_date,
        reasons=(),
        customers=tuple(ids[place] for place in answer.places),
        withheld=answer.withheld,
        withdrawn=answer.withdrawn,
        details={name: tuple(stored[name][place] for place in answer.places) for name in config.contact.columns},
    )
