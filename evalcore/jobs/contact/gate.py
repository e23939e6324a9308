"""May contact go ahead, and to whom. It reads the ledger and nothing else."""

import os
from dataclasses import dataclass
from datetime import UTC, date, datetime

from evalcore.config.file import load_config
from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, ContactClosed, NoStore
from evalcore.rules.contact.cooldown import releases_in_cooldown
from evalcore.rules.gate import handout
from evalcore.rules.schedule import latest_sunday
from evalcore.store.database import open_store
from evalcore.store.engines import damaged


@dataclass(frozen=True)
class Gate:
    open: bool
    batch: date
    reasons: tuple[str, ...]
    customers: tuple[str, ...] = ()  # best first, never a holdout
    withheld: int = 0  # listed for contact, but past the cap or inside the cooldown as they are now


def gate(config: Config, now: datetime) -> Gate:
    """The answer to a sender. A store that cannot be read is a closed gate.

    Raises:
        NoStore: if this programme has no store here.
    """
    batch_date = latest_sunday(now, config.zone)
    try:
        return _read(config, now, batch_date)
    except NoStore:
        raise
    except ChurnwatchError as error:
        return Gate(False, batch_date, (str(error),))


def contact_list(path: str | os.PathLike[str] | None) -> list[str]:
    """The gate's customers on the real clock. Anything else is `ContactClosed`."""
    try:
        answer = gate(load_config(path), datetime.now(UTC))
    except ChurnwatchError as error:
        raise ContactClosed([str(error)]) from None
    if not answer.open:
        raise ContactClosed(answer.reasons)
    return list(answer.customers)


def _read(config: Config, now: datetime, batch_date: date) -> Gate:
    with open_store(config) as store, store.read() as ledger:
        week = ledger.week(batch_date)
        release = week.released.get(batch_date)
        needed = [release, *releases_in_cooldown(week, batch_date, config)] if release else []
        listings = ledger.listings([each.check_id for each in needed])
        if len(listings) < len(needed):
            raise damaged("a released list is missing")
        answer = handout(week, listings, now, config)
        if release is None or answer.reasons:
            return Gate(False, batch_date, answer.reasons)
        ids = ledger.list_ids(release.check_id)
    if ids is None or len(ids) != len(listings[release.check_id].keys):
        raise damaged("this week's list is incomplete")
    return Gate(True, batch_date, (), tuple(ids[place] for place in answer.places), answer.withheld)
