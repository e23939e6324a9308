"""DuckDB, and a database that churnwatch knows nothing about."""

import sqlite3
import sys
from contextlib import closing
from datetime import date

import duckdb
import pandas as pd
import pytest
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite

from evalcore.errors import SourceError, UsageError
from evalcore.sources.batches import read_batch
from evalcore.sources.events import read_labels

URL = "CHURNWATCH_SOURCE_URL"


class Warehouse(SQLiteDialect_pysqlite):
    """SQLite under another name, so that none of its own guards applies."""

    name = "warehouse"
    supports_statement_cache = True


@pytest.fixture
def warehouse(tmp_path, monkeypatch):
    monkeypatch.setitem(registry.impls, "warehouse", lambda: Warehouse)
    monkeypatch.setenv(URL, f"warehouse:///{tmp_path}/w.db?isolation_level=")
    with closing(sqlite3.connect(tmp_path / "w.db")) as database:
        database.executescript("CREATE TABLE s (day, customer_id, score); INSERT INTO s VALUES ('2026-09-06', 'a', .5)")


@pytest.fixture
def ask(configure, sunday):
    return lambda query: read_batch(configure(batches={"path": None, "query": query, "date_column": "day"}), sunday)


def test_any_dialect_is_read_and_gets_nothing_but_one_select(warehouse, ask, configure):
    for write in ("DROP TABLE s", "DELETE FROM s RETURNING *", "SELECT 1; DROP TABLE s", "SELECT 1) a, (SELECT 1"):
        with pytest.raises(SourceError, match="must be one SELECT"):
            read_labels(configure(labels={"path": None, "query": write}))
    for query in ("SELECT * FROM s;", "WITH a AS (SELECT * FROM s) SELECT * FROM a WHERE day = :date -- this one"):
        assert ask(query).batch.ids.to_pylist() == ["a"]


@pytest.mark.parametrize(
    ("url", "module", "package"),
    [
        ("snowflake://", "snowflake", "snowflake-sqlalchemy"),
        ("bigquery://", "sqlalchemy_bigquery", "sqlalchemy-bigquery"),
        ("mssql+pyodbc://", "pyodbc", "pyodbc"),
        ("mysql://", "pymysql", "pymysql"),
    ],
)
def test_a_missing_driver_is_named_with_its_package(ask, monkeypatch, url, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setenv(URL, url)
    with pytest.raises(UsageError, match=rf"is not installed\. Install .*{package}"):
        ask("SELECT 1")


def test_duckdb_in_memory_reads_files_beside_the_config_and_writes_none(ask, save, configure, tmp_path, monkeypatch):
    monkeypatch.setenv(URL, "duckdb:///:memory:")
    name = save("all", pd.DataFrame({"day": [date(2026, 9, 6)], "customer_id": "007", "score": 0.5}))
    assert ask(f"SELECT * FROM '{name}'").batch.ids.to_pylist() == ["007"]
    for write in (f"COPY (SELECT 1) TO '{tmp_path}/a.csv'", f"ATTACH '{tmp_path}/b.db'; SELECT 1"):
        with pytest.raises(SourceError, match="must be one SELECT"):
            read_labels(configure(labels={"path": None, "query": write}))
    assert [file.name for file in tmp_path.iterdir()] == [name]


def test_a_duckdb_file_is_opened_read_only_whatever_the_url_says(configure, tmp_path, monkeypatch):
    with duckdb.connect(tmp_path / "a.duckdb") as database:
        database.execute("CREATE SEQUENCE tickets")
    monkeypatch.setenv(URL, "duckdb:///a.duckdb?access_mode=read_write")
    with pytest.raises(SourceError, match="failed"):
        read_labels(configure(labels={"path": None, "query": "SELECT nextval('tickets')"}))
