"""Contact stays open only on recent evidence."""

from evalcore.rules.records.journal import AlertChange
from evalcore.rules.schedule import DAY
from tests.support.desk import sunday


def test_a_frozen_feed_is_warned_of_each_week_and_then_pauses_until_trusted_labels_come(crowd):
    crowd.run_weeks(6)
    # The first batch that the feed misses is that of week 2. Its labels are overdue 37 days on, and 28 more pass.
    assert crowd.run_weeks(8, through=sunday(6) - DAY) == [True] * 6 + [False] * 2
    assert crowd.incidents == ["blind"]
    assert [change.firing for change in crowd.history.entries(AlertChange) if change.rule == "blind"] == [True] * 4

    crowd.set(labels={"overdue_days": 300})
    assert not crowd.resume(crowd.at(14))
    crowd.evaluate(14, hour=7)
    crowd.check_now(hour=8)
    assert crowd.resume(crowd.at(14, hour=9)) and crowd.open


def test_a_doubt_counts_from_the_day_on_which_a_late_feed_could_show_it(crowd):
    crowd.run_weeks(8)
    first = len(crowd.events)
    for _ in range(3):
        crowd.check_now()
        crowd.pass_week()
    crowd.events[first:] = [(name.lower(), at) for name, at in crowd.events[first:]]
    crowd.evaluate(crowd.week, sunday(crowd.week) - DAY * 4)
    doubted = min(card.batch_date for card in crowd.history.scorecards.values() if card.doubt)
    assert crowd.alert("blind", crowd.week).message.values["since"] == doubted + DAY * 33


def test_blindness_may_be_only_a_review(crowd):
    crowd.set(triggers={"blind": "review"}).run_weeks(6)
    assert all(crowd.run_weeks(8, through=sunday(6) - DAY)) and crowd.alerts(14)["blind"] == "firing"


def test_a_check_alone_pauses_when_labels_are_never_read(crowd):
    opened = []
    for _ in range(11):
        crowd.check_now()
        opened.append(crowd.open)
        crowd.pass_week()
    assert opened == [True] * 10 + [False]
