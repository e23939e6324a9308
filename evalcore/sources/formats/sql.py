"""Runs a user's query, read-only. A driver's own words can quote the URL or a cell, so few of them are passed on."""

import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta, timezone
from itertools import accumulate
from typing import Any, Protocol

import sqlalchemy as sa

from evalcore.config.schema import Config
from evalcore.errors import SourceError, UsageError
from evalcore.sources.formats.databases import read_only

_STATEMENT_CLASS = "42"  # the SQLSTATE class of syntax errors and access rule violations
_MYSQL_ABOUT_THE_QUERY = (1052, 1054, 1060, 1064, 1142, 1143, 1146, 1305)  # names, syntax and privileges
_MYSQL_TIMESTAMP = 7  # the protocol's code for the one type that MySQL shows in the session's zone
_READ_ONLY_SESSIONS = ("postgresql", "mysql", "sqlite", "duckdb")
_PICKED = "picked_"
_TOKEN = re.compile(r"--[^\n]*|/\*.*?\*/|\s+|'[^']*'|\"[^\"]*\"|.", re.DOTALL)


class QueryResult(Protocol):
    """A query's column names, and its values a part at a time."""

    header: tuple[str, ...]

    @property
    def quoted(self) -> Callable[[str], str]:
        """Gives a column's name as this database's SQL."""

    def fetches(self, rows: int) -> Iterator[Sequence[Any]]:
        """Up to `rows` rows at a time, by column: Arrow arrays from DuckDB, and otherwise Python values."""

    def first_columns(self, rows: int) -> list[Sequence[object]]:
        """The Python values of each column in up to `rows` first rows. The list is empty if there are none."""


class _CursorResult:
    """The `QueryResult` of any database but DuckDB."""

    def __init__(self, result: sa.CursorResult[Any], offset: timezone) -> None:
        self.header = tuple(result.keys())
        self.quoted = result.dialect.identifier_preparer.quote
        self._result = result
        self._offset = offset
        self._at_offset: list[int] = []  # the columns whose times come with no zone, but are at `offset`
        if result.dialect.name == "mysql":
            type_codes = [column[1] for column in result.cursor.description]
            self._at_offset = [index for index, code in enumerate(type_codes) if code == _MYSQL_TIMESTAMP]

    def fetches(self, rows: int) -> Iterator[list[Sequence[object]]]:
        for part in self._result.partitions(rows):
            columns: list[Sequence[object]] = list(zip(*part, strict=True))
            for index in self._at_offset:
                columns[index] = [
                    value.replace(tzinfo=self._offset) if isinstance(value, datetime) else value
                    for value in columns[index]
                ]
            yield columns

    def first_columns(self, rows: int) -> list[Sequence[object]]:
        return next(self.fetches(rows), [])


@contextmanager
def run_query(
    config: Config, query: str, *, url_env: str, key: str, batch_date: date | None = None, picked: Sequence[object] = ()
) -> Iterator[QueryResult]:
    """The rows of `query`, which the config holds under `key`, with `batch_date` bound to `:date`.

    `picked` are the values of a query that `picking` made.
    """
    values = {f"{_PICKED}{number}": value for number, value in enumerate(picked)}
    unbound = set(_text(query).compile().params) - set(values)
    if batch_date:
        unbound.discard("date")
    if unbound:
        raise UsageError(f"{key} uses :{min(unbound)}, which has no value here. Write a literal colon as \\:.")
    moment = datetime.combine(batch_date, time(), config.zone) if batch_date else datetime.now(config.zone)
    offset = timezone(moment.utcoffset() or timedelta())
    try:
        with read_only(config, url_env=url_env, key=key, offset=offset) as connection:
            if connection.dialect.name == "duckdb":
                from evalcore.sources.formats.duckdb_result import DuckDBResult, QueryFailed

                try:
                    yield DuckDBResult(connection, _bound(query, batch_date), values)
                except QueryFailed as failure:
                    raise _refusal(key, str(failure)) from None
                return
            query = _as_one_select(query, connection.dialect.name, key)
            options = {"stream_results": True}
            try:
                with connection.execute(_bound(query, batch_date), values, execution_options=options) as rows:
                    if not rows.returns_rows:
                        raise SourceError(f"{key} returns no table. Write one SELECT statement.")
                    yield _CursorResult(rows, offset)
            except sa.exc.DBAPIError as error:
                words = _words_about_statement(error.orig, connection, query=query, batch_date=batch_date)
                raise _failure(key, error, words) from None
    except sa.exc.SQLAlchemyError as error:
        raise _failure(key, error) from None


def _as_one_select(query: str, dialect: str, key: str) -> str:
    """The query in a form that can only be one SELECT, since nothing else can stand in a subquery.

    On PostgreSQL the cursor that streams the rows sees to that, and on SQLite the driver and the authorizer.
    """
    if dialect in ("postgresql", "sqlite"):
        return query
    if dialect not in _READ_ONLY_SESSIONS:
        _require_enclosed(_without_ending(query), key)
    return f"SELECT * FROM {_subquery(query)}"


def _require_enclosed(query: str, key: str) -> None:
    """Raises if a query could end the subquery that it is put in.

    Databases differ on where a string or a comment ends, so the query is read both with and without regard to them.
    """
    if ";" in query:
        raise _refusal(key, "it has a semicolon before its end, which on this database it may not, even in a comment")
    for tokens in (query, _TOKEN.findall(query)):
        depths = [0, *accumulate((token == "(") - (token == ")") for token in tokens)]
        if min(depths) < 0 or depths[-1]:
            raise _refusal(key, "its brackets do not pair up, which on this database they must, even in a comment")


def no_rows(query: str) -> str:
    """A query with the columns of `query`, and no rows."""
    return f"SELECT * FROM {_subquery(query)} WHERE 1 = 0"


def distinct(query: str, column: str) -> str:
    """A query for the distinct values of one column of `query`. The name must be quoted already."""
    return f"SELECT DISTINCT {column} FROM {_subquery(query)}"


def picking(query: str, column: str, count: int) -> str:
    """The rows of `query` in which a column is null or has one of `count` values, given to `run_query` as `picked`."""
    places = ", ".join(f":{_PICKED}{number}" for number in range(count)) or "NULL"
    return f"SELECT * FROM {_subquery(query)} WHERE {column} IN ({places}) OR {column} IS NULL"


def counting(query: str, most: int, dialect: str) -> str:
    """A query for the number of rows that `query` has. Where LIMIT is known to work, it stops counting at `most`."""
    if dialect not in _READ_ONLY_SESSIONS:
        return f"SELECT count(*) AS counted FROM {_subquery(query)}"
    return f"SELECT count(*) FROM (SELECT 1 AS one FROM {_subquery(query)} LIMIT {most}) AS counted"


def _text(query: str) -> sa.TextClause:
    return sa.text(query.replace(":date::", "(:date)::"))  # SQLAlchemy misreads a cast that touches a parameter


def _bound(query: str, batch_date: date | None) -> sa.TextClause:
    statement = _text(query)
    if "date" in statement.compile().params:
        return statement.bindparams(sa.bindparam("date", batch_date, type_=sa.Date))
    return statement


def _subquery(query: str) -> str:
    return f"({_without_ending(query)}\n) source_rows"  # Oracle takes no AS here


def _without_ending(query: str) -> str:
    """The query without the semicolon that may end it."""
    end = len(query)
    for token in reversed(list(_TOKEN.finditer(query))):
        if token[0] == ";":
            end = token.start()
        elif not token[0].isspace() and not token[0].startswith(("--", "/*")):
            break
    return query[:end]


def _failure(key: str, error: sa.exc.SQLAlchemyError, words: str | None = None) -> SourceError:
    """The error to show: the first line of `words`, or else only the type of the driver's error."""
    if words:
        cause = words.partition("\n")[0]
    elif isinstance(error, sa.exc.StatementError):
        cause = f"the database reported {type(error.orig).__name__}"
    else:
        cause = f"the database reported {type(error).__name__}"
    return _refusal(key, cause)


def _refusal(key: str, cause: str) -> SourceError:
    return SourceError(
        f"{key} failed: {cause}. It must be one SELECT that only reads. Try it in a SQL client, then correct it."
    )


def _words_about_statement(
    driver_error: BaseException | None, connection: sa.Connection, *, query: str, batch_date: date | None
) -> str | None:
    """The database's own message if it is about the statement. Any other may quote a cell, and gives None."""
    if driver_error is None:
        return None
    if connection.dialect.name == "sqlite":
        is_locked = getattr(driver_error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        if is_locked or _sqlite_compile_error(connection, query, batch_date) == driver_error.args:
            return str(driver_error)
        return None
    sqlstate = getattr(driver_error, "sqlstate", None) or ""
    about_statement = sqlstate.startswith(_STATEMENT_CLASS)
    if connection.dialect.name != "mysql":
        return str(driver_error) if about_statement else None
    match driver_error.args:
        case (int(code), str(message)) if about_statement or code in _MYSQL_ABOUT_THE_QUERY:
            return message
    return None


def _sqlite_compile_error(connection: sa.Connection, query: str, batch_date: date | None) -> tuple[object, ...] | None:
    """The arguments of the error that compiling `query` gives, if it gives one.

    SQLite has one code for a mistake in the statement and for a bad value in a row. EXPLAIN tells them apart, since it
    compiles the statement and reads no row.
    """
    statement = _bound(f"EXPLAIN {query}", batch_date)
    try:
        connection.execute(statement, dict.fromkeys(_text(query).compile().params)).close()
    except sa.exc.DBAPIError as error:
        return error.orig.args if error.orig else None
    return None
