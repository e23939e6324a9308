"""Faulty, empty and very large input, and what the pages make of it."""

import re
import shutil
from datetime import date

import numpy as np
import pandas as pd
import pytest

from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.analyses.effect import effect
from evalcore.jobs.analyses.threshold import threshold
from evalcore.jobs.contact import decisions
from evalcore.jobs.monitor.backfill import backfill
from evalcore.reports.text.sentences import say
from tests.reports.pages import FIRST, folder_of, render, text_of, with_history
from tests.support.team import Team


def test_pages_say_how_contact_bears_on_their_figures(team):
    with_history(team)
    threshold(team.programme, team.at())
    render(team)
    for name in ("index.html", "threshold.html", FIRST):
        assert "Scored as if nobody was contacted" in text_of(team, name)
    team.edit("cap = 200", "cap = 200\nholdout_share = 0")
    team.run_weeks(5)
    render(team)
    for name in ("index.html", "batch-2026-02-15.html"):
        assert "These figures are after contact" in text_of(team, name)


def test_doubted_labels_are_never_shown_as_the_models_record(team):
    with_history(team, 8)
    log = team.folder / "data/cancellations.csv"
    team.deliver_past(6)
    events = pd.read_csv(log, dtype=str)
    events[(events["cancelled_at"] < "2026-03-01") | (events.index % 12 == 0)].to_csv(log, index=False)
    backfill(team.programme, team.at(), date(2026, 3, 1), date(2026, 3, 1))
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
        assert all(say(each.message).replace("`", "") in text_of(team, name) for each in faults)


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
    decisions.pause(team.programme, team.at(), by="ana", reason="Not yet")
    decisions.resume(team.programme, team.at(), 1, by="ana", cause="Early", fix="Waited")
    effect(team.programme, team.at()), compare(team.programme, team.at())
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
    backfill(team.programme, team.at(), first, first)
    threshold(team.programme, team.at())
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
        ({"score": lambda frame: 1 - frame["score"]}, "Scores against the batch before", "the data"),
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
    decisions.pause(team.programme, team.at(hour=8), by="ana", reason="The offer is wrong")
    render(team)
    assert "ana paused contact by hand: The offer is wrong" in text_of(team, "incident-1.html")
    assert "that of 2026-01-04 was already out" in text_of(team, "incident-1.html")


def test_a_measured_loss_is_not_shown_as_the_assumed_gain(tmp_path, no_pages):
    team = Team(tmp_path, customers=12000, save_rate=0)
    team.edit("cost = 10\nsave_rate = 0.25", "cost = 40\nsave_rate = 0.9")
    for _ in range(16):
        team.run_weeks(1)
        if team.history().open_incidents:
            break
    render(team)
    said = text_of(team, "incident-1.html")
    assert "The trigger: net gain of one contact" in said and "The cause looks like the costs" in said
    assert "One list's expected gain −" in said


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
        team.create()
        team.check()
        render(team)
        sizes.append((folder_of(team) / FIRST).stat().st_size)
    assert sizes[1] == pytest.approx(sizes[0], rel=0.02)
