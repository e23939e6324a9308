"""Runs a user's query, read-only. A driver's own words can quote the URL or a cell, so few of them are passed on."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from typing import Any

import sqlalchemy as sa

from evalcore.config import Config
from evalcore.errors import SourceError, UsageError

_ABOUT_THE_QUERY = re.compile(r"no such |near .*syntax error|incomplete input|ambiguous column|database is locked")


@contextmanager
def run_query(
    config: Config, query: str, url_env: str, key: str, sunday: date | None = None
) -> Iterator[sa.CursorResult[Any]]:
    """The rows of `query`, which the config holds under `key`, with `sunday` bound to `:date`."""
    statement = sa.text(query.replace(":date::", "(:date)::"))  # SQLAlchemy misreads a cast that touches a parameter
    if unbound := set(statement.compile().params) - ({"date"} if sunday else set()):
        raise UsageError(f"{key} uses :{min(unbound)}, which has no value here. Write a literal colon as \\:.")
    if sunday and statement.compile().params:
        statement = statement.bindparams(sa.bindparam("date", sunday, type_=sa.Date))
    engine = _engine(config, url_env, key)
    try:
        with _connect(engine, url_env, key) as connection:
            if engine.dialect.name == "sqlite":
                connection.exec_driver_sql("PRAGMA query_only = ON")
            result = connection.execute(statement, execution_options={"stream_results": True})
            if not result.returns_rows:
                raise SourceError(f"{key} returns no table. Write one SELECT statement.")
            with result:
                yield result
    except sa.exc.SQLAlchemyError as error:
        raise SourceError(f"{key} failed: {_cause(error)}. Try it in a SQL client, then correct it.") from None
    finally:
        engine.dispose()


def _engine(config: Config, url_env: str, key: str) -> sa.Engine:
    if not os.environ.get(url_env):
        raise UsageError(f"{key} needs a database. Set {url_env} to a URL such as postgresql://USER@HOST/NAME.")
    try:
        url = sa.make_url(os.environ[url_env])
        if url.drivername in ("postgresql", "postgres", "postgresql+psycopg"):
            url = url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
            return sa.create_engine(url, hide_parameters=True, execution_options={"postgresql_readonly": True})
        if url.get_backend_name() == "sqlite" and url.database and "uri" not in url.query:
            file = config.resolve(url.database)
            if not file.is_file():  # SQLite would create it
                raise SourceError(f"The SQLite file that {url_env} names is not there. Correct the variable.")
            url = url.set(database=str(file))
        return sa.create_engine(url, hide_parameters=True)
    except ImportError:
        raise UsageError(
            f"The driver for the database in {url_env} is not installed. PostgreSQL needs the `postgres` extra."
        ) from None
    except (sa.exc.ArgumentError, ValueError):
        raise UsageError(f"{url_env} is not a database URL. Use postgresql://USER:PASSWORD@HOST/NAME.") from None


def _connect(engine: sa.Engine, url_env: str, key: str) -> sa.Connection:
    try:
        return engine.connect()
    except (sa.exc.SQLAlchemyError, ValueError, TypeError):
        raise SourceError(
            f"Cannot connect to the database for {key}. Check that it is up, and the host, name and login in {url_env}."
        ) from None


def _cause(error: sa.exc.SQLAlchemyError) -> str:
    """The database's words where they are about the statement (SQLSTATE class 42), else only the kind of fault."""
    original = getattr(error, "orig", None) or error
    words = str(original).partition("\n")[0]
    if str(getattr(original, "sqlstate", "")).startswith("42") or _ABOUT_THE_QUERY.match(words):
        return words
    return f"the database reported {type(original).__name__}"
