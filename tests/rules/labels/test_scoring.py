"""When a window is scored, and scored again."""

from dataclasses import astuple
from datetime import date

import pandas as pd
import pytest

from evalcore.rules.models.record import matured
from evalcore.rules.schedule import DAY
from tests.support.desk import FIRST, customers, sunday, worked_example


def few(*ids):
    return pd.DataFrame({"customer_id": ids, "score": [0.9 - n / 100 for n in range(len(ids))]})


def own_customers(week):
    """The worked example on customers whom no other week has."""
    frame = worked_example()
    return frame.assign(customer_id=frame["customer_id"] + f"-{week}")


@pytest.mark.parametrize(
    ("zone", "day", "inside", "outside"),
    [
        (
            "Asia/Shanghai",
            date(2026, 1, 4),
            ["2026-01-03T16:00:00Z", "2026-02-02T15:59:59Z", "2026-02-02T23:59:59+08:00", "2026-02-02 23:59:59"],
            ["2026-01-03T15:59:59Z", "2026-02-02T16:00:00Z", "2026-02-03T00:00:00+08:00", "2026-02-03"],
        ),
        (
            "America/New_York",
            date(2026, 3, 8),
            ["2026-03-08T05:00Z", "2026-04-07T03:59Z"],
            ["2026-03-08T04:59Z", "2026-04-07T04:00Z"],
        ),
        (
            "America/New_York",
            date(2026, 11, 1),
            ["2026-11-01T04:00Z", "2026-12-01T04:59Z"],
            ["2026-11-01T03:59Z", "2026-12-01T05:00Z"],
        ),
    ],
)
def test_there_is_one_day_30_boundary(bench, zone, day, inside, outside):
    week, times = (day - FIRST).days // 7, inside + outside
    ids = [f"c{n}" for n in range(len(times))]
    bench.set(timezone=zone, contact={"cap": len(inside)}).events = list(zip(ids, times, strict=True))
    bench.backfill([few(*ids)], first=week)
    assert astuple(bench.card(week).confusion) == (len(inside), 0, 0, len(outside))


def test_maturity_needs_the_declared_day_and_that_day_past(bench):
    bench.check(0, worked_example())
    bench.events.append(("somebody", str(sunday(8))))
    assert bench.evaluate(9, through=sunday(0) + DAY * 28).scored == ()
    assert bench.evaluate(0, sunday(0) + DAY * 29, day=29, hour=23).scored == ()
    assert bench.evaluate(0, sunday(0) + DAY * 29, day=30, hour=0).scored == (sunday(0),)


def test_churn_can_be_the_absence_of_an_event(bench):
    bench.set(labels={"churn_is": "no_event"}).events = [("a", "2026-01-09"), ("a", "2026-01-10"), ("b", "2026-02-03")]
    bench.backfill([few("a", "b", "c")])
    assert bench.card(0).positives == 2


def test_a_late_label_revises_just_the_batches_that_it_touches(bench):
    bench.backfill([customers(week, 300) for week in range(8)])
    bench.events += [("c5", str(sunday(5) + DAY * 3)), ("a stranger", str(sunday(7)))]
    assert bench.evaluate(13).revised == tuple(map(sunday, [2, 3, 4, 5]))
    assert [card.positives for card in bench.revisions(2)] == [0, 1]
    assert bench.evaluate(14).revised == ()


@pytest.mark.parametrize("fault", ["emptied", "receded", "silent", "other ids"])
def test_a_failing_feed_is_never_blamed_on_the_model(bench, fault):
    bench.set(contact={"threshold": 0.5}, acceptance={"precision": 0.5}).backfill(map(own_customers, range(5)))
    sound, before = list(bench.events), bench.card(4)
    for week in range(9, 16):
        bench.check(week, own_customers(week))
    later = bench.events[len(sound) :]
    bench.events = {"emptied": [], "silent": sound, "other ids": sound + [(f"0{i}", t) for i, t in later]}.get(
        fault, sound + later
    )
    bench.evaluate(20, through=sunday(2) if fault == "receded" else None)
    assert bench.incidents == ["blind"]
    assert bench.card(4) == before
    alerts = bench.alerts(20)
    assert alerts["label_feed"] == "firing" and alerts["precision"] in ("ok", "unknown")
    bench.events = sound + later
    bench.evaluate(21)
    assert bench.alerts(21)["label_feed"] == "ok" and bench.card(15).positives == 100


def test_a_feed_that_rightly_shrank_can_be_accepted(bench):
    bench.backfill([worked_example()])
    del bench.events[40:]
    assert bench.evaluate(6).revised == ()
    assert bench.evaluate(6, accept=True).revised == (sunday(0),)
    assert bench.evaluate(7).findings == () and bench.card(0).positives == 40


def test_a_feed_that_keeps_only_its_last_months_erases_nothing(bench):
    bench.backfill(map(own_customers, range(20)))
    bench.events = [event for event in bench.events if event[1] >= str(sunday(8))]
    assert bench.evaluate(25).revised == () and bench.alerts(25)["label_feed"] == "ok"
    assert bench.evaluate(25, accept=True).revised == () and bench.card(7).positives == 100


def test_a_short_rolling_feed_wears_no_window_down_and_blocks_no_new_one(bench):
    log = [(f"c{n}", FIRST + DAY * n) for n in range(120)]
    for day in range(0, 112, 2):
        if day % 14 == 0:
            bench.check(day // 7, customers(day, 200))
        bench.events = [event for event in log if day - 45 <= (event[1] - FIRST).days < day]
        bench.evaluate(0, day=day, hour=7)
    assert all(27 <= bench.card(week).positives <= 30 for week in range(0, 12, 2))
    assert bench.alerts(16)["label_feed"] == "ok"


@pytest.mark.parametrize("frequency", ["ME", "W-MON"])
def test_cancellations_on_billing_days_are_no_fault_of_the_feed(bench, frequency):
    days = pd.date_range("2025-10-01", "2026-06-20", freq=frequency)
    usual = 200 if frequency == "ME" else 50
    counts = [usual if day < pd.Timestamp("2026-03-15") else usual * 3 // 4 for day in days]
    bench.events = [
        (f"c{(n * 53 + k) % 2000}", str(day.date())) for n, day in enumerate(days) for k in range(counts[n])
    ]
    done = bench.backfill([customers(week) for week in range(19)])
    assert done.findings == () and len(done.scored) == 19
    assert [week for week in range(19) if bench.card(week).doubt or bench.early(week).doubt] == []


def test_a_stalled_feed_makes_labels_overdue(bench):
    bench.check(0, worked_example())
    bench.evaluate(5, through=sunday(2))
    assert (bench.alerts(5)["labels_overdue"], bench.alerts(6)["labels_overdue"]) == ("ok", "firing")


def test_under_a_declared_day_that_is_still_to_come_the_clock_matures_nothing(bench):
    never = date(2099, 12, 31)
    bench.check(0, few("a", "b"))
    for events in ([], [("a", "2026-01-09")], [("a", "2026-01-09"), ("b", "2026-02-02 23:00"), ("c", "2098-01-01")]):
        bench.events = events
        done = bench.evaluate(6, through=never)
        assert (done.scored, [finding.code for finding in done.findings]) == ((), ["labels_ahead"])
        assert (bench.alerts(6)["label_feed"], bench.alerts(6)["labels_overdue"]) == ("firing", "firing")
    bench.events.append(("d", "2026-02-03"))
    assert bench.evaluate(6, through=never).scored == (sunday(0),)


def test_after_the_horizon_is_raised_shorter_windows_are_no_longer_mature(bench):
    bench.backfill(map(own_customers, range(6)))
    bench.set(labels={"horizon_days": 60}).evaluate(11)
    cards = matured(bench.history, bench.history.batches.values())
    assert [(card.batch_date, card.days) for card in cards] == [(sunday(week), 60) for week in range(3)]
    assert bench.card(3).days == 30  # the feed does not cover its 60 days yet


def test_a_horizon_that_is_changed_back_is_scored_again(bench):
    bench.backfill([worked_example()])
    bench.set(labels={"horizon_days": 14}).evaluate(6)
    bench.set(labels={"horizon_days": 30}).evaluate(7)
    assert [card.days for card in bench.revisions(0)] == [30, 14, 30]


@pytest.mark.parametrize("stray", ["2025-06-01", "2026-01-20"])
def test_one_back_dated_row_does_not_hide_that_a_feed_keeps_only_its_last_months(bench, stray):
    bench.backfill(map(own_customers, range(20)))
    bench.events = [("somebody", stray), *(event for event in bench.events if event[1] >= str(sunday(8)))]
    assert [finding.code for finding in bench.evaluate(25).findings] == ["labels_outlived"]
    assert bench.evaluate(25, accept=True).revised == () and bench.card(2).positives == 100


@pytest.mark.parametrize("change", [{"horizon_days": 28}, {"early_days": 5}])
def test_a_new_window_length_on_a_rolling_feed_scores_what_the_feed_covers(bench, change):
    bench.backfill(map(own_customers, range(12)))
    bench.check(12, own_customers(12))
    bench.events = [event for event in bench.events if event[1] >= str(sunday(8))]
    done = bench.set(labels=change).evaluate(18)
    assert (done.scored, [finding.code for finding in done.findings]) == ((sunday(12),), ["labels_outlived"])
