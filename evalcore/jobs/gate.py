"""May contact go ahead, and to whom. It reads the ledger and nothing else."""

import os
from dataclasses import dataclass
from datetime import UTC, date, datetime

from evalcore.config import Config
from evalcore.config_file import load_config
from evalcore.errors import ChurnwatchError, ContactClosed
from evalcore.rules.gate import closed_because
from evalcore.rules.records.programme import Programme
from evalcore.rules.windows import latest_sunday
from evalcore.store.database import read_store
from evalcore.store.engines import damaged


@dataclass(frozen=True)
class Gate:
    open: bool
    batch: date
    reasons: tuple[str, ...]
    customers: tuple[str, ...] = ()  # best first, never a holdout


def gate(config: Config, now: datetime) -> Gate:
    sunday = latest_sunday(now, config.zone)
    try:
        return _read(config, now, sunday)
    except ChurnwatchError as error:
        return Gate(False, sunday, (str(error),))
    except (ValueError, LookupError, TypeError):
        return Gate(False, sunday, (str(damaged("this week's list is incomplete")),))


def contact_list(path: str | os.PathLike[str] | None) -> list[str]:
    try:
        answer = gate(load_config(path), datetime.now(UTC))
    except ChurnwatchError as error:
        raise ContactClosed([str(error)]) from None
    if not answer.open:
        raise ContactClosed(answer.reasons)
    return list(answer.customers)


def _read(config: Config, now: datetime, sunday: date) -> Gate:
    with read_store(config) as store:
        if store is None:
            return Gate(False, sunday, tuple(closed_because(Programme(), now, config)))
        with store.read() as ledger:
            week = ledger.week(sunday)
            if reasons := closed_because(week, now, config):
                return Gate(False, sunday, tuple(reasons))
            check_id = week.released[sunday].check_id
            ids, listing = ledger.list_ids(check_id), ledger.listings([check_id])[check_id]
    return Gate(
        True, sunday, (), tuple(each for each, held in zip(ids or (), listing.holdout, strict=True) if not held)
    )
