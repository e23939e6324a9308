"""One retention programme: the object behind every command, flow and Python call."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from threading import Lock
from typing import Protocol, Self

from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError
from evalcore.jobs.steps import Steps, directly
from evalcore.rules.records.history import History
from evalcore.rules.schedule import Schedule
from evalcore.sources.inputs import ConfiguredSources, Sources
from evalcore.store.database import Store, open_store
from evalcore.store.engines import DamagedLedger


class Scheduler(Protocol):
    """What runs the user's own deployments, such as the sender."""

    def is_paused(self, name: str) -> bool | None:
        """None if it knows no such deployment."""

    def set_paused(self, name: str, paused: bool) -> None:
        """Pauses or restores a deployment."""


class Programme:
    """A programme's name, schedule, policy, sources and store. Use it in a `with` block, which closes the store.

    Args:
        config: its policy, and where everything lies.
        sources: where its batches and labels come from. Default: the files or queries that the config names.
        store: an open store to use in place of the config's, as a replay does.
        opener: opens the config's store, if no `store` is given.
        steps: how its jobs run their named steps. A flow makes each a task.
        scheduler: connects to what runs `notify.pause_deployments`. Without it, no deployment is paused.
    """

    def __init__(
        self,
        config: Config,
        *,
        sources: Sources | None = None,
        store: Store | None = None,
        opener: Callable[[Config], AbstractContextManager[Store]] = open_store,
        steps: Steps = directly,
        scheduler: Callable[[], AbstractContextManager[Scheduler]] | None = None,
    ) -> None:
        self.config = config
        self.sources = sources or ConfiguredSources(config)
        self.steps = steps
        self.scheduler = scheduler
        self._store = store
        self._opener = opener
        self._opening = Lock()
        self._opened = ExitStack()

    @property
    def name(self) -> str:
        """The name that its store records."""
        return self.config.programme_name

    @property
    def schedule(self) -> Schedule:
        """When its batches are due."""
        return self.config.schedule

    @property
    def store(self) -> Store:
        """Its store, opened on first use. Raises `NoStore` if there is none, or it is another programme's."""
        with self._opening:
            if self._store is None:
                try:
                    self._store = self._opened.enter_context(self._opener(self.config))
                except ChurnwatchError:
                    self._mark_pages()
                    raise
            return self._store

    def require_store(self) -> None:
        """Raises now if the store cannot be opened. An unattended run asks this before it does anything."""
        _ = self.store

    def history(self) -> History:
        """Everything that its ledger knows now."""
        with self.store.read() as ledger:
            return ledger.history()

    def note_failure(self, error: BaseException | None) -> None:
        """Marks the stored pages as out of date, if the error says that the ledger is damaged."""
        if isinstance(error, DamagedLedger):
            self._mark_pages()

    def _mark_pages(self) -> None:
        """A ledger that cannot be read closes the gate, so no stored page may go on saying that it is open."""
        from evalcore.jobs.publish.stale_pages import mark_pages_of  # it imports PyArrow, which the gate does without

        mark_pages_of(self.config)

    def close(self) -> None:
        """Closes the store, if it was opened here."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.note_failure(error)
        self.close()
