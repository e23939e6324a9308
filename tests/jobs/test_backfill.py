import pytest

from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.check import check
from evalcore.jobs.publish.history import history
from tests.support.desk import customers, sunday, weekly


def test_an_interrupted_backfill_is_finished_by_repeating_it(team):
    first, last = team.deliver_past(8)

    def interrupted(days, _doing):
        yield from days[:3]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backfill(team.programme, team.at(), first, last, progress=interrupted)
    done = backfill(team.programme, team.at(), first, last)
    assert (len(done.unchanged), len(done.checked), len(done.labels.scored)) == (3, 5, 4)
    before = history(team.programme)
    assert backfill(team.programme, team.at(), first, last).checked == () and history(team.programme) == before


def test_a_backfill_never_replaces_what_was_checked_live(desk):
    live = desk.check(0, customers(0)).check
    assert desk.backfill([customers(0)]).differing == {}
    assert desk.backfill([customers(5)]).differing[sunday(0)].code == "batch_stands"
    assert desk.show(0).check == live


def test_an_unreadable_sunday_is_named_and_the_others_are_kept(desk):
    for week in (0, 2):
        desk.deliver(week, customers(week))
    done = backfill(desk.programme, desk.at(3), sunday(0), sunday(2))
    assert done.checked == (sunday(0), sunday(2)) and f"scores_{sunday(1)}.csv" in done.unread[sunday(1)]


def test_nothing_is_stored_when_no_batch_or_no_label_file_can_be_read(desk):
    with pytest.raises(SourceError, match="No Sunday of the range"):
        backfill(desk.programme, desk.at(3), sunday(0), sunday(1))
    desk.deliver(0, customers(0))
    (desk.folder / "labels.csv").unlink()
    with pytest.raises(NotDelivered, match=r"labels\.csv"):
        backfill(desk.programme, desk.at(3), sunday(0), sunday(0))
    assert desk.programme.history().checks == ()


def test_one_file_that_is_overwritten_weekly_cannot_be_backfilled(desk):
    with pytest.raises(UsageError, match="this week's batch only"):
        backfill(desk.set(batches={"path": "scores.csv"}).programme, desk.at(3), sunday(0), sunday(3))


def test_an_edit_that_changes_no_result_redoes_no_sunday(desk):
    desk.backfill(weekly([0.5] * 2))
    assert backfill(desk.set(owner="bo").programme, desk.at(6), sunday(0), sunday(1)).checked == ()


@pytest.mark.parametrize("kept", [slice(1140, None), slice(None, None, 2)], ids=["its last weeks", "every other event"])
def test_a_backfill_on_a_feed_that_has_lost_events_keeps_the_scorecards(desk, kept):
    desk.backfill(weekly([0.5] * 8))
    before, desk.events = desk.show(0).scorecard, desk.events[kept]
    desk.set(contact={"cap": 100}).labels(through=sunday(12))
    backfill(desk.programme, desk.at(13), sunday(0), sunday(7))
    assert (desk.show(0).scorecard, before.positives) == (before, 190)


def test_a_sunday_that_is_checked_anew_is_not_scored_on_fewer_events_than_before(desk):
    desk.backfill(weekly([0.5]))
    check(desk.set(contact={"cap": 100}).programme, desk.at(5), sunday(0))
    whole, desk.events = desk.events, desk.events[::2]
    assert [finding.code for finding in desk.evaluate(6).labels.findings] == ["labels_lost"]
    assert desk.show(0).scorecard is None
    desk.events = whole
    desk.evaluate(7)
    assert desk.show(0).scorecard.positives == 190
