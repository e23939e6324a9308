"""An open store: its transactions, its locks and its format version."""

import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from evalcore.errors import NoStore, StoreError
from evalcore.store import engines
from evalcore.store.identity import Owner, read_owners, record_owner
from evalcore.store.ledger import Ledger, WhatIfLedger
from evalcore.store.schema import REVISION

if TYPE_CHECKING:
    from evalcore.store.files import Files

# Within a minute of a host's vanishing, the server ends its transaction and so frees its lock.
_LOCK_SETTINGS = sa.text(
    "SELECT set_config('lock_timeout', :wait, true), set_config('tcp_keepalives_idle', '30', true),"
    " set_config('tcp_keepalives_interval', '10', true), set_config('tcp_keepalives_count', '3', true),"
    " set_config('idle_in_transaction_session_timeout', '0', true)"
)


@dataclass(frozen=True)
class Store:
    """One programme's ledger and files. `database.open_store` gives one."""

    engine: sa.Engine
    folder: Path  # state_dir
    files_root: str  # a folder or a pyarrow filesystem URL, which may hold a secret
    schema: str | None = None  # on PostgreSQL, unless it is the connection's default one
    owner: Owner | None = None  # None until it is known whose store this is
    owner_changed: bool = False  # the owner's config has moved or been edited, which the next write records
    read_only_because: str | None = None  # the config is a sender's copy
    what_if_because: str | None = None  # the config is a what-if copy, which may only keep analyses and their pages

    def __repr__(self) -> str:
        return f"Store({self.folder})"

    @cached_property
    def files(self) -> "Files":
        """This programme's files. Raises `NoStore` if they have vanished, or the location holds only others'."""
        from evalcore.store.locations import own_files

        return self.files_location if self.owner is None else own_files(self.files_location, self.owner)

    @cached_property
    def files_location(self) -> "Files":
        """The whole location, which other programmes may share."""
        from evalcore.store.files import Files  # the gate needs no file, and so no pyarrow

        return Files(self.files_root)

    @property
    def ledger_place(self) -> str:
        """Where a person finds the ledger. It holds no secret."""
        if self.on_sqlite:
            return str(self.engine.url.database)
        with self.reading() as connection:
            return f"PostgreSQL schema {connection.scalar(sa.select(sa.func.current_schema()))}"

    @contextmanager
    def read(self) -> Iterator[Ledger]:
        """One consistent view of the ledger."""
        with self.reading() as connection:
            yield self._ledger(connection)

    @contextmanager
    def write(self) -> Iterator[Ledger]:
        """The only writer until it ends; all of it commits or none. The lock dies with the process."""
        self._require_writer()
        with self.writing() as connection:
            if self.owner and self.owner_changed and read_owners(connection)[-1] != self.owner:
                record_owner(connection, self.owner)
            yield self._ledger(connection)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keeps slow work, such as sending or rendering, to one process at a time without holding up the ledger."""
        self._require_writer()
        if self.on_sqlite:
            with self._file_lock(name):
                yield
        else:
            with self._connection() as connection:
                _advisory_lock(connection, self._lock_name(name), wait_seconds=0)
                yield

    def compact(self) -> None:
        """Rewrites the database's own files, so that no copy of a dropped row lingers in their free space."""
        with self._connection() as connection:
            if self.on_sqlite:
                connection.exec_driver_sql("VACUUM")
            else:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                table = f'"{self.schema}".customer_rows' if self.schema else "customer_rows"
                connection.exec_driver_sql(f"VACUUM (FULL, ANALYZE) {table}")

    @property
    def on_sqlite(self) -> bool:
        """Whether the ledger is a SQLite file, and not on PostgreSQL."""
        return self.engine.dialect.name == "sqlite"

    @property
    def ledger_in_state_dir(self) -> bool:
        """Whether the ledger is the SQLite file in state_dir."""
        return self.engine.url == engines.sqlite_url(self.folder)

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """The transaction under `read`, for the store's own tables."""
        with self._connection() as connection:
            if self.on_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """The transaction under `write`, for the store's own tables."""
        with self._connection() as connection:
            if self.on_sqlite:
                # SQLite's waiters only poll. The one that holds this turnstile is next, however busy a backfill is.
                with self._file_lock("ledger"):
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                _advisory_lock(connection, self._lock_name("ledger"), engines.WAIT_SECONDS)
            yield connection
            connection.commit()

    def _ledger(self, connection: sa.Connection) -> Ledger:
        if self.what_if_because:
            return WhatIfLedger(connection, self.what_if_because)
        return Ledger(connection)

    def _require_writer(self) -> None:
        if self.read_only_because:
            raise NoStore(self.read_only_because)

    def _lock_name(self, name: str) -> str:
        return f"{self.schema} {name}" if self.schema else name

    @contextmanager
    def _connection(self) -> Iterator[sa.Connection]:
        try:
            with engines.connect(self.engine) as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise engines.explained(error) from None

    @contextmanager
    def _file_lock(self, name: str) -> Iterator[None]:
        from filelock import FileLock

        with ExitStack() as locks:
            with explained(f"take a lock in {self.folder}"):
                locks.enter_context(FileLock(self.folder / f"{name}.lock"))
            yield


def format_of(connection: sa.Connection) -> str:
    """The format number of a ledger that exists. It may be newer than this version reads."""
    number = str(connection.exec_driver_sql("SELECT version_num FROM churnwatch_format").scalar())
    if not (len(number) == len(REVISION) and number.isdecimal() and int(number)):
        raise engines.damaged("its format number is unreadable")
    return number


def require_readable(number: str) -> None:
    """Refuses a format that is newer than this version's."""
    if number > REVISION:
        raise StoreError(
            f"The store has format {number}, newer than this churnwatch reads ({REVISION}). Upgrade churnwatch."
        )


def migrate(connection: sa.Connection) -> None:
    """Brings the ledger, or an empty database, to this version's format inside the caller's transaction."""
    from alembic import command
    from alembic.config import Config as AlembicConfig

    settings = AlembicConfig(attributes={"connection": connection})
    settings.set_main_option("script_location", "evalcore.store:migrations")
    command.upgrade(settings, "head")


@contextmanager
def explained(doing: str) -> Iterator[None]:
    """Turns a failure of the disk into a `StoreError` that says what was being done."""
    try:
        yield
    except OSError as error:
        raise StoreError(f"Cannot {doing}: {error.strerror}. Restore access or space, then run again.") from None


def _advisory_lock(connection: sa.Connection, name: str, wait_seconds: int) -> None:
    """Held until the transaction ends. A wait of 0 has no limit."""
    # Under a stricter default, the snapshot would date from before the wait and miss the last writer's commit.
    connection.execution_options(isolation_level="READ COMMITTED")
    connection.execute(_LOCK_SETTINGS, {"wait": f"{wait_seconds}s"})
    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(zlib.crc32(f"churnwatch {name}".encode()))))
