"""Contact stays open only on recent evidence."""

import pytest

from evalcore.errors import Refused
from evalcore.jobs.contact import decisions
from evalcore.rules.records.journal import AlertChange
from evalcore.rules.schedule import DAY
from tests.support.team import Team


def stalled_for(team, weeks):
    """Lives on while the feed declares the day that it does now. Returns in which weeks contact was open."""
    through = team.folder / "data/complete_through.txt"
    stalled, opened = through.read_text(), []
    for _ in range(weeks):
        team.deliver()
        opened.append(team.check().open)
        team.pass_week()
        through.write_text(stalled)
        team.evaluate(hour=5)
    return opened


def test_a_frozen_feed_is_warned_of_each_week_and_then_pauses_until_trusted_labels_come(team):
    team.run_weeks(6)
    # The first batch that the feed misses is that of week 2. Its labels are overdue 37 days on, and 28 more pass.
    assert stalled_for(team, 8) == [True] * 6 + [False] * 2
    history = team.history()
    assert [incident.rule for incident in history.open_incidents] == ["blind"]
    assert [change.firing for change in history.entries(AlertChange) if change.rule == "blind"] == [True] * 4

    team.edit("[contact]", "overdue_days = 300\n\n[contact]")
    with pytest.raises(Refused):
        decisions.resume(team.programme, team.at(), 1, by="ana", cause="c", fix="Loosened the limit.")
    (team.folder / "data/complete_through.txt").write_text(str(team.sunday - DAY))
    team.evaluate()
    team.deliver()
    team.check(hour=8)
    assert decisions.resume(team.programme, team.at(hour=9), 1, by="ana", cause="c", fix="f").open


def test_blindness_may_be_only_a_review(team):
    team.add('[triggers]\nblind = "review"')
    team.run_weeks(6)
    assert all(stalled_for(team, 8)) and team.alerts()["blind"] == "firing"


def test_a_check_alone_pauses_when_labels_are_never_read(team):
    opened = []
    for _ in range(11):
        team.deliver()
        opened.append(team.check().open)
        team.pass_week()
    assert opened == [True] * 10 + [False]


def test_a_model_just_under_its_floor_cannot_resume_on_the_lists_of_its_pause(tmp_path, no_pages):
    team = Team(tmp_path, customers=20_000, slope=1.92, seasonality=0)  # its lists have a precision of 0.6
    team.add("[acceptance]\nprecision = 0.7")
    while not team.history().open_incidents:
        team.run_weeks(1)
    team.run_weeks(6)
    for _ in range(4):
        team.run_weeks(1)
        with pytest.raises(Refused):
            decisions.resume(team.programme, team.at(), 1, by="ana", cause="c", fix="Nothing.")
    history = team.history()
    paused = [card for card in history.scorecards.values() if card.batch_date not in history.released]
    assert len(paused) > 4 and sum(card.metrics.precision.value for card in paused) / len(paused) < 0.67
