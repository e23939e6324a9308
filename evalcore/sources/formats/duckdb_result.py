"""Runs a query on DuckDB, which hands its rows over as Arrow. It is imported only for a DuckDB URL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import pyarrow as pa
import sqlalchemy as sa

_ABOUT_THE_QUERY = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException, duckdb.IOException)


class QueryFailed(Exception):
    """Its message may be shown: it quotes no cell."""


class DuckDBResult:
    """A query's column names, and its values a part at a time. Raises `QueryFailed`."""

    def __init__(self, connection: sa.Connection, statement: sa.TextClause, values: dict[str, object]) -> None:
        compiled: Any = statement.compile(dialect=connection.dialect)
        parameters = compiled.construct_params(values)
        driver_connection: Any = connection.connection.driver_connection
        with _guarded():
            # Even a read-only DuckDB runs several statements at once, and writes files with COPY.
            kinds = [parsed.type for parsed in driver_connection.extract_statements(str(compiled))]
            if kinds != [duckdb.StatementType.SELECT]:
                raise QueryFailed("it is another kind of statement, or several")
            self._rows = driver_connection.sql(
                str(compiled), params=[parameters[name] for name in compiled.positiontup]
            )
            self.header: tuple[str, ...] = tuple(self._rows.columns)
        self.quoted = connection.dialect.identifier_preparer.quote

    def fetches(self, rows: int) -> Iterator[Sequence[Any]]:
        """Up to `rows` rows at a time, as an Arrow array for each column."""
        with _guarded():
            for batch in self._rows.to_arrow_reader(rows):
                yield batch.columns

    def first_columns(self, rows: int) -> list[Sequence[object]]:
        """The Python values of each column in up to `rows` first rows. The list is empty if there are none."""
        arrays: list[list[object]] = []
        for columns in self.fetches(rows):
            arrays = arrays or [[] for _ in columns]
            for values, column in zip(arrays, columns, strict=True):
                values += map(_as_python, column)
            if len(arrays[0]) >= rows:
                break
        return [values[:rows] for values in arrays]


def _as_python(value: pa.Scalar) -> object:
    try:
        return value.as_py()
    except OverflowError:  # 'infinity' stands for no date
        return None


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        yield
    except _ABOUT_THE_QUERY as error:
        raise QueryFailed(str(error).partition("\n")[0]) from None
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise QueryFailed(f"the database reported {type(error).__name__}") from None
