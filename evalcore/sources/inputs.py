"""What a programme reads, and the sources that a config names."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING, Protocol

from evalcore.config.schema import Config

if TYPE_CHECKING:
    from evalcore.rules.batch import Delivery, Events, OptOuts


class PastBatches(Protocol):
    """The batches of many dates."""

    def dates(self) -> list[date]:
        """The dates that have a batch, in order, whether or not they are the schedule's."""

    def batch(self, batch_date: date) -> Delivery:
        """The scored customers of that date."""

    def reader(self, batch_date: date) -> Callable[[], Delivery]:
        """`batch` as a function that can be pickled and called elsewhere. It holds no other date's rows."""


class Sources(Protocol):
    """A programme's inputs. Each method raises `NotDelivered` for what is not there yet, or else `SourceError`."""

    def batch(self, batch_date: date) -> Delivery:
        """The scored customers of that date."""

    def past(self, span: tuple[date, date] | None) -> PastBatches:
        """The batches from the first to the last date of `span`, or all. One table of them is read only once."""

    def complete_through(self) -> date:
        """The last local day for which the label feed holds every event. It is not asked under `lag_days`."""

    def labels_written(self) -> datetime | None:
        """When the labels were last written, if that is known. It is asked only under `lag_days`."""

    def labels_fingerprint(self) -> str | None:
        """Changes whenever the labels do. None if only reading them can tell."""

    def labels(self) -> Events:
        """Cancellations, or purchases and visits where churn is their absence."""

    def contacts(self) -> Events:
        """The contacts that the sender says it made. It is asked only if the config has a contact log."""

    def opt_outs(self) -> OptOuts:
        """The customers whom `[contact.exclude]` names. It is asked only if that has a path or a query."""


@dataclass(frozen=True)
class ConfiguredSources:
    """The files and queries of a config. Each reader is imported on first use, so that the gate needs none."""

    config: Config

    def batch(self, batch_date: date) -> Delivery:
        """Reads `[batches]`."""
        from evalcore.sources.batches import read_batch

        return read_batch(self.config, batch_date)

    def past(self, span: tuple[date, date] | None) -> PastBatches:
        """Reads `[batches]` for many dates."""
        from evalcore.sources.past import read_past

        return read_past(self.config, span)

    def labels_written(self) -> datetime | None:
        """The time of the newest label file. A query has none."""
        from evalcore.sources.formats.places import last_written

        labels = self.config.labels
        if labels.path is None:
            return None
        return last_written(self.config, labels.path, section="labels", success_file=labels.success_file)

    def complete_through(self) -> date:
        """Reads `labels.complete_through`."""
        from evalcore.sources.feed import read_complete_through

        return read_complete_through(self.config)

    def labels_fingerprint(self) -> str | None:
        """A digest of the label files. A query has none."""
        from evalcore.sources.feed import labels_fingerprint

        return labels_fingerprint(self.config)

    def labels(self) -> Events:
        """Reads `[labels]`."""
        from evalcore.sources.events import read_labels

        return read_labels(self.config)

    def contacts(self) -> Events:
        """Reads `[contact_log]`."""
        from evalcore.sources.events import read_contacts

        return read_contacts(self.config)

    def opt_outs(self) -> OptOuts:
        """Reads `[contact.exclude]`."""
        from evalcore.sources.exclusions import read_opt_outs

        return read_opt_outs(self.config)
