"""What only PostgreSQL has: logins, and being a source."""

import socket
import traceback

import pandas as pd
import pytest

from evalcore.errors import ChurnwatchError, NotDelivered
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.rules.schedule import DAY
from evalcore.store.database import DATABASE_URL, open_store
from tests.store.runs import contents
from tests.support.postgres import PASSWORD
from tests.support.team import Team


@pytest.mark.parametrize(
    ("address", "said", "code"),
    [
        ("postgresql://churnwatch:wrong-{secret}@127.0.0.1:{port}/postgres", "login was refused", 1),
        ("postgresql://churnwatch:{secret}@127.0.0.1:{port}/absent", "does not exist", 1),
        ("postgresql://churnwatch:{secret}@127.0.0.1:{unheard}/postgres", "does not answer", 1),
        ("postgresql://churnwatch@127.0.0.1:{port}/postgres?{secret}=1", "an option", 1),
        ("postgresql://churnwatch:a@{secret}@127.0.0.1:{port}/postgres", "%40", 2),
        ("postgresql://churnwatch:{secret}", "not a database URL", 2),
        ("host=127.0.0.1 password={secret}", "not a database URL", 2),
        ("mysql://churnwatch:{secret}@127.0.0.1:{unheard}/ledger", "neither", 2),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(postgres, tmp_path, monkeypatch, address, said, code):
    team = Team(tmp_path, customers=50)
    team.deliver()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            DATABASE_URL, address.format(secret=PASSWORD, port=postgres.port, unheard=unheard.getsockname()[1])
        )
        with pytest.raises(ChurnwatchError, match=said) as failure:
            team.check()
        assert (team.gate().open, team.gate().reasons) == (False, (str(failure.value),))
    assert failure.value.exit_code == code
    assert PASSWORD not in "".join(traceback.format_exception(failure.value))


def test_a_sender_needs_only_select_and_no_password_is_stored(postgres, tmp_path, no_pages, monkeypatch):
    name, team = postgres.create(), Team(tmp_path, customers=600)
    monkeypatch.setenv(DATABASE_URL, postgres.url(name))
    team.create()  # the unused SQLite store makes way
    assert not (tmp_path / "state/ledger.sqlite").exists()
    team.deliver()
    team.check()
    released = team.gate()
    with open_store(team.config) as store:
        assert PASSWORD not in f"{store} {contents(team.config)}"
    role = f"CREATE ROLE sender LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO sender"
    postgres.run(role, name)
    monkeypatch.setenv(DATABASE_URL, postgres.url(name).replace("//churnwatch:", "//sender:"))
    assert team.gate() == released
    assert released.customers


def test_batches_and_labels_by_query_give_what_the_same_files_give(postgres, tmp_path, no_pages, monkeypatch):
    by_file, by_query = (Team(tmp_path / name, customers=600, store=False) for name in ("files", "queries"))
    first, last = by_file.deliver_past(6)
    by_file.deliver()
    data, warehouse = tmp_path / "files/data", postgres.create()
    scores = pd.concat(
        pd.read_csv(path, dtype=str, keep_default_na=False).assign(scored_on=path.stem.removeprefix("scores_"))
        for path in data.glob("scores_*.csv")
    )
    kinds = dict.fromkeys(["score", *by_file.config.features.numeric], "float8") | {"scored_on": "date"}
    with postgres.connect(warehouse) as connection:
        connection.execute(f"CREATE TABLE scores ({', '.join(f'{c} ' + kinds.get(c, 'text') for c in scores)})")
        connection.execute("CREATE TABLE cancellations (customer_id text, cancelled_at timestamptz)")
        connection.execute(f"CREATE TABLE loads AS SELECT DATE '{by_file.sunday - DAY}' AS day")
        for table, text in [
            ("scores", scores.to_csv(index=False)),
            ("cancellations", (data / "cancellations.csv").read_text()),
        ]:
            with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER)") as copy:
                copy.write(text)
    monkeypatch.setenv("CHURNWATCH_SOURCE_URL", postgres.url(warehouse))
    by_query.edit('path = "data/scores_{date}.csv"', 'query = "SELECT * FROM scores WHERE scored_on = :date"')
    by_query.edit('path = "data/cancellations.csv"', 'query = "SELECT * FROM cancellations"')
    by_query.edit('file = "data/complete_through.txt"', 'query = "SELECT max(day) FROM loads"')

    now, results = by_file.at(), []
    for team, ledger in [(by_file, ""), (by_query, postgres.url(postgres.create()))]:
        monkeypatch.setenv(DATABASE_URL, ledger)
        team.create()
        backfill(team.programme, now, first, last)
        live = check(team.programme, now).check
        assert evaluate(team.programme, now).labels.complete_through == by_file.sunday - DAY
        results.append((live, team.history().scorecards, gate(team.programme, now)))
    assert results[0] == results[1]
    assert len(results[1][1]) == 2
    assert results[1][2].customers
    with pytest.raises(NotDelivered):
        check(by_query.programme, by_file.at(day=7))
