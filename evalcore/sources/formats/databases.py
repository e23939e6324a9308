"""Connects to a user's database so that a query can only read. Each kind has one driver, on which that is tested."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timezone
from typing import Any

import sqlalchemy as sa

from evalcore.config.schema import Config
from evalcore.errors import SourceError, UsageError

_DRIVERS = {
    "postgresql": "postgresql+psycopg",
    "postgres": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "sqlite": "sqlite+pysqlite",
}
_CONNECT_SECONDS = "10"


@contextmanager
def read_only(config: Config, *, url_env: str, key: str, offset: timezone) -> Iterator[sa.Connection]:
    """A connection to the database that `url_env` names, which runs one statement at a time and never commits.

    Its session is in the config's zone. MySQL often knows no zone by name, so there it is at `offset` from UTC.
    `key` is the config key of the query, for messages.
    """
    engine = _engine(config, url_env, key)
    try:
        with _connect(engine, url_env, key) as connection:
            if engine.dialect.name == "postgresql":
                _restrict_postgresql(connection, config.timezone)
            elif engine.dialect.name == "mysql":
                _restrict_mysql(connection, offset)
            else:
                _restrict_sqlite(connection)
            yield connection
    finally:
        engine.dispose()


def dialect_of(config: Config, url_env: str, key: str) -> str:
    """Which of "postgresql", "mysql" and "sqlite" the variable names. Nothing is connected to."""
    return _engine(config, url_env, key).dialect.name


def _engine(config: Config, url_env: str, key: str) -> sa.Engine:
    if not os.environ.get(url_env):
        raise UsageError(f"{key} needs a database. Set {url_env} to a URL such as postgresql://USER@HOST/NAME.")
    try:
        url = sa.make_url(os.environ[url_env])
        if url.get_backend_name() not in _DRIVERS:
            raise UsageError(
                f"The database in {url_env} cannot be opened read-only. Use PostgreSQL, MySQL, MariaDB or SQLite, "
                f"or export the rows to a file and give its path in place of {key}."
            )
        url = url.set(drivername=_DRIVERS[url.get_backend_name()])
        if url.get_backend_name() == "sqlite":
            return sa.create_engine(_beside_config(url, config, url_env), hide_parameters=True)
        url = url.set(query={"connect_timeout": _CONNECT_SECONDS, **url.query})
        # `client_flag` could allow several statements in one query, and `autocommit` would end the transaction.
        url = url.difference_update_query(["client_flag", "autocommit"])
        # Behind PgBouncer, a prepared statement may be on another connection by the time that it is used.
        arguments = {"prepare_threshold": None} if url.get_backend_name() == "postgresql" else {}
        return sa.create_engine(url, hide_parameters=True, connect_args=arguments)
    except ImportError:
        raise UsageError(
            f"The driver for the database in {url_env} is not installed. "
            "PostgreSQL needs the `postgres` extra, and MySQL or MariaDB the `mysql` extra."
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(f"{url_env} is not a database URL. Use postgresql://USER:PASSWORD@HOST/NAME.") from None


def _beside_config(url: sa.URL, config: Config, url_env: str) -> sa.URL:
    """A SQLite URL with its path taken as relative to the config."""
    if not url.database or "uri" in url.query:
        return url
    file = config.resolve(url.database)
    if not file.is_file():  # SQLite would create it
        raise SourceError(f"The SQLite file that {url_env} names is not there. Correct the variable.")
    return url.set(database=str(file))


def _connect(engine: sa.Engine, url_env: str, key: str) -> sa.Connection:
    try:
        return engine.connect()
    except (sa.exc.SQLAlchemyError, ValueError, TypeError):  # a driver raises the last two for a bad option in the URL
        raise SourceError(
            f"Cannot connect to the database for {key}. Check that it is up, and the host, name and login in {url_env}."
        ) from None


def _restrict_postgresql(connection: sa.Connection, zone: str) -> None:
    """Makes the transaction read-only and sets its zone. Both end with it, so a pooled connection is unchanged.

    Once a transaction has run a query, PostgreSQL refuses to make it writable.
    """
    connection.exec_driver_sql("SET TRANSACTION READ ONLY")
    connection.execute(sa.select(sa.func.set_config("TimeZone", zone, True)))
    _read_infinity_as_null(connection.connection.driver_connection)


def _read_infinity_as_null(driver_connection: Any) -> None:
    """PostgreSQL's 'infinity' stands for no date, and Python has no such value."""
    import psycopg  # an optional extra

    class FiniteLoader(psycopg.adapt.Loader):
        def __init__(self, oid: int, context: psycopg.abc.AdaptContext | None = None) -> None:
            super().__init__(oid, context)
            usual: Any = psycopg.adapters.get_loader(oid, self.format)
            self._load_finite = usual(oid, context).load

        def load(self, data: psycopg.abc.Buffer) -> object:
            return None if data in (b"infinity", b"-infinity") else self._load_finite(data)

    for kind in ("date", "timestamp", "timestamptz"):
        driver_connection.adapters.register_loader(kind, FiniteLoader)


def _restrict_mysql(connection: sa.Connection, offset: timezone) -> None:
    """DROP and its like commit the transaction first, so the session is made read-only as well."""
    hours_and_minutes = offset.tzname(None).removeprefix("UTC") or "+00:00"
    connection.execute(sa.text("SET time_zone = :offset"), {"offset": hours_and_minutes})
    connection.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
    connection.exec_driver_sql("START TRANSACTION READ ONLY")


def _restrict_sqlite(connection: sa.Connection) -> None:
    """`query_only` still lets a statement set a pragma, or write another file through ATTACH or VACUUM INTO."""

    def authorize(action: int, _name: str | None, argument: str | None, *_: str | None) -> int:
        if action == sqlite3.SQLITE_ATTACH or (action == sqlite3.SQLITE_PRAGMA and argument is not None):
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    connection.exec_driver_sql("PRAGMA query_only = ON")
    driver_connection: Any = connection.connection.driver_connection
    driver_connection.set_authorizer(authorize)
