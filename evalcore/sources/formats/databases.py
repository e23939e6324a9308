"""Connects to a user's database so that a query can only read.

PostgreSQL, MySQL, SQLite and DuckDB each have one driver, and a session that refuses to write. Any other database that
SQLAlchemy knows is opened as its URL says, and `sql` lets nothing but one SELECT reach it.
"""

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
    "duckdb": "duckdb",
}
_PACKAGES = {
    "postgresql": "churnwatch's `postgres` extra, or the package psycopg[binary]",
    "mysql": "churnwatch's `mysql` extra, or the package pymysql",
    "duckdb": "churnwatch's `duckdb` extra, or the packages duckdb and duckdb-engine",
    "awsathena": "the package PyAthena[SQLAlchemy]",
    "bigquery": "the package sqlalchemy-bigquery",
    "clickhouse": "the package clickhouse-sqlalchemy",
    "clickhousedb": "the package clickhouse-connect",
    "cockroachdb": "the package sqlalchemy-cockroachdb",
    "databricks": "the package databricks-sqlalchemy",
    "redshift": "the package sqlalchemy-redshift",
    "snowflake": "the package snowflake-sqlalchemy",
    "trino": "the package trino[sqlalchemy]",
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
            elif engine.dialect.name == "sqlite":
                _restrict_sqlite(connection)
            elif engine.dialect.name == "duckdb":
                _settle_duckdb(connection, config)
            yield connection
    finally:
        engine.dispose()


def dialect_of(config: Config, url_env: str, key: str) -> str:
    """The kind of database that the variable names, such as "postgresql". Nothing is connected to."""
    return _engine(config, url_env, key).dialect.name


def _engine(config: Config, url_env: str, key: str) -> sa.Engine:
    if not os.environ.get(url_env):
        raise UsageError(f"{key} needs a database. Set {url_env} to a URL such as postgresql://USER@HOST/NAME.")
    mistake = f"{url_env} is not a database URL. Use postgresql://USER:PASSWORD@HOST/NAME."
    try:
        url = sa.make_url(os.environ[url_env])
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(mistake) from None
    url = url.set(drivername=_DRIVERS.get(url.get_backend_name(), url.drivername))
    backend = url.get_backend_name()
    try:
        url, arguments = _connection_settings(url, config, url_env)
        return sa.create_engine(url, hide_parameters=True, connect_args=arguments)
    except sa.exc.NoSuchModuleError:
        package = _PACKAGES.get(backend, f"the SQLAlchemy dialect for {url.drivername}, or correct the URL")
        raise _no_driver(backend, url_env, package) from None
    except ImportError as error:
        package = _PACKAGES.get(backend, f"the package that has the module {error.name}")
        raise _no_driver(backend, url_env, package) from None
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(mistake) from None


def _no_driver(backend: str, url_env: str, package: str) -> UsageError:
    return UsageError(f"The driver for the {backend} database in {url_env} is not installed. Install {package}.")


def _connection_settings(url: sa.URL, config: Config, url_env: str) -> tuple[sa.URL, dict[str, Any]]:
    """The URL to connect to, and the driver's arguments."""
    backend = url.get_backend_name()
    if backend == "sqlite":
        return _beside_config(url, config, url_env, "SQLite"), {}
    if backend == "duckdb":
        # DuckDB would download an extension that a query needs, unasked.
        url = url.set(query={"autoinstall_known_extensions": "false", **url.query})
        url = url.difference_update_query(["access_mode"])
        if url.database in (None, "", ":memory:"):  # it holds nothing, and serves to query files
            return url.set(database=":memory:"), {}
        return _beside_config(url, config, url_env, "DuckDB"), {"read_only": True}
    if backend not in ("postgresql", "mysql"):
        return url, {}
    url = url.set(query={"connect_timeout": _CONNECT_SECONDS, **url.query})
    # `client_flag` could allow several statements in one query, and `autocommit` would end the transaction.
    url = url.difference_update_query(["client_flag", "autocommit"])
    # Behind PgBouncer, a prepared statement may be on another connection by the time that it is used.
    return url, {"prepare_threshold": None} if backend == "postgresql" else {}


def _beside_config(url: sa.URL, config: Config, url_env: str, kind: str) -> sa.URL:
    """The URL of a database in a file, with its path taken as relative to the config. `md:` is MotherDuck."""
    if not url.database or "uri" in url.query or url.database.startswith("md:"):
        return url
    file = config.resolve(url.database)
    if not file.is_file():  # SQLite would create it
        raise SourceError(f"The {kind} file that {url_env} names is not there. Correct the variable.")
    return url.set(database=str(file))


def _connect(engine: sa.Engine, url_env: str, key: str) -> sa.Connection:
    try:
        return engine.connect()
    except Exception:  # drivers raise types of their own, whose words may quote the URL
        remedy = f"Check that it is up, and the host, name and login in {url_env}."
        if engine.dialect.name == "duckdb":
            remedy = f"Check that {url_env} names a DuckDB file, and that no program has it open for writing."
        raise SourceError(f"Cannot connect to the database for {key}. {remedy}") from None


def _settle_duckdb(connection: sa.Connection, config: Config) -> None:
    """Sets the session's zone, and has a query's files looked for beside the config."""
    driver_connection: Any = connection.connection.driver_connection
    driver_connection.execute("SET TimeZone = ?", [config.timezone])
    driver_connection.execute("SET file_search_path = ?", [str(config.file.parent)])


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
