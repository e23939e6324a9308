import pytest

from evalcore.errors import NotDelivered, SourceError, UsageError
from evalcore.jobs.backfill import backfill
from evalcore.jobs.history import history
from tests.support.desk import customers, sunday


def test_an_interrupted_backfill_is_finished_by_repeating_it(team):
    first, last = team.history(8)

    def interrupted(days, _doing):
        yield from days[:3]
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        backfill(team.config, team.at(), first, last, progress=interrupted)
    done = backfill(team.config, team.at(), first, last)
    assert (len(done.unchanged), len(done.checked), len(done.labels.scored)) == (3, 5, 4)
    before = history(team.config)
    assert backfill(team.config, team.at(), first, last).checked == () and history(team.config) == before


def test_a_backfill_never_replaces_what_was_checked_live(desk):
    live = desk.check(0, customers(0)).check
    desk.backfill([customers(5)])
    assert desk.show(0).check == live


def test_an_unreadable_sunday_is_named_and_the_others_are_kept(desk):
    for week in (0, 2):
        desk.deliver(week, customers(week))
    done = backfill(desk.config, desk.at(3), sunday(0), sunday(2))
    assert done.checked == (sunday(0), sunday(2)) and f"scores_{sunday(1)}.csv" in done.unread[sunday(1)]


def test_nothing_is_stored_when_no_batch_or_no_label_file_can_be_read(desk):
    with pytest.raises(SourceError, match="None of the 2 Sundays"):
        backfill(desk.config, desk.at(3), sunday(0), sunday(1))
    desk.deliver(0, customers(0))
    (desk.folder / "labels.csv").unlink()
    with pytest.raises(NotDelivered, match=r"labels\.csv"):
        backfill(desk.config, desk.at(3), sunday(0), sunday(0))
    assert not (desk.folder / "state").exists()


def test_one_file_that_is_overwritten_weekly_cannot_be_backfilled(desk):
    with pytest.raises(UsageError, match="this week's batch only"):
        backfill(desk.set(batches={"path": "scores.csv"}).config, desk.at(3), sunday(0), sunday(3))
