"""Connects to SQLite or PostgreSQL, and words their failures. A driver's own words can quote the URL or a row."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from evalcore.errors import StoreError, UsageError

DATABASE_URL = "CHURNWATCH_DATABASE_URL"
WAIT_SECONDS = 120  # for the ledger's lock

_FORM = "Use postgresql://USER:PASSWORD@HOST/NAME, with an @ in the password written as %40."
_PATIENCE = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}
# The codes of a broken file, or of a table or column that is gone. SQLite gives the last two only its general code.
_DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR", "XX00", "42P01", "42703")
_LOCK_TIMEOUT = ("SQLITE_BUSY", "55P03")
# One connection at a time: threads share SQLite's read lock, so reads that overlap would keep a pause from committing.
# A new one each time: an old one would go on reading a file that a restore has replaced.
_SQLITE_SERVER_POOL = {"pool_size": 1, "max_overflow": 0, "pool_recycle": 0}


class DamagedLedger(StoreError):
    """The ledger does not hold what was written to it."""


def sqlite_url(folder: Path) -> sa.URL:
    """The address of the SQLite ledger in this state_dir."""
    return sa.URL.create("sqlite", database=str(folder / "ledger.sqlite"))


def engine_for(address: str | sa.URL, *, for_server: bool = False) -> sa.Engine:
    """An engine for a SQLite file or a PostgreSQL database. It does not connect yet.

    `for_server` suits it to a process that lasts, and reads from many threads.
    """
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(f"{DATABASE_URL} is not a database URL. {_FORM}") from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        # With no isolation level the driver opens no transaction of its own, and ours cover DDL too.
        options = {"timeout": WAIT_SECONDS, "isolation_level": None}
        pool = _SQLITE_SERVER_POOL if for_server else {}
        engine = sa.create_engine(url, connect_args=options, hide_parameters=True, **pool)
        sa.event.listen(engine, "connect", _configure_sqlite)
        return engine
    # After a bare @, the rest of a password would be looked up as a host name.
    if url.get_backend_name() not in ("postgresql", "postgres") or "@" in f"{url.host}{url.database}":
        raise UsageError(f"{DATABASE_URL} names neither a PostgreSQL database nor a SQLite file. {_FORM}")
    url = url.set(drivername="postgresql+psycopg", query={**_PATIENCE, **url.query})
    try:
        # A pooler in transaction mode gives each transaction any session, which lacks our prepared statements.
        return sa.create_engine(url, connect_args={"prepare_threshold": None}, hide_parameters=True, pool_pre_ping=True)
    except ImportError:
        raise UsageError("A PostgreSQL ledger needs the `postgres` extra: pip install '.[postgres]'.") from None
    except sa.exc.ArgumentError:
        raise UsageError(f"{DATABASE_URL} is not a database URL. {_FORM}") from None


def in_schema(engine: sa.Engine, schema: str) -> sa.Engine:
    """The engine with every transaction confined to a PostgreSQL schema. It leaves no setting in the session."""
    confined = engine.execution_options()
    sa.event.listen(confined, "begin", lambda connection: enter_schema(connection, schema))
    return confined


def enter_schema(connection: sa.Connection, schema: str) -> None:
    """Confines the rest of this transaction to a PostgreSQL schema."""
    connection.execute(sa.select(sa.func.set_config("search_path", sa.func.quote_ident(schema), True)))


def connect(engine: sa.Engine) -> sa.Connection:
    """A connection, or a `StoreError` that does not quote the URL."""
    try:
        return engine.connect()
    except sa.exc.DBAPIError as error:
        if engine.dialect.name == "sqlite":
            raise
        raise StoreError(
            f"Cannot connect to the ledger's database: {_why_unconnected(error)}. "
            f"Check the server and {DATABASE_URL}, then run again."
        ) from None


def _why_unconnected(error: sa.exc.DBAPIError) -> str:
    """libpq gives a failed connection no error code. It does tell whether the server got as far as the password."""
    if isinstance(error, sa.exc.ProgrammingError):
        return "the URL has an option that PostgreSQL does not know"
    attempt = getattr(error.orig, "pgconn", None)
    if attempt is not None and (attempt.needs_password or attempt.used_password):
        return "the login was refused, the database does not exist, or the server lacks a connection or disk space"
    return "it does not answer at that host and port, or does not admit this user to that database"


def damaged(what: str) -> DamagedLedger:
    """The error for damage. `what` must quote no record."""
    return DamagedLedger(f"The ledger is damaged: {what}. Restore it from a backup, as docs/operator.md describes.")


def explained(error: sa.exc.DBAPIError) -> StoreError:
    """A failed statement as an error with a remedy, chosen by the driver's code."""
    words = str(error.orig).partition("\n")[0]  # later lines can quote a row
    code = str(getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None))
    if code.startswith(_DAMAGE):
        return damaged(words)
    if code.startswith(_LOCK_TIMEOUT):
        return StoreError(f"Another run has held the ledger for {WAIT_SECONDS} seconds. Run again once it has ended.")
    return StoreError(
        f"The ledger cannot be used: {words}. Nothing was half-written. Restore access or space, then run again."
    )


def _as_text(stored: bytes) -> str:
    """Decodes for SQLite's driver, whose own error has no code and quotes the row."""
    try:
        return stored.decode()
    except UnicodeDecodeError:
        raise damaged("a record is not text") from None


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.text_factory = _as_text
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut that follows it closely
    connection.execute("PRAGMA cache_spill = OFF")  # a spill would lock readers out until the writer commits
    connection.execute("PRAGMA secure_delete = ON")  # pruned ids leave the file, not just the table
