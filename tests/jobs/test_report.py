import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from evalcore.config.file import load_config
from evalcore.errors import StoreError
from evalcore.jobs.admin.prune import prune
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.contact import decisions
from evalcore.jobs.programme import Programme
from evalcore.jobs.publish.report import render_analysis, render_drilldowns, render_pages, report
from evalcore.reports.pages.names import chart_cache
from tests.reports.pages import FIRST, assert_sound, folder_of, render, text_of, with_history, written
from tests.support.desk import customers, normal, sunday


def with_drift(team):
    with_history(team)
    team.deliver(fault="price_rise")
    assert team.check().open
    render(team)


def test_only_pages_whose_content_changed_are_written(team):
    with_history(team)
    assert len(render(team)) == 8
    assert render(team, hour=13) == set()
    team.deliver()
    team.check(hour=14)
    assert render(team, hour=14) == {"index.html", "batch-2026-02-15.html"}
    assert render(team, day=1) == {"index.html"}
    before = written(team)
    report(team.programme, team.at(day=1, hour=20))
    assert written(team) == before


def test_an_analysis_under_a_what_if_policy_renders_its_own_page_and_no_other(team):
    with_history(team)
    team.deliver()
    team.check()
    render(team)
    what_if = team.folder / "what-if.toml"
    what_if.write_text(team.path.read_text().replace("cap = 200", "cap = 5"))
    before = written(team)
    with Programme(load_config(what_if)) as programme:
        threshold(programme, team.at(day=1))
        render_analysis(programme, team.at(day=1), "threshold.html")
    assert {name for name, stamp in written(team).items() if before.get(name) != stamp} == {"threshold.html"}


def test_a_late_label_renews_just_the_batch_that_it_touches(team):
    with_history(team)
    render(team)
    stayer = team.frame()["customer_id"].min()
    with (team.folder / "data/cancellations.csv").open("a") as log:
        log.write(f"{stayer},2026-01-05T00:00:00Z\n")
    team.evaluate()
    assert render(team) - {"index.html"} == {FIRST}
    assert "revision 2" in text_of(team, FIRST)


def test_a_page_is_renewed_when_a_restored_ledger_gives_its_check_number_to_another_batch(desk):
    ledger, page = desk.folder / "state/ledger.sqlite", desk.folder / "state/reports" / FIRST
    backup = ledger.read_bytes()
    for rows in (1234, 1567):
        ledger.write_bytes(backup)
        assert desk.check(0, customers(0, rows)).check.id == 1
        render_pages(desk.programme, desk.at(0))
        assert f"{rows:,}" in page.read_text()


def test_a_new_day_imports_neither_pandas_nor_evidently(team):
    with_history(team)
    render(team)
    script = f"""
import datetime, sys
from evalcore.config.file import load_config
from evalcore.jobs.publish.report import render_drilldowns, render_pages
from evalcore.jobs.programme import Programme
with Programme(load_config({str(team.path)!r})) as programme:
    for work in (render_pages, render_drilldowns):
        work(programme, {team.at(day=1)!r})
assert not {{"pandas", "evidently"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert "Page made Mon 2026-02-16" in text_of(team, "index.html")


def test_charts_are_drawn_once_and_only_those_in_use_are_kept(team, monkeypatch):
    with_history(team, 2)
    render(team)
    folder = folder_of(team)
    (folder / ".incident-9.charts.json").write_text("{}")
    team.run_weeks(2)
    render(team)
    for page in folder.glob("*.html"):
        cache = folder / chart_cache(page.name)
        cached = json.loads(cache.read_text()).values() if cache.exists() else []
        assert sorted(cached) == sorted(re.findall("<svg.*?</svg>", page.read_text())), page.name
    assert not (folder / ".incident-9.charts.json").exists()

    monkeypatch.setattr("evalcore.reports.charts.drawing.draw", lambda chart: pytest.fail(f"Drew {chart.title}"))
    for page in folder.glob("*.html"):
        page.unlink()
    assert len(render(team)) == 6


def test_nothing_is_rendered_while_only_the_clock_moves(team, monkeypatch):
    with_history(team)
    team.deliver()
    team.check()
    decisions.pause(team.programme, team.at(hour=8), by="ana", reason="The offer is wrong")
    render(team)
    monkeypatch.setattr("evalcore.jobs.publish.report.render", lambda name, *_, **__: pytest.fail(f"Rendered {name}"))
    assert render(team, hour=13) == set()


def test_the_index_counts_whom_the_gate_hands_out_after_the_cap_is_lowered(team):
    team.deliver()
    team.check()
    before = len(team.gate().customers)
    render(team)
    assert f"The sender may contact {before} customers from" in text_of(team, "index.html")
    team.edit("cap = 200", "cap = 20")
    render(team, day=3)
    gate, said = team.gate(day=3), text_of(team, "index.html")
    assert 1 < len(gate.customers) <= 20 < before
    assert f"The sender may contact {len(gate.customers)} customers" in said
    assert f"keep back {gate.withheld} more" in said


def test_report_rebuilds_deleted_and_damaged_pages_from_the_store_alone(team):
    with_drift(team)
    assert report(team.programme, team.at()) == str(folder_of(team) / "index.html")
    folder = folder_of(team)
    (drilldown,) = folder.glob("evidently-*")
    before = {name: (folder / name).read_text() for name in (FIRST, "batch-2026-01-11.html", "batch-2026-02-15.html")}
    shutil.rmtree(team.folder / "data")
    (folder / FIRST).write_text(before[FIRST].replace("currentColor", "white"))
    (folder / "batch-2026-01-11.html").unlink()
    (folder / "index.html").write_bytes(b"\xff\xfe")
    (folder / ".fingerprints.json").write_text("[1")
    charts = folder / chart_cache(FIRST)
    charts.write_text(charts.read_text().replace("currentColor", "white"))
    drilldown.write_bytes(drilldown.read_bytes()[:1_000_000])
    report(team.programme, team.at())
    assert {name: (folder / name).read_text() for name in before} == before
    assert drilldown.read_text().endswith("</html>")
    assert_sound(folder)


def test_a_drill_down_is_made_once_and_only_for_a_batch_that_drifted(team):
    with_drift(team)
    assert render(team, work=render_drilldowns) == {"evidently-2026-02-15-7.html", "drift-2026-02-15-7.html"}
    assert "in Evidently" in text_of(team, "drift-2026-02-15-7.html")
    assert render(team, work=render_drilldowns) == set()


def test_a_run_drills_into_the_three_newest_drifted_batches_and_report_into_all(desk):
    desk.set(features={"numeric": ["x"]}).backfill([customers(week, x=normal(week >= 4)) for week in range(8)])

    def drilled():
        return sorted(path.name[10:20] for path in (desk.folder / "state/reports").glob("evidently-*"))

    render_drilldowns(desk.programme, desk.at(12))
    assert drilled() == [str(sunday(week)) for week in (5, 6, 7)]
    report(desk.programme, desk.at(12))
    assert drilled() == [str(sunday(week)) for week in (4, 5, 6, 7)]


def test_a_failed_drill_down_leaves_the_other_pages_whole_and_unlinked(team, monkeypatch, caplog):
    with_drift(team)
    monkeypatch.setitem(sys.modules, "evidently", None)
    report(team.programme, team.at())
    assert "The drill-down of 2026-02-15 could not be made" in caplog.text
    assert "Evidently" not in text_of(team, "drift-2026-02-15-7.html")
    assert_sound(folder_of(team))
    assert team.gate().open


def test_a_page_that_cannot_be_written_holds_up_no_other(team):
    with_history(team, 2)
    (folder_of(team) / FIRST).mkdir(parents=True)
    with pytest.raises(StoreError, match=FIRST):
        report(team.programme, team.at())
    assert "Contact is closed" in text_of(team, "index.html")


def test_pruning_keeps_the_scorecard_and_drops_the_samples_and_the_drill_down(team):
    with_drift(team)
    render(team, work=render_drilldowns)
    assert "•••" in text_of(team, FIRST)
    team.deliver_past(16)
    team.evaluate()
    prune(team.programme, team.at(), by="ana", days=100)
    render(team)
    render(team, work=render_drilldowns)
    assert "•••" not in text_of(team, FIRST)
    assert "Confusion matrix" in text_of(team, FIRST) and "have been pruned" in text_of(team, FIRST)
    assert not list(folder_of(team).glob("evidently-*"))
    assert "It has moved up" in text_of(team, "drift-2026-02-15-7.html")


def test_an_override_leaves_every_page_when_it_expires(team):
    with_drift(team)
    render(team, work=render_drilldowns)
    decisions.pause(team.programme, team.at(hour=8), by="ana", reason="The offer is wrong")
    decisions.override(team.programme, team.at(hour=9), 1, by="bo", reason="It is fine", days=0.25)
    assert render(team, hour=10) == set(written(team))
    assert "Contact is open, by override" in text_of(team, "index.html")
    render(team, hour=16)
    assert "Contact is paused" in text_of(team, "index.html")
    assert not [path for path in folder_of(team).glob("*.html") if "bo overrode" in path.read_text()]


def test_an_overridden_incidents_page_names_the_one_that_holds_contact(team):
    team.deliver(fault="blank_column")
    team.check()
    decisions.override(team.programme, team.at(hour=7), 1, by="bo", reason="It is unused", days=1)
    decisions.pause(team.programme, team.at(hour=8), by="ana", reason="The offer is wrong")
    render(team, hour=9)
    said = text_of(team, "incident-1.html")
    assert "It is paused for another reason" in said and "ncident 2" in said and "churnwatch resume 2" in said


def test_ids_show_only_in_error_samples_and_only_when_unmasked(team):
    with_history(team)
    render(team)
    team.add("[reports]\nmask_ids = false")
    assert render(team) - {"index.html"} == {FIRST, "batch-2026-01-11.html"}
    ids = pd.read_csv(team.folder / "data/scores_2026-01-04.csv", dtype=str)["customer_id"]
    before, _, samples = text_of(team, FIRST).partition("Error samples")
    assert len(set(ids) & set(samples.split())) == 20 and not set(ids) & set(before.split())
