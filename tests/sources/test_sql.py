import socket
import traceback
from datetime import date

import pytest
import sqlalchemy as sa

from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.rules.batch import customer_keys
from evalcore.sources.batches import read_batch
from evalcore.sources.events import read_labels
from evalcore.sources.feed import read_complete_through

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


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path, monkeypatch):
    if request.param == "sqlite":
        url = sa.make_url(f"sqlite:///{tmp_path}/source.db")
        monkeypatch.setenv(URL, "sqlite:///source.db")  # relative to the config
    else:
        server = request.getfixturevalue("postgres")
        url = sa.make_url(server.url(server.create())).set(drivername="postgresql+psycopg")
        monkeypatch.setenv(URL, url.set(drivername="postgresql").render_as_string(hide_password=False))
    engine = sa.create_engine(url)
    with engine.begin() as connection:
        for statement in SCHEMA.split(";"):
            connection.execute(sa.text(statement))
    engine.dispose()
    return request.param


@pytest.fixture
def ask(configure, sunday):
    def read(query, day=sunday, **changes):
        return read_batch(configure(batches={"path": None, "query": query}, **changes), day)

    return read


def shown(caught):
    """All that a log would hold of an exception, chained ones included."""
    return "".join(traceback.format_exception(caught.type, caught.value, None))


def test_a_query_gives_the_same_batch_as_a_file(database, ask, deliver):
    features = {"numeric": ["spend", "visits"], "categorical": ["plan", "autopay"]}
    text = "customer_id,score,spend,visits,plan,autopay\n007,0.1,12.5,3,100% pro,True\nNA,0.7,2,,,False\n"
    delivery = ask(WEEK + " AND coalesce(plan, '') NOT LIKE 'basic%';", features=features)
    assert delivery.batch.digest() == deliver(text, features).batch.digest()
    assert (delivery.origin, delivery.unreadable, delivery.delivered_at) == ("the batches query", (), None)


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


def test_a_query_cannot_change_the_source(database, ask):
    with pytest.raises(SourceError):
        ask("DELETE FROM scores WHERE scored_on = :date RETURNING *")
    assert len(ask(WEEK).batch) == 2


@pytest.mark.parametrize("database", ["postgresql"], indirect=True)
def test_a_database_error_that_quotes_an_id_is_not_passed_on(database, ask):
    with pytest.raises(SourceError, match="InvalidTextRepresentation") as caught:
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
