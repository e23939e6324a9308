"""Proposes `[labels]` from the log of events."""

import re
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from evalcore.config.schema import Config
from evalcore.rules.records.facts import Fact
from evalcore.sources.cells.text import read_ids
from evalcore.sources.cells.times import read_times
from evalcore.sources.proposals.columns import claim_id
from evalcore.sources.proposals.profiles import (
    Keys,
    Profile,
    delivery_keys,
    profile_of,
    read_sample,
    thinned,
    time_keys,
    words_of,
)
from evalcore.sources.table import Request, Table

# Searched for in a name's lower-case words.
_LEAVING = r"churn|cancel|terminat|laps|expir|clos(e|ed|ure)\b|\bend(s|ed)?\b|\bleft\b|deactivat|流失|退订|注销"
_ACTIVITY = r"purchas|invoice|\border|visit|transaction|log ?in|session|\bpaid\b|payment|\bsales?\b|activity|购买|订单"
_START = r"\bstart(s|ed)?\b|\bactivat|\bbeg[ai]n"
_TIME = rf"{_LEAVING}|\b(at|on|date|time|timestamp|ts|created)\b"
_FEW_ROWS_EACH = 1.2  # a customer seldom cancels twice


@dataclass(frozen=True)
class ProposedLabels:
    """What a log's columns seem to be for. A role is None where that cannot be told."""

    customer_id: str | None = None
    shares_ids: bool = False  # with the sample of batches
    occurred_at: str | None = None
    times: tuple[str, ...] = ()  # the columns that could be `occurred_at`
    unreadable: Fact | None = None  # why `occurred_at` cannot be read with any one set of keys
    churn_is: str | None = None
    started_at: str | None = None
    keys: Keys = field(default_factory=dict)  # how it is written, such as `time_unit`

    @property
    def format_in_doubt(self) -> bool:
        """Whether its dates could have the day or the month first."""
        cause = self.unreadable.values["cause"] if self.unreadable else None
        return isinstance(cause, Fact) and cause.code == "unreadable.ambiguous_date"


def propose_labels(config: Config, batch_ids: pa.ChunkedArray | None) -> ProposedLabels:
    """What the source in `config.labels` seems to hold. Its id column is the one that has most of `batch_ids`."""
    table = read_sample(config, Request(config.labels, "labels", (config.labels.customer_id, "occurred_at")))
    sample = thinned(table)
    columns = {name: profile_of(sample, name) for name in sample.columns}
    shared = {name: _shared_ids(sample, name, batch_ids) for name in columns}
    # A row number can match many ids by chance, so the name decides where it names a customer.
    named = claim_id({name: column for name, column in columns.items() if not column.named(r"^id$|^unnamed|^index$")})
    customer_id = named
    if any(shared.values()) and not shared.get(named or ""):
        customer_id = max(shared, key=shared.__getitem__)
    if customer_id is None:  # a spreadsheet may have dropped the leading zeros of one side
        alike = {name: _shared_ids(sample, name, batch_ids, padding="0") for name in columns}
        customer_id = max(alike, key=alike.__getitem__) if any(alike.values()) else None
    columns.pop(customer_id or "", None)

    readings = {
        name: time_keys(sample, column, config.zone) for name, column in columns.items() if _may_be_a_time(column)
    }
    times = [columns[name] for name, keys in readings.items() if keys is not None or columns[name].dated]
    occurred_at = _event_time(times)
    churn_is = _meaning(table, customer_id, occurred_at)
    starts = [column.name for column in times if column.named(_START) and column is not occurred_at]
    time_reading = readings[occurred_at.name] if occurred_at else {}
    fault = read_times(sample, occurred_at.name, config.zone)[1] if occurred_at and time_reading is None else None
    return ProposedLabels(
        customer_id=customer_id,
        shares_ids=bool(shared.get(customer_id or "")),
        occurred_at=occurred_at.name if occurred_at else None,
        times=tuple(column.name for column in times),
        unreadable=fault.explanation if fault else None,
        churn_is=churn_is,
        started_at=starts[0] if len(starts) == 1 and occurred_at and churn_is == "event" else None,
        keys=delivery_keys(config, table) | (time_reading or {}),
    )


def _shared_ids(sample: Table, name: str, batch_ids: pa.ChunkedArray | None, *, padding: str = "") -> int:
    """How many of a column's ids the batches have, once both are without the leading characters in `padding`."""
    if batch_ids is None:
        return 0
    ids = pc.unique(pc.utf8_ltrim(read_ids(sample, name)[0], padding))
    batch_ids = pc.utf8_ltrim(batch_ids, padding) if padding else batch_ids
    return len(pc.unique(batch_ids.filter(pc.is_in(batch_ids, ids.filter(pc.not_equal(ids, ""))))))


def _may_be_a_time(column: Profile) -> bool:
    """A bare number counts only under the name of a time, since a phone number would pass for Unix time."""
    return column.dated or (column.filled > 0 and column.named(_TIME))


def _event_time(times: list[Profile]) -> Profile | None:
    """The one column that the names single out, if they do."""
    for pattern in (r"^occurred at$", _LEAVING, _ACTIVITY, ""):
        matches = [column for column in times if column.named(pattern)]
        if matches:
            return matches[0] if len(matches) == 1 else None
    return None


def _meaning(table: Table, customer_id: str | None, occurred_at: Profile | None) -> str | None:
    """Whether churn is an event of this log, or having none. The wrong one would reverse every label.

    The names must say so, and the rows must not gainsay them. With no such name, one row a customer is cancellations.
    """
    if customer_id is None:
        return None
    ids, _ = read_ids(table, customer_id)
    few_each = len(table) <= _FEW_ROWS_EACH * pc.count_distinct(ids).as_py()
    for words in (occurred_at.words if occurred_at else "", words_of(table.request.file_name or "")):
        leaving, activity = re.search(_LEAVING, words), re.search(_ACTIVITY, words)
        if leaving and not activity:
            return "event"
        if activity and not leaving:
            return None if few_each else "no_event"
    return "event" if few_each else None
