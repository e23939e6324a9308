"""Tidy frames and lists as the values that the rules take, and as a programme's sources. Nothing here is parsed."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa

from evalcore.errors import NotDelivered
from evalcore.rules.batch import Batch, Categories, Delivery, Events, customer_keys


def delivery_of(frame, config):
    batches, features = config.batches, config.features

    def numbers(names):
        return {name: frame[name].to_numpy(np.float64) for name in names if name in frame}

    def categories(name):
        codes, labels = pd.factorize(frame[name].astype(str), sort=True)
        return Categories(tuple(labels), codes.astype(np.int32))

    ids = pa.array(frame[batches.customer_id].astype(str).tolist(), pa.large_string())
    batch = Batch(
        ids=ids,
        keys=customer_keys(ids),
        scores=frame[batches.score].to_numpy(np.float64),
        numeric=numbers(features.numeric),
        categorical={name: categories(name) for name in features.categorical if name in frame},
        listed=frame[batches.listed].to_numpy(bool) if batches.listed else None,
        score_is=batches.score_is,
    )
    as_of = batches.features_as_of
    return Delivery(
        batch.in_key_order(),
        "a frame",
        absent=tuple(name for name in features.names if name not in frame),
        present=tuple(frame.columns),
        versions=categories(batches.model_version).labels if batches.model_version else (),
        features_as_of=_instants(frame[as_of], config.zone) if as_of else None,
    )


def events_of(rows, config):
    """The events of pairs of id and time. An id may be "", and a time None."""
    ids = pa.array([customer for customer, _ in rows], pa.large_string())
    keys, at = customer_keys(ids), _instants([at for _, at in rows], config.zone)
    named, timed = np.array([bool(customer) for customer, _ in rows], bool), ~np.isnat(at)
    order = np.flatnonzero(named & timed)
    order = order[np.argsort(at[order], kind="stable")]
    return Events(
        keys=keys[order],
        at=at[order],
        suspended=np.zeros(len(order), bool),
        ids=ids.dictionary_encode().take(order),
        undated=np.sort(keys[named & ~timed]),
        unnamed=np.sort(at[~named & timed]),
    )


def _instants(times, zone):
    """A NumPy time is UTC already. A date or an ISO text is local, unless it names its offset."""

    def instant(time):
        if time is None or isinstance(time, np.datetime64):
            return time
        parsed = datetime.fromisoformat(str(time))
        return parsed.replace(tzinfo=parsed.tzinfo or zone).astimezone(UTC).replace(tzinfo=None)

    return np.array([instant(time) for time in times], "datetime64[us]")


class FrameSources:
    """The `Sources` of a programme whose batches and labels are in memory."""

    def __init__(self, config):
        self.config, self.frames, self.events, self.through = config, {}, [], None

    def batch(self, batch_date):
        if batch_date not in self.frames:
            raise NotDelivered(f"There is no frame for {batch_date}.")
        return delivery_of(self.frames[batch_date], self.config)

    def past(self, _span):
        return self

    def reader(self, batch_date):
        return lambda: self.batch(batch_date)

    def dates(self):
        return sorted(self.frames)

    def labels_written(self):
        return None

    def complete_through(self):
        return self.through

    def labels_fingerprint(self):
        return None

    def labels(self):
        return events_of(self.events, self.config)
