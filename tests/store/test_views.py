"""The `report_*` views say what the ledger's records say, on each database."""

import re
from dataclasses import fields
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from evalcore.jobs.contact import decisions
from evalcore.jobs.publish.prometheus import prometheus_text
from evalcore.rules.records.journal import Incident, Resume
from evalcore.store.views import METRIC_COLUMNS, metric_rows
from tests.support.desk import weekly

VIEWS = ("report_batches", "report_metrics", "report_findings", "report_incidents")


def select(programme, query):
    with programme.store.reading() as connection:
        return connection.execute(sa.text(query)).all()


def to_second(instant):
    """As either database gives it."""
    if isinstance(instant, str):
        instant = datetime.fromisoformat(instant).replace(tzinfo=UTC)
    return instant and instant.replace(microsecond=0)


def assert_views_agree_with_the_records(programme):
    history, name = programme.history(), programme.name
    batches = select(
        programme, "SELECT programme, batch_date, model_version, rows, list_size, released FROM report_batches"
    )
    assert sorted((row[0], str(row[1]), *row[2:]) for row in batches) == [
        (name, str(day), check.version, check.rows, check.list_size, day in history.released)
        for day, check in history.batches.items()
    ]

    expected = {}
    for day, check in history.batches.items():
        card = history.scorecards.get(check.id)
        for metric in fields(card.metrics) if card else ():
            figure = getattr(card.metrics, metric.name)
            expected[day, metric.name] = (figure.value, figure.low, figure.high, card.revision, bool(card.doubt))
    rows = metric_rows(programme.store, name)
    assert expected and len(rows) == len(expected)
    for row in rows:
        stored = tuple(row[column] for column in ("value", "low", "high", "revision", "in_doubt"))
        assert stored == pytest.approx(expected[row["batch_date"], row["metric"]], rel=1e-12)
        assert type(row["batch_date"]) is date and isinstance(row["value"], float | None)
    assert select(programme, "SELECT * FROM report_metrics")[0]._fields == METRIC_COLUMNS

    findings = select(programme, "SELECT batch_date, code, column_name, action, of_record FROM report_findings")
    recorded = [
        (str(check.batch_date), finding.code, finding.column, finding.action, check in history.batches.values())
        for check in history.checks
        for finding in check.findings
    ]
    in_view = [(str(row[0]), *row[1:4], bool(row[4])) for row in findings]
    assert recorded and sorted(in_view, key=repr) == sorted(recorded, key=repr)

    closed = {resume.incident: resume.at for resume in history.entries(Resume)}
    incidents = select(programme, "SELECT id, rule, opened_at, closed_at FROM report_incidents ORDER BY id")
    assert [(row.id, row.rule, to_second(row.opened_at), to_second(row.closed_at)) for row in incidents] == [
        (incident.id, incident.rule, to_second(incident.at), to_second(closed.get(incident.id)))
        for incident in history.entries(Incident)
    ]


def test_the_views_follow_a_corrected_batch_a_revised_label_and_a_pause_and_hold_no_id(database, desk):
    first, second = weekly([0.5, 0.4])
    desk.check(0, first.assign(score=7.0))
    desk.check(0, first, hour=7)
    decisions.resume(desk.programme, desk.at(0, hour=8), 1, by="ana", cause="Percentages", fix="Exported again")
    desk.check(1, second)
    desk.evaluate(6)
    desk.events.append(("0-1999", "2026-01-05"))
    desk.evaluate(7)
    decisions.pause(desk.programme, desk.at(7), by="李娜", reason="A NUL \x00 and a backslash \\u0000")
    with desk.programme as programme:
        assert_views_agree_with_the_records(programme)
        assert select(programme, "SELECT max(revision) FROM report_metrics") == [(2,)]
        cells = {str(cell) for view in VIEWS for row in select(programme, f"SELECT * FROM {view}") for cell in row}
        assert not cells & {*first["customer_id"], *second["customer_id"]}
        manual = (Path(__file__).parents[2] / "docs/analyst.md").read_text()
        queries = re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)
        assert queries and all(select(programme, query) for query in queries)


def test_the_views_cover_what_format_1_stored(old):
    with old.programme as programme:
        assert_views_agree_with_the_records(programme)


def test_the_gauges_give_the_newest_matured_batchs_metrics_and_no_sample_before_there_is_one(desk):
    def samples():
        text = prometheus_text(desk.programme.history(), desk.status(7), 0, name="retail")
        every = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
        return {
            (sample.name, sample.labels.get("metric")): sample.value for sample in every if "quality" in sample.name
        }

    assert samples() == {}
    desk.backfill(weekly([0.5, 0.4]))
    gauges = samples()
    assert gauges["churnwatch_quality", "precision"] == 0.4
    assert gauges["churnwatch_quality_low", "precision"] < 0.4 < gauges["churnwatch_quality_high", "precision"]
    assert gauges["churnwatch_quality_batch_timestamp_seconds", None] == datetime(2026, 1, 11, tzinfo=UTC).timestamp()
