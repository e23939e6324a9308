"""The programmes that a console serves. Each request reads their configs and finds their stores anew."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from urllib.parse import urlsplit

from evalcore.config.file import load_config
from evalcore.config.schema import Config
from evalcore.errors import ChurnwatchError, NoStore, UsageError
from evalcore.jobs.programme import Programme, Scheduler
from evalcore.store.database import StoreReader
from evalcore.store.transactions import explained

log = logging.getLogger(__name__)

Connect = Callable[[], AbstractContextManager[Scheduler]]


class Served:
    """One programme of a console. Making it raises unless the config is that of a store.

    Args:
        config: the programme's config as it is at the start.
        scheduler: as for `Programme`.
    """

    def __init__(self, config: Config, scheduler: Connect | None = None) -> None:
        with Programme(config) as programme:
            if programme.store.what_if_because:
                raise NoStore(programme.store.what_if_because)
        self.key = config.programme_name.replace("/", "-")  # its part of a page's address
        self.public_host = urlsplit(config.reports.url or "").hostname
        self._file = config.file
        self._scheduler = scheduler
        self._reader = StoreReader()
        self._parsed: tuple[bytes, Config] | None = None  # the file as the gate last parsed it
        self._trouble: str | None = None

    def for_gate(self) -> Programme:
        """The programme as it is now, opened quickly for a token or the gate. It needs no closing."""
        config = self._gate_config()
        return Programme(config, store=self._reader.open(config))

    @contextmanager
    def opened(self) -> Iterator[Programme]:
        """The programme as it is now, as a command has it. Its connections are its own, so it holds up no sender."""
        with Programme(self._config(for_gate=False), scheduler=self._scheduler) as programme:
            yield programme

    def note_trouble(self, trouble: str | None) -> None:
        """Logs why the programme cannot be read, once for each reason however often senders ask. None clears it."""
        if trouble and trouble != self._trouble:
            log.warning("Programme %s cannot be read: %s", self.key, trouble)
        self._trouble = trouble

    def close(self) -> None:
        """Closes the connections that it keeps."""
        self._reader.close()

    def _gate_config(self) -> Config:
        """The file is read each time, and parsed again unless it is the same byte for byte."""
        parsed = self._parsed
        with explained(f"read the config {self._file}"):
            content = self._file.read_bytes()
            if parsed and parsed[0] == content:
                return parsed[1]
            config = self._config(for_gate=True)
            if self._file.read_bytes() == content:  # otherwise it was being edited
                self._parsed = content, config
        return config

    def _config(self, *, for_gate: bool) -> Config:
        try:
            return load_config(self._file, for_gate=for_gate)
        except UsageError as error:  # it is not the caller's mistake
            raise ChurnwatchError(str(error)) from None
