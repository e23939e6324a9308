import sqlite3
from contextlib import closing
from datetime import UTC, date, datetime, timedelta

import duckdb
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import evalcore
from evalcore.config.file import load_config
from evalcore.jobs.admin import init
from evalcore.jobs.contact.gate import gate
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.show import show
from evalcore.sources.batches import read_batch
from evalcore.sources.feed import read_complete_through
from evalcore.store.views import METRIC_COLUMNS, metric_rows
from examples import online_retail

FIRST_SUNDAY = date(2011, 4, 10)


@pytest.fixture(scope="module")
def source(shared_data):
    return shared_data / "online_retail.parquet"


@pytest.fixture(scope="module")
def purchases(source):
    return online_retail.read_purchases(source)


@pytest.fixture(scope="module")
def config(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("retail")
    online_retail.main([str(source), str(folder)])
    return load_config(folder / "churnwatch.toml")


@pytest.fixture(scope="module")
def sundays(config):
    return sorted(date.fromisoformat(path.stem[-10:]) for path in config.resolve("data").glob("scores_*.csv"))


@pytest.fixture(scope="module")
def buyers(source):
    """Who bought between two days of the original calendar, by SQL on the raw invoices."""
    with closing(sqlite3.connect(":memory:")) as database:
        lines = pd.read_parquet(source, columns=["InvoiceNo", "CustomerID", "InvoiceDate"])
        lines.drop_duplicates().to_sql("lines", database)
        query = """SELECT DISTINCT CustomerID FROM lines WHERE CustomerID IS NOT NULL AND InvoiceNo NOT LIKE 'C%'
                   AND date(InvoiceDate) >= ? AND date(InvoiceDate) < ?"""
        yield lambda start, end: {str(row[0]) for row in database.execute(query, (str(start), str(end)))}


def test_each_batch_holds_the_customers_who_bought_in_the_90_days_before_it(config, sundays, buyers):
    assert (len(sundays), sundays[-1]) == (35, config.schedule.current(datetime.now(UTC)))
    for week, sunday in enumerate(sundays):
        original, delivery = FIRST_SUNDAY + timedelta(weeks=week), read_batch(config, sunday)
        assert set(delivery.batch.ids.to_pylist()) == buyers(original - timedelta(days=90), original)
        assert (delivery.absent, delivery.unreadable, delivery.batch.valid_scores.all()) == ((), (), True)


def test_backfilled_weeks_equal_scikit_learn_and_the_last_week_is_released(config, sundays, buyers, no_pages):
    now = config.schedule.instant(sundays[-1], hour=6)
    result = backfill(Programme(config), now, sundays[0], sundays[-2])
    assert (result.broken, result.unread, result.labels.scored) == ({}, {}, tuple(sundays[:30]))
    for week, sunday in enumerate(result.labels.scored):
        original = FIRST_SUNDAY + timedelta(weeks=week)
        batch = pd.read_csv(config.resolve(f"data/scores_{sunday}.csv"), dtype={"customer_id": str})
        churned = ~batch["customer_id"].isin(buyers(original, original + timedelta(days=30)))
        card = show(Programme(config), now, sunday).scorecard
        assert (card.rows, card.positives) == (len(batch), churned.sum())
        for estimate, oracle in [
            (card.metrics.roc_auc, metrics.roc_auc_score),
            (card.metrics.average_precision, metrics.average_precision_score),
            (card.metrics.brier, metrics.brier_score_loss),
        ]:
            assert estimate.value == pytest.approx(oracle(churned, batch["score"]), abs=1e-12)
        listed = batch["score"].rank(ascending=False, method="max") <= 200
        if listed.sum() == 200:  # no tie at the cap
            found = [each.value for each in (card.metrics.precision, card.metrics.recall, card.metrics.f1)]
            expected = metrics.precision_recall_fscore_support(churned, listed, average="binary")[:3]
            assert found == pytest.approx(expected)
    checked = check(Programme(config), now)
    assert (checked.open, checked.check.findings) == (True, ())
    assert len(gate(Programme(config), now).customers) == 200 - checked.check.holdouts


def scored_table(purchases, cutoffs):
    """Every batch in one table, with a score that rises with the days since the last purchase."""
    batches = [online_retail.features_at(purchases, cutoff).assign(scored_on=cutoff.date()) for cutoff in cutoffs]
    table = pd.concat(batches).reset_index()
    return table.assign(score=(table["days_since_purchase"] + 10) / (100 + 10 * table["orders"]))


@pytest.mark.parametrize("way", ["Parquet table", "monthly partitions", "DuckDB query", "DataFrame"])
def test_each_way_in_equals_scikit_learn_with_no_edit(purchases, buyers, tmp_path, monkeypatch, no_pages, way):
    cutoffs = pd.date_range("2011-06-01", periods=4, freq="MS" if way == "monthly partitions" else "W-THU")
    scores, log = scored_table(purchases, cutoffs), purchases[["customer_id", "purchased_at"]].drop_duplicates()
    if way == "DataFrame":
        terms = {"threshold": 0.2, "cost": 10, "save_rate": 0.25, "value": 200}
        terms |= {"date_column": "scored_on", "occurred_at": "purchased_at", "churn_is": "no_event"}
        figures = evalcore.backtest(scores, log, complete_through="2011-12-08", pages=False, **terms).metrics
    else:
        log.to_parquet(tmp_path / "log.parquet")
        places = {"sample": tmp_path / "scores.parquet", "labels": tmp_path / "log.parquet"}
        if way == "DuckDB query":
            with duckdb.connect(tmp_path / "shop.duckdb") as database:
                database.execute("CREATE TABLE scored AS FROM scores; CREATE TABLE orders AS FROM log")
            monkeypatch.setenv("CHURNWATCH_SOURCE_URL", "duckdb:///shop.duckdb")
            places = {"sample": None, "query": "SELECT * FROM scored", "labels_query": "SELECT * FROM orders"}
        else:
            scores.to_parquet(places["sample"], partition_cols=["scored_on"] if way == "monthly partitions" else None)
        monkeypatch.setattr(init, "get_localzone_name", lambda: "Europe/London")
        with Programme(load_config(init.init(tmp_path / "churnwatch.toml", **places).path)) as programme:
            backfill(programme, datetime.now(UTC))
            figures = pd.DataFrame(metric_rows(programme.store, programme.name), columns=METRIC_COLUMNS)
    values = figures.set_index(["batch_date", "metric"])["value"]
    assert set(figures["batch_date"]) == set(cutoffs.date)
    for day, batch in scores.groupby("scored_on"):
        churned = ~batch["customer_id"].astype(str).isin(buyers(day, day + timedelta(days=30)))
        for name, oracle in [
            ("roc_auc", metrics.roc_auc_score),
            ("average_precision", metrics.average_precision_score),
            ("brier", metrics.brier_score_loss),
        ]:
            assert values[day, name] == pytest.approx(oracle(churned, batch["score"]), abs=1e-12)


def test_scrambling_everything_from_a_cutoff_on_leaves_its_batch_unchanged(purchases):
    scrambled = purchases.copy()
    later = scrambled["purchased_at"] >= pd.Timestamp(FIRST_SUNDAY)
    scrambled.loc[later, "customer_id"] = np.random.default_rng(0).permutation(scrambled.loc[later, "customer_id"])
    (sunday, batch), (_, again) = (next(online_retail.scored_batches(each)) for each in (purchases, scrambled))
    assert sunday == FIRST_SUNDAY
    pd.testing.assert_frame_equal(batch, again)


@pytest.mark.parametrize(("today", "through"), [("2026-09-06", "2026-09-05"), ("2026-09-12", "2026-09-10")])
def test_the_log_stops_at_yesterday_or_at_the_last_whole_day_of_the_data(purchases, tmp_path, today, through):
    few = purchases[purchases["customer_id"] % 10 == 0]
    assert online_retail.write_programme(few, tmp_path, date.fromisoformat(today))[-1] == date(2026, 9, 6)
    assert str(read_complete_through(load_config(tmp_path / "churnwatch.toml"))) == through
    assert pd.read_csv(tmp_path / "data/purchases.csv")["purchased_at"].max()[:10] <= through


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_the_source_can_be_csv_or_xlsx(source, tmp_path, suffix):
    lines = pd.read_parquet(source).iloc[::2000].reset_index(drop=True)
    lines.to_parquet(tmp_path / "a.parquet")
    lines.to_csv(tmp_path / "a.csv", date_format="%m/%d/%Y %H:%M")
    lines.to_excel(tmp_path / "a.xlsx")
    read = [online_retail.read_purchases(tmp_path / f"a.{each}") for each in (suffix, "parquet")]
    pd.testing.assert_frame_equal(*read, check_dtype=False)


@pytest.mark.parametrize("name", ["absent.parquet", "other.csv", "other.xlsx"])
def test_a_wrong_source_gets_a_message_and_writes_nothing(tmp_path, name):
    if name.startswith("other"):
        (tmp_path / name).write_text("a,b\n1,2\n")
    with pytest.raises(SystemExit, match=name):
        online_retail.main([str(tmp_path / name), str(tmp_path / "out")])
    assert not (tmp_path / "out").exists()
