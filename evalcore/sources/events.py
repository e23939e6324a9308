"""Reads the label feed and the contact log as events in the order of time."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcore.config.schema import Config
from evalcore.config.sources import Source
from evalcore.errors import UsageError
from evalcore.rules.batch import Events, customer_keys
from evalcore.rules.labels.subscriptions import last_ends
from evalcore.sources.logs import Log, LogColumns, read_log
from evalcore.sources.owner import naming_owner
from evalcore.sources.reader import read_pieces
from evalcore.sources.table import Table
from evalcore.sources.time_order import gather, sort_by_time

PieceReader = Callable[..., Iterable[Table]]  # takes the arguments of `read_pieces`


def read_labels(config: Config, read: PieceReader = read_pieces) -> Events:
    """Cancellations, or purchases and visits where churn is their absence.

    Under `labels.ignore_case` the keys are those of the ids in lower case. `read` gives the raw tables.
    """
    labels = config.labels
    columns = LogColumns(
        customer_id=labels.customer_id,
        time_key="occurred_at",
        time=labels.occurred_at,
        suspended=labels.suspended,
        started_at=labels.started_at,
    )
    log = _read(config, labels, columns, section="labels", read=read)
    if labels.ignore_case:
        log.ids = pc.utf8_lower(log.ids)
    return _events(log)


def read_contacts(config: Config) -> Events:
    """The contacts that the sender says it made. Its ids are those that the gate handed out, so their case counts."""
    source = config.contact_log
    if source is None:
        raise UsageError("The config has no contact log. Add a [contact_log] table with `path` or `query`.")
    columns = LogColumns(customer_id=source.customer_id, time_key="contacted_at", time=source.contacted_at)
    return _events(_read(config, source, columns, section="contact_log", read=read_pieces))


def _read(config: Config, source: Source, columns: LogColumns, *, section: str, read: PieceReader) -> Log:
    with naming_owner(source):
        pieces = read(config, source, section=section, wanted=list(columns.by_key.values()))
        return read_log(pieces, columns, config.zone)


def _events(log: Log) -> Events:
    """The rows that have an id and a time, oldest first. Of subscriptions, only the ends that are churn.

    It changes `log`, so that each array is freed as soon as the next is made.
    """
    key_of = customer_keys(log.ids)
    timed = ~np.isnat(log.at)
    happened = log.named & timed
    passed_over = np.flatnonzero(~happened)
    undated = key_of[log.codes[passed_over[log.named[passed_over]]]]
    unnamed = log.at[passed_over[timed[passed_over]]]
    if log.starts is not None:
        keys = key_of[log.codes]
        subscriptions = log.named & ~(log.suspended & timed)
        happened[subscriptions] = last_ends(keys[subscriptions], log.starts[subscriptions], log.at[subscriptions])
        undated = undated[~np.isin(undated, keys[timed])]  # a customer who also has a dated row is not undated
    if not happened.all():
        log.codes = log.codes[happened]
        log.at = log.at[happened]
        log.suspended = log.suspended[happened]
    del timed, happened
    sort_by_time(log.at, beside=(log.codes, log.suspended))
    return Events(
        keys=gather(key_of, log.codes, into=np.empty(len(log.at), np.uint64)),
        at=log.at,
        suspended=log.suspended,
        notes=log.notes,
        ids=pa.DictionaryArray.from_arrays(log.codes, log.ids, safe=False),
        undated=np.sort(undated),
        unnamed=np.sort(unnamed),
    )
