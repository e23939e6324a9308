"""The index's strip and trends under each schedule."""

import re
from dataclasses import replace
from datetime import date

import pytest

from evalcore.reports.pages.index import index_view
from evalcore.reports.pages.rendering import Frame, render
from evalcore.rules.gate import Handout
from evalcore.rules.incidents.answers import answers_of
from evalcore.rules.incidents.status import situation_of
from evalcore.rules.records.facts import verbatim
from evalcore.rules.records.history import History
from evalcore.rules.triggers.declaration import Present
from tests.reports.pages import Page
from tests.support.bench import Bench
from tests.support.desk import sunday, weekly


def index_of(history, now, config):
    present, situation = Present(history, now, config), situation_of(history, now, config)
    answers = answers_of(present, situation, handout=Handout(()), followed=None)
    return index_view(present, situation, answers=answers, analyses=())


def cells_of(view):
    return [cell for group in (*view.groups, *view.earlier_groups) for cell in group.cells]


def copies(days):
    """A history with the same matured batch on each of these days."""
    bench = Bench()
    bench.backfill(weekly([0.6]))
    (check,), (card,) = bench.history.checks, bench.history.scorecards.values()
    checks = tuple(replace(check, id=number, batch_date=day) for number, day in enumerate(days, 1))
    cards = {check.id: replace(card, check_id=check.id, batch_date=check.batch_date) for check in checks}
    return History(checks=checks, scorecards=cards)


@pytest.mark.parametrize(("every", "layout", "batches"), [("day", "calendar", 365), ("month", "year", 12)])
def test_a_year_of_batches_is_all_in_the_strip_and_the_trends_with_no_word_of_weeks(tmp_path, every, layout, batches):
    config = Bench().set(schedule={"every": every, "on": 1} if every == "month" else {"every": every}).config
    days = config.schedule.between(date(2026, 1, 1), date(2026, 12, 31))
    now = config.schedule.instant(days[-1], 12)
    view = index_of(copies(days), now, config)
    assert [cell.day for cell in cells_of(view)] == days[::-1] and len(days) == batches
    assert {group.layout for group in view.groups} == {layout}
    (precisions,) = next(mark for mark in view.label_charts[0].marks if mark.kind == "line").shapes
    assert len(precisions) == batches

    path = tmp_path / "index.html"
    path.write_text(render("index.html", view, Frame(config.zone, ()), now=now), "utf-8")
    assert re.findall(r".{0,40}(?:Sunday|week).{0,20}", Page(path).text) == []
    assert path.stat().st_size < 300_000


def test_a_list_under_the_floor_is_marked_and_the_years_after_old_history_are_not_listed():
    bench = Bench()
    bench.backfill(weekly([0.6, 0.05]))
    cells = cells_of(index_of(bench.history, bench.at(200), bench.config))
    assert [(cell.day, cell.under_floor) for cell in cells] == [
        (sunday(200), False),
        (sunday(1), True),
        (sunday(0), False),
    ]


def test_after_a_change_to_daily_batches_the_days_of_a_weekly_permit_are_not_missed():
    bench = Bench()
    bench.check(0, next(weekly([0.6])))
    bench.set(schedule={"every": "day"})
    cells = cells_of(index_of(bench.history, bench.at(1, day=1), bench.config))
    assert [cell.outcome for cell in cells] == ["awaited", "missed", "released"]


def test_a_trend_is_not_drawn_across_batches_that_judge_no_model():
    config, days = Bench().config, [sunday(week) for week in range(5)]
    history = copies(days)
    history = replace(history, scorecards=history.scorecards | {3: replace(history.scorecards[3], doubt=verbatim("?"))})
    view = index_of(history, config.schedule.instant(days[-1], 12), config)
    runs = next(mark for mark in view.label_charts[0].marks if mark.kind == "line").shapes
    assert [len(run) for run in runs] == [2, 2]
