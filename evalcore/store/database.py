"""Opens the store: its transactions, its locks and its format version."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from evalcore.config import Config
from evalcore.errors import NoStore, StoreError
from evalcore.store import engines
from evalcore.store.ledger import Ledger
from evalcore.store.schema import REVISION

if TYPE_CHECKING:
    from evalcore.store.files import Files

DATABASE_URL = engines.DATABASE_URL
FILES_URL = "CHURNWATCH_FILES_URL"

# Within a minute of a host's vanishing, the server ends its transaction and so frees its lock.
_LOCK_SETTINGS = sa.text(
    "SELECT set_config('lock_timeout', :wait, true), set_config('tcp_keepalives_idle', '30', true),"
    " set_config('tcp_keepalives_interval', '10', true), set_config('tcp_keepalives_count', '3', true),"
    " set_config('idle_in_transaction_session_timeout', '0', true)"
)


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
        with self._reading() as connection:
            yield Ledger(connection)

    @contextmanager
    def write(self) -> Iterator[Ledger]:
        """The only writer until it ends; all of it commits or none. The lock dies with the process."""
        with self._writing() as connection:
            yield Ledger(connection)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keeps slow work, such as sending or rendering, to one process at a time without holding up the ledger."""
        if self._on_sqlite:
            with self._file_lock(name):
                yield
        else:
            with self._connection() as connection:
                _advisory_lock(connection, name, wait_seconds=0)
                yield

    def compact(self) -> None:
        """Rewrites the database's own files, so that no copy of a dropped row lingers in their free space."""
        with self._connection() as connection:
            if self._on_sqlite:
                connection.exec_driver_sql("VACUUM")
            else:
                connection.execution_options(isolation_level="AUTOCOMMIT")
                connection.exec_driver_sql("VACUUM (FULL, ANALYZE) customer_rows")

    @property
    def _on_sqlite(self) -> bool:
        return self.engine.dialect.name == "sqlite"

    @contextmanager
    def _reading(self) -> Iterator[sa.Connection]:
        with self._connection() as connection:
            if self._on_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
            yield connection

    @contextmanager
    def _writing(self) -> Iterator[sa.Connection]:
        with self._connection() as connection:
            if self._on_sqlite:
                # SQLite's waiters only poll. The one that holds this turnstile is next, however busy a backfill is.
                with self._file_lock("ledger"):
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
            else:
                _advisory_lock(connection, "ledger", engines.WAIT_SECONDS)
            yield connection
            connection.commit()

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

        with ExitStack() as held:
            with _explained(f"take a lock in {self.folder}"):
                held.enter_context(FileLock(self.folder / f"{name}.lock"))
            yield


def create_store(config: Config) -> None:
    """Makes this config's empty store. Refuses if there is one."""
    with _store(config) as store:
        if _stored_format(store) is not None:
            raise StoreError("This programme already has a store. Nothing was changed.")
        with _explained(f"create state_dir {store.folder}"):
            store.folder.mkdir(parents=True, exist_ok=True)
        _upgrade(store)


@contextmanager
def open_store(config: Config) -> Iterator[Store]:
    """This programme's store, brought to this version's format. Raises `NoStore` if there is none."""
    with _store(config) as store:
        stored_format = _stored_format(store)
        if stored_format is None:
            raise NoStore(
                f"There is no store for {config.file}. If this programme has run before, a volume may be missing: "
                f"check state_dir and {DATABASE_URL}. If it is new, run `churnwatch create`."
            )
        if stored_format != REVISION:
            _upgrade(store)
        yield store


read_store = existing_store = open_store


@contextmanager
def scratch_store() -> Iterator[Store]:
    """An empty SQLite store that is gone afterwards, whatever the environment says."""
    with tempfile.TemporaryDirectory(prefix="churnwatch-") as folder:
        store = Store(engines.engine_for(engines.sqlite_url(Path(folder))), Path(folder), folder)
        sa.event.listen(store.engine, "connect", lambda driver, _: driver.execute("PRAGMA synchronous = OFF"))
        try:
            _upgrade(store)
            yield store
        finally:
            store.engine.dispose()


@contextmanager
def _store(config: Config) -> Iterator[Store]:
    folder, files = config.resolve(config.state_dir), os.environ.get(FILES_URL) or config.state_dir
    engine = engines.engine_for(os.environ.get(DATABASE_URL) or engines.sqlite_url(folder))
    try:
        yield Store(engine, folder, files if "://" in files else str(config.resolve(files)))
    finally:
        engine.dispose()


@contextmanager
def _explained(doing: str) -> Iterator[None]:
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


def _stored_format(store: Store) -> str | None:
    with _explained(f"read the ledger in {store.folder}"):
        if store._on_sqlite and not Path(store.engine.url.database or "").exists():
            return None  # connecting would create it
    with store._reading() as connection:
        return _format(connection)


def _format(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("churnwatch_format"):
        return None
    found = str(connection.scalar(sa.text("SELECT version_num FROM churnwatch_format")))
    if not (len(found) == len(REVISION) and found.isdecimal() and int(found)):
        raise engines.damaged("its format number is unreadable")
    if found > REVISION:
        raise StoreError(
            f"The store has format {found}, newer than this churnwatch reads ({REVISION}). Upgrade churnwatch."
        )
    return found


def _upgrade(store: Store) -> None:
    from alembic import command
    from alembic.config import Config as AlembicConfig

    with store._writing() as connection:
        if _format(connection) is None:
            _refuse_second_ledger(store)
        settings = AlembicConfig(attributes={"connection": connection})
        settings.set_main_option("script_location", "evalcore.store:migrations")
        command.upgrade(settings, "head")


def _refuse_second_ledger(store: Store) -> None:
    """A new one would forget the incidents, the cooldown and this week's list. A ledger precedes every frozen batch."""
    from evalcore.store.frozen import frozen_files

    sqlite = Path(engines.sqlite_url(store.folder).database or "")
    if not store._on_sqlite and sqlite.is_file() and sqlite.stat().st_size:
        found = f"is another at {sqlite}"
    elif frozen := frozen_files(store.files):
        found = f"are frozen files such as {store.files.location(frozen[0])}"
    else:
        return
    raise StoreError(
        f"The ledger is empty, yet there {found}. Check {DATABASE_URL}, or restore the ledger from a backup. "
        "To start afresh, move the old ledger and its files away."
    )
