import os

import pandas as pd
import pytest

from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.jobs.analyses.replay import replay
from evalcore.jobs.monitor.backfill import backfill
from evalcore.jobs.monitor.catch_up import catch_up, check_this_week
from evalcore.jobs.monitor.check import check
from evalcore.jobs.monitor.evaluate import evaluate
from evalcore.jobs.monitor.inputs import open_feed
from evalcore.jobs.publish.history import history
from evalcore.rules.schedule import DAY
from evalcore.sources import reader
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
    with pytest.raises(SourceError, match="No batch of the range"):
        backfill(desk.programme, desk.at(3), sunday(0), sunday(1))
    desk.deliver(0, customers(0))
    (desk.folder / "labels.csv").unlink()
    with pytest.raises(NotDelivered, match=r"labels\.csv"):
        backfill(desk.programme, desk.at(3), sunday(0), sunday(0))
    assert desk.programme.history().checks == ()


def test_one_file_that_is_overwritten_weekly_cannot_be_backfilled(desk):
    with pytest.raises(UsageError, match="the current batch only"):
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


def one_table(desk, days):
    frames = [customers(seed, 300).assign(scored_on=day) for seed, day in enumerate(days)]
    pd.concat(frames).to_csv(desk.folder / "all.csv", index=False)
    return desk.set(batches={"path": "all.csv", "date_column": "scored_on"})


def test_with_no_dates_every_file_that_has_begun_is_taken_and_a_gap_is_no_fault(desk):
    for week in (0, 2, 9):
        desk.deliver(week, customers(week, 300))
    done = backfill(desk.programme, desk.at(3))
    assert (done.checked, done.unread) == ((sunday(0), sunday(2)), {})
    assert backfill(desk.programme, desk.at(3), sunday(1)).unchanged == (sunday(2),)


def test_a_table_of_every_batch_is_read_once_by_a_backfill_and_by_a_replay(desk, monkeypatch):
    days, reads, usual = tuple(map(sunday, range(3))), [], reader.read_file
    one_table(desk, days)
    monkeypatch.setattr(reader, "read_file", lambda path, request: reads.append(path.name) or usual(path, request))
    assert backfill(desk.programme, desk.at(3)).checked == days
    assert backfill(desk.programme, desk.at(3), days[0], days[-1]).unchanged == days
    replay(desk.programme, desk.at(3), days[0], days[-1])
    assert reads.count("all.csv") == 3


def test_a_table_of_other_days_is_refused_with_the_schedule_that_fits_it(desk):
    thursdays = tuple(sunday(week) + DAY * 4 for week in range(3))
    with pytest.raises(UsageError, match=r'every Sunday, but 3 of the 3 dates.*every = "week" and on = "thursday"'):
        backfill(one_table(desk, thursdays).programme, desk.at(3))
    assert backfill(desk.set(schedule={"on": "thursday"}).programme, desk.at(3)).checked == thursdays
    desk.set(schedule={"on": "monday"})
    assert backfill(desk.programme, desk.at(3)).unchanged == thursdays


def test_a_stray_date_is_named_and_never_taken_for_a_batch_date(desk):
    done = backfill(one_table(desk, [sunday(0), sunday(1) + DAY, sunday(2)]).programme, desk.at(3))
    assert (done.checked, list(done.unread)) == ((sunday(0), sunday(2)), [sunday(1) + DAY])


def test_an_old_folder_under_a_fixed_name_is_not_this_batch(desk):
    (desk.folder / "latest").mkdir()
    customers(0, 300).to_csv(desk.folder / "latest/a.csv", index=False)
    os.utime(desk.folder / "latest/a.csv", (desk.at(0).timestamp(),) * 2)
    assert check_this_week(desk.set(batches={"path": "latest"}).programme, desk.at(0)).open
    with pytest.raises(NotDelivered, match="too early"):
        check_this_week(desk.programme, desk.at(1))


def test_lag_days_counts_from_the_newest_event_that_had_happened_when_the_feed_was_written(desk):
    desk.set(labels={"complete_through": {"lag_days": 2}})
    desk.events = [("a", f"{sunday(1)}T17:00Z"), ("b", str(sunday(3)))]  # the first is on Monday in Shanghai
    desk.labels(through=None)
    with pytest.raises(NotDelivered, match="no event in the past"):
        open_feed(desk.programme, desk.at(0))
    assert open_feed(desk.programme, desk.at(2)).complete_through == sunday(1) - DAY
    assert open_feed(desk.programme, desk.at(4)).complete_through == sunday(3) - DAY * 2
    os.utime(desk.folder / "labels.csv", (desk.at(2).timestamp(),) * 2)
    assert open_feed(desk.programme, desk.at(4)).complete_through == sunday(1) - DAY


def test_with_no_complete_day_contact_opens_and_then_pauses_for_want_of_labels(desk):
    desk.values["labels"] = {"path": "labels.csv"}
    assert desk.set().check(0, customers(0, 300)).open
    with pytest.raises(NotDelivered, match=r"labels\.complete_through is not set"):
        evaluate(desk.programme, desk.at(6))
    assert desk.check(9, customers(9, 300)).open
    closed = desk.check(10, customers(10, 300)).situation
    assert (closed.open, [opened.incident.rule for opened in closed.incidents]) == (False, ["blind"])


def test_a_label_feed_that_is_not_named_does_not_stop_the_catching_up(desk, monkeypatch):
    monkeypatch.delenv("CHURNWATCH_SOURCE_URL", raising=False)
    desk.check(0, customers(0))
    desk.deliver(1, customers(1))
    desk.values["labels"] = {"query": "SELECT * FROM events", "complete_through": {"query": "SELECT day FROM loaded"}}
    assert catch_up(desk.set().programme, desk.at(2)).measured == (sunday(1),)
