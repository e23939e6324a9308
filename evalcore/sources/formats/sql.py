"""Runs a user's query, read-only. A driver's own words can quote the URL or a cell, so few of them are passed on."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta, timezone
from typing import Any

import sqlalchemy as sa

from evalcore.config.schema import Config
from evalcore.errors import SourceError, UsageError
from evalcore.sources.formats.databases import read_only

_ABOUT_THE_QUERY = re.compile(r"no such |near .*syntax error|incomplete input|ambiguous column|database is locked")
_MYSQL_ABOUT_THE_QUERY = (1052, 1054, 1060, 1064, 1142, 1143, 1146, 1305)  # names, syntax and privileges
_MYSQL_TIMESTAMP = 7  # the protocol's code for the one type that MySQL shows in the session's zone
_TOKEN = re.compile(r"--[^\n]*|/\*.*?\*/|\s+|'[^']*'|\"[^\"]*\"|.", re.DOTALL)


class QueryResult:
    """A query's column names, and its values a part at a time."""

    def __init__(self, result: sa.CursorResult[Any], offset: timezone) -> None:
        self.header = tuple(result.keys())
        self._result, self._offset = result, offset
        description = result.cursor.description if result.dialect.name == "mysql" else ()
        self._at_offset = [index for index, column in enumerate(description) if column[1] == _MYSQL_TIMESTAMP]

    def next_columns(self, rows: int) -> list[Sequence[object]]:
        """The values of each column in up to `rows` more rows. The list is empty when no row is left."""
        columns: list[Sequence[object]] = list(zip(*self._result.fetchmany(rows), strict=True))
        for index in self._at_offset if columns else ():
            columns[index] = [
                value.replace(tzinfo=self._offset) if isinstance(value, datetime) else value for value in columns[index]
            ]
        return columns


@contextmanager
def run_query(
    config: Config, query: str, url_env: str, key: str, batch_date: date | None = None
) -> Iterator[QueryResult]:
    """The rows of `query`, which the config holds under `key`, with `sunday` bound to `:date`."""
    if unbound := set(_text(query).compile().params) - ({"date"} if batch_date else set()):
        raise UsageError(f"{key} uses :{min(unbound)}, which has no value here. Write a literal colon as \\:.")
    moment = datetime.combine(batch_date, time(), config.zone) if batch_date else datetime.now(config.zone)
    offset = timezone(moment.utcoffset() or timedelta())
    try:
        with read_only(config, url_env, key, offset) as connection:
            # Only a SELECT can stand in a subquery. On PostgreSQL the cursor that streams the rows sees to that.
            if connection.dialect.name == "mysql":
                query = f"SELECT * FROM {_subquery(query)}"
            statement = _text(query)
            if statement.compile().params:
                statement = statement.bindparams(sa.bindparam("date", batch_date, type_=sa.Date))
            with connection.execute(statement, execution_options={"stream_results": True}) as result:
                if not result.returns_rows:
                    raise SourceError(f"{key} returns no table. Write one SELECT statement.")
                yield QueryResult(result, offset)
    except sa.exc.SQLAlchemyError as error:
        raise SourceError(
            f"{key} failed: {_cause(error)}. It must be one SELECT that only reads. "
            "Try it in a SQL client, then correct it."
        ) from None


def counting(query: str, most: int) -> str:
    """A query for the number of rows that `query` has, which stops counting at `most`."""
    return f"SELECT count(*) FROM (SELECT 1 AS one FROM {_subquery(query)} LIMIT {most}) AS counted"


def _text(query: str) -> sa.TextClause:
    return sa.text(query.replace(":date::", "(:date)::"))  # SQLAlchemy misreads a cast that touches a parameter


def _subquery(query: str) -> str:
    """The query in brackets, without the semicolon that may end it."""
    end = len(query)
    for token in reversed(list(_TOKEN.finditer(query))):
        if token[0] == ";":
            end = token.start()
        elif not token[0].isspace() and not token[0].startswith(("--", "/*")):
            break
    return f"({query[:end]}\n) AS source_rows"


def _cause(error: sa.exc.SQLAlchemyError) -> str:
    """The database's words where they are about the statement (SQLSTATE class 42), else only the kind of fault."""
    original = getattr(error, "orig", None) or error
    if len(original.args) == 2 and original.args[0] in _MYSQL_ABOUT_THE_QUERY:
        return str(original.args[1]).partition("\n")[0]
    words = str(original).partition("\n")[0]
    if str(getattr(original, "sqlstate", "")).startswith("42") or _ABOUT_THE_QUERY.match(words):
        return words
    return f"the database reported {type(original).__name__}"
