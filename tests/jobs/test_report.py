import re
import shutil
import subprocess
import sys
from datetime import date

import numpy as np
import pandas as pd
import pytest

from evalcore.errors import StoreError
from evalcore.jobs import decisions
from evalcore.jobs.backfill import backfill
from evalcore.jobs.compare import compare
from evalcore.jobs.effect import effect
from evalcore.jobs.prune import prune
from evalcore.jobs.report import render_drilldowns, render_pages, report
from evalcore.jobs.threshold import threshold
from evalcore.store.database import existing_store, open_store
from tests.reports.pages import assert_sound, folder_of, text_of
from tests.support.team import Team

FIRST = "batch-2026-01-04.html"


def written(team):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder_of(team).glob("*.html")}


def render(team, day=0, hour=12, work=render_pages):
    """Returns the names of the pages that were written."""
    before = written(team)
    with existing_store(team.config) as store:
        work(store, team.at(day, hour), team.config)
    assert_sound(folder_of(team))
    return {name for name, stamp in written(team).items() if before.get(name) != stamp}


def with_history(team, weeks=6):
    first, last = team.history(weeks)
    backfill(team.config, team.at(hour=5), first, last)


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
    report(team.config, team.at(day=1, hour=20))
    assert written(team) == before


def test_a_late_label_renews_just_the_batch_that_it_touches(team):
    with_history(team)
    render(team)
    stayer = team.frame()["customer_id"].min()
    with (team.folder / "data/cancellations.csv").open("a") as log:
        log.write(f"{stayer},2026-01-05T00:00:00Z\n")
    team.evaluate()
    assert render(team) - {"index.html"} == {FIRST}
    assert "revision 2" in text_of(team, FIRST)


def test_a_new_day_with_no_new_chart_imports_neither_matplotlib_nor_evidently(team):
    with_history(team)
    render(team)
    script = f"""
import datetime, sys
from evalcore.config_file import load_config
from evalcore.jobs.report import render_drilldowns, render_pages
from evalcore.store.database import existing_store
config = load_config({str(team.path)!r})
with existing_store(config) as store:
    for work in (render_pages, render_drilldowns):
        work(store, {team.at(day=1)!r}, config)
assert not {{"matplotlib", "evidently"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert "Page made Mon 2026-02-16" in text_of(team, "index.html")


def test_report_rebuilds_deleted_and_damaged_pages_from_the_store_alone(team):
    with_drift(team)
    assert report(team.config, team.at()) == str(folder_of(team) / "index.html")
    folder = folder_of(team)
    (drilldown,) = folder.glob("drift-*")
    before = {name: (folder / name).read_text() for name in (FIRST, "batch-2026-01-11.html", "batch-2026-02-15.html")}
    shutil.rmtree(team.folder / "data")
    (folder / FIRST).write_text(before[FIRST].replace("currentColor", "white"))
    (folder / "batch-2026-01-11.html").unlink()
    (folder / "index.html").write_bytes(b"\xff\xfe")
    (folder / ".fingerprints.json").write_text("[1")
    drilldown.write_bytes(drilldown.read_bytes()[:1_000_000])
    report(team.config, team.at())
    assert {name: (folder / name).read_text() for name in before} == before
    assert drilldown.read_text().endswith("</html>")
    assert_sound(folder)


def test_a_drill_down_is_made_once_and_only_for_a_batch_that_drifted(team):
    with_drift(team)
    assert render(team, work=render_drilldowns) == {"drift-2026-02-15-7.html", "batch-2026-02-15.html"}
    assert "in Evidently" in text_of(team, "batch-2026-02-15.html")
    assert render(team, work=render_drilldowns) == set()


def test_a_failed_drill_down_leaves_the_other_pages_whole_and_unlinked(team, monkeypatch, caplog):
    with_drift(team)
    monkeypatch.setitem(sys.modules, "evidently", None)
    report(team.config, team.at())
    assert "The drill-down of 2026-02-15 could not be made" in caplog.text
    assert "Evidently" not in text_of(team, "batch-2026-02-15.html")
    assert_sound(folder_of(team))
    assert team.gate().open


def test_a_page_that_cannot_be_written_holds_up_no_other(team):
    with_history(team, 2)
    (folder_of(team) / FIRST).mkdir(parents=True)
    with pytest.raises(StoreError, match=FIRST):
        report(team.config, team.at())
    assert "Contact is closed" in text_of(team, "index.html")


def test_pruning_keeps_the_scorecard_and_drops_the_samples_and_the_drill_down(team):
    with_drift(team)
    render(team, work=render_drilldowns)
    assert "•••" in text_of(team, FIRST)
    team.history(16)
    team.evaluate()
    prune(team.config, team.at(), by="ana", days=100)
    render(team)
    render(team, work=render_drilldowns)
    assert "•••" not in text_of(team, FIRST)
    assert "Confusion matrix" in text_of(team, FIRST) and "have been pruned" in text_of(team, FIRST)
    assert not list(folder_of(team).glob("drift-*"))


def test_an_override_leaves_every_page_when_it_expires(team):
    with_drift(team)
    render(team, work=render_drilldowns)
    decisions.pause(team.config, team.at(hour=8), by="ana", reason="The offer is wrong")
    decisions.override(team.config, team.at(hour=9), 1, by="bo", reason="It is fine", days=0.25)
    assert render(team, hour=10) == set(written(team))
    assert "Contact is open, by override" in text_of(team, "index.html")
    render(team, hour=16)
    assert "Contact is paused" in text_of(team, "index.html")
    assert not [path for path in folder_of(team).glob("*.html") if "bo overrode" in path.read_text()]


def test_ids_show_only_in_error_samples_and_only_when_unmasked(team):
    with_history(team)
    render(team)
    team.add("[reports]\nmask_ids = false")
    assert render(team) - {"index.html"} == {FIRST, "batch-2026-01-11.html"}
    ids = pd.read_csv(team.folder / "data/scores_2026-01-04.csv", dtype=str)["customer_id"]
    before, _, samples = text_of(team, FIRST).partition("Error samples")
    assert len(set(ids) & set(samples.split())) == 20 and not set(ids) & set(before.split())


def test_pages_say_how_contact_bears_on_their_figures(team):
    with_history(team)
    render(team)
    for name in ("index.html", FIRST):
        assert "Scored as if nobody was contacted" in text_of(team, name)
    team.edit("cap = 200", "cap = 200\nholdout_share = 0")
    team.run_weeks(5)
    render(team)
    for name in ("index.html", "batch-2026-02-15.html"):
        assert "These figures are after contact" in text_of(team, name)


def test_doubted_labels_are_never_shown_as_the_models_record(team):
    with_history(team, 8)
    log = team.folder / "data/cancellations.csv"
    team.history(6)
    events = pd.read_csv(log, dtype=str)
    events[(events["cancelled_at"] < "2026-03-01") | (events.index % 12 == 0)].to_csv(log, index=False)
    backfill(team.config, team.at(), date(2026, 3, 1), date(2026, 3, 1))
    render(team)
    assert "its labels are in doubt" in text_of(team, "batch-2026-03-01.html")
    assert "These figures judge no model" in text_of(team, "batch-2026-03-01.html")
    assert "1 Backfilled in doubt" in text_of(team, "index.html")
    assert "for 2026-03-01 (labels in doubt)" in text_of(team, "index.html")


def test_a_broken_batch_is_reported_with_every_fault_at_once(team):
    with_history(team, 4)
    frame = team.frame().drop(columns="plan").assign(login_days=np.nan)
    frame.loc[:799, "complaints"] = np.nan
    frame.loc[:99, ["usage_drop", "score"]] = np.inf
    team.deliver(pd.concat([frame, frame.tail(3)]))
    faults = team.check().check.pauses
    render(team)
    assert {each.column for each in faults} >= {"plan", "login_days", "complaints", "usage_drop", "score"}
    for name in ("incident-1.html", "batch-2026-02-01.html"):
        assert all(each.message.replace("`", "") in text_of(team, name) for each in faults)


@pytest.mark.parametrize(
    "spoil",
    [lambda frame: frame.head(0), lambda frame: frame.drop(columns="score"), lambda frame: frame.assign(score=0.5)],
    ids=["no rows", "no scores", "one score"],
)
def test_a_first_batch_with_nothing_to_chart_still_gets_its_pages(team, spoil):
    team.deliver(spoil(team.frame()))
    team.check()
    assert render(team) == {"index.html", "runbook.html", "incident-1.html", "batch-2026-01-04.html"}
    assert "The cause looks like the data" in text_of(team, "incident-1.html")


def test_an_empty_store_gets_an_index_that_says_to_run_check(team):
    with open_store(team.config):
        decisions.pause(team.config, team.at(), by="ana", reason="Not yet")
        decisions.resume(team.config, team.at(), 1, by="ana", cause="Early", fix="Waited")
    effect(team.config, team.at()), compare(team.config, team.at())
    render(team)
    assert "Contact is closed" in text_of(team, "index.html")
    assert "Next command churnwatch check" in text_of(team, "index.html")
    assert "Nothing could be compared" in text_of(team, "comparison-2.html")


def test_no_churner_an_empty_list_and_a_slice_of_two_are_undefined_with_their_reasons(team):
    frame = team.frame().head(60).assign(score=np.linspace(0.01, 0.1, 60), plan=["rare"] * 2 + ["basic"] * 58)
    first = team.sunday
    team.deliver(frame)
    for _ in range(5):
        team.pass_week()
    (team.folder / "data/cancellations.csv").write_text("customer_id,cancelled_at\nstranger,2026-01-10\n")
    backfill(team.config, team.at(), first, first)
    threshold(team.config, team.at())
    render(team)
    said = text_of(team, FIRST)
    assert "Its 30-day precision is undefined: the list is empty" in said
    assert "undefined there is no churner" in said
    assert "rare plan 1.1% undefined too few customers to tell 0 of 2" in said
    assert "Contact nobody" in text_of(team, "threshold.html")


@pytest.mark.parametrize(
    ("change", "chart", "cause"),
    [
        ({"model_version": "v2"}, "Score distribution", "the model"),
        ({"listed": "yes"}, "List size", "the data"),
        ({"score": lambda frame: 1 - frame["score"]}, "Scores against the week before", "the data"),
    ],
)
def test_an_incident_opens_with_the_chart_of_its_trigger(team, change, chart, cause):
    with_history(team, 4)
    if "listed" in change:
        team.edit('score = "score"', 'score = "score"\nlisted = "listed"')
    team.deliver(team.frame().assign(**change))
    team.check()
    render(team)
    assert re.search("<figcaption><b>(.*?)</b>", (folder_of(team) / "incident-1.html").read_text())[1] == chart
    assert f"The cause looks like {cause}" in text_of(team, "incident-1.html")


def test_a_pause_after_the_release_says_that_the_list_is_already_out(team):
    team.deliver()
    team.check()
    decisions.pause(team.config, team.at(hour=8), by="ana", reason="The offer is wrong")
    render(team)
    assert "ana paused contact by hand: The offer is wrong" in text_of(team, "incident-1.html")
    assert "that of 2026-01-04 was already out" in text_of(team, "incident-1.html")


def test_a_measured_loss_is_not_shown_as_the_assumed_gain(tmp_path, no_pages):
    team = Team(tmp_path, customers=12000, save_rate=0)
    team.edit("cost = 10\nsave_rate = 0.25", "cost = 40\nsave_rate = 0.9")
    for _ in range(16):
        team.run_weeks(1)
        if team.programme().open_incidents:
            break
    render(team)
    said = text_of(team, "incident-1.html")
    assert "The trigger: net gain of one contact" in said and "The cause looks like the costs" in said
    assert "A week's expected gain −" in said


def test_costs_that_cannot_pay_are_named_as_the_cause(team):
    team.run_weeks(1)
    team.edit("cost = 10", "cost = 60")
    team.evaluate()
    render(team)
    said = text_of(team, "incident-1.html")
    assert "The cause looks like the costs" in said
    assert "A contact costs 60, and can bring at most 50" in said
    assert "economics.cost from 10.0 to 60.0" in said.partition("What changed lately")[2]


def test_a_pages_size_does_not_depend_on_rows(team):
    rng, names = np.random.default_rng(0), [f"f{n}" for n in range(62)]
    team.path.write_text(team.path.read_text().partition("[scorecard]")[0] + '[scorecard]\nslices = ["plan"]')
    team.edit("scores_{date}.csv", "scores_{date}.parquet")
    team.edit(str(list(team.config.features.numeric)).replace("'", '"'), str(names))
    team.edit('["plan", "region"]', '["plan"]')
    (team.folder / "data").mkdir()
    sizes = []
    for rows in (3000, 150_000):
        columns = {name: rng.random(rows, np.float32) for name in names}
        plans = pd.Series(np.arange(rows) % 50_000).astype(str)
        ids = pd.Series(np.arange(rows)).astype(str)
        frame = pd.DataFrame({"customer_id": ids, "score": rng.random(rows), "plan": plans, **columns})
        frame.assign(model_version="v1").to_parquet(team.folder / f"data/scores_{team.sunday}.parquet")
        shutil.rmtree(team.folder / "state", ignore_errors=True)
        team.check()
        render(team)
        sizes.append((folder_of(team) / FIRST).stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)
