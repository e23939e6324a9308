import os
import socket
import sqlite3
import traceback
from contextlib import closing
from datetime import date

import pytest
import sqlalchemy as sa

from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.rules.batch import customer_keys
from evalcore.rules.records.facts import fact
from evalcore.sources import limits
from evalcore.sources.batches import read_batch
from evalcore.sources.events import read_labels
from evalcore.sources.feed import read_complete_through
from evalcore.sources.formats import query_rows
from evalcore.sources.past import read_past
from tests.support.mariadb import LACKING, PROGRAM, running_mariadb

URL = "CHURNWATCH_SOURCE_URL"
WEEK = "SELECT * FROM scores WHERE scored_on = :date"
SCHEMA = """
CREATE TABLE scores (
    scored_on DATE, customer_id TEXT, score REAL, spend NUMERIC(8, 2), visits BIGINT, plan TEXT, autopay BOOLEAN
);
INSERT INTO scores VALUES
    ('2026-09-06', '007', 0.1, 12.50, 3, '100% pro', TRUE),
    ('2026-09-06', 'NA', 0.7, 2, NULL, NULL, FALSE),
    ('2026-08-30', 'C-1001', 0.5, NULL, 1, 'basic', NULL);
CREATE TABLE cancellations (customer_id BIGINT, zoned TIMESTAMPTZ, plain TIMESTAMP, day DATE);
INSERT INTO cancellations VALUES (123456789012345678, '2026-10-05 16:00:00+00', '2026-10-06 00:00:00', '2026-10-06')
"""
MYSQL_SCHEMA = SCHEMA.replace("plain TIMESTAMP", "plain DATETIME").replace("TIMESTAMPTZ", "TIMESTAMP NULL")
MYSQL_SCHEMA = "SET time_zone = '+00:00';" + MYSQL_SCHEMA.replace("16:00:00+00", "16:00:00")
NEW_YORK = "America/New_York"


@pytest.fixture(scope="module")
def mariadb(lacking, tmp_path_factory):
    if not PROGRAM:
        lacking(LACKING)
    with running_mariadb(tmp_path_factory.mktemp("mariadb")) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql", "mysql", "duckdb"])
def database(request, tmp_path, monkeypatch):
    """Fills a database and names it in the environment. Returns a function that runs statements as its owner."""
    schema = SCHEMA
    if request.param == "sqlite":
        url = f"sqlite:///{tmp_path}/source.db"
        monkeypatch.setenv(URL, "sqlite:///source.db")  # relative to the config
    elif request.param == "duckdb":
        url = f"duckdb:///{tmp_path}/source.duckdb"
        monkeypatch.setenv(URL, "duckdb:///source.duckdb")
    elif request.param == "postgresql":
        server = request.getfixturevalue("postgres")
        monkeypatch.setenv(URL, server.url(server.create()))
        url = os.environ[URL].replace("postgresql:", "postgresql+psycopg:")
    else:
        url = request.getfixturevalue("mariadb")
        monkeypatch.setenv(URL, f"{url}/crm")
        schema = "DROP DATABASE IF EXISTS crm; CREATE DATABASE crm; USE crm;" + MYSQL_SCHEMA
    pool = sa.NullPool if request.param == "duckdb" else sa.QueuePool  # DuckDB lets no reader in beside a writer
    engine = sa.create_engine(url, poolclass=pool)

    def run(*statements):
        with engine.begin() as connection:
            for statement in statements:
                result = connection.execute(sa.text(statement))
            return result.all() if result.returns_rows else None

    run(*schema.split(";"))
    yield run
    engine.dispose()


@pytest.fixture
def ask(configure, sunday):
    def read(query, day=sunday, **changes):
        return read_batch(configure(batches={"path": None, "query": query}, **changes), day)

    return read


@pytest.fixture
def attempt(configure):
    """Runs a statement as a source's query, and asserts that the database refuses it."""

    def run(query):
        with pytest.raises(SourceError, match=r"labels\.query failed"):
            read_labels(configure(labels={"path": None, "query": query}))

    return run


def shown(caught):
    """All that a log would hold of an exception, chained ones included."""
    return "".join(traceback.format_exception(caught.type, caught.value, None))


def test_a_query_gives_the_same_batch_as_a_file(database, ask, deliver):
    features = {"numeric": ["spend", "visits"], "categorical": ["plan", "autopay"]}
    text = "customer_id,score,spend,visits,plan,autopay\n007,0.1,12.5,3,100% pro,True\nNA,0.7,2,,,False\n"
    delivery = ask(WEEK + " AND coalesce(plan, '') NOT LIKE 'basic%';", features=features)
    assert delivery.batch.digest() == deliver(text, features).batch.digest()
    assert (delivery.origin, delivery.unreadable, delivery.delivered_at) == (
        fact("origin.query", section="batches"),
        (),
        None,
    )


def test_a_sunday_with_no_rows_is_not_delivered(database, ask):
    with pytest.raises(NotDelivered, match="no rows for 2026-09-13"):
        ask(WEEK, date(2026, 9, 13))


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_the_date_can_be_cast_and_reckoned_with(database, ask):
    assert ask("SELECT * FROM scores WHERE scored_on = :date::date - 7").batch.ids.to_pylist() == ["C-1001"]


def test_a_databases_own_times_and_long_ids_are_exact(database, configure):
    for column in ("zoned", "plain", "day"):
        labels = {"path": None, "query": "SELECT * FROM cancellations", "occurred_at": column}
        events = read_labels(configure(labels=labels))
        assert events.at.astype(str).tolist() == ["2026-10-05T16:00:00.000000"]
        assert events.keys.tolist() == customer_keys(["123456789012345678"]).tolist()


def test_a_label_query_with_no_rows_is_no_events(database, configure):
    labels = {"path": None, "query": "SELECT customer_id, day AS occurred_at FROM cancellations WHERE 1 = 0"}
    assert len(read_labels(configure(labels=labels)).keys) == 0


def test_the_complete_day_comes_from_a_query_of_one_value(database, configure):
    def through(query):
        return read_complete_through(configure(labels={"complete_through": {"query": query}}))

    assert through("SELECT max(day) FROM cancellations") == date(2026, 10, 6)
    assert through("SELECT max(zoned) FROM cancellations") == date(2026, 10, 5)  # a time inside the 6th
    with pytest.raises(NotDelivered):
        through("SELECT max(day) FROM cancellations WHERE 1 = 0")
    with pytest.raises(SourceError, match="several values"):
        through("SELECT scored_on FROM scores")


def test_a_mistake_in_the_query_is_named(database, ask):
    with pytest.raises(SourceError, match=r"batches\.query failed: .*scoers"):
        ask("SELECT * FROM scoers WHERE scored_on = :date")
    with pytest.raises(UsageError, match=":sunday"):
        ask(WEEK + " OR scored_on = :sunday")


@pytest.mark.parametrize("value", ["nosuch(score)", "nosuch"])
def test_an_unknown_function_or_column_is_named(database, ask, value):
    with pytest.raises(SourceError, match=r"failed: .*nosuch"):
        ask(f"SELECT {value} FROM scores WHERE scored_on = :date")


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_any_mistake_that_sqlite_finds_in_compiling_is_named(database, ask):
    with pytest.raises(SourceError, match=r"failed: .*substr"):
        ask("SELECT substr(plan) FROM scores WHERE scored_on = :date")


@pytest.mark.parametrize("value", ["json_extract('{}', customer_id)", "CAST(x'ff' AS text) || customer_id"])
@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_sqlite_error_that_quotes_an_id_is_not_passed_on(database, ask, value):
    with pytest.raises(SourceError, match="OperationalError") as caught:
        ask(f"SELECT {value} AS customer_id FROM scores WHERE scored_on < :date")
    assert "C-1001" not in shown(caught)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_locked_sqlite_file_is_said_to_be_locked(database, ask, tmp_path, monkeypatch):
    monkeypatch.setenv(URL, "sqlite:///source.db?timeout=0")
    with closing(sqlite3.connect(tmp_path / "source.db")) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        with pytest.raises(SourceError, match="failed: database is locked"):
            ask(WEEK)


WRITES = [
    "DELETE FROM scores RETURNING *",
    "DROP TABLE scores",
    "SELECT 1; COMMIT; DROP TABLE scores; COMMIT",
    "COMMIT; SET SESSION TRANSACTION READ WRITE; DELETE FROM scores; COMMIT",
    "SELECT 1) AS a; SET SESSION TRANSACTION READ WRITE; COMMIT; DROP TABLE scores; SELECT * FROM (SELECT 1",
    "PRAGMA query_only = OFF; DELETE FROM scores",
    "SET STATEMENT tx_read_only = 0 FOR DROP TABLE scores",
    "BEGIN NOT ATOMIC COMMIT; SET SESSION TRANSACTION READ WRITE; DROP TABLE scores; END",
    "WITH gone AS (DELETE FROM scores RETURNING *) SELECT * FROM gone",
]


def test_a_query_cannot_change_the_source(database, ask, attempt):
    for query in WRITES:
        attempt(query)
        assert len(ask(WEEK).batch) == 2


@pytest.mark.parametrize(
    ("database", "driver", "options"),
    [
        ("postgresql", "postgresql+psycopg2", "?autocommit=true"),
        ("postgresql", "postgresql+pg8000", ""),
        ("mysql", "mariadb+mysqldb", "?client_flag=65536&autocommit=true"),
    ],
    indirect=["database"],
)
def test_no_driver_or_option_in_the_url_lets_a_query_write(database, ask, attempt, monkeypatch, driver, options):
    monkeypatch.setenv(URL, f"{driver}://{os.environ[URL].partition('://')[2]}{options}")
    database("CREATE SEQUENCE tickets")
    ticket = "nextval('tickets')" if driver.startswith("postgresql") else "nextval(tickets)"
    switched = f"SELECT set_config('transaction_read_only', 'off', true), {ticket}"
    for query in (f"SELECT {ticket}", switched, *WRITES):
        attempt(query)
    assert (database(f"SELECT {ticket}"), len(ask(WEEK).batch)) == ([(1,)], 2)


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
def test_a_sqlite_query_writes_no_file(database, attempt, tmp_path):
    before = (tmp_path / "source.db").read_bytes()
    for query in (f"VACUUM INTO '{tmp_path}/a.db'", f"ATTACH '{tmp_path}/b.db' AS b", "PRAGMA journal_mode = WAL"):
        attempt(query)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_the_database_picks_one_batch_from_a_table_of_all(database, configure, ask, sunday, monkeypatch):
    config = configure(batches={"path": None, "query": "SELECT * FROM scores;", "date_column": "Scored On"})
    past = read_past(config, None)
    assert past.dates() == [date(2026, 8, 30), sunday]
    monkeypatch.setattr(limits, "ROWS", 2)
    assert read_batch(config, sunday).batch.digest() == past.batch(sunday).batch.digest() == ask(WEEK).batch.digest()
    with pytest.raises(NotDelivered, match="run from 2026-08-30 to 2026-09-06"):
        read_batch(config, date(2026, 9, 13))
    database("UPDATE scores SET scored_on = NULL WHERE customer_id = 'NA'")
    with pytest.raises(SourceError, match="no date in 1 of its rows"):
        read_batch(config, sunday)


@pytest.mark.parametrize("session", ["UTC", NEW_YORK, "Asia/Tokyo"])
@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_the_configs_zone_decides_whatever_the_sessions(database, configure, ask, monkeypatch, session):
    monkeypatch.setenv("PGTZ", session)
    labels = {"complete_through": {"query": "SELECT timestamptz '2026-12-27 00:00+00'"}}
    assert read_complete_through(configure(labels=labels, timezone=NEW_YORK)) == date(2026, 12, 25)
    at_the_cutoff = WEEK + " AND timestamptz '2026-09-06 04:00+00' = :date"
    assert len(ask(at_the_cutoff, timezone=NEW_YORK).batch) == 2


@pytest.mark.parametrize("database", ["postgresql", "mysql", "duckdb"], indirect=True)
def test_the_date_begins_at_the_configs_midnight(database, ask):
    query = "SELECT customer_id, 0.5 AS score FROM cancellations WHERE zoned = :date"
    assert len(ask(query, date(2026, 10, 6)).batch) == 1


@pytest.mark.parametrize("kind", ["date", "timestamp", "timestamptz"])
@pytest.mark.parametrize("database", ["postgresql", "duckdb"], indirect=True)
def test_infinity_is_no_date(database, configure, kind):
    rows = "('a', 'infinity'), ('b', '-infinity'), ('c', '2026-10-06')"
    query = f"SELECT id AS customer_id, day::{kind} AS occurred_at FROM (VALUES {rows}) AS log (id, day)"
    events = read_labels(configure(labels={"path": None, "query": query}))
    assert events.keys.tolist() == customer_keys(["c"]).tolist()
    assert events.at.astype(str).tolist() == ["2026-10-05T16:00:00.000000"]
    with pytest.raises(NotDelivered):
        read_complete_through(configure(labels={"complete_through": {"query": f"SELECT 'infinity'::{kind}"}}))


@pytest.mark.parametrize(
    ("database", "value", "cast"),
    [
        ("sqlite", "x'0b41'", "hex({})"),
        ("mysql", "UNHEX('0b41')", "HEX({})"),
        ("postgresql", "decode('0b41', 'hex')", "encode({}, 'hex')"),
        ("postgresql", "ARRAY[1, 2]", "CAST({} AS text)"),
        ("postgresql", "interval '3 days'", "CAST({} AS text)"),
        ("postgresql", "jsonb_build_object('a', 1)", "CAST({} AS text)"),
    ],
    indirect=["database"],
)
def test_a_value_with_no_agreed_spelling_is_refused_with_a_cast_that_works(database, ask, value, cast):
    for column, other in (("customer_id", "plan"), ("plan", "customer_id")):
        with pytest.raises(SourceError) as caught:
            ask(f"SELECT {value} AS {column}, 'a' AS {other}, 0.5 AS score, :date AS day")
        assert f"{cast.format(column)} AS {column}" in str(caught.value)
    assert (
        len(ask(f"SELECT {cast.format(value)} AS customer_id, {value} AS unread, 0.5 AS score, :date AS day").batch)
        == 1
    )


@pytest.mark.parametrize("ending", ["", "; -- weekly; all plans\n", " -- weekly"])
def test_a_long_result_is_counted_before_the_rest_is_fetched(database, ask, monkeypatch, ending):
    monkeypatch.setattr(query_rows, "_FETCH_ROWS", 1)
    monkeypatch.setattr(query_rows, "_UNCOUNTED_ROWS", 0)
    monkeypatch.setattr(query_rows, "_UNCOUNTED_ARROW_ROWS", 0)
    query = f"WITH past AS (SELECT * FROM scores WHERE scored_on <= :date) SELECT * FROM past{ending}"
    monkeypatch.setattr(limits, "ROWS", 3)
    assert len(ask(query).batch) == 3
    monkeypatch.setattr(limits, "ROWS", 2)
    monkeypatch.setattr(query_rows, "_chunks", lambda *_, **__: pytest.fail("a row was converted"))
    with pytest.raises(SourceError, match="limit of 2 rows"):
        ask(query)


@pytest.mark.parametrize("database", ["postgresql", "duckdb"], indirect=True)
def test_a_database_error_that_quotes_an_id_is_not_passed_on(database, ask):
    with pytest.raises(SourceError, match="the database reported") as caught:
        ask("SELECT customer_id::int FROM scores WHERE scored_on < :date")
    assert "C-1001" not in shown(caught)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "hunter2",
        "postgresql://reader:hunter2@127.0.0.1:{port}/crm",
        "postgresql://reader:pass@hunter2:x/crm",
        "nosuchdb://reader:hunter2@127.0.0.1:{port}/crm",
        "sqlite:///hunter2.db",
    ],
)
def test_a_bad_url_is_named_by_its_variable_and_never_shown(ask, monkeypatch, tmp_path, url):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv(URL, url.format(port=refusing.getsockname()[1]))
        with pytest.raises((SourceError, UsageError), match=URL) as caught:
            ask(WEEK)
    assert not any(secret in shown(caught) for secret in ("hunter2", "reader", "127.0.0.1"))
    assert not list(tmp_path.iterdir())
