"""Opens the store: its transactions, its locks and its format version."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from evalcore.config import Config
from evalcore.errors import StoreError, UsageError
from evalcore.store.ledger import Ledger
from evalcore.store.schema import REVISION

if TYPE_CHECKING:
    from evalcore.store.files import Files

DATABASE_URL = "CHURNWATCH_DATABASE_URL"
FILES_URL = "CHURNWATCH_FILES_URL"
_WAIT_SECONDS = 120


@dataclass(frozen=True)
class Store:
    engine: sa.Engine
    folder: Path  # state_dir
    files_root: str  # a folder or a pyarrow filesystem URL, which may hold a secret

    def __repr__(self) -> str:
        return f"Store({self.folder})"

    @cached_property
    def files(self) -> "Files":
        from evalcore.store.files import Files  # the gate needs no file, and so no pyarrow

        return Files(self.files_root)

    @contextmanager
    def read(self) -> Iterator[Ledger]:
        """One consistent view of the ledger."""
        with self._transaction(write=False) as connection:
            yield Ledger(connection)

    @contextmanager
    def write(self) -> Iterator[Ledger]:
        """The only writer until it ends; all of it commits or none. The lock dies with the process."""
        with self._transaction(write=True) as connection:
            yield Ledger(connection)

    def lock(self, name: str) -> AbstractContextManager[object]:
        """Keeps slow work, such as sending or rendering, to one process at a time without holding up the ledger."""
        if self.engine.dialect.name == "postgresql":
            return self._transaction(write=True, lock=name)
        from filelock import FileLock

        return FileLock(self.folder / f"{name}.lock")

    @contextmanager
    def _transaction(self, *, write: bool, lock: str = "ledger") -> Iterator[sa.Connection]:
        try:
            with self.engine.connect() as connection:
                if self.engine.dialect.name == "sqlite":
                    connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
                elif write:
                    key = zlib.crc32(f"churnwatch {lock}".encode())
                    connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
                else:
                    connection.execution_options(isolation_level="REPEATABLE READ")
                yield connection
                connection.commit()
        except sa.exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0]
            raise StoreError(
                f"The ledger cannot be used: {cause}. Nothing was half-written. Restore access or space, then run again."
            ) from None


@contextmanager
def open_store(config: Config) -> Iterator[Store]:
    """The store, created on first use and brought to this version's format."""
    with _connect(config, create=True) as store:
        if _format(store) != REVISION:
            _upgrade(store)
        yield store


@contextmanager
def read_store(config: Config) -> Iterator[Store | None]:
    """The store, or None before its first use. It is never created here."""
    with _connect(config, create=False) as store:
        database = store.engine.url.database or ""
        found = _format(store) if store.engine.dialect.name != "sqlite" or Path(database).exists() else None
        if found not in (None, REVISION):
            _upgrade(store)
        yield store if found else None


@contextmanager
def existing_store(config: Config) -> Iterator[Store]:
    with read_store(config) as store:
        if store is None:
            raise StoreError("Nothing is stored yet. Run `churnwatch check` or `churnwatch backfill` first.")
        yield store


@contextmanager
def scratch_store() -> Iterator[Store]:
    """An empty SQLite store that is gone afterwards, whatever the environment says."""
    with tempfile.TemporaryDirectory(prefix="churnwatch-") as folder:
        store = Store(_engine(_sqlite_url(Path(folder))), Path(folder), folder)
        try:
            _upgrade(store)
            yield store
        finally:
            store.engine.dispose()


@contextmanager
def _connect(config: Config, *, create: bool) -> Iterator[Store]:
    folder = config.resolve(config.state_dir)
    if create:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StoreError(f"Cannot create state_dir {folder}: {error.strerror}.") from None
    engine = _engine(os.environ.get(DATABASE_URL) or _sqlite_url(folder))
    try:
        yield Store(engine, folder, os.environ.get(FILES_URL) or str(folder))
    finally:
        engine.dispose()


def _sqlite_url(folder: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(folder / "ledger.sqlite"))


def _engine(address: str | sa.URL) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(f"{DATABASE_URL} is not a database URL. Use postgresql://USER:PASSWORD@HOST/NAME.") from None
    if url.get_backend_name() == "sqlite":
        # With no isolation level the driver opens no transaction of its own, and ours cover DDL too.
        options = {"timeout": _WAIT_SECONDS, "isolation_level": None}
        engine = sa.create_engine(url, connect_args=options, hide_parameters=True)
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise UsageError(f"{DATABASE_URL} names {url.get_backend_name()}. The ledger runs on SQLite or PostgreSQL.")
    url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
    try:
        return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)
    except ImportError:
        raise UsageError("A PostgreSQL ledger needs the `postgres` extra: pip install '.[postgres]'.") from None


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # pruned ids leave the file, not just the table


def _format(store: Store) -> str | None:
    with store._transaction(write=False) as connection:
        if not sa.inspect(connection).has_table("churnwatch_format"):
            return None
        found: str | None = connection.scalar(sa.text("SELECT version_num FROM churnwatch_format"))
    if found is not None and found > REVISION:
        raise StoreError(
            f"The store has format {found}, newer than this churnwatch reads ({REVISION}). Upgrade churnwatch."
        )
    return found


def _upgrade(store: Store) -> None:
    from alembic import command
    from alembic.config import Config as AlembicConfig

    with store._transaction(write=True) as connection:
        settings = AlembicConfig(attributes={"connection": connection})
        settings.set_main_option("script_location", "evalcore.store:migrations")
        command.upgrade(settings, "head")
