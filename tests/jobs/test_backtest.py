import shutil
import tempfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from playwright.sync_api import expect, sync_playwright

import evalcore
from evalcore.errors import SourceError, UsageError
from tests.support.desk import worked_example

MONDAY = date(2026, 1, 5)
TERMS = {"threshold": 0.5, "cost": 10, "save_rate": 0.25, "value": 200}


@pytest.fixture
def scores():
    return worked_example().drop(columns="churned").assign(day=MONDAY, plan=pd.Categorical(["a", "b"] * 500))


@pytest.fixture
def events():
    gone = worked_example().query("churned")[["customer_id"]]
    return gone.assign(occurred_at=pd.Timestamp(MONDAY) + pd.to_timedelta(np.arange(100) % 30, "D"))


def run(scores, events, **changes):
    arguments = {"date_column": "day", "complete_through": "2026-02-03", "pages": False, **TERMS, **changes}
    return evalcore.backtest(scores, events, **arguments)


@pytest.mark.parametrize(
    "as_kind", [pd.DataFrame, lambda frame: frame.set_index("customer_id"), pl.from_pandas, pa.Table.from_pandas]
)
def test_any_frame_gives_the_worked_examples_figures(scores, events, as_kind):
    result = run(as_kind(scores), as_kind(events), settings={"features": {"categorical": ["plan"]}})
    values = result.metrics.set_index("metric")["value"]
    assert (result.scored, result.problems, values["precision"], values["recall"]) == ((MONDAY,), (), 0.6, 0.6)
    assert {"programme", "batch_date", "metric", "value", "low", "high"} <= set(result.metrics)


def test_it_shows_its_pages_and_progress_and_leaves_nothing(scores, events, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("CHURNWATCH_DATABASE_URL", f"sqlite:///{tmp_path}/real.db")
    monkeypatch.setenv("CHURNWATCH_FILES_URL", str(tmp_path / "real"))
    result = run(scores, events, pages=True)
    assert list(tmp_path.iterdir()) == []
    assert "Checking 1 of 1" in capsys.readouterr().err
    assert (result.save(tmp_path / "out").parent / f"batch-{MONDAY}.html").is_file()


def test_a_notebook_shows_the_figures_and_follows_links_between_the_pages(scores, events, lacking):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or lacking("chromium is not on PATH")
    cell = run(scores, events, pages=True)._repr_html_()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_context(offline=True).new_page()
        page.set_content(cell)
        frame = page.frame_locator("iframe")
        expect(frame.get_by_role("row", name=str(MONDAY))).to_contain_text("0.60")
        frame.get_by_role("link", name=str(MONDAY)).click()
        expect(frame.locator("h1")).not_to_have_text("1 of 1 batch scored")
        frame.get_by_role("link", name="Index", exact=True).click()
        expect(frame.locator("h1")).to_have_text("1 of 1 batch scored")


def test_a_batch_that_has_not_matured_has_no_metrics(scores, events):
    result = run(scores, events, complete_through=date(2026, 2, 2))
    assert (result.batches, result.scored, len(result.metrics)) == ((MONDAY,), (), 0)


def test_a_broken_batch_is_a_warning(scores, events):
    with pytest.warns(UserWarning, match=f"{MONDAY} is broken"):
        assert run(scores.assign(customer_id=[1, "a"] * 500), events).problems


def test_mistakes_are_named(scores, events):
    with pytest.raises(UsageError, match="`scores` is a LazyFrame"):
        run(pl.from_pandas(scores).lazy(), events)
    with pytest.raises(UsageError, match=r"arguments of backtest need correcting:\n.*save_rate"):
        run(scores, events, save_rate=25)
    with pytest.raises(SourceError, match="no column 'ended' in `events`"):
        run(scores, events, occurred_at="ended")


@pytest.mark.filterwarnings("ignore:The labels of 2025-11-30")
def test_dates_that_follow_no_schedule_are_each_a_batch(scores, events):
    month_ends = [date(2025, 11, 30), date(2025, 12, 31), date(2026, 1, 31)]
    frames = [scores.assign(day=day, score=scores["score"] + day.month / 1000) for day in month_ends]
    result = run(pd.concat(frames), events, pages=True)
    assert result.batches == tuple(month_ends)
    churn_rates = result.metrics.query("metric == 'churn_rate'").set_index("batch_date")["value"]
    assert churn_rates[month_ends[1]] == (events["occurred_at"] < "2026-01-30").sum() / 1000


@pytest.mark.parametrize("column", [pd.Series([1]), pl.Series([1]), pa.chunked_array([[1]])])
def test_a_single_column_is_no_frame(events, column):
    with pytest.raises(UsageError, match="`scores` is a"):
        run(column, events)
