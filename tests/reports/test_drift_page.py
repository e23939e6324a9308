"""The drift page and a batch's table of columns, against the check that they tell of."""

import numpy as np
import pytest

from evalcore.jobs.analyses.replay import replay
from evalcore.jobs.contact import decisions
from evalcore.jobs.publish.report import render_pages
from evalcore.jobs.publish.report_pages import Site
from evalcore.reports.pages.analyses import replay_view
from evalcore.reports.pages.names import batch_page, drift_page
from evalcore.reports.text.verdicts import figures
from evalcore.rules.schedule import DAY
from tests.reports.pages import assert_sound, folder_of, text_of
from tests.support.console import Console
from tests.support.desk import customers, normal, sunday, weekly, worked_example


def view_of(desk, name):
    page = next(page for page in Site(desk.programme, desk.at(60)).pages(()) if page.name == name)
    return page.view_of(page.content())


def movements(desk, week):
    check = desk.programme.history().batches[sunday(week)]
    view = view_of(desk, drift_page(check.batch_date, check.id))
    return {movement.drift.column: movement for movement, _ in view.moved}


def poisson(mean):
    return lambda rng, rows: rng.poisson(mean, rows)


def plans(*shares):
    return lambda rng, rows: rng.choice(["basic", "plus", "pro"], rows, p=shares)


def test_each_column_is_told_in_the_way_that_it_moved(desk):
    desk.set(features={"numeric": ["up", "down", "wide", "narrow", "calls"], "categorical": ["plan"]})
    usual = dict.fromkeys(("up", "down", "wide", "narrow"), normal()) | {"calls": poisson(0.1)}
    frames = [customers(week, **usual, plan=plans(0.6, 0.3, 0.1)) for week in range(4)]
    spreads = {"wide": lambda rng, rows: rng.normal(0, 2, rows), "narrow": lambda rng, rows: rng.normal(0, 0.5, rows)}
    last = customers(4, up=normal(1), down=normal(-1), **spreads, calls=poisson(0.55), plan=plans(0.3, 0.3, 0.4))
    desk.backfill([*frames, last])
    moved = movements(desk, 4)
    assert {column: movement.how.partition(":")[0] for column, movement in moved.items()} == {
        "up": "It has moved up",
        "down": "It has moved down",
        "wide": "It has spread out",
        "narrow": "It has bunched up",
        "calls": "It has moved up",
        "plan": "Its mix has moved",
    }
    assert {movement.against for movement in moved.values()} == {tuple(map(sunday, range(4)))}
    before = np.mean([frame["calls"] > 0 for frame in frames])
    calls = next(row for row in view_of(desk, batch_page(sunday(4))).columns if row.drift.column == "calls")
    assert (calls.typical, calls.usually) == ("0", "0")
    assert f"over 0 for {(last['calls'] > 0).mean():.0%} of customers, against {before:.0%}" in calls.how
    assert f"“pro” for {(last['plan'] == 'pro').mean():.0%}" in moved["plan"].how


def test_a_calendar_column_that_fell_is_shown_against_the_last_batch_and_as_a_fall(desk):
    desk.set(features={"numeric": ["tenure"], "calendar": ["tenure"]})
    ages = np.arange(2000) % 60
    frames = [customers(week, tenure=ages + 7 * week) for week in range(7)]
    desk.backfill([*frames, customers(7, tenure=ages + 25)])  # above every reference batch, and under the last
    tenure = movements(desk, 7)["tenure"]
    assert tenure.against == (sunday(6),)
    assert tenure.how.startswith("It has moved down")


def test_a_reference_batch_that_the_check_left_out_is_left_out_and_named(desk):
    desk.set(features={"numeric": ["x"]})
    desk.backfill([customers(week, x=normal(mean)) for week, mean in enumerate([0, 1.5, 0, 0, 1])])
    x = movements(desk, 4)["x"]
    assert (x.against, x.left_out) == ((sunday(0), sunday(2), sunday(3)), (sunday(1),))


def test_a_new_versions_scores_are_shown_against_its_own_reference(desk):
    desk.set(batches={"model_version": "version"}, features={"numeric": ["x"]})
    frames = [customers(week, version="v1" if week < 4 else "v2", x=normal()) for week in range(9)]
    frames[8] = frames[8].assign(score=frames[8]["score"] ** 0.6, x=frames[8]["x"] + 1)
    desk.backfill(frames)
    moved = movements(desk, 8)
    assert moved["score"].against == tuple(map(sunday, range(4, 8)))
    assert moved["x"].against == tuple(map(sunday, range(4)))


def test_a_column_that_only_crept_is_fine_and_says_that_its_limit_allows_for_the_season(desk):
    desk.set(features={"numeric": ["x"]})
    desk.backfill([customers(week, x=normal(max(0, 0.07 * (week - 3)))) for week in range(10)])
    x = next(row for row in view_of(desk, batch_page(sunday(9))).columns if row.drift.column == "x")
    assert x.concern.text == "Fine" and x.how.startswith("It has moved up")
    assert x.drift.limit - x.season < x.drift.psi < x.drift.limit


def test_a_released_batch_that_is_checked_again_opens_with_what_the_terminal_said(desk):
    desk.set(features={"numeric": ["x"]}).backfill([customers(week, x=normal()) for week in range(4)])
    frame, name = customers(9, x=normal()), batch_page(sunday(9))
    assert desk.check(9, frame).open
    moved = desk.check(9, frame.assign(x=frame["x"] + 1), hour=7).check
    render_pages(desk.programme, desk.at(9, hour=8))
    said = text_of(desk, name).partition("The earlier check")[0]
    assert "Checked again: passed its check, with 1 finding to review" in said and "x Needs a look" in said
    assert "It has moved up" in text_of(desk, drift_page(sunday(9), moved.id))

    failed = desk.check(9, frame.assign(x=np.nan), hour=9).check
    render_pages(desk.programme, desk.at(9, hour=10))
    said = text_of(desk, name)
    assert "Checked again: failed its check" in said and "x Failing" in said and "Passed its check" not in said
    assert not list(folder_of(desk).glob("drift-*"))
    assert desk.show(9).later == failed
    assert_sound(folder_of(desk))


def test_a_later_pin_does_not_change_what_an_earlier_check_is_shown_against(desk):
    desk.set(features={"numeric": ["x"]}).backfill([customers(week, x=normal(week >= 4)) for week in range(5)])
    desk.check(10, customers(10, x=normal(1)))
    decisions.approve(desk.programme, desk.at(10, hour=8), "unversioned", by="ana", reference=[sunday(10)])
    assert movements(desk, 10)["x"].against == tuple(map(sunday, range(4)))


def test_the_console_serves_the_drift_page_that_a_batch_links(desk):
    desk.set(features={"numeric": ["x"]}).backfill([customers(week, x=normal(week >= 4)) for week in range(5)])
    console, name = Console(desk), drift_page(sunday(4), 5)
    console.now = desk.at(9)
    browser = console.browser(console.token("ana", "viewer"))
    assert f'href="{name}"' in browser.get(f"/{batch_page(sunday(4))}").text
    page = browser.get(f"/{name}").text
    assert "It has moved up" in page and "<svg" in page and "<script" not in page


def test_a_label_that_is_one_customers_own_is_not_shown_as_typical(desk):
    desk.set(features={"categorical": ["email"]})
    desk.backfill([customers(week, 400, email=[f"{n}@mail.test" for n in range(400)]) for week in range(2)])
    assert "mail.test" not in repr(view_of(desk, batch_page(sunday(1))).columns)


def test_each_figure_has_its_own_raw_counts(desk):
    desk.set(contact={"threshold": 0.5}).backfill([worked_example()])
    rows = {figure.name: figure.rows for figure in figures(desk.show(0).scorecard)}
    assert rows["F1"] == "60 caught, 40 false, 40 missed"
    assert (rows["ROC-AUC"], rows["Brier"]) == ("100 churned, 900 stayed", "1,000 customers")


@pytest.mark.parametrize(("matured", "mood"), [(0, "plain"), (2, "plain"), (5, "plain"), (6, "good")])
def test_a_replay_is_green_only_once_every_batch_has_matured_and_been_judged(desk, matured, mood):
    for week, frame in enumerate(weekly([0.6] * 6)):
        desk.deliver(week, frame)
    desk.labels(through=sunday(matured + 4) - DAY)
    result = replay(desk.programme, desk.at(max(5, matured + 4)), sunday(0), sunday(5)).result
    assert sum(week.precision is not None for week in result.weeks) == matured
    assert (result.judged, replay_view(result).headline.mood) == (matured >= 4, mood)
