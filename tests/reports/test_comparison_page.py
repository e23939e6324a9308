from dataclasses import replace
from datetime import date, timedelta

import pytest

from evalcore.jobs.analyses.compare import compare
from evalcore.jobs.contact.decisions import approve, rollback
from evalcore.reports.pages.comparison import _runs, comparison_view
from evalcore.rules.records.facts import Command
from tests.support.comparing import SHADOW, challengers, page_of, weak_champion, with_history


def test_the_page_says_what_has_become_of_its_champion_and_no_longer_offers_the_win(team):
    versions = iter(["v0", *["v1"] * 7])
    with_history(team, 8, challengers(SHADOW), lambda frame: weak_champion(frame).assign(model_version=next(versions)))
    approve(team.programme, team.at(hour=3), "v1", by="ana")
    found = compare(team.programme, team.at(hour=4))

    def now_shown(result=found.result):
        view = comparison_view(found.id, result, team.history())
        return view.champion_since and view.champion_since.code, [step.command for step in view.steps]

    assert now_shown()[0] is None
    assert now_shown(replace(found.result, promotion=None)) == (None, [Command("compare")])
    approve(team.programme, team.at(hour=5), found.result.promotion.name, by="ana")
    assert now_shown() == ("champion.succeeded", [])
    approve(team.programme, team.at(hour=6), "v2", by="ana")
    assert now_shown() == ("champion.replaced", [Command("compare")])
    rollback(team.programme, team.at(hour=7), by="ana", to="v0")
    assert now_shown() == ("champion.rolled_back", [Command("compare")])
    assert "has since been rolled back" in page_of(team, team.at(hour=8))


@pytest.mark.parametrize(
    ("dates", "period"),
    [
        ([date(2026, 1, 1) + timedelta(days=n) for n in range(6)], 1),
        ([date(2026, 1, 1) + timedelta(weeks=n) for n in range(6)], 7),
        ([date(2026, month, 1) for month in range(1, 7)], 28),
    ],
)
def test_the_calendar_joins_neighbouring_batches_and_shows_a_missing_one_on_any_schedule(dates, period):
    days = [day.toordinal() for day in dates]
    assert _runs(dates[:4] + dates[5:], period) == [(days[0], days[3]), (days[5], days[5])]
