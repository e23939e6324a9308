"""Connects to SQLite or PostgreSQL, and words their failures. A driver's own words can quote the URL or a row."""

from pathlib import Path
from typing import Any

import sqlalchemy as sa

from evalcore.errors import StoreError, UsageError

DATABASE_URL = "CHURNWATCH_DATABASE_URL"
WAIT_SECONDS = 120  # for the ledger's lock

_FORM = "Use postgresql://USER:PASSWORD@HOST/NAME, with an @ in the password written as %40."
_PATIENCE = {"connect_timeout": "10", "keepalives_idle": "30", "keepalives_interval": "10", "keepalives_count": "3"}
_REFUSALS = {
    "authentication failed": "the login was refused",
    "no password supplied": "the login was refused",
    "pg_hba.conf": "the login was refused",
    "does not exist": "the database or the user does not exist",
    "too many": "the server has no connection to spare",
    "resolve host": "the host is not known",
    "connection option": "the URL has an option that PostgreSQL does not know",
}


def sqlite_url(folder: Path) -> sa.URL:
    return sa.URL.create("sqlite", database=str(folder / "ledger.sqlite"))


def engine_for(address: str | sa.URL) -> sa.Engine:
    try:
        url = sa.make_url(address)
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(f"{DATABASE_URL} is not a database URL. {_FORM}") from None
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        # With no isolation level the driver opens no transaction of its own, and ours cover DDL too.
        options = {"timeout": WAIT_SECONDS, "isolation_level": None}
        engine = sa.create_engine(url, connect_args=options, hide_parameters=True)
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
    choose = sa.select(sa.func.set_config("search_path", sa.func.quote_ident(schema), True))
    sa.event.listen(confined, "begin", lambda connection: connection.execute(choose))
    return confined


def connect(engine: sa.Engine) -> sa.Connection:
    try:
        return engine.connect()
    except sa.exc.DBAPIError as error:
        if engine.dialect.name == "sqlite":
            raise
        cause = next((said for words, said in _REFUSALS.items() if words in str(error.orig)), "it does not answer")
        raise StoreError(
            f"Cannot connect to the ledger's database: {cause}. Check the server and {DATABASE_URL}, then run again."
        ) from None


def damaged(what: str) -> StoreError:
    return StoreError(f"The ledger is damaged: {what}. Restore it from a backup, as docs/storage.md describes.")


def explained(error: sa.exc.DBAPIError) -> StoreError:
    words = str(error.orig).partition("\n")[0]
    code = str(getattr(error.orig, "sqlite_errorname", None) or getattr(error.orig, "sqlstate", None))
    if "not decode" in words:  # SQLite goes on to quote the row
        return damaged("a record is not text")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "XX00", "42P01", "42703")) or words.startswith("no such "):
        return damaged(words)
    if code.startswith(("SQLITE_BUSY", "55P03")):
        return StoreError(f"Another run has held the ledger for {WAIT_SECONDS} seconds. Run again once it has ended.")
    return StoreError(
        f"The ledger cannot be used: {words}. Nothing was half-written. Restore access or space, then run again."
    )


def _configure_sqlite(connection: Any, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA synchronous = EXTRA")  # a commit outlasts a power cut that follows it closely
    connection.execute("PRAGMA cache_spill = OFF")  # a spill would lock readers out until the writer commits
    connection.execute("PRAGMA secure_delete = ON")  # pruned ids leave the file, not just the table
